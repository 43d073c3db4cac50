"""A view's rows in a requested order: the one result that the screen, the exports and the API share."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from proftui.analysis.numbers import number
from proftui.analysis.request import Request
from proftui.parsers.frames import has_values, nulls, row_numbers, rows_where

_HEAD_ROWS = 2000
_LONG = 50_000
KEPT = "_kept"
"""A view may flag the rows that it keeps in this column, where to copy them would take long."""


@dataclass
class Table:
    view: str
    request: Request
    pool: pl.DataFrame
    """The rows, unsorted, and perhaps others that KEPT leaves out.

    Columns that begin with an underscore serve the screen, and are never exported.
    """
    sort: str | None
    """None where `rows` has its order already."""
    descending: bool
    summed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader must know of these very figures."""
    _order: pl.Series | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if KEPT in self.pool.columns and (len(self.pool) < _LONG or self.sort is None):
            self.pool = self.pool.filter(KEPT).drop(KEPT)

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def _places(self) -> pl.Series:
        return self._own(row_numbers(len(self.pool)))

    def _own(self, column: pl.Series) -> pl.Series:
        return column.filter(self.pool[KEPT]) if KEPT in self.pool.columns else column

    def column(self, name: str) -> pl.Series:
        """Unsorted."""
        return self._own(self.pool[name])

    @property
    def rows(self) -> pl.DataFrame:
        """Unsorted."""
        return self.pool.filter(KEPT) if KEPT in self.pool.columns else self.pool

    @property
    def columns(self) -> list[str]:
        return [name for name in self.pool.columns if not name.startswith("_")]

    def frame(self, limit: int | None = None) -> pl.DataFrame:
        """The public columns in order; a negative limit is none."""
        return self.public(self.window(0, len(self) if limit is None or limit < 0 else limit))

    def public(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(self.columns).cast({pl.Categorical: pl.String})

    def window(self, start: int, count: int) -> pl.DataFrame:
        if self.sort is None:
            return self.pool.slice(start, count)
        order = self._head if self._order is None and self.is_ready(start + count) else self.order()
        return self.pool[self._places[order.slice(start, count)]]

    def is_ready(self, stop: int) -> bool:
        """Whether the rows before `stop` can be had without sorting a long table."""
        return self.sort is None or self._order is not None or stop <= _HEAD_ROWS or len(self) < _LONG

    def order(self) -> pl.Series:
        if self._order is None:
            self._order = self._sorted(row_numbers(len(self)), self._key)
        return self._order

    @cached_property
    def _key(self) -> pl.Series:
        """Numbers to sort by. Text is ranked once for each distinct value, without regard to case."""
        column = self.column(self.sort or "")
        if column.dtype.is_numeric():
            return column
        distinct, text = column.unique().drop_nulls().to_frame("value"), pl.col("value").cast(pl.String)
        ranked = distinct.sort(text.str.to_lowercase(), text)["value"]
        if column.dtype != pl.Categorical or ranked.is_empty():
            return column.replace_strict(ranked, row_numbers(len(ranked)), default=None, return_dtype=pl.UInt32)
        codes = ranked.to_physical()  # as long as `step`, so a table of ranks beats a join
        return nulls(int(number(codes.max())) + 1).scatter(codes, row_numbers(len(codes)))[column.to_physical()]

    @cached_property
    def _head(self) -> pl.Series:
        """The start of `order`, in linear time: a first screen should not wait for millions of rows."""
        if len(self) < _LONG:
            return self.order()
        key = self._key
        edge = key.top_k(_HEAD_ROWS).min() if self.descending else key.bottom_k(_HEAD_ROWS).max()
        if key.null_count() > len(key) - _HEAD_ROWS:
            ahead, level = key.is_not_null(), key.is_null()
        else:
            ahead, level = (key > edge if self.descending else key < edge), key == edge
        rows = rows_where(ahead)
        return self._sorted(rows, key[rows]).append(rows_where(level).head(_HEAD_ROWS))

    def _sorted(self, rows: pl.Series, key: pl.Series) -> pl.Series:
        pairs = pl.DataFrame({"row": rows, "key": key})
        return pairs.sort("key", descending=self.descending, nulls_last=True, maintain_order=True)["row"]

    @cached_property
    def totals(self) -> dict[str, float]:
        """Sums of the columns that add up."""
        columns = [self.column(name) for name in self.summed if name in self.pool.columns]
        return {column.name: number(column.sum()) for column in columns if has_values(column)}
