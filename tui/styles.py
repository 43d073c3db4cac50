"""The app's styles. They use only the terminal's own 16 colours, and nothing is told by colour alone."""

import zlib

from rich.style import Style

PLAIN, DIM, BOLD = Style(), Style(dim=True), Style(bold=True)
ACCENT, KEY = Style(color="cyan"), Style(color="cyan", bold=True)
CURSOR, CHOSEN = Style(reverse=True), Style(color="cyan", reverse=True, bold=True)
SELECTED = Style(reverse=True, bold=True, underline=True)
FRAME = Style(color="bright_black")
GOOD, BAD = Style(color="green"), Style(color="red")
BADGE = Style(color="black", bgcolor="yellow", bold=True)

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")
_FIXED_COLOURS = {
    **dict.fromkeys(("gemm", "compute", "kernels"), "green"),
    **dict.fromkeys(("conv", "attention", "operators", "nodes", "host operators", "host nodes"), "cyan"),
    **dict.fromkeys(("nccl", "exposed comm", "communication"), "magenta"),
    **dict.fromkeys(("memcpy", "copies"), "yellow"),
    **dict.fromkeys(("element-wise", "outside operators", "outside nodes"), "blue"),
    **dict.fromkeys(("delays", "waiting"), "red"),
}


def color_for(name: str | None) -> Style:
    if name is None:
        return PLAIN
    return Style(color=_FIXED_COLOURS.get(name) or _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)])


def nth_color(index: int) -> Style:
    return Style(color=_COLOURS[index % len(_COLOURS)])
