"""Warnings, counted by kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl


@dataclass(frozen=True)
class ParseWarning:
    """What was mended, lost or may mislead; how often; and where it first happened."""

    message: str
    count: int | None = None
    position: str | None = None
    is_cut_short: bool = False
    """Whether it says that the end of the recording is missing."""

    def __str__(self) -> str:
        if not self.count:
            return self.message
        often = "once" if self.count == 1 else f"{self.count:,} times"
        where = f", {'at' if self.count == 1 else 'first at'} {self.position}" if self.position else ""
        return f"{self.message} ({often}{where})"


class ParseWarnings:
    def __init__(self) -> None:
        self._by_message: dict[str, ParseWarning] = {}

    def warn(self, message: str) -> None:
        """Warn of something that concerns the whole file."""
        self._by_message.setdefault(message, ParseWarning(message))

    def cut_short(self, message: str, position: str | None = None) -> None:
        """Warn that the end of the recording is missing. No comparison can rest on such a file."""
        count = 1 if position else None
        self._by_message.setdefault(message, ParseWarning(message, count, position, is_cut_short=True))

    def count(self, message: str, count: int, position: str | None = None) -> None:
        """Warn of a fault that occurred `count` times. Call this in file order."""
        if count:
            known = self._by_message.get(message) or ParseWarning(message, 0, position)
            self._by_message[message] = replace(known, count=(known.count or 0) + count)

    def count_events(self, message: str, offsets: pl.Series) -> None:
        """Warn of a fault in each of the events at these offsets in the file, if there are any."""
        if len(offsets):
            self.count(message, len(offsets), at_byte(offsets[0]))

    def __iter__(self) -> Iterator[ParseWarning]:
        return iter(self._by_message.values())


def at_byte(offset: int | None) -> str | None:
    return None if offset is None else f"byte {offset:,}"
