"""Lines of styled text, and the few styles and glyphs that the app draws with.

Only the terminal's own 16 colours and background are used, so the app suits dark and light alike.
Nothing is told by colour alone.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from string import ascii_letters, digits

from rich.cells import chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from proftui.export.display import pad, safe, shared_start, shorten, width

Line = list[Segment]
Piece = str | tuple[str, Style] | Line

PLAIN, DIM, BOLD = Style(), Style(dim=True), Style(bold=True)
ACCENT, KEY = Style(color="cyan"), Style(color="cyan", bold=True)
CURSOR, CHOSEN = Style(reverse=True), Style(color="cyan", reverse=True, bold=True)
SELECTED = Style(reverse=True, bold=True, underline=True)
GOOD, BAD = Style(color="green"), Style(color="red")
BADGE = Style(color="black", bgcolor="yellow", bold=True)

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")
_TONES = {
    **dict.fromkeys(("gemm", "compute"), "green"),
    **dict.fromkeys(("conv", "attention"), "cyan"),
    **dict.fromkeys(("nccl", "exposed comm"), "magenta"),
    **dict.fromkeys(("memcpy", "copies"), "yellow"),
    "element-wise": "blue",
}
_WORD = re.compile(r"(?:[^ ,]|,(?=\d)|(?<=\d) (?=(?:[num]?s|[kMG]?B)\b))*[, ]*")  # 1,234.5 ms is one word
_HEIGHTS = " ▁▂▃▄▅▆▇█"
ASCII = str.maketrans("▏█▁▂▃▄▅▆▇░▒▓━╸─│╭╮╰╯┬▲▼▸▾›→←↑↓…·", "|#__--==#.:%=--|+++++^v+->><^v~-")


def line(*pieces: Piece) -> Line:
    """Every string on the screen passes through here, which disarms control characters."""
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


def fit_name(name: str, room: int) -> str:
    """A name that must be cut first loses the prefix that it shares with all the others."""
    return fit(name if width(name) <= room else familiar(name).removeprefix("aten::"), room)


def fit_names(names: Sequence[str], room: int) -> list[str]:
    """Where different names would be cut to look the same, the cut moves to before the word that parts them."""
    fitted = [fit_name(name, room) for name in names]
    alike: dict[str, set[str]] = {}
    for name, text in zip(names, fitted, strict=True):
        alike.setdefault(text, set()).add(name)
    for place, name in enumerate(names):
        if len(others := alike[fitted[place]]) > 1:
            rest = name[len(shared_start(others).rstrip(ascii_letters + digits)) :]
            head = set_cell_size(safe(name), max(room - width(safe(rest)) - 1, 0))
            fitted[place] = head + "…" + fit(rest, room - width(head) - 1)
    return fitted


def clip(segments: Line, room: int) -> Line:
    return Segment.adjust_line_length(segments, max(room, 0), PLAIN)


def apart(left: Line, right: Line, room: int) -> Line:
    """`right` at the right edge; `left` gives way."""
    return clip(left, room - length(right)) + right


def wrap(text: str, room: int) -> list[str]:
    """After spaces and commas where possible, so that shapes and long C++ names are shown whole too."""
    room, lines = max(room, 2), [""]
    for word in _WORD.findall(safe(text)):
        if width((lines[-1] + word).rstrip()) <= room:
            lines[-1] += word
        elif width(word.rstrip()) <= room:
            lines.append(word)
        else:
            lines[-1:] = chop_cells(lines[-1] + word, room)
    return [text.rstrip() for text in lines]


def beside(columns: Sequence[list[Line]], room: int, gap: int = 3) -> list[Line]:
    each = (room - gap * (len(columns) - 1)) // len(columns)
    rows = range(max(map(len, columns)))
    return [line(*(clip(column[row] if row < len(column) else [], each + gap) for column in columns)) for row in rows]


def bar(share: float, room: int) -> str:
    whole, half = divmod(round(min(max(share, 0), 1) * room * 2), 2)
    return pad("━" * whole + "╸" * half, room)


def familiar(name: str) -> str:
    """Without the prefixes that nearly every name in a call stack has."""
    return name.removeprefix("nn.Module: ").replace("autograd::engine::evaluate_function: ", "autograd: ")


def block_label(name: str, room: int) -> str:
    """For a block of a timeline or a flame graph, which may be too narrow for an ellipsis."""
    name = safe(familiar(name).removeprefix("aten::").removeprefix("autograd: "))
    return fit(name, room) if room > 16 else set_cell_size(name, max(room, 0))


def chart(values: Iterable[float], rows: int = 1) -> list[str]:
    """Columns that rise from zero, top row first. Anything above zero shows."""
    values = list(values)
    highest = max(values, default=0) or 1
    levels = [max(round(value / highest * rows * 8), value > 0) for value in values]
    return ["".join(_HEIGHTS[min(max(level - 8 * row, 0), 8)] for level in levels) for row in reversed(range(rows))]


def tone(name: str | None) -> Style:
    if name is None:
        return PLAIN
    return Style(color=_TONES.get(name) or _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)])


def colour(place: int) -> Style:
    return Style(color=_COLOURS[place % len(_COLOURS)])


def hints(pairs: Sequence[tuple[str, str]], room: int) -> Line:
    """Keys and what they do. The last always shows; the others for as long as they fit."""
    *others, last = (line((key, KEY), f" {text}  ") for key, text in pairs)
    shown: Line = []
    for hint in others:
        if length(shown + hint + last) - 2 <= room:
            shown += hint
    return shown + last
