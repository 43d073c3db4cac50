"""Decides where one step of a script ends and the next begins."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any

_MOST_FORWARDS = 200  # with no step of an optimizer, after which the script is taken for inference
_CALLS_OF_A_SMALL_MODEL = 10


class StepFinder:
    """A step ends after an optimizer's step. With no optimizer, it ends before the model's next call."""

    def __init__(self) -> None:
        self.has_optimizer = False
        self.anchor: Hashable = None
        """The optimizer or the module that marks the steps."""
        self._optimizers: set[Hashable] = set()
        self._calls: Counter[int] = Counter()
        self._sizes: dict[int, int] = {}

    @property
    def is_training(self) -> bool:
        return bool(self._optimizers)

    def is_model(self, module: Any) -> bool:
        """Tell whether a module has weights. Transforms and losses are modules too."""
        if id(module) not in self._sizes:
            tensors = [*module.parameters(), *module.buffers()]
            # A lazy module's weights have no size yet.
            sized = (tensor for tensor in tensors if not hasattr(tensor, "materialize"))
            self._sizes[id(module)] = len(tensors) + sum(tensor.numel() for tensor in sized)
        return self._sizes[id(module)] > 0

    def ends_before(self, model: Any) -> bool:
        """Tell whether a step ends before this outermost call of a model."""
        key = id(model)
        self._calls[key] += 1
        calls = self._calls[key]
        if self.anchor is None and calls > (_MOST_FORWARDS if self.has_optimizer else 1):
            # A script that calls `model.forward` shows only the model's layers, and a small one may repeat.
            is_large = 2 * self._sizes[key] >= max(self._sizes.values())
            if is_large or calls >= _CALLS_OF_A_SMALL_MODEL:
                self.anchor = key
        return key == self.anchor

    def ends_after(self, optimizer: Any) -> bool:
        """Tell whether a step ends after this optimizer's. Of several, the last to appear ends the cycle."""
        # A wrapper and the optimizer inside it are one, so go by the first parameter.
        groups = getattr(optimizer, "param_groups", None) or [{}]
        key = ("optimizer", id(next(iter(groups[0].get("params", ())), None)))
        if key not in self._optimizers:
            self._optimizers.add(key)
            self.anchor = key
        return key == self.anchor
