"""The one-line bars above and below the panes, two of which are the edges of their frame."""

from collections.abc import Callable, Iterable, Sequence

from proftui.analysis.query import MEASURES
from proftui.analysis.tables import MEASURE_COLUMNS, Display
from proftui.formatting import capitalized, pluralize, safe, shorten
from proftui.tui.state import Model, ViewState
from proftui.tui.styles import ACCENT, BADGE, BOLD, DIM, FRAME, KEY
from proftui.tui.widgets.bindings import Key
from proftui.tui.widgets.drawing import Line, clickable, hints, left_right, length, line, rule
from proftui.tui.widgets.line_widget import LineWidget

_SHORTEST_TRAIL = 12
_EDGE_ROOM = 9  # the corners, and the rule around two texts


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


def header(state: ViewState, width: int) -> Line:
    dataset, warnings = state.dataset, len(state.dataset.warnings)
    badge = clickable("show_warnings", line((f" ! {pluralize(warnings, 'warning')} ", BADGE))) if warnings else []
    share = 1 if dataset.has_baseline else 2  # a comparison's two names matter more than any fact
    left = line(" ", (shorten(safe(dataset.title), max((width - length(badge)) // share - 2, 8)), BOLD))
    for fact in dataset.facts:
        if length(left) + length(line(fact)) + 3 < width - length(badge):
            left += line((" · ", DIM), fact)
    return left_right(left, badge, width)


def _edge(corners: str, left: Line, right: Line, width: int) -> Line:
    return line((corners[0], FRAME), rule(left, right, width - 2), (corners[1], FRAME))


def top_edge(state: ViewState, width: int) -> Line:
    """Draw the top of the frame: what the rows are, the query that picks them, and the measure."""
    right = line()
    column = state.view.measures.get(state.dataset.resolved(state.request).measure or "")
    if column and state.view.display is not Display.SUMMARY:
        measure = next((name for name, own in MEASURE_COLUMNS.items() if own == column), "device")
        right = line(("by ", DIM), MEASURES[measure], (" (m)", DIM))
    room = width - length(right) - _EDGE_ROOM
    query = shorten(safe(str(state.query)), room - 2)
    left = clickable("edit_query", line(("/ ", KEY), (query, ACCENT))) if query else []
    title = line((capitalized(state.view.description), BOLD), "  " if query else "")
    if length(title + left) <= room or not query:
        left = title + left
    return _edge("╭╮", left, right, width)


def bottom_edge(history: Sequence[Model], figures: str, position: str, width: int) -> Line:
    """Draw the bottom of the frame: the way here, the pane's figures, and its position."""
    room = width - length(line(figures)) - _EDGE_ROOM - 3
    position = position if room - len(position) >= _SHORTEST_TRAIL else ""  # the figures matter more
    trail = line((_trail(history, room - len(position)), BOLD), "   " if figures else "") if history[1:] else []
    return _edge("╰╯", trail + line(figures), line((position.strip(), DIM)), width)


def _trail(history: Sequence[Model], room: int) -> str:
    crumbs = [history[0].state.view.name, *(model.state.label for model in history[1:])]
    each = max(room // len(crumbs), 14)
    crumbs = [*(shorten(safe(crumb), each) for crumb in crumbs[:-1]), shorten(safe(crumbs[-1]), max(each, room // 2))]
    while len(" › ".join(crumbs)) > room and len(crumbs) > 2:
        crumbs[:2] = ["…"]
    trail = " › ".join(crumbs)
    return trail if len(trail) <= room else shorten(crumbs[-1], max(room, _SHORTEST_TRAIL))


def key_hints(keys: Iterable[Key], is_top: bool, width: int) -> Line:
    """List the keys that have a hint. Those for leaving and for help come last, and always show."""
    ranked = sorted((key for key in keys if key.description), key=lambda key: key.rank)
    pairs = [((key.key_display or "").replace(" ", ""), key.description) for key in ranked]
    tail = hints([("q", "quit" if is_top else "back"), ("?", "help")], width)
    return line(" ", hints([*pairs, ("", "")], width - length(tail) + 1)[:-2], tail)
