"""Drives the app without a terminal, from ordinary synchronous tests."""

import asyncio
import random
import time
from contextlib import contextmanager

import pytest
from textual import events

from proftui.cli import arguments
from proftui.cli.browse import make_app
from proftui.tui import body, keys
from tests.conftest import CONSTRUCTED, SAMPLES

GPU = CONSTRUCTED / "kineto-training-rank-0.json.gz"
RANKS = (GPU, CONSTRUCTED / "kineto-training-rank-1.json.gz")
ORT = SAMPLES / "ort132-cnn-unoptimized.json"
ORT_CUDA = CONSTRUCTED / "ort-cuda.json"
DIFF = ("diff", ORT, SAMPLES / "ort132-cnn-optimized.json")
STACKS = SAMPLES / "torch213-transformer-cpu-stacks-memory.json.gz"
TOTALS = CONSTRUCTED / "nvprof-summary.csv"
WIDE = (200, 60)
PATIENCE = 60


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """Import it into a module of app tests. Exports land in a fresh folder, and copies reach no real tmux."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    for name in ("TMUX", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(body, "_FOLLOW_DELAY", 0)


@contextmanager
def browsing(*argv, size=(80, 24), wait=True):
    """A crash of the app is raised on leaving."""
    app = make_app(arguments.parse([str(word) for word in argv]))
    with asyncio.Runner() as runner:
        test = app.run_test(size=size)
        user = User(app, runner.run(test.__aenter__()), runner.run)
        try:
            yield user.settle() if wait else user
        finally:
            runner.run(test.__aexit__(None, None, None))


class User:
    def __init__(self, app, pilot, run):
        self.app, self._pilot, self._run = app, pilot, run
        self.pressed = []

    def send(self, *names):
        """All at once, as over a slow link, and without waiting."""
        self.pressed += names
        for name in names:
            self.app.post_message(events.Key(name, name if len(name) == 1 else None))
        return self

    def press(self, names):
        return self.send(*names.split()).settle()

    def type(self, text):
        return self.send(*("space" if character == " " else character for character in text)).settle()

    def filter(self, query):
        return self.press("/ ctrl+u").type(query).press("enter")

    def paste(self, text):
        self.app.post_message(events.Paste(text))
        return self.settle()

    def click(self, text, times=1):
        y, row = next((y, row) for y, row in enumerate(self.lines) if text in row)
        return self.click_at(row.index(text), y, times)

    def click_at(self, x, y, times=1):
        self._run(self._pilot.click(offset=(x, y), times=times))
        return self.settle()

    def wheel(self, event):
        self.app.post_message(event(None, 10, 10, 0, 0, 0, False, False, False))
        return self.settle()

    def resize(self, width, height):
        self._run(self._pilot.resize_terminal(width, height))
        return self.settle()

    def settle(self):
        return self.until(lambda: self.app.is_settled)

    def until(self, condition):
        self._run(self._until(condition))
        return self

    async def _until(self, condition):
        """Until it holds with no message on its way and no layout due."""
        deadline, calm = time.monotonic() + PATIENCE, 0
        while calm < 3 and not self.has_quit:
            assert time.monotonic() < deadline, f"still waiting:\n{self.screen}"
            screen = self.app.screen
            is_due = screen._layout_required or screen._dirty_widgets
            is_quiet = all(node.message_queue_size == 0 for node in (self.app, screen, *screen.walk_children()))
            if is_quiet and is_due:
                screen._on_timer_update()
            calm = calm + 1 if is_quiet and not is_due and condition() else 0
            await asyncio.sleep(0 if calm else 0.001)

    @property
    def has_quit(self):
        return self.app._exit or self.app._exception is not None

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def query_line(self):
        return self.lines[2]

    @property
    def status(self):
        return self.lines[-2]

    @property
    def cursor_line(self):
        return next(row for row in self.lines[3:] if row.lstrip().startswith(">"))

    @property
    def place(self):
        return self.app.browser.place

    @property
    def table(self):
        return self.place.sheet.table.frame()


def wander(user, seed, steps):
    """Random keys in bursts, queries, clicks and resizes. It never quits, and writes only to the current folder."""
    chance = random.Random(seed)
    names = [name for key in keys.KEYS for name in key.keys if name not in ("q", "e")] + ["enter"] * 12
    queries = ["mm", "t~conv", "k~.", "run=1", "run=99", "nothing", "t=(", "~[", "d>1us", "id=3", "rank=1", "dev=0"]
    queries += ["time=0..1ms", "in=forward", "g=gemm", "p=CPU", "kind=python", "s~64", "n!=*", '"', "t=", "界"]
    queries += ["cause=late", "host~."]
    for _ in range(steps):
        luck = chance.random()
        if not user.app.browser:
            user.send(*["down"] * chance.randrange(4)).press("ctrl+u enter")
        elif luck < 0.15:
            user.send("/", "ctrl+u", *chance.choice(queries), *["tab"] * chance.randrange(2), "enter").settle()
            if user.app.browser and user.app.browser.takes_text:
                user.press("escape")
        elif luck < 0.18:
            user.resize(*chance.choice([(80, 24), WIDE, (chance.randint(1, 170), chance.randint(1, 50))]))
        elif luck < 0.22:
            user.click_at(chance.randrange(user.app.size.width), chance.randrange(user.app.size.height))
        elif luck < 0.25 and not user.app.browser.takes_text:
            user.press("e").send(*chance.choices(["down", "right", "x"], k=3), "enter", "y").settle()
            if user.app.browser.takes_text:
                user.press("escape")
        else:
            user.send(*chance.choices(names, k=chance.randint(1, 5))).settle()
        if user.has_quit:
            return
