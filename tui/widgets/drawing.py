"""Lines of styled text, and the few glyphs that the app draws with."""

import re
from collections.abc import Collection, Iterable, Sequence

from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from proftui.formatting import pad, safe, shorten, width
from proftui.tui.styles import BOLD, DIM, FRAME, KEY, PLAIN, WORK
from proftui.work_kinds import WorkKind

Line = list[Segment]
Piece = str | tuple[str, Style] | Line

_WORD = re.compile(r"(?:[^ ,]|,(?=\d)|(?<=\d) (?=(?:[num]?s|[kMG]?B)\b))*[, ]*")  # 1,234.5 ms is one word
HEIGHTS = " ▁▂▃▄▅▆▇█"


def line(*pieces: Piece) -> Line:
    """Join pieces into a line. Every string on the screen passes through here, which disarms control characters."""
    segments: Line = []
    for piece in pieces:
        if isinstance(piece, list):
            segments += piece
        else:
            text, style = (piece, PLAIN) if isinstance(piece, str) else piece
            segments.append(Segment(safe(text), style))
    return segments


def length(segments: Line) -> int:
    return sum(width(segment.text) for segment in segments)


def fit(text: str, room: int, *, right: bool = False) -> str:
    return pad(shorten(safe(text), room), room, right=right)


def clip(segments: Line, room: int) -> Line:
    return Segment.adjust_line_length(segments, max(room, 0), PLAIN)


def left_right(left: Line, right: Line, room: int) -> Line:
    """Put `right` at the right edge, and cut `left` to what remains."""
    return clip(left, room - length(right)) + right


def wrap(text: str, room: int) -> list[str]:
    """Wrap after spaces and commas where possible, so that shapes and long C++ names are shown whole too."""
    room, lines = max(room, 2), [""]
    for word in _WORD.findall(safe(text)):
        if width((lines[-1] + word).rstrip()) <= room:
            lines[-1] += word
        elif width(word.rstrip()) <= room:
            lines.append(word)
        else:
            lines[-1:] = chop_cells(lines[-1] + word, room)
    return [text.rstrip() for text in lines]


def flow(items: Sequence[Line], separator: Line, room: int) -> list[Line]:
    """Set items one after another, on as many lines as they need."""
    lines: list[Line] = []
    for item in items:
        if lines and length(lines[-1] + separator + item) <= room:
            lines[-1] = lines[-1] + separator + item
        else:
            lines.append(item)
    return lines


def rule(left: Line, right: Line, room: int) -> Line:
    """Draw a horizontal line with texts set into it, near its two ends."""
    right = line(" ", right, (" ─", FRAME)) if length(right) else []
    left = line(("─ ", FRAME), left, " ") if length(left) else []
    return left_right(left + line(("─" * room, FRAME)), right, room)


def titled_rule(title: str, room: int, remark: str = "") -> Line:
    """Draw the top edge of a part of a pane, with its title."""
    return rule(line((shorten(safe(title), max(room - 4, 1)), BOLD)), line((remark, DIM)), room)


def legend(kinds: Collection[WorkKind]) -> Line:
    return line(*(line(("█", style), (f" {kind}  ", DIM)) for kind, style in WORK.items() if kind in kinds))


def clickable(action: str, pieces: Line) -> Line:
    click = Style.from_meta({"@click": f"screen.{action}"})
    return line(*((piece.text, click + piece.style) for piece in pieces))


def side_by_side(columns: Sequence[list[Line]], room: int, gap: int = 3) -> list[Line]:
    each = (room - gap * (len(columns) - 1)) // len(columns)
    rows = range(max(map(len, columns)))
    return [line(*(clip(column[row] if row < len(column) else [], each + gap) for column in columns)) for row in rows]


def bar(share: float, room: int) -> str:
    whole, half = divmod(round(min(max(share, 0), 1) * room * 2), 2)
    return pad("━" * whole + "╸" * half, room)


def chart(values: Iterable[float], rows: int = 1, highest: float = 0) -> list[str]:
    """Draw columns that rise from zero, top row first. Anything above zero shows."""
    values = list(values)
    highest = max(highest, *values, 0) or 1
    levels = [max(round(value / highest * rows * 8), value > 0) for value in values]
    return ["".join(HEIGHTS[min(max(level - 8 * row, 0), 8)] for level in levels) for row in reversed(range(rows))]


def hints(pairs: Sequence[tuple[str, str]], room: int) -> Line:
    """List keys and what they do. The last always shows; the others for as long as they fit."""
    *others, last = (line((key, KEY), f" {text}  ") for key, text in pairs)
    shown: Line = []
    for hint in others:
        if length(shown + hint + last) - 2 <= room:
            shown += hint
    return shown + last


def as_text(*lines: Line) -> Text:
    """Convert lines for one of Textual's own widgets, which would take a plain string for markup."""
    return Text("\n").join(Text.assemble(*((part.text, part.style or "") for part in parts)) for parts in lines)
