"""Small polars idioms that parsers and analysis share."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from proftui.parsers.model.trace import Columns

END = (pl.col("start_ns") + pl.col("dur_ns")).alias("end_ns")
_MANY = 100_000


def conform(frame: pl.DataFrame | None, columns: Columns) -> pl.DataFrame:
    """Exactly these columns, with nulls for any that are missing."""
    if frame is None:
        return pl.DataFrame(schema=columns)
    present = set(frame.columns)
    return pl.DataFrame(
        [
            frame[name].cast(dtype) if name in present else nulls(len(frame), dtype).alias(name)
            for name, dtype in columns.items()
        ]
    )


def nulls(count: int, dtype: type[pl.DataType] = pl.UInt32) -> pl.Series:
    """This and `zeros` take a twentieth of the time of polars' own functions, which plan a query."""
    return pl.Series([None], dtype=dtype).new_from_index(0, count)


def zeros(count: int, dtype: pl.DataType | type[pl.DataType] = pl.UInt32) -> pl.Series:
    return pl.Series([0], dtype=dtype).new_from_index(0, count)


def has_values(column: pl.Series) -> bool:
    return column.null_count() < len(column)


def is_outermost(*by: str) -> pl.Expr:
    """Whether each event lies inside no earlier one with the same `by`. They must be sorted by start."""
    return (END.cum_max().shift().over(*by) < END).fill_null(True)


def row_numbers(count: int) -> pl.Series:
    return pl.int_range(count, dtype=pl.UInt32, eager=True)


def rows_where(mask: pl.Series) -> pl.Series:
    """The rows where `mask` is true. This takes a tenth of the time of `arg_true`."""
    return row_numbers(len(mask)).filter(mask)


def rewrite_columns(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """Change every column, emptying `frame` on the way, so that a long table is never in memory twice."""
    return pl.DataFrame([change(frame.drop_in_place(name)) for name in frame.columns])


def factorize(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Number the distinct values as first seen. Return each row's number, and each number's first row."""
    firsts = values.arg_unique()
    if len(firsts) == len(values):
        return firsts, firsts
    distinct, numbers = values[firsts], row_numbers(len(firsts))
    highest = distinct.max() if values.dtype.is_unsigned_integer() and not values.has_nulls() else None
    if isinstance(highest, int) and highest < 4 * len(values):  # few enough for a table of all
        return zeros(highest + 1).scatter(distinct, numbers)[values], firsts
    if highest is None or len(firsts) > _MANY:
        return values.replace_strict(distinct, numbers), firsts
    order = distinct.arg_sort()
    return order[distinct[order].search_sorted(values)], firsts


def factorize_rows(frame: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Number the distinct rows as first seen. Return each row's number, and the distinct rows."""
    numbers, firsts = factorize(frame.hash_rows())
    return numbers, frame[firsts]


def mask_from_rows(count: int, rows: pl.Series) -> pl.Series:
    """A column of `count` booleans, true at `rows`."""
    return zeros(count, pl.UInt8).scatter(rows, 1) == 1


def scatter_sum(count: int, rows: pl.Series, values: pl.Series) -> pl.Series:
    """A column of `count` integers: the sum of the `values` that go to each row, or 0."""
    groups = pl.LazyFrame({"row": rows, "value": values}).drop_nulls("row").group_by("row")
    # With very many groups, the streaming engine takes a third of the time.
    sums = groups.agg(pl.col("value").sum()).collect(engine="streaming" if len(rows) > _MANY else "in-memory")
    return zeros(count, pl.Int64).scatter(sums["row"], sums["value"].cast(pl.Int64))


def as_of(
    moments: pl.DataFrame, events: pl.DataFrame, by: str, way: Literal["backward", "forward", "nearest"] = "backward"
) -> pl.Series:
    """For each moment, the row of the event that starts next to it, among those with the same `by`; or null.

    Both have `start_ns`, and events that share a `by` come in its order.
    """
    asked = moments.select(by, "start_ns").with_row_index("moment").drop_nulls().sort("start_ns")
    known = events.select(by, "start_ns").with_row_index("row").drop_nulls()
    found = asked.join_asof(known, on="start_ns", by=by, strategy=way, check_sortedness=False)
    return nulls(len(moments)).scatter(found["moment"], found["row"])
