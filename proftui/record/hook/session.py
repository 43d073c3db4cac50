"""One run of PyTorch's profiler, with our marks for steps, modules, collections and lines."""

from __future__ import annotations

import gc
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from .dynamo import Dynamo
from .lines import LineTracer
from .output import hushed, say

LINES_STEP = "proftui: the step with source lines"


class Session:
    def __init__(self, torch: Any, *, on_gpu: bool, with_memory: bool) -> None:
        self._torch = torch
        self.on_gpu = on_gpu
        self.is_started = False
        self.whole_steps = 0
        self.step_began = time.monotonic()
        self._range = getattr(torch._C._profiler, "_RecordFunctionFast", torch.profiler.record_function)
        self._step: Any = None
        self._collection: Any = None
        self._tracer: LineTracer | None = None
        self._module_names: dict[int, str] = {}
        self._instances: Counter[str] = Counter()

        kinds = torch.profiler.ProfilerActivity
        activities = [kinds.CPU, kinds.CUDA] if on_gpu else [kinds.CPU]
        with hushed():
            self._profiler = torch.profiler.profile(
                activities=activities, record_shapes=True, profile_memory=with_memory
            )
        self._on_collection: Callable[..., None] = lambda phase, details: None

    @hushed()
    def prepare(self) -> None:
        """What runs from here until `start` warms the profiler up."""
        self._profiler.prepare_trace()

    @hushed()
    def start(self, dynamo: Dynamo, guard: Callable[..., Any]) -> None:
        self._profiler.start_trace()
        self.is_started = True
        self._on_collection = dynamo.skip(lambda phase, details: guard(self._mark_collection, phase))
        gc.callbacks.append(self._on_collection)

    @hushed()
    def stop(self) -> None:
        self._close_step()
        self.detach()
        if not self.is_started:  # a profiler that was prepared must start before it can stop
            self._profiler.start_trace()
        self._profiler.stop_trace()

    def detach(self) -> None:
        """Take our callbacks out of the interpreter."""
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        if self._tracer is not None:
            sys.settrace(None)

    @hushed()
    def export(self, path: str) -> None:
        self._profiler.export_chrome_trace(path)

    # Marks

    @property
    def has_open_step(self) -> bool:
        """Whether a step has begun and not ended, other than the one with lines."""
        return self._step is not None and self._tracer is None

    def begin_step(self) -> None:
        self._open_step(f"ProfilerStep#{self.whole_steps}")

    def begin_lines_step(self, dynamo: Dynamo, guard: Callable[..., Any], root: str) -> None:
        if sys.gettrace() is not None:
            say("a debugger or a coverage tool is tracing the script, so source lines are not recorded")
            return
        self._open_step(LINES_STEP)
        self._tracer = LineTracer(dynamo, guard, self._open, root)
        self._tracer.start()

    def end_step(self) -> None:
        self.whole_steps += self.has_open_step
        self._close_step()

    def mark_module(self, module: Any) -> Any:
        """Open a range that is named as PyTorch names modules in its stacks."""
        if id(module) not in self._module_names:
            kind = type(module).__name__
            self._module_names[id(module)] = f"nn.Module: {kind}_{self._instances[kind]}"
            self._instances[kind] += 1
        return self._open(self._module_names[id(module)])

    def _open(self, name: str) -> Any:
        mark = self._range(name)
        mark.__enter__()
        return mark

    def _open_step(self, name: str) -> None:
        self.step_began = time.monotonic()
        self._step = self._torch.profiler.record_function(name)
        self._step.__enter__()

    def _close_step(self) -> None:
        tracer, self._tracer = self._tracer, None
        step, self._step = self._step, None
        if tracer is not None:
            tracer.stop()
        if step is not None:
            step.__exit__(None, None, None)

    def _mark_collection(self, phase: str) -> None:
        if phase == "start":
            self._collection = self._open("proftui call: Python GC")
        elif self._collection is not None:
            self._collection.__exit__(None, None, None)
            self._collection = None
