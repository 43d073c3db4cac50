"""How a view's columns look on screen: headings, units, and which of them fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from proftui.analysis.numbers import number, say_bytes, say_time
from proftui.analysis.shapes import brief_shapes
from proftui.analysis.table import Table
from proftui.analysis.view import View
from proftui.analysis.views.providers import short_provider
from proftui.export.columns import IDENTIFIERS, is_time
from proftui.export.display import safe, width
from proftui.parsers.frames import has_values

GAP = 2
_HEADINGS = {
    "op_type": "Type",
    "short_name": "Kernel",
    "count": "Calls",
    "call_num": "Calls",
    "dur": "Total",
    "percent": "% all",
    "node_percent": "% nodes",
    "delta_percent": "Change %",
    "delta_us": "Change",
    "device_total_us": "Dev total",
    "tflops": "TFLOPS",
    "gb_per_s": "GB/s",
    "utilization": "Busy %",
    "exposed_comm_us": "Exposed",
    "mm_conv_us": "MM+conv",
    "memory_us": "Copies",
    "host": "Host was in",
    "base_count": "Base calls",
    "new_count": "New calls",
    "coverage_percent": "Coverage %",
    "device": "Dev",
    "spread_percent": "Spread %",
    "slowest_rank": "Slowest",
    "min_rank_us": "Least",
    "max_rank_us": "Most",
}
_HEADINGS_BY_VIEW = {("run", "self_us"): "All threads"}  # their sum can exceed the run's own time
_OF_ONE_EVENT = ("mean_us", "p50_us", "p95_us", "max_us")
_LAST = ("base_us", "new_us", "delta_us", "delta_percent", "status", "percent")
_FIRST = (
    "name",
    "op_type",
    "shapes",
    "provider",
    "group",
    "kind",
    "cause",
    "device",
    "run",
    "start_us",
    "count",
    "call_num",
)
_LATE = (*_OF_ONE_EVENT, "tflops", "gb_per_s", "note")
_SAMPLE_ROWS = 200
_SQUEEZED_TEXT, _FAIR_TEXT, _WIDEST_TEXT = 16, 28, 70
_SQUEEZED_NAME, _FAIR_NAME = 24, 40
_MAJOR = 3
_BAR_ROOM = (6, 24)


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    width: int
    is_number: bool
    text: Callable[[Any], str]
    listed_at: int
    """Its place among the view's own columns."""


def heading(name: str) -> str:
    return _HEADINGS.get(name) or name.removesuffix("_us").removesuffix("_bytes").replace("_", " ").capitalize()


def spelled_out(name: str, value: Any) -> str:
    """A value with its unit, for where there is no heading to carry it."""
    if isinstance(value, int | float) and is_time(name):
        return f"{value:,.3f} us" if name in ("start_us", "ts") else say_time(1000 * value)
    if name == "shapes":
        return str(value)
    if (name, value) == ("status", "same"):
        return "same: under 2%, or within the scatter between runs"
    return say_bytes(value) if name.endswith("_bytes") else _format(name, False)[1](value)


def _format(name: str, per_event: bool) -> tuple[str, Callable[[Any], str]]:
    """The unit and the formatter. In every view, sums are milliseconds and one event's times microseconds."""
    sign = "+" if name.startswith("delta") else ""
    if is_time(name) and (name in _OF_ONE_EVENT or (per_event and name != "start_us")):
        return " us", lambda value: f"{value:,.1f}"
    if is_time(name):
        return " ms", lambda value: f"{value / 1000:{sign},.3f}"
    if name.endswith("_bytes"):
        return " MB", lambda value: f"{value / 1e6:,.3f}"
    if name in IDENTIFIERS:
        return "", str
    if name == "provider":
        return "", short_provider
    if name == "shapes":
        return "", brief_shapes
    digits = 2 if name in ("tflops", "gb_per_s") else 0 if name.endswith("_count") else 1

    def plain(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:{sign},.{digits if digits or value.is_integer() else 1}f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    return "", plain


def labelled(rows: pl.DataFrame) -> pl.DataFrame:
    """With kernels that share a short name told apart."""
    return rows.with_columns(short_name=pl.coalesce("_label", "short_name")) if "_label" in rows.columns else rows


def candidates(table: Table, view: View[Any]) -> list[Column]:
    """The columns that say something about these rows, most important first."""
    rows, measure = table.pool, f"{table.request.measure}_us"
    wanted = view.screen_by(table.request.measure)
    if view.name == "tree" and measure == "device_us":
        wanted.insert(1, "device_total_us")
    listed = [*wanted, table.request.sort]
    wanted.insert(1, table.request.sort or wanted[0])
    sample = labelled(table.window(0, _SAMPLE_ROWS))
    columns: list[Column] = []
    if view.name == "node" and _differ_only_in_shapes(sample):
        wanted.insert(0, "shapes")
        wanted.append(wanted.pop(wanted.index("name")))
    for name in dict.fromkeys(name for name in wanted if name in rows.columns):
        if columns and name != table.request.sort and _says_nothing(rows, sample, name):
            continue
        if name == "total_us" != table.request.sort and measure == "self_us" and _has_no_children(rows):
            continue
        unit, text = _format(name, view.per_event)
        is_number = rows[name].dtype.is_numeric()
        values = sample[name].drop_nulls().to_list()
        if is_number:  # only a change can be negative, and so widest at its least
            values = [number(rows[name].max()), number(rows[name].min()) if name.startswith("delta") else 0]
        title = _HEADINGS_BY_VIEW.get((view.name, name), heading(name)) + unit
        room = max([len(title) + 1, *(width(safe(text(value))) for value in values)])
        columns.append(Column(name, title, room, is_number, text, listed.index(name) if name in listed else 0))
    return columns


def _differ_only_in_shapes(sample: pl.DataFrame) -> bool:
    return len(sample) > 1 and sample["name"].n_unique() == 1 and sample["shapes"].n_unique() > 1


def _has_no_children(rows: pl.DataFrame) -> bool:
    return "self_us" in rows.columns and "depth" not in rows.columns and rows["total_us"].equals(rows["self_us"])


def _says_nothing(rows: pl.DataFrame, sample: pl.DataFrame, name: str) -> bool:
    if not has_values(rows[name]):
        return len(rows) > 0
    if name == "shapes" and len(sample) > 1 and "id" in sample.columns:
        return sample[name].n_unique() == 1
    if name == "op_type" and "name" in sample.columns:
        return sample["name"].cast(pl.String).equals(sample["op_type"].cast(pl.String))
    return name in ("kind", "device", "provider") and len(sample) == len(rows) and sample[name].n_unique() == 1


def lay_out(
    columns: Sequence[Column], room: int, has_bar: bool, skip: int, least_name: int = 0
) -> tuple[list[Column], int]:
    """Those that fit, in reading order, and the room for the bar. Minor columns go before names are squeezed."""
    name, *others = columns
    others = others[:1] + others[1 + skip :]
    wanted = {column.name: min(column.width, _WIDEST_TEXT) for column in others} | {
        name.name: max(name.width, least_name)
    }
    widths = {name.name: min(wanted[name.name], _SQUEEZED_NAME, room // 2)}
    left = room - widths[name.name] - (_BAR_ROOM[0] + 1) * has_bar

    def widen(column: str, most: int) -> None:
        nonlocal left
        extra = max(min(wanted[column] - widths[column], most - widths[column], left), 0)
        widths[column], left = widths[column] + extra, left - extra

    def add(column: Column) -> None:
        nonlocal left
        least = column.width if column.is_number else min(column.width, _SQUEEZED_TEXT)
        if least + GAP <= left:
            widths[column.name], left = least, left - least - GAP

    for column in others[:_MAJOR]:
        add(column)
    for placed in widths:
        fair = min(room // (3 if placed == "shapes" else 4), _FAIR_TEXT)
        widen(placed, max(room // 3, _FAIR_NAME, least_name) if placed == name.name else fair)
    for column in others[_MAJOR:]:
        add(column)
    for placed in widths:
        widen(placed, room)
    bar_room = max(min(_BAR_ROOM[0] + left, max(_BAR_ROOM[1], room // 6)), 0) * has_bar

    shown = in_reading_order([name, *(column for column in others if column.name in widths)])
    return [replace(column, width=widths[column.name]) for column in shown], bar_room


def in_reading_order(columns: Sequence[Column]) -> list[Column]:
    """The name, what else describes a row, its sums, one event's times, and its share; whatever it is sorted by."""

    def position(column: Column) -> tuple[int, int]:
        for rank, names in ((0, _FIRST), (2, _LATE), (3, _LAST)):
            if column.name in names:
                return rank, names.index(column.name)
        return 1, column.listed_at

    return [columns[0], *sorted(columns[1:], key=position)]
