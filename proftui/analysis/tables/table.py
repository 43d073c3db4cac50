"""A view's rows in a requested order: the one result that the screen, the exports and the API share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.query import Request
from proftui.analysis.tables.view import View
from proftui.parsers.model.polars_utils import has_values, nulls, row_numbers, rows_where

_HEAD_ROWS = 2000
_LONG = 50_000
ROW_MASK = "_row_mask"
"""A view may flag the rows that it keeps in this column, where to copy them would take long."""


class Output(NamedTuple):
    """Rows as they leave the program, with the view that says how to write each column."""

    view: View
    frame: pl.DataFrame


@dataclass
class Table:
    view: View
    request: Request
    unsorted: pl.DataFrame
    """The rows, and perhaps others that ROW_MASK leaves out."""
    sort: str | None
    """None where `rows` has its order already."""
    descending: bool
    warnings: tuple[str, ...] = ()
    """What a reader must know of these very figures."""
    _order: pl.Series | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if ROW_MASK in self.unsorted.columns and (len(self.unsorted) < _LONG or self.sort is None):
            self.unsorted = self.unsorted.filter(ROW_MASK).drop(ROW_MASK)

    def __len__(self) -> int:
        return len(self._kept_rows)

    @cached_property
    def _kept_rows(self) -> pl.Series:
        return self._own(row_numbers(len(self.unsorted)))

    def _own(self, column: pl.Series) -> pl.Series:
        return column.filter(self.unsorted[ROW_MASK]) if ROW_MASK in self.unsorted.columns else column

    def column(self, name: str) -> pl.Series:
        """Unsorted."""
        return self._own(self.unsorted[name])

    @property
    def rows(self) -> pl.DataFrame:
        """Unsorted."""
        return self.unsorted.filter(ROW_MASK) if ROW_MASK in self.unsorted.columns else self.unsorted

    @cached_property
    def columns(self) -> list[str]:
        """The public columns, in their order."""
        return [column.name for column in self.view.columns if column.name in self.unsorted.columns]

    def frame(self, limit: int | None = None, *, labelled: bool = False) -> pl.DataFrame:
        """Return the public columns, sorted. A negative limit is none."""
        rows = self.window(0, len(self) if limit is None or limit < 0 else limit)
        return self.public(self.labelled(rows) if labelled else rows)

    def output(self, limit: int | None = None) -> Output:
        return Output(self.view, self.frame(limit))

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Put each column's label, where it has one, in the place of its value. That is for people to read."""
        columns = (column for column in self.view.columns if column.label in rows.columns)
        return rows.with_columns(pl.coalesce(column.label, column.name).alias(column.name) for column in columns)

    def public(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(self.columns).cast({pl.Categorical: pl.String})

    def window(self, start: int, count: int) -> pl.DataFrame:
        if self.sort is None:
            return self.unsorted.slice(start, count)
        order = self._head if self._order is None and self.is_ready(start + count) else self.order()
        return self.unsorted[self._kept_rows[order.slice(start, count)]]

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
        codes = ranked.to_physical()  # on millions of rows, a lookup by category code is faster than a join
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
        columns = [self.column(name) for name in self.columns if self.view.column(name).additive]
        return {column.name: number(column.sum()) for column in columns if has_values(column)}
