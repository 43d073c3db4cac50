"""Which of a table's columns are worth showing to people, and how their cells are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.tables import Column, Look, Section, Table, TraceView, Unit
from proftui.formatting import format_bytes, format_duration, safe, width
from proftui.parsers.model.polars_utils import has_values

_SAMPLE_ROWS = 200
# Each unit's suffix in a heading, what it divides values by, and its decimals.
_SCALES = {
    Unit.EVENT_US: (" us", 1.0, 1),
    Unit.SUM_US: (" ms", 1e3, 3),
    Unit.START_US: (" ms", 1e3, 3),
    Unit.BYTES: (" MB", 1e6, 3),
}


@dataclass(frozen=True)
class ShownColumn:
    column: Column
    name: str
    heading: str
    width: int
    is_number: bool
    position: tuple[int, int]
    """In reading order, whatever the rows are sorted by."""
    tells_rows_apart: bool = False


def cell_text(column: Column, value: Any) -> str:
    if column.brief or not isinstance(value, int | float):
        return (column.brief or column.plain or str)(value)
    sign = "+" if column.look is Look.CHANGE else ""
    if column.unit in _SCALES:
        _, divisor, decimals = _SCALES[column.unit]
        return f"{value / divisor:{sign},.{decimals}f}"
    decimals = 0 if isinstance(value, int) else column.decimals or int(not value.is_integer())
    return f"{value:{sign}{column.grouping}.{column.decimals_for(value, decimals)}f}"


def spelled_out(column: Column, value: Any) -> str:
    """Write a value in full and with its unit, for where no heading carries that."""
    if isinstance(value, str):
        return column.plain(value) if column.plain else column.glossary.get(value, value)
    if column.is_time:
        return f"{value:,.3f} us" if column.unit in (Unit.START_US, Unit.CLOCK_US) else format_duration(1000 * value)
    return format_bytes(value) if column.unit is Unit.BYTES else cell_text(column, value)


def sorted_by(table: Table, asked: str | None) -> str | None:
    """The column that gets the arrow. A private order, such as the size of a change, shows on the main figure."""
    sort = asked or table.sort
    return sort if sort in table.columns or not sort else table.view.screen[1]


def candidates(table: Table) -> list[ShownColumn]:
    """List the columns that say something about these rows, most important first."""
    view, rows, sort = table.view, table.unsorted, table.request.sort
    ranked = [name for name in view.by_importance(table.request.measure) if name in rows.columns]
    wanted, sample = [ranked[0], *filter(None, [sort]), *ranked], table.labelled(table.window(0, _SAMPLE_ROWS))
    keys = view.additive.keys if isinstance(view, TraceView) and view.additive else ()
    # Where all rows have one name, the key that tells them apart leads. The name comes last if the query says it.
    if (telling := [key for key in keys if key in ranked and sample[key].n_unique() > 1]) and ranked[0] not in telling:
        wanted = [telling[0], *(name for name in wanted if name != ranked[0])]
        wanted.insert(len(wanted) if table.request.query.clauses("t", "n") else 2, ranked[0])
    # Where names repeat, as an operator's does for each of its shapes, what parts their rows matters as much.
    parting = [
        key
        for key in telling
        if sample.select(wanted[0], pl.col(key).alias("key")).n_unique() > sample[wanted[0]].n_unique()
    ]
    wanted[2:2] = parting = [key for key in parting if not view.column(key).details_only][-1:]
    shown: list[ShownColumn] = []
    for name in dict.fromkeys(wanted):
        column, is_number = view.column(name), rows[name].dtype.is_numeric()
        if shown and name != sort and _says_nothing(table, sample, column, [each.name for each in shown]):
            continue
        values = sample[name].drop_nulls().to_list()
        if is_number and not column.brief:  # a change is as wide at its least, and a small rate has more decimals
            least = rows[name].filter(rows[name] > 0) if column.is_rate else rows[name]
            values = [
                number(rows[name].max()),
                number(least.min()) if column.is_rate or column.look is Look.CHANGE else 0,
            ]
        heading = column.title + _SCALES.get(column.unit, ("",))[0]
        room = max(
            [
                len(heading) + (name == sorted_by(table, sort)),
                *(width(safe(cell_text(column, value))) for value in values),
            ]
        )
        by_importance = column.section is Section.SUM and name in ranked
        position = column.section, ranked.index(name) if by_importance else view.columns.index(column)
        shown.append(ShownColumn(column, name, heading, room, is_number, position, name in parting))
    return shown


def _says_nothing(table: Table, sample: pl.DataFrame, column: Column, earlier: Sequence[str]) -> bool:
    rows, name = table.unsorted, column.name
    if not has_values(rows[name]):
        return len(rows) > 0
    repeated = column.repeats and table.view.resolve(column.repeats, table.request.measure)
    if repeated and repeated in earlier:
        judged = rows if column.is_time else sample.cast({pl.Categorical: pl.String})
        return judged[name].equals(judged[repeated])
    return column.hide_if_constant and len(sample) == len(rows) and sample[name].n_unique() == 1


def in_reading_order(columns: Sequence[ShownColumn]) -> list[ShownColumn]:
    return [columns[0], *sorted(columns[1:], key=lambda column: column.position)]
