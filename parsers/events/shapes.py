"""An event's shape: its text with every digit masked.

Masking keeps lengths and JSON structure, so scanning one event proves every event of that shape whole
and tells where their fields lie. Millions of events have a few thousand shapes. Shapes that differ only
in the lengths of their numbers share one outline, and only outlines are scanned.
"""

import re
import threading
from collections.abc import Iterable
from itertools import accumulate

import polars as pl

from proftui.parsers.events.outline import Outline, Outliner
from proftui.parsers.events.table import Fields

_MASK = pl.Series([ord("1")], dtype=pl.UInt8)
_split_at_numbers = re.compile(b"(11*)").split
_EAGERLY_LEARNED = 1000
_MAX_SHAPES = 100_000


def byte_values(text: pl.Series) -> pl.Series:
    """The one value of a binary series, as a series of bytes."""
    values: pl.Series = text.cast(pl.List(pl.UInt8))[0]
    return values


def cut_up(text: pl.Series, start: pl.Series, size: pl.Series | int) -> pl.Series:
    """Slices of the one value in `text`. Repeated, it is stored once; to slice a slice would copy it all."""
    return pl.select(pl.lit(text.new_from_index(0, len(start))).bin.slice(pl.lit(start), pl.lit(size))).to_series()


def mask(values: pl.Series) -> pl.Series:
    """Bytes to one masked binary value. Three times as fast as bytes.translate, and it frees the GIL."""
    return _MASK.zip_with((values >= ord("0")) & (values <= ord("9")), values).implode().cast(pl.Binary)


class Shapes:
    """The shapes met so far, each described by a row of a table.

    The columns are `Outliner.facts`, and `SLOT@` and `SLOT#`, the start and length of each slot.
    `verdict` is null for a shape that is not proved.
    """

    def __init__(self, fields: Fields) -> None:
        self.outliner = Outliner(fields)
        self._lock = threading.Lock()
        self._outlines: dict[bytes, Outline | None] = {}
        self._rows: dict[int, int] = {}
        self._seen_once: set[int] = set()
        slots = [slot + part for slot in self.outliner.slots for part in "@#"]
        self._table = pl.DataFrame(schema=dict.fromkeys(self.outliner.facts + slots, pl.Int32)).clear(1)
        self._in_use = self._table.select(self.outliner.facts)

    def describe(self, pieces: pl.Series, closing: bytes = b"") -> pl.DataFrame:
        """A row for each masked piece, without unused slots. `closing` completes pieces that are heads."""
        hashes = pieces.hash()
        firsts = hashes.arg_unique()
        distinct = hashes.gather(firsts)
        keys = distinct.to_list()
        with self._lock:
            if unknown := set(keys).difference(self._rows):
                unknown = self._worth_learning(unknown, hashes)
                new = [(key, first) for key, first in zip(keys, firsts.to_list(), strict=True) if key in unknown]
                self._learn((key, pieces[first] + closing) for key, first in new)
            table = self._in_use
            rows = pl.Series([self._rows.get(key, 0) for key in keys], dtype=pl.UInt32)
        return table[hashes.replace_strict(distinct, rows)]

    def _worth_learning(self, unknown: set[int], hashes: pl.Series) -> set[int]:
        """A new outline costs as much as ten plain events, so amid many new shapes wait for a repeat."""
        if len(self._rows) > _MAX_SHAPES:
            return set()
        if len(unknown) <= _EAGERLY_LEARNED:
            return unknown
        repeats = unknown & (self._seen_once.union(hashes.filter(hashes.is_duplicated()).to_list()))
        if len(self._seen_once) > _MAX_SHAPES:
            self._seen_once.clear()
        self._seen_once |= unknown - repeats
        return repeats

    def _learn(self, shapes: Iterable[tuple[int, bytes]]) -> None:
        rows: list[list[int | None]] = []
        known = len(self._table)
        for key, text in shapes:
            row = self._measure(text)
            self._rows[key] = known + len(rows) if row else 0
            if row:
                rows.append(row)
        if rows:
            columns = zip(self._table.columns, zip(*rows, strict=True), strict=True)
            new = pl.DataFrame([pl.Series(name, values, pl.Int32) for name, values in columns])
            self._table = self._table.vstack(new).rechunk()
            size, facts = len(self._table), self.outliner.facts
            self._in_use = pl.DataFrame([c for c in self._table if c.name in facts or c.null_count() < size])

    def _measure(self, shape: bytes) -> list[int | None] | None:
        # In an escape such as \u00e9 the number of digits is structure.
        parts = [shape] if b"\\u" in shape else _split_at_numbers(shape)
        text = b"1".join(parts[::2])
        if text not in self._outlines:
            self._outlines[text] = self.outliner.outline(text, count_numbers=len(parts) > 1)
        if not (outline := self._outlines[text]):
            return None
        digits_before = [0, *accumulate(map(len, parts[1::2]))]
        row = outline.row.copy()
        for column, start, numbers_before, end, numbers_before_end in outline.slots:
            row[column] = start = start + digits_before[numbers_before]
            row[column + 1] = end + digits_before[numbers_before_end] - start
        return row
