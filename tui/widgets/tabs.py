"""The row of tabs. A dataset's tabs never move: any other view shows at the end, while it is open."""

from functools import cache

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.views.registry import FIRST_TABS, LAST_TAB, TIMELINE_NAME, VIEW_KEYS
from proftui.tui.state import ViewState
from proftui.tui.styles import CHOSEN, KEY
from proftui.tui.widgets.drawing import Line, clickable, line

KEYS = {**VIEW_KEYS, TIMELINE_NAME: "t"}


def has_timeline(dataset: Dataset) -> bool:
    # A job has one across its ranks.
    return dataset.profile.is_timed if dataset.profile else "rank" in dataset.views


@cache
def tab_names(dataset: Dataset) -> list[str]:
    views = dataset.available_views()
    if not dataset.measures:  # a snapshot has few views
        return views
    names = [name for name in FIRST_TABS if name in dataset.views]
    if has_timeline(dataset):
        names.append(TIMELINE_NAME)
    return names + [name for name in LAST_TAB if name in views][:1]


def tabs(state: ViewState) -> Line:
    names = tab_names(state.dataset)
    present = state.view.name
    pieces = line()
    for name in names:
        pieces += _tab(KEYS.get(name), name, f"open_tab({name!r})", is_open=name == present)
    pieces += _tab(":", "more", "choose_view")
    if present not in names:
        pieces += _tab(KEYS.get(present), present, "choose_view", is_open=True)
    return pieces


@cache
def _tab(key: str | None, name: str, action: str, is_open: bool = False) -> Line:
    prefix = f"{key} " if key else ""
    if is_open:
        return line((f" {prefix}{name} ", CHOSEN))
    return line(" ", clickable(action, line((prefix, KEY), name)), " ")
