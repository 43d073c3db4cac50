"""Takes a PyTorch script through the phases of a recording, one step at a time."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from . import clock
from .dynamo import Dynamo
from .output import Settings, publish, report, say, scratch_path
from .session import Session
from .steps import StepFinder

_SKIPPED_STEPS = 3
_TIMED_STEPS = 6
_RECORDED_STEPS = 3
_PHASE_SECONDS = 10  # after which a phase takes no further step, unless the user gave its number
_LONGEST_STEP_SECONDS = 60
_MOST_FORWARDS = 200  # in one recorded step

Phase = Iterator[None]
"""A part of the plan. It yields to let the script run one step."""


class _Take(NamedTuple):
    """A trace that the profiler has written, and that is not yet in the user's folder."""

    path: str
    about: dict[str, Any]


class Recorder:
    def __init__(self, torch: Any, settings: Settings) -> None:
        self.torch = torch
        self.settings = settings
        self.dynamo = Dynamo(torch)
        self.guard = self.dynamo.guarded(self._give_up)
        self.is_on = True
        self.script_has_profiler = False
        self.is_preparing = False
        """Whether the profiler that is being prepared is ours."""
        self.when_done: list[Any] = []
        self._root = os.getcwd()
        self._inherited: list[Any] = []
        self._reset()

    def _reset(self) -> None:
        self.finder = StepFinder()
        self.session: Session | None = None
        self._plan: Phase | None = None
        self._thread: int | None = None
        self._take: _Take | None = None
        self._timed: list[tuple[clock.Moment, clock.Moment]] = []
        self._forwards = 0
        self._is_generating = False

    # What the script does

    def before_model(self, module: Any) -> None:
        """Hear of a call of a module that no other module made."""
        if not self._is_on_the_stepping_thread() or not self.finder.is_model(module):
            return
        if self.finder.ends_before(module) or self._plan is None:
            self._next_step()
        self._forwards += 1
        session = self.session
        if session and (self._forwards > _MOST_FORWARDS or _since(session.step_began) > _LONGEST_STEP_SECONDS):
            self._end_session()  # or its events would fill the memory

    def after_optimizer(self, optimizer: Any) -> None:
        if not self._is_on_the_stepping_thread():
            return
        anchor = self.finder.anchor
        if self.finder.ends_after(optimizer):
            self._next_step()
        if self.finder.anchor != anchor:
            self._timed.clear()

    def before_scripts_profiler(self) -> None:
        """Give way, since a process can have only one profiler."""
        self.script_has_profiler = True
        report("own-profiler")
        if self._is_on_the_stepping_thread():
            self._end_session()

    def at_exit(self) -> None:
        if self.is_on and self._plan is not None:
            if self._is_on_the_stepping_thread():
                self._end_session()
            self._finish()

    def after_fork(self) -> None:
        """Start afresh in a child, which may be a rank. A running profiler would gather events there for nobody."""
        if self.session is not None:
            self.session.detach()
            self.torch.autograd._enable_record_function(False)
            self.is_on = False
        self._inherited.append((self.session, self._plan, self._timed))  # the parent's, so never destroy them here
        self._reset()

    def _is_on_the_stepping_thread(self) -> bool:
        return self._thread in (None, threading.get_ident())

    def _next_step(self) -> None:
        cuda = self.torch.cuda
        if cuda.is_initialized() and cuda.is_current_stream_capturing():
            return
        if self._plan is None:
            if self.torch.utils.data.get_worker_info() is not None:
                self.is_on = False
                return
            report("stepped")
            self._thread = threading.get_ident()
            self._is_generating = _is_inside("generate") and not self.finder.has_optimizer
            self._plan = self._phases()
        self._forwards = 0
        if self.session is not None:
            self.session.end_step()
        try:
            next(self._plan)
        except StopIteration:
            self._finish()
            if self.settings.stop:
                raise SystemExit(0) from None

    # The plan

    def _phases(self) -> Phase:
        skip, steps = self.settings.skip, self.settings.steps
        if skip == 0 or (self._is_generating and skip is None):
            # The first step is wanted, and in generation it is the prefill.
            yield from self._record(steps or _RECORDED_STEPS + self._is_generating, is_final=True, warms_up=False)
            yield
            yield from self._time()
            return

        # The first steps are recorded too, in case the script has no others. That leaves out the GPU, whose tracing
        # slows a process for good, and would spoil the timing.
        skipped = min(skip or _SKIPPED_STEPS, _SKIPPED_STEPS)
        yield from self._record(max(skipped - 1, 1), is_final=False, warms_up=False)
        for _ in range((skip or 0) - skipped):
            yield
        self._is_generating = False
        yield from self._time()
        yield from self._record(steps or _RECORDED_STEPS, is_final=True, warms_up=True)

    def _time(self) -> Phase:
        began = time.monotonic()
        while len(self._timed) < _TIMED_STEPS and not (len(self._timed) > 1 and self._is_overdue(began)):
            was_profiled = self._is_profiled()
            start = clock.now(self.torch)
            yield
            if not was_profiled and not self._is_profiled():
                self._timed.append((start, clock.now(self.torch)))

    def _record(self, steps: int, *, is_final: bool, warms_up: bool) -> Phase:
        """Record some steps, and then one with source lines."""
        while self._is_profiled():
            report("own-profiler")
            yield
        on_gpu = is_final and self.torch.cuda.is_initialized()
        session = self.session = Session(self.torch, on_gpu=on_gpu, with_memory=self.settings.memory)
        self.is_preparing = True
        session.prepare()
        self.is_preparing = False
        if warms_up and on_gpu:
            yield
        if self.session is session:
            session.start(self.dynamo, self.guard)

        began = time.monotonic()
        has_budget = self.settings.steps is None or not is_final
        while self.session is session and session.whole_steps < steps:
            session.begin_step()
            yield
            if has_budget and self._is_overdue(began):
                break
        if self.session is session:
            session.begin_lines_step(self.dynamo, self.guard, self._root)
            yield
        self._end_session()
        if is_final and self.script_has_profiler and not session.whole_steps:
            yield from self._record(steps, is_final=True, warms_up=warms_up)

    def _is_overdue(self, began: float) -> bool:
        """Ranks must agree on the steps, which their clocks would not."""
        return _since(began) > _PHASE_SECONDS and self.rank is None

    def _is_profiled(self) -> bool:
        return self.script_has_profiler or bool(self.torch._C._autograd._profiler_enabled())

    # Results

    @property
    def rank(self) -> int | None:
        distributed = self.torch.distributed
        if distributed.is_available() and distributed.is_initialized():
            return int(distributed.get_rank())
        return int(os.environ["RANK"]) if os.environ.get("RANK", "").isdecimal() else None

    def _end_session(self) -> None:
        """Stop the profiler, and keep its trace in place of any earlier one, unless it has no step."""
        session, self.session = self.session, None
        if session is None:
            return
        # A step of inference is whole once its model has run. One of training is only worth having if it is the first.
        is_cut = session.has_open_step and self._forwards > 0
        keeps_cut_step = is_cut and not (self.finder.is_training and (session.whole_steps or self._take))
        session.stop()
        steps = session.whole_steps + keeps_cut_step
        if not steps:
            return
        about = {
            "steps": steps,
            "last_step_is_cut": keeps_cut_step,
            "begins_with_prefill": self._is_generating,
            "uses_gpu": bool(self.torch.cuda.is_initialized()),
            "records_gpu": session.on_gpu,
            "root": self._root,
        }
        self._take = _Take(scratch_path("trace.json"), about)
        session.export(self._take.path)

    def _finish(self) -> None:
        self.is_on = False
        take = self._take
        if take is not None:
            about = {**take.about, "unprofiled_us": [clock.microseconds(*moments) for moments in self._timed]}
            what = "1 step" if about["steps"] == 1 else f"{about['steps']} steps"
            if self.rank is not None:
                what += f" of rank {self.rank}"
            publish(take.path, self.settings.folder, self.stem, about, what)
            if about["uses_gpu"] and not about["records_gpu"]:
                say("the script ended before the GPU was recorded; give --skip 0, or run 14 steps or more")
        for function in self.when_done:
            function()

    @property
    def stem(self) -> str:
        return "trace" if self.rank is None else f"rank-{self.rank}"

    def _give_up(self, error: Exception) -> None:
        self.is_on = False
        report("failed")
        say(f"recording failed, and the script goes on: {error!r}")
        session, self.session = self.session, None
        if session is not None:
            with suppress(Exception):
                session.stop()


def _since(moment: float) -> float:
    return time.monotonic() - moment


def _is_inside(function: str) -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame is not None
