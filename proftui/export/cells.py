"""Writes the cells of a plain table."""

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
    digits = len(f"{number(values.filter(values.is_finite()).abs().max()):.0f}")
    decimals = 0 if (values == values.round()).all() else min(max(_DIGITS - digits, 0), column.file_decimals)
    return partial(cell, column, decimals=decimals)


def widest_cell(column: Column, values: pl.Series, write: CellWriter) -> int:
    """Measure a column. Among numbers with the same decimals, the widest is the least or the greatest."""
    has_fixed_decimals = values.dtype.is_numeric() and not column.is_rate and values.is_finite().all()
    candidates = [values.min(), values.max()] if has_fixed_decimals else values.unique().to_list()
    return max((width(write(value)) for value in candidates), default=0)
