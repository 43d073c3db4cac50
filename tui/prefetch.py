"""While the first screen is read, does the costly part of the views that may come next."""

import time
from collections.abc import Callable

from proftui.analysis.metrics.timeline import timeline_of
from proftui.analysis.query import Request
from proftui.analysis.views.memory import MEMORY
from proftui.analysis.views.operators import NODE, STEP
from proftui.analysis.views.tree import TREE
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.io.resources import free_memory
from proftui.tui.state import ViewState

LONG_TRACE_EVENTS = 300_000
_SPARE_BYTES_PER_EVENT = 2000  # several times what they take, since they may never be wanted
_POLL_SECONDS = 0.05


def prefetch(state: ViewState, is_busy: Callable[[], bool]) -> None:
    """The tables come first. The rest is done only for a long trace, and while the user waits for nothing else."""
    if not (profile := state.dataset.profile):
        return
    if (room := free_memory()) is not None and room < _SPARE_BYTES_PER_EVENT * profile.event_count:
        return

    def build(name: str) -> None:
        if name in state.available_views:
            state.dataset.table(name, Request(state.query, state.request.measure))

    def wait_for_a_pause() -> None:
        while is_busy():
            time.sleep(_POLL_SECONDS)
        checkpoint()

    build(NODE.name)
    build(STEP.name)
    if profile.event_count > LONG_TRACE_EVENTS and profile.is_timed:
        wait_for_a_pause()
        timeline_of(profile)
        for view in (TREE,) if profile.trace.read_memory else (TREE, MEMORY):  # that would read the file again
            wait_for_a_pause()
            build(view.name)
