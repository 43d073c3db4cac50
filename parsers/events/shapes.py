"""An event's shape: its text with every digit masked.

Masking keeps lengths and JSON structure, so scanning one event proves every event of that shape whole
and tells where their fields lie. Millions of events have a few thousand shapes. Shapes that differ only
in the lengths of their numbers share one outline, and only outlines are scanned.
"""

import re
from itertools import accumulate

import polars as pl

from proftui.parsers.events.hash_index import HashIndex
from proftui.parsers.events.outline import Outline, Outliner
from proftui.parsers.events.table import Fields

_MASK = pl.Series([ord("1")], dtype=pl.UInt8)
_split_at_numbers = re.compile(b"(11*)").split
_EAGERLY_LEARNED = 1000
_MAX_SHAPES = 100_000


def mask(values: pl.Series) -> pl.Series:
    """Unlike bytes.translate, it frees the GIL."""
    return _MASK.zip_with((values >= ord("0")) & (values <= ord("9")), values)


class Shapes:
    """The shapes met so far, each described by a row of integers.

    A row has `Outliner.facts`, then `SLOT@` and `SLOT#`, the start and length of each slot.
    A shape that is not proved has the first row, which is all zeros.
    """

    def __init__(self, fields: Fields) -> None:
        self.outliner = Outliner(fields)
        self._outlines: dict[bytes, Outline | None] = {}
        self._seen_once: set[int] = set()
        self._columns = self.outliner.facts + [slot + part for slot in self.outliner.slots for part in "@#"]
        # The rows lie end to end, where a new one costs one append and not one for each column.
        self._cells = pl.zeros(len(self._columns), pl.UInt32, eager=True)
        self._row_starts = HashIndex()

    def describe(self, pieces: pl.Series, closing: bytes = b"") -> pl.DataFrame:
        """A row for each masked piece, without unused slots. `closing` completes pieces that are heads."""
        hashes = pieces.hash()

        def learn(unknown: dict[int, int]) -> dict[int, int]:
            keys = self._worth_learning(set(unknown), hashes)
            texts = pieces[[unknown[key] for key in keys]].to_list()
            return self._learn({key: text + closing for key, text in zip(keys, texts, strict=True)})

        starts = self._row_starts.find(hashes, learn)

        def column(name: str) -> pl.Series:
            return self._cells.slice(self._columns.index(name))[starts].alias(name)

        described = [*map(column, self.outliner.facts)]
        for slot in self.outliner.slots:
            if slot in self.outliner.slots_in_use and (sizes := column(f"{slot}#")).max():
                described += column(f"{slot}@"), sizes
        return pl.DataFrame(described)

    def _worth_learning(self, unknown: set[int], hashes: pl.Series) -> set[int]:
        """A new outline costs as much as ten plain events, so amid many new shapes wait for a repeat."""
        if len(self._row_starts) > _MAX_SHAPES:
            return set()
        if len(unknown) <= _EAGERLY_LEARNED:
            return unknown
        repeats = unknown & (self._seen_once.union(hashes.filter(hashes.is_duplicated()).to_list()))
        if len(self._seen_once) > _MAX_SHAPES:
            self._seen_once.clear()
        self._seen_once |= unknown - repeats
        return repeats

    def _learn(self, shapes: dict[int, bytes]) -> dict[int, int]:
        cells: list[int] = []
        starts, known = {}, len(self._cells)
        for key, text in shapes.items():
            row = self._measure(text)
            starts[key] = known + len(cells) if row else 0
            cells += row or ()
        self._cells = self._cells.clone().append(pl.Series(cells, dtype=pl.UInt32)).rechunk()
        return starts

    def _measure(self, shape: bytes) -> list[int] | None:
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
