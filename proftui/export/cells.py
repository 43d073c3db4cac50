"""Writes the cells of a plain table."""

import math
from collections.abc import Callable
from functools import partial

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.tables import Column, Unit
from proftui.formatting import safe, width

CellWriter = Callable[[object], str]
_DIGITS = 6


def cell(column: Column, value: object, decimals: int | None = None) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return safe(value)
    if not isinstance(value, float):
        return f"{value:{column.grouping}}"
    decimals = column.decimals_for(value, column.file_decimals if decimals is None else decimals)
    return f"{value:{column.grouping}.{decimals}f}"


def cell_writer(column: Column, values: pl.Series, is_exact: bool) -> CellWriter:
    """Choose how to write a column. For people, shapes are brief, and long durations lose their idle decimals."""
    if is_exact:
        return partial(cell, column)
    if plain := column.plain:
        return lambda value: safe(plain(str(value or "")))
    if column.unit not in (Unit.SUM_US, Unit.EVENT_US) or not values.dtype.is_float():
        return partial(cell, column)
    largest = max(abs(number(values.min())), abs(number(values.max())))
    are_whole = values.cast(pl.Int64, strict=False).cast(pl.Float64).equals(values)
    decimals = 0 if are_whole else min(max(_DIGITS - len(f"{largest:.0f}"), 0), column.file_decimals)
    return partial(cell, column, decimals=decimals)


def widest_cell(column: Column, values: pl.Series, write: CellWriter) -> int:
    """Measure a column. Among numbers with the same decimals, the widest is the least or the greatest."""
    ends = [values.min(), values.max()] if values.dtype.is_numeric() else []
    has_fixed_decimals = ends and not column.is_rate and all(math.isfinite(number(end)) for end in ends)
    candidates = ends if has_fixed_decimals else values.unique().to_list()
    return max((width(write(value)) for value in candidates), default=0)
