"""The one-line bars around the body."""

from collections.abc import Callable, Collection, Sequence

from textual import events

from proftui.analysis.numbers import say_count
from proftui.analysis.request import MEASURES
from proftui.export.display import safe, shorten
from proftui.tui.canvas import Canvas
from proftui.tui.keys import ANYWHERE, KEYS, TABLE
from proftui.tui.paint import (
    ACCENT,
    BADGE,
    BOLD,
    CHOSEN,
    CURSOR,
    DIM,
    KEY,
    PLAIN,
    Line,
    apart,
    hints,
    length,
    line,
)
from proftui.tui.place import TIMELINE, Place
from proftui.tui.query_bar import QueryPrompt


class Bar(Canvas):
    def __init__(
        self, name: str, painter: Callable[[int], Line], clicked: Callable[[str], object] | None = None
    ) -> None:
        super().__init__(name)
        self._painter, self._clicked = painter, clicked

    def paint(self, width: int, height: int) -> list[Line]:
        return [self._painter(width)]

    def on_click(self, event: events.Click) -> None:
        """Reports the text of the segment that was clicked."""
        edge = 0
        for segment in self._painter(self.size.width):
            edge += segment.cell_length
            if self._clicked and event.x < edge:
                self._clicked(segment.text)
                return


def header(title: str, facts: Sequence[str], warnings: int, width: int) -> Line:
    badge = line((f" ! {say_count(warnings, 'warning')} ", BADGE)) if warnings else []
    shares_line = facts and " vs " not in title  # a comparison's two names matter more than any fact
    left = line(" ", (shorten(safe(title), max((width - length(badge)) // (2 if shares_line else 1) - 2, 8)), BOLD))
    for fact in facts:
        if length(left) + length(line(fact)) + 3 < width - length(badge):
            left += line((" · ", DIM), fact)
    return apart(left, badge, width)


def tabs(place: Place, width: int) -> Line:
    views = place.subject.views
    entries = [(key, name) for key, name in place.tabs.items() if name in views]
    others = [(":", name) for name in views if name not in place.tabs.values()]
    current = [] if place.view in place.tabs.values() else [("t" if place.view == TIMELINE else ":", place.view)]
    for shown, gap, letters in (
        (entries + others, 2, 9),
        (entries, 2, 9),
        (entries, 1, 9),
        (_near(entries, width, current), 1, 9),
        (entries, 1, 0),
    ):
        pieces = line(" ")
        for key, name in dict.fromkeys(shown + current):
            if name == place.view:  # its padding takes the spaces around it, so that no tab shifts
                pieces[-1:] = line(pieces[-1].text[1:], (f" {key} {name} ", CHOSEN), " " * (gap - 1))
            else:
                pieces += line((key, KEY), f" {name[:letters]}".rstrip(), " " * gap)
        if length(pieces) <= width:
            break
    return pieces


def _near(entries: list[tuple[str, str]], width: int, current: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Where a view without a number needs the room, the last tabs give way."""
    return entries[: max(width // 8 - 2, 6)] if current else entries


def query_line(place: Place, prompt: QueryPrompt | None, width: int) -> Line:
    sheet, right = place.sheet, line()
    if place.view != TIMELINE and sheet is not None and sheet.view.uses_measure and not prompt:
        measure = sheet.table.request.measure or "self"
        measure = "total" if place.view == "tree" and measure == "self" else measure  # a tree counts children
        right = line(("  by ", DIM), MEASURES[measure], (" (m) ", DIM))
    if prompt:
        return line((" / ", CHOSEN), " ", prompt.editor.draw(width - 5))
    if not place.query:
        return apart(line((" / ", KEY), ("filter: a word, or t=Conv;n!=NAME", DIM)), right, width)
    return apart(line((" / ", KEY), (shorten(safe(str(place.query)), width - 3 - length(right)), ACCENT)), right, width)


def key_hints(contexts: Collection[str], without: Collection[str], is_top: bool, width: int) -> Line:
    """Those of the present pane first; those for leaving and for help last, so that they always show."""
    applying = [key for key in KEYS if key.where in contexts and key.hint and key.action not in without]
    rank = {"drill": 0, "edit_query": 2, "export": 3, "details": 4, "choose_view": 6, "show_command": 7}
    applying.sort(key=lambda key: rank.get(key.action, 5 if key.where in (TABLE, ANYWHERE) else 1))
    pairs = [(key.label.replace(" ", ""), key.hint) for key in applying if key.action not in ("back", "help")]
    tail = hints([("q", "quit" if is_top else "back"), ("?", "help")], width)
    first = hints([*pairs, ("", "")], width - length(tail) + 1)[:-2]
    return line(" ", first, tail)


def prompt_hints(prompt: QueryPrompt, width: int) -> Line:
    if not prompt.candidates:
        keys = [("Tab", "complete"), ("↑", "recall"), ("Enter", "keep"), ("Esc", "cancel")]
        return line(" ", hints(keys, width), (" t= type  n= name  k= kernel  != not  ~ search", DIM))
    chosen, pieces = prompt.candidate or 0, line(" ")
    for place, candidate in list(enumerate(prompt.candidates))[max(chosen - 1, 0) :][:40]:
        pieces += line((shorten(safe(candidate), width // 3), CURSOR if place == prompt.candidate else PLAIN), "  ")
    return pieces
