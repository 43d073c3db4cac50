"""Keeps torch.compile away from the hook's own code, so that it adds no graph, break or recompile.

All of this is private to PyTorch, so each part is probed for.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Dynamo:
    def __init__(self, torch: Any) -> None:
        self._frames: Any = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
        self.set_eval_frame = getattr(self._frames, "set_eval_frame", lambda callback: None)
        older = getattr(torch._utils, "is_compiling", lambda: False)
        self.is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", older)

    def skip(self, function: F) -> F:
        """Never compile this function. What it calls is compiled as before."""
        frames = self._frames
        if hasattr(frames, "set_code_exec_strategy"):
            strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.DEFAULT)
            frames.set_code_exec_strategy(function.__code__, strategy)
        elif hasattr(frames, "skip_code"):
            frames.skip_code(function.__code__)
        return function

    def guarded(self, on_error: Callable[[Exception], None]) -> Callable[..., Any]:
        """Make a function that calls another with the compiler off, and keeps its errors from the script."""
        set_eval_frame = self.set_eval_frame

        def call(function: Callable[..., Any], *args: Any) -> Any:
            before = set_eval_frame(None)
            try:
                return function(*args)
            except Exception as error:
                return on_error(error)
            finally:
                set_eval_frame(before)

        return self.skip(call)
