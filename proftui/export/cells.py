"""Writes the cells of a plain table."""

import polars as pl

from proftui.analysis.tables import Column
from proftui.formatting import safe, width


def cell(column: Column, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return safe(value)
    decimals = f".{column.decimals_for(value, column.file_decimals)}f" if isinstance(value, float) else ""
    return f"{value:{column.grouping}{decimals}}"


def widest_cell(column: Column, values: pl.Series) -> int:
    """Measure a column. Among numbers with the same decimals, the widest is the least or the greatest."""
    has_fixed_decimals = values.dtype.is_numeric() and not column.is_rate
    candidates = [values.min(), values.max()] if has_fixed_decimals else values.unique().to_list()
    return max((width(cell(column, value)) for value in candidates), default=0)
