"""Redraw the pictures in this folder from the real app. Needs the DejaVu Sans Mono font."""

import asyncio
import html
import os
from pathlib import Path

import resvg_py
from rich.cells import cell_len
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual._context import visible_screen_stack

from proftui.cli import commands
from proftui.cli.browse import make_app

FOLDER = Path(__file__).parent
SAMPLES = FOLDER.parent / "tests" / "samples"
GPU = "constructed/kineto-training-rank-0.json.gz"
STACKS = "torch213-transformer-cpu-stacks-memory.json.gz"
SHOTS = {
    "summary": ([GPU], (110, 40), ""),
    "types": ([GPU], (80, 24), "2"),
    "wide": ([GPU], (200, 50), "1 down down"),
    "timeline": ([GPU], (120, 30), "8 down down t up"),
    "layers": ([STACKS], (90, 14), "7"),
    "job-timeline": (["torch213-gloo-rank-3-slow"], (100, 15), "t"),
    "tree": ([STACKS], (100, 28), "6 p x"),
    "flame": ([STACKS], (120, 20), "6 p v down down"),
    "memory": ([STACKS], (100, 28), ": m e m enter"),
    "compare": (["diff", "ort132-cnn-unoptimized.json", "ort132-cnn-optimized.json"], (80, 18), "2"),
    "ranks": ([GPU, GPU.replace("rank-0", "rank-1")], (100, 28), ""),
    "export-light": (["ort132-cnn-unoptimized.json"], (80, 24), "1 / t = C o n v enter e home / t m p /"),
}
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 14.95, 10


def theme(background: str, foreground: str, colours: str) -> TerminalTheme:
    back, fore, *ansi = (tuple(bytes.fromhex(code)) for code in (background, foreground, *colours.split()))
    return TerminalTheme(back, fore, ansi[:8], [ansi[8], *ansi[1:8]])


DARK = theme("16181d", "d8dce3", "16181d ef6b73 8ccf7e e5c76b 6ca8f0 c47fd5 5fc4d0 d8dce3 5a6170")
LIGHT = theme("ffffff", "24292f", "24292f cf222e 1a7f37 b08800 0969da 8250df 12808c d0d7de 8c959f")


def to_svg(app, palette: TerminalTheme) -> str:
    """Cell by cell, as a terminal draws. Rich's own export loses reversed default colours."""
    width, height = app.size
    shapes = []
    visible_screen_stack.set(app._background_screens)  # what shows around a dialog
    for y, strip in enumerate(app.screen._compositor.render_strips()):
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
    size = f'width="{width * CELL_WIDTH + 2 * MARGIN}" height="{height * CELL_HEIGHT + 2 * MARGIN}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="DejaVu Sans Mono" font-size="{FONT_SIZE}">'
        f'<rect {size} fill="{palette.background_color.hex}"/>{"".join(shapes)}</svg>'
    )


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


async def shoot(argv: list[str], size: tuple[int, int], keys: str, path: Path) -> None:
    app = make_app(commands.parse(argv))
    async with app.run_test(size=size) as pilot:
        for key in [None, *keys.split()]:
            if key:
                await pilot.press(key)
            while not app.is_settled:
                await pilot.pause(0.02)
        await pilot.pause(0.1)
        svg = to_svg(app, LIGHT if path.stem.endswith("light") else DARK)
    path.write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))


if __name__ == "__main__":
    os.chdir(SAMPLES)
    os.environ["LC_ALL"] = "C.UTF-8"
    for name, (argv, size, keys) in SHOTS.items():
        asyncio.run(shoot(argv, size, keys, FOLDER / f"{name}.png"))
        print(f"{name}.png")
