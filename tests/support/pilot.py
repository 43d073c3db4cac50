"""Drives the app without a terminal, from ordinary synchronous tests."""

import asyncio
import random
import time
from contextlib import contextmanager

from textual import events
from textual._context import visible_screen_stack
from textual.widgets import OptionList

from proftui.cli import commands
from proftui.cli.browse import make_app
from proftui.tui._textual_workarounds import key_event
from proftui.tui.panes.details import DetailsPane
from proftui.tui.panes.registry import PANES
from proftui.tui.screens.body import Body
from proftui.tui.screens.browser import Browser
from proftui.tui.widgets.bars import StatusBar
from proftui.tui.widgets.bindings import declared
from tests.conftest import CONSTRUCTED, SAMPLES

GPU = CONSTRUCTED / "kineto-training-rank-0.json.gz"
RANKS = (GPU, CONSTRUCTED / "kineto-training-rank-1.json.gz")
ORT = SAMPLES / "ort132-cnn-unoptimized.json"
ORT_CUDA = CONSTRUCTED / "ort-cuda.json"
DIFF = ("diff", ORT, SAMPLES / "ort132-cnn-optimized.json")
STACKS = SAMPLES / "torch213-transformer-cpu-stacks-memory.json.gz"
RECORDING = SAMPLES / "slow-training"
SNAPSHOT = SAMPLES / "snapshots" / "oom-fragmented.pickle"
TOTALS = CONSTRUCTED / "nvprof-summary.csv"
WIDE = (200, 60)
PATIENCE = 60
KEY_OWNERS = [owner for owner in (Browser, *PANES, Body, DetailsPane) if declared(owner)]


def keys_of(binding):
    return [{"comma": ",", "full_stop": ".", "number_sign": "#"}.get(key, key) for key in binding.key.split(",")]


@contextmanager
def browsing(*argv, size=(80, 24), wait=True):
    """A crash of the app is raised on leaving."""
    app = make_app(commands.parse([str(word) for word in argv]))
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
            character = " " if name == "space" else name
            self.app.post_message(key_event(character) if len(character) == 1 else events.Key(name, None))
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
        y, row = next((y, row) for y, row in enumerate(self.whole_lines) if text in row)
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
            is_due = [s for s in self.app.screen_stack if s.is_current and (s._layout_required or s._dirty_widgets)]
            nodes = (self.app, *self.app.screen_stack, *screen.walk_children())
            is_quiet = all(node.message_queue_size == 0 for node in nodes)
            for due in is_due if is_quiet else ():
                due._on_timer_update()
            calm = calm + 1 if is_quiet and not is_due and condition() else 0
            await asyncio.sleep(0 if calm else 0.001)

    @property
    def has_quit(self):
        return self.app._exit or self.app._exception is not None

    @property
    def lines(self):
        """Without the frame's two sides."""
        return [row[1:-1] if row[:1] == row[-1:] == "│" else row for row in self.whole_lines]

    @property
    def whole_lines(self):
        return [strip.text for strip in self._strips()]

    def _strips(self):
        with self.app._context():
            visible_screen_stack.set(self.app._background_screens)  # what shows around a dialog
            return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def query_line(self):
        return self.lines[2]

    @property
    def status(self):
        """A message may take several lines."""
        height = self.app.browser.query_one(StatusBar).size.height if self.app.browser else 1
        return " ".join(row.strip() for row in self.lines[-1 - height : -1]) if height > 1 else self.lines[-2]

    @property
    def cursor_line(self):
        if menus := self.app.screen.query(OptionList):
            return menus.first().highlighted_option.prompt.plain
        return next(row for row in self.lines[3:] if row.lstrip().startswith(">"))

    @property
    def model(self):
        return self.app.browser.navigator.model

    @property
    def view(self):
        return self.model.state.view.name

    @property
    def query(self):
        return self.model.state.query

    @property
    def dataset(self):
        return self.model.state.dataset

    @property
    def row(self):
        return self.model.selected

    @property
    def table(self):
        return self.model.table.frame()

    @property
    def mini_timeline(self):
        return self.app.browser.body.mini_timeline.viewport

    @property
    def takes_text(self):
        """Whether the query bar or a dialog is open."""
        return bool(self.app.browser) and (self.app.browser.navigator.is_typing or not self.app.browser.is_active)


RANDOM_KEYS = [
    key for owner in KEY_OWNERS for binding in declared(owner) for key in keys_of(binding) if key not in ("q", "e", "E")
] + ["enter"] * 12


def wander(user, seed, steps):
    """Random keys in bursts, queries, clicks and resizes. It never quits, and writes only to the current folder."""
    chance = random.Random(seed)
    names = RANDOM_KEYS
    queries = ["mm", "t~conv", "k~.", "run=1", "run=99", "nothing", "t=(", "~[", "d>1us", "id=3", "rank=1", "dev=0"]
    queries += ["time=0..1ms", "in=forward", "g=gemm", "p=CPU", "kind=python", "s~64", "n!=*", '"', "t=", "界"]
    queries += ["cause=late", "host~.", "at=failure", "at=3", "src~train", "code=mine"]
    for _ in range(steps):
        luck = chance.random()
        if not user.app.browser:
            user.send(*["down"] * chance.randrange(4)).press("ctrl+u enter")
        elif luck < 0.15:
            user.send("/", "ctrl+u", *chance.choice(queries), *["tab"] * chance.randrange(2), "enter").settle()
            if user.takes_text:
                user.press("escape")
        elif luck < 0.18:
            user.resize(*chance.choice([(80, 24), WIDE, (chance.randint(1, 170), chance.randint(1, 50))]))
        elif luck < 0.22:
            user.click_at(chance.randrange(user.app.size.width), chance.randrange(user.app.size.height))
        elif luck < 0.25 and not user.takes_text:
            user.press("e").send(*chance.choices(["down", "right", "x"], k=3), "enter", "y").settle()
            while user.takes_text:
                user.press("escape")
        else:
            user.send(*chance.choices(names, k=chance.randint(1, 5))).settle()
        if user.has_quit:
            return
