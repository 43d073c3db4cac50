"""Warnings, counted by kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl


@dataclass(frozen=True)
class Notice:
    """What was mended, lost or may mislead; how often; and where it first happened."""

    message: str
    count: int | None = None
    place: str | None = None

    def __str__(self) -> str:
        if not self.count:
            return self.message
        often = "once" if self.count == 1 else f"{self.count:,} times"
        where = f", {'at' if self.count == 1 else 'first at'} {self.place}" if self.place else ""
        return f"{self.message} ({often}{where})"


class Notices:
    def __init__(self) -> None:
        self._by_message: dict[str, Notice] = {}

    def say(self, message: str) -> None:
        """Warn of something that concerns the whole file."""
        self._by_message.setdefault(message, Notice(message))

    def count(self, message: str, count: int, place: str | None = None) -> None:
        """Warn of a fault that occurred `count` times. Call this in file order."""
        if count:
            known = self._by_message.get(message) or Notice(message, 0, place)
            self._by_message[message] = replace(known, count=(known.count or 0) + count)

    def count_events(self, message: str, offsets: pl.Series) -> None:
        """Warn of a fault in each of the events at these places in the file, if there are any."""
        if len(offsets):
            self.count(message, len(offsets), at_byte(offsets[0]))

    def __iter__(self) -> Iterator[Notice]:
        return iter(self._by_message.values())


def at_byte(offset: int | None) -> str | None:
    return None if offset is None else f"byte {offset:,}"
