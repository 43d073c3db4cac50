"""Wraps the calls of PyTorch from which the recorder hears what a script does.

PyTorch's own hooks will not do. Global module hooks break compiled graphs, and an optimizer's hooks run inside its
profiler range, which a step's end would cut in two.
"""

from __future__ import annotations

import atexit
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from .memory import keep_history
from .output import read_settings
from .recorder import Recorder


class _Depths(threading.local):
    modules = 0
    optimizers = 0


def patch(torch: Any) -> None:
    recorder = Recorder(torch, read_settings())
    depths = _Depths()
    _patch_modules(torch, recorder, depths)
    _patch_optimizers(torch, recorder, depths)
    _patch_profilers(torch, recorder)
    if recorder.settings.memory:
        keep_history(torch, recorder)
    atexit.register(recorder.guard, recorder.at_exit)
    os.register_at_fork(after_in_child=lambda: recorder.guard(recorder.after_fork))


def _patch_modules(torch: Any, recorder: Recorder, depths: _Depths) -> None:
    original = torch.nn.Module._call_impl
    is_compiling = recorder.dynamo.is_compiling
    guard = recorder.guard
    backward_pass = getattr(torch._C, "_current_graph_task_id", lambda: -1)

    def begin(module: Any, is_outermost: bool) -> Any:
        if torch._C._is_tracing():
            return None
        if is_outermost and backward_pass() == -1:  # a checkpoint calls its modules again in the backward pass
            recorder.before_model(module)
        session = recorder.session
        return session.mark_module(module) if session is not None and session.is_started else None

    @recorder.dynamo.skip
    def watched(module: Any, args: Any, kwargs: Any) -> Any:
        depth = depths.modules
        mark = guard(begin, module, depth == 0)
        depths.modules = depth + 1
        try:
            return original(module, *args, **kwargs)
        finally:
            depths.modules = depth
            if mark is not None:
                guard(mark.__exit__, None, None, None)

    @recorder.dynamo.skip
    def _call_impl(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or not recorder.is_on or (depths.modules and recorder.session is None):
            return original(self, *args, **kwargs)
        return watched(self, args, kwargs)

    torch.nn.Module._call_impl = _call_impl


def _patch_optimizers(torch: Any, recorder: Recorder, depths: _Depths) -> None:
    is_compiling = recorder.dynamo.is_compiling

    @recorder.dynamo.skip
    def watched(original: Callable[..., Any], optimizer: Any, args: Any, kwargs: Any) -> Any:
        depth = depths.optimizers
        depths.optimizers = depth + 1
        try:
            result = original(*args, **kwargs)
        finally:
            depths.optimizers = depth
        if depth == 0:
            recorder.guard(recorder.after_optimizer, optimizer)
        return result

    def wrapped(original: Callable[..., Any], place: int) -> Callable[..., Any]:
        """Wrap a method that has the optimizer at this place among its arguments."""

        @recorder.dynamo.skip
        @functools.wraps(original)
        def step(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or not recorder.is_on:
                return original(*args, **kwargs)
            return watched(original, args[place] if len(args) > place else kwargs.get("optimizer"), args, kwargs)

        return step

    original_hook = torch.optim.Optimizer.profile_hook_step

    def profile_hook_step(function: Callable[..., Any]) -> Any:
        """PyTorch calls this when the first optimizer of a class is made."""
        recorder.finder.has_optimizer = True
        step: Any = wrapped(original_hook(function), 0)
        step.__wrapped__ = wrapped(function, 0)  # the compiler of PyTorch 2.2 puts this in its place
        return step

    torch.optim.Optimizer.profile_hook_step = staticmethod(profile_hook_step)
    # A scaler leaves the optimizer out where gradients overflow, but that is still a step.
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    scaler.step = wrapped(scaler.step, 1)


def _patch_profilers(torch: Any, recorder: Recorder) -> None:
    def watch(kind: Any, beginning: str) -> None:
        begin, end = getattr(kind, beginning), kind.__exit__

        def on_begin(self: Any, *args: Any, **kwargs: Any) -> Any:
            if recorder.is_on and not recorder.is_preparing:
                recorder.guard(recorder.before_scripts_profiler)
            return begin(self, *args, **kwargs)

        def on_end(self: Any, *args: Any) -> Any:
            recorder.script_has_profiler = False
            return end(self, *args)

        setattr(kind, beginning, on_begin)
        kind.__exit__ = on_end

    profilers = torch.autograd.profiler
    watch(profilers.profile, "_prepare_trace")
    for name in ("emit_nvtx", "emit_itt"):
        if hasattr(profilers, name):
            watch(getattr(profilers, name), "__enter__")
