"""Puts a range of the profiler around each line of the user's own code, on one thread."""

from __future__ import annotations

import os
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .dynamo import Dynamo
from .output import SCRATCH

LINE_PREFIX = "proftui line: "
LIBRARY_PREFIX = "proftui call: "
_NOT_THE_USERS = (SCRATCH + os.sep, sysconfig.get_path("stdlib") + os.sep)
_INSTALLED = ("/site-packages/", "/dist-packages/", "/torchinductor_")
_PART_OF_A_LINE = ("<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")
_SAVING = ("save", "save_file", "save_pretrained", "save_checkpoint", "_save_checkpoint")
_MOST_CALLS = 20_000  # of one function; later ones count towards the line that makes them
_MOST_RANGES = 200_000
_MOST_TURNS = 200  # of a quick loop; the rest of it is one range
_QUICK_SECONDS = 20e-6


class _Call:
    """A running function, and the range of its present line."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.mark: Any = None
        self.began = time.perf_counter()
        self.visits: Counter[int] = Counter()
        self.loop: set[int] = set()
        """The lines of the quick loop that it is in, which share one range."""


class LineTracer:
    def __init__(self, dynamo: Dynamo, guard: Callable[..., Any], open_range: Callable[[str], Any], root: str) -> None:
        self._open_range = open_range
        self._root = root
        self._running: dict[FrameType, _Call] = {}
        self._prefixes: dict[CodeType, str | None] = {}
        self._calls: Counter[CodeType] = Counter()
        self._ranges = 0

        def on_call(frame: FrameType, event: str, _: Any) -> Any:
            if self._prefixes.get(frame.f_code, "") is None:
                return None
            return on_event if guard(self._enter, frame, False) else None

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            call = self._running.get(frame)
            if call is not None and event == "line" and frame.f_lineno not in call.loop:
                guard(self._reach_line, frame, call)
            elif call is not None and event == "return":
                guard(self._leave, frame)
            return on_event

        self._on_call = dynamo.skip(on_call)
        self._on_event = dynamo.skip(on_event)

    def start(self) -> None:
        """Trace new calls, and those that are running already."""
        frames = []
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
        for frame in reversed(frames):
            if self._enter(frame, True):
                frame.f_trace = self._on_event
        sys.settrace(self._on_call)

    def stop(self) -> None:
        if sys.gettrace() is self._on_call:
            sys.settrace(None)
        for frame in reversed(list(self._running)):
            frame.f_trace = None
            self._leave(frame)

    def _enter(self, frame: FrameType, is_running: bool) -> bool:
        code = frame.f_code
        if code not in self._prefixes:
            self._prefixes[code] = self._prefix_for(code)
        prefix = self._prefixes[code]
        if prefix is None:
            return False
        self._calls[code] += 1
        if self._calls[code] >= _MOST_CALLS:
            self._prefixes[code] = None
        call = self._running[frame] = _Call(prefix)
        if prefix.startswith(LIBRARY_PREFIX):
            frame.f_trace_lines = False
            self._mark(frame, call)
        elif is_running or frame.f_lineno != code.co_firstlineno:  # a generator resumes within a line
            self._mark(frame, call)
        return True

    def _prefix_for(self, code: CodeType) -> str | None:
        """Begin the name of a function's ranges. Of libraries, only functions that may save a checkpoint have one."""
        path = os.path.abspath(code.co_filename)
        if code.co_name in _PART_OF_A_LINE or not path.endswith(".py"):
            return None
        if path.startswith(_NOT_THE_USERS) or any(part in path for part in _INSTALLED):
            return LIBRARY_PREFIX + path.rpartition("-packages/")[2] if code.co_name in _SAVING else None
        if not os.path.isfile(path):
            return None
        shown = os.path.relpath(path, self._root) if path.startswith(self._root + os.sep) else path
        # The profiler writes names into its JSON as they are.
        return LINE_PREFIX + shown.replace("\\", "_").replace('"', "_")

    def _reach_line(self, frame: FrameType, call: _Call) -> None:
        visits = call.visits
        visits[frame.f_lineno] += 1
        turns = visits[frame.f_lineno]
        call.loop = set()
        if self._ranges >= _MOST_RANGES and turns > 1:
            call.loop = {line for line, count in visits.items() if count > 1}
        elif turns > _MOST_TURNS and time.perf_counter() - call.began < _QUICK_SECONDS * sum(visits.values()):
            call.loop = {line for line, count in visits.items() if 4 * count >= turns}
        self._mark(frame, call)

    def _mark(self, frame: FrameType, call: _Call) -> None:
        if call.mark is not None:
            call.mark.__exit__(None, None, None)
        self._ranges += 1
        call.mark = self._open_range(f"{call.prefix}({frame.f_lineno}): {frame.f_code.co_name}")

    def _leave(self, frame: FrameType) -> None:
        mark = self._running.pop(frame).mark
        if mark is not None:
            mark.__exit__(None, None, None)
