"""The panes, and how a view gets the model that its pane shows."""

from typing import Any

from proftui.tui.panes.alive import AlivePane
from proftui.tui.panes.flame import FlamePane
from proftui.tui.panes.memory import MemoryPane
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.source import SourcePane
from proftui.tui.panes.summary import PreviewPane, SummaryPane
from proftui.tui.panes.table import TablePane
from proftui.tui.panes.timeline import TimelinePane
from proftui.tui.panes.tree import TreePane
from proftui.tui.state import Model, ViewState

# Of those that show a model, the last is used.
PANES: tuple[type[Pane[Any]], ...] = (
    TablePane,
    SummaryPane,
    MemoryPane,
    SourcePane,
    AlivePane,
    TreePane,
    FlamePane,
    TimelinePane,
    PreviewPane,
)


def prepare(state: ViewState, previous: Model | None = None) -> Model:
    """Build the model for a state. This runs off the UI thread."""
    return next(pane for pane in PANES if pane.DISPLAY is state.view.display).MODEL(state, previous)
