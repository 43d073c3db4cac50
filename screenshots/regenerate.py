"""Redraws the pictures in this folder from the real app."""

import asyncio
import os
from pathlib import Path

from drawing import DARK, LIGHT, picture
from PIL import Image
from rich.segment import Segment
from rich.style import Style
from textual._context import visible_screen_stack

from proftui.cli import commands
from proftui.cli.browse import make_app

FOLDER = Path(__file__).parent
SAMPLES = FOLDER.parent / "tests" / "samples"
RECORDING = "slow-training"
GPU = "constructed/kineto-training-rank-0.json.gz"
STACKS = "torch213-transformer-cpu-stacks-memory.json.gz"
SHOTS = {
    "summary": ([RECORDING], (110, 38), ""),
    "source": ([RECORDING], (100, 26), "enter"),
    "wide": ([GPU], (180, 50), "1 down down"),
    "timeline": ([GPU], (120, 24), "t"),
    "job-timeline": (["torch213-gloo-rank-3-slow"], (100, 16), "t"),
    "flame": ([STACKS], (120, 20), "6 p v down down"),
    "memory": (["snapshots/oom-fragmented.pickle"], (100, 20), "enter"),
    "compare": (["diff", "ort132-cnn-unoptimized.json", "ort132-cnn-optimized.json"], (100, 28), ""),
    "export-light": ([RECORDING], (80, 24), "e home / t m p /"),
}
FILM_SIZE = (100, 28)
COMMAND = f"proftui record -o {RECORDING} -- python train.py"
ITS_OUTPUT = [f"proftui: recorded 3 steps; to open: proftui {RECORDING}", "loss 0.696"]
"""What the command printed when it made the sample, with the folder's path shortened."""


async def screens(argv: list[str], size: tuple[int, int], keys: str, palette=DARK) -> list[Image.Image]:
    """Draw the app as it opens, and after each key."""
    app = make_app(commands.parse(argv))
    pictures = []
    async with app.run_test(size=size) as pilot:
        for key in [None, *keys.split()]:
            if key:
                await pilot.press(key)
            await pilot.pause(0.2)
            while not app.is_settled:
                await pilot.pause(0.05)
            visible_screen_stack.set(app._background_screens)  # what shows around a dialog
            pictures.append(picture(app.screen._compositor.render_strips(), size, palette))
    return pictures


def shell(typed: str, output: list[str]) -> Image.Image:
    prompt = [Segment("$ ", Style(color="cyan")), Segment(typed)]
    return picture([prompt, *([Segment(text)] for text in output)], FILM_SIZE, DARK)


def film(path: Path) -> None:
    """Show the way from `record` to the line of code. Each frame has its time in milliseconds."""
    frames = [(shell(COMMAND[:count], []), 70) for count in range(0, len(COMMAND), 3)]
    frames += [(shell(COMMAND, []), 900), (shell(COMMAND, ITS_OUTPUT), 1300)]
    frames += zip(asyncio.run(screens([RECORDING], FILM_SIZE, "enter down")), (4500, 3500, 3000), strict=True)
    (first, *others), times = zip(*frames, strict=True)
    first.save(path, save_all=True, append_images=others, duration=times, loop=0)


if __name__ == "__main__":
    os.chdir(SAMPLES)
    os.environ["LC_ALL"] = "C.UTF-8"
    for name, (argv, size, keys) in SHOTS.items():
        last = asyncio.run(screens(argv, size, keys, LIGHT if name.endswith("light") else DARK))[-1]
        last.save(FOLDER / f"{name}.png", optimize=True)
    film(FOLDER / "record.gif")
