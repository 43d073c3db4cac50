"""The one-line bars above and below the panes."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from rich.style import Style

from proftui.analysis.query import MEASURES
from proftui.analysis.tables import MEASURE_COLUMNS, Display
from proftui.analysis.views.registry import TAB_ORDER, VIEW_KEYS
from proftui.formatting import pluralize, safe, shorten
from proftui.tui.state import Model, ViewState
from proftui.tui.styles import ACCENT, BADGE, BOLD, CHOSEN, DIM, KEY
from proftui.tui.widgets.bindings import Key
from proftui.tui.widgets.drawing import Line, hints, left_right, length, line
from proftui.tui.widgets.line_widget import LineWidget

_SHORTEST_TRAIL = 12


class Bar(LineWidget):
    def __init__(self, painter: Callable[[int], Line]) -> None:
        super().__init__()
        self._painter = painter

    def paint(self, width: int, height: int) -> list[Line]:
        return [self._painter(width)]


class StatusBar(LineWidget):
    """One line of figures; or a message, on as many lines as it takes to show its remedy."""

    def __init__(self, painter: Callable[[int], list[Line]]) -> None:
        super().__init__()
        self._painter = painter

    def redraw(self) -> None:
        most = max(self.app.size.height // 4, 1)
        self.styles.height = min(len(self._painter(self.app.size.width)), most)
        super().redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        return self._painter(width)


def _clickable(action: str, pieces: Line) -> Line:
    click = Style.from_meta({"@click": f"screen.{action}"})
    return line(*((piece.text, click + piece.style) for piece in pieces))


def header(state: ViewState, width: int) -> Line:
    dataset, warnings = state.dataset, len(state.dataset.warnings)
    badge = _clickable("show_warnings", line((f" ! {pluralize(warnings, 'warning')} ", BADGE))) if warnings else []
    share = 1 if dataset.has_baseline else 2  # a comparison's two names matter more than any fact
    left = line(" ", (shorten(safe(dataset.title), max((width - length(badge)) // share - 2, 8)), BOLD))
    for fact in dataset.facts:
        if length(left) + length(line(fact)) + 3 < width - length(badge):
            left += line((" · ", DIM), fact)
    return left_right(left, badge, width)


def in_tab_order(views: Iterable[str]) -> list[str]:
    """Those with a key come first."""
    places = {name: place for place, name in enumerate(VIEW_KEYS)}
    return sorted(views, key=lambda name: places.get(name, len(places)))


def tabs(state: ViewState, width: int) -> Line:
    """List the views that matter most for this trace, as many as fit, with the present one."""
    views, present = state.available_views, state.view.name
    wanted = [name for name in dict.fromkeys((*TAB_ORDER, *in_tab_order(views))) if name in views and name != present]
    shown, room = [present], width - len(present) - 4
    for name in wanted:
        if (room := room - len(name) - 4) < len(" : more") * (name != wanted[-1]):
            break
        shown.append(name)
    pieces = line()
    for name in in_tab_order(name for name in dict.fromkeys((*views, present)) if name in shown):
        key = "t" if name == present and state.view.display is Display.TIMELINE else VIEW_KEYS.get(name, ":")
        pieces += line((f" {key} {name} ", CHOSEN)) if name == present else _tab(key, name, f"switch_to({name!r})")
    return pieces + _tab(":", "more", "choose_view") * (len(shown) <= len(wanted))


@cache
def _tab(key: str, name: str, action: str) -> Line:
    return line(" ", _clickable(action, line((key, KEY), f" {name}")), " ")


def query_line(state: ViewState, width: int) -> Line:
    right = line()
    if column := state.view.measures.get(state.dataset.resolved(state.request).measure or ""):
        measure = next((name for name, own in MEASURE_COLUMNS.items() if own == column), "device")
        right = line(("  by ", DIM), MEASURES[measure], (" (m) ", DIM))
    query = shorten(safe(str(state.query)), width - 3 - length(right))
    left = line((" / ", KEY), (query, ACCENT) if query else ("filter: a word, or t=Conv;n!=NAME", DIM))
    return left_right(_clickable("edit_query", left), right, width)


def status(history: Sequence[Model], figures: str, position: str, width: int) -> Line:
    """Show the way here, the pane's figures, and its position, which must have a constant width."""
    room = width - length(line(figures)) - 4
    position = position if room - len(position) >= _SHORTEST_TRAIL else ""  # the figures matter more
    room -= len(position)
    crumbs = [history[0].state.view.name, *(model.state.label for model in history[1:])]
    each = max(room // len(crumbs), 14)
    crumbs = [*(shorten(safe(crumb), each) for crumb in crumbs[:-1]), shorten(safe(crumbs[-1]), max(each, room // 2))]
    while len(" › ".join(crumbs)) > room and len(crumbs) > 2:
        crumbs[:2] = ["…"]
    trail = shorten(" › ".join(crumbs), max(room, _SHORTEST_TRAIL))
    return left_right(line(" ", (trail, BOLD), "   ", figures), line((position, DIM)), width)


def key_hints(keys: Iterable[Key], is_top: bool, width: int) -> Line:
    """List the keys that have a hint. Those for leaving and for help come last, and always show."""
    ranked = sorted((key for key in keys if key.description), key=lambda key: key.rank)
    pairs = [((key.key_display or "").replace(" ", ""), key.description) for key in ranked]
    tail = hints([("q", "quit" if is_top else "back"), ("?", "help")], width)
    return line(" ", hints([*pairs, ("", "")], width - length(tail) + 1)[:-2], tail)
