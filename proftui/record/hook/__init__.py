"""The part of `proftui record` that runs inside the user's Python.

It is copied there as the package `_proftui_hook`. So it imports only itself, the standard library and the user's
framework, and it runs on Python 3.9.
"""

from __future__ import annotations

import atexit
import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .output import report, say

_PATCHERS = {"torch": ".torch_patches", "onnxruntime": ".onnx_runtime"}
_OTHER_FRAMEWORKS = ("jax", "tensorflow")


def install() -> None:
    """Arrange to patch each known framework once the script has imported it."""
    report("loaded")
    sys.meta_path.insert(0, _AfterImport())
    atexit.register(_report_other_frameworks)


def _report_other_frameworks() -> None:
    for name in _OTHER_FRAMEWORKS:
        if name in sys.modules:
            report(name)


class _AfterImport:
    """A finder that finds nothing itself. It stays in place, since a library may look for torch and not import it."""

    def __init__(self) -> None:
        self._waiting = set(_PATCHERS)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        self._waiting.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._waiting.add(name)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module"):
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self._patch(module)

            loader.exec_module = exec_module
        return spec

    def _patch(self, module: ModuleType) -> None:
        name = module.__name__
        if name not in self._waiting:
            return
        self._waiting.remove(name)
        try:
            importlib.import_module(_PATCHERS[name], __name__).patch(module)
            report(name)
        except Exception as error:
            report("failed")
            say(f"cannot record this version of {name}, and the script goes on: {error!r}")
