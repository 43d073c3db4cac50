"""Results that are worth keeping, for any number of threads."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import TypeVar, cast

from proftui.parsers.cancellation import checkpoint

T = TypeVar("T")


class Memo:
    def __init__(self, size: int) -> None:
        self._size = size
        self._recent: OrderedDict[Hashable, object] = OrderedDict()
        self._lock = Lock()
        self._kept: dict[Hashable, object] = {}
        self._turns: dict[Hashable, Lock] = {}

    def recent(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The latest few results stay, so that typing a query or going back costs little."""
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return cast(T, self._recent[key])
        checkpoint()
        result = compute()
        with self._lock:
            self._recent[key] = result
            if len(self._recent) > self._size:
                self._recent.popitem(last=False)
        return result

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For what is costly: it stays for good, and a second asker waits for the first."""
        with self._turns.setdefault(key, Lock()):
            if key not in self._kept:
                self._kept[key] = compute()
            return cast(T, self._kept[key])
