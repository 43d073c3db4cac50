"""Draws a terminal's lines as a picture. It needs the DejaVu Sans Mono font."""

import html
import io

import resvg_py
from PIL import Image
from rich.cells import cell_len
from rich.style import Style
from rich.terminal_theme import TerminalTheme

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 14.95, 10


def theme(background: str, foreground: str, colours: str) -> TerminalTheme:
    back, fore, *ansi = (tuple(bytes.fromhex(code)) for code in (background, foreground, *colours.split()))
    return TerminalTheme(back, fore, ansi[:8], [ansi[8], *ansi[1:8]])


DARK = theme("16181d", "d8dce3", "16181d ef6b73 8ccf7e e5c76b 6ca8f0 c47fd5 5fc4d0 d8dce3 5a6170")
LIGHT = theme("ffffff", "24292f", "24292f cf222e 1a7f37 b08800 0969da 8250df 12808c d0d7de 8c959f")


def picture(lines, size: tuple[int, int], palette: TerminalTheme) -> Image.Image:
    """Draw lines of segments cell by cell, as a terminal does. Rich's own export loses reversed default colours."""
    width, height = size
    shapes = []
    for y, strip in enumerate(lines):
        x = 0
        for text, style, _ in strip:
            fore = style.color.get_truecolor(palette) if style and style.color else palette.foreground_color
            back = style.bgcolor.get_truecolor(palette, False) if style and style.bgcolor else palette.background_color
            if style and style.dim:
                fore = type(fore)(*((3 * f + 2 * b) // 5 for f, b in zip(fore, back, strict=True)))
            if style and style.reverse:
                fore, back = back, fore
            for character in text:
                shapes += cell(character, x, y, fore.hex, back.hex, style or Style())
                x += cell_len(character)
    extent = f'width="{width * CELL_WIDTH + 2 * MARGIN}" height="{height * CELL_HEIGHT + 2 * MARGIN}"'
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {extent} font-family="DejaVu Sans Mono" font-size="{FONT_SIZE}">'
        f'<rect {extent} fill="{palette.background_color.hex}"/>{"".join(shapes)}</svg>'
    )
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_string=svg)))).convert("RGB")


def cell(character: str, x: int, y: int, fore: str, back: str, style: Style) -> list[str]:
    left, top = MARGIN + x * CELL_WIDTH, MARGIN + y * CELL_HEIGHT

    def box(fill: str, wide: float = 1, tall: float = 1, opacity: float = 1) -> str:
        place = f'x="{left}" y="{top + (1 - tall) * CELL_HEIGHT}" width="{wide * CELL_WIDTH}"'
        return f'<rect {place} height="{tall * CELL_HEIGHT}" fill="{fill}" opacity="{opacity}"/>'

    shapes = [box(back, cell_len(character))]
    if character in "▏▎▍▌▋▊▉█":
        shapes.append(box(fore, wide=("▏▎▍▌▋▊▉█".index(character) + 1) / 8))
    elif character in "▁▂▃▄▅▆▇":
        shapes.append(box(fore, tall=("▁▂▃▄▅▆▇".index(character) + 1) / 8))
    elif character in "░▒▓":
        shapes.append(box(fore, opacity=("░▒▓".index(character) + 1) / 4))
    elif character != " ":
        weight = ' font-weight="bold"' * bool(style.bold) + ' text-decoration="underline"' * bool(style.underline)
        shapes.append(f'<text x="{left}" y="{top + 14}" fill="{fore}"{weight}>{html.escape(character)}</text>')
    return shapes
