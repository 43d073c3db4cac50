"""A profiler's table of kernel statistics or dispatches, as device work.

Tables name their columns `name`, `calls` and `total`; or `name`, `start`, `end` or `duration`, `device`
and `stream`.
"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from proftui.parsers.io.context import LoadContext
from proftui.parsers.model import Device, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize, has_values
from proftui.parsers.readers.text_tables.numbers import Numbers
from proftui.parsers.readers.text_tables.tables import TextTable, is_unclosed

_MOST_CALLS = (1 << 32) - 1
_COARSEST_CLOCK_NS = 100
_SPREADSHEET_DIGITS = 15
_TOTAL = r"(?i)^(?:(?:grand |sub)?totals?|sum|summe|gesamt|all)?:?$"  # kernels have some of these names too
_AS_WRITTEN = "use the file as the profiler wrote it"


def statistics(table: TextTable, default_unit: str | None = "ns") -> pl.DataFrame:
    calls, total = table.counts("calls"), table.nanoseconds("total", default_unit)
    _warn_if_rounded(table, calls, total)
    rows = table.rows.select("line", "name", calls=calls.values, dur_ns=total.values)
    # A total is half the sum of its column, give or take the rounding of each row.
    time = pl.col("dur_ns").cast(pl.Float64)
    is_sum = (2 * time - time.sum()).abs() <= time * 1e-4
    is_total = is_sum & pl.col("name").cast(pl.String).fill_null("").str.contains(_TOTAL) & (pl.len() > 1)
    rows = rows.filter(~is_total.fill_null(False))
    return _readable(table, rows, pl.col("calls").is_between(1, _MOST_CALLS))


def dispatches(table: TextTable, default_unit: str | None = "ns", **more: pl.Series) -> pl.DataFrame:
    """One row each. If a spreadsheet ruined the timestamps but left the durations, these have no start."""
    start = table.nanoseconds("start", default_unit)
    end = table.nanoseconds("end", default_unit) if "end" in table else None
    step = max(start.step, end.step if end else 1, _spreadsheet_step(start, end))
    if end and (step == 1 or "duration" not in table):
        duration = Numbers(end.values - start.values, step)
    else:
        duration = table.nanoseconds("duration", default_unit)
    rows = table.rows.select("line", "name", dur_ns=duration.values, **more)
    if step > _COARSEST_CLOCK_NS:
        rounded = f"a spreadsheet has rounded the timestamps to {step:,} ns, which loses their precision"
        if "duration" not in table:
            raise table.error(table.rows["line"][0], f"{rounded} and the durations; {_AS_WRITTEN}")
        table.context.warnings.warn(f"{rounded}, so only durations were read; {_AS_WRITTEN}")
        _warn_if_rounded(table, duration)
        return _readable(table, rows.select("line", "name", "dur_ns", calls=1), pl.lit(True))
    _warn_if_rounded(table, Numbers(start.values, step), duration)
    rows = rows.with_columns(start.values.alias("start_ns"), stream=integer_in(table, "stream"))
    return _readable(table, rows, pl.col("start_ns").is_not_null())


def integer_in(table: TextTable, column: str) -> pl.Series:
    """The number in an identifier such as `7` or `Agent 2`."""
    if column in table and table.rows[column].dtype == pl.Int64:
        return table.rows[column]
    ungrouped = table.text(column).str.replace_all(r"\W([0-9]{3})", "${1}")
    return ungrouped.str.extract(r"(-?[0-9]+)").cast(pl.Int64, strict=False)


def gpu_traces(
    tables: list[TextTable], default_unit: str | None, kilo: int
) -> tuple[list[pl.DataFrame], tuple[Device, ...]]:
    """The dispatches of NVIDIA's tables, which name each device and size each copy; and those devices."""
    parts = []
    devices: dict[int, Device] = {}
    for table in tables:
        device, named = _named_devices(table)
        devices |= {each.id: each for each in named}
        is_pageable = (table.text("origin") == "Pageable") | (table.text("target") == "Pageable")
        columns = {"device": device.fill_null(0), "bytes": _sizes(table, kilo), "is_pageable": is_pageable}
        parts.append(dispatches(table, default_unit, **columns))
    return parts, tuple(devices.values())


def _named_devices(table: TextTable) -> tuple[pl.Series, tuple[Device, ...]]:
    """The device numbers in cells like `Tesla T4 (0)`. Aligned text may have cut the numbers off."""
    cells = table.text("device")
    places, firsts = factorize(cells.fill_null(""))
    distinct = cells[firsts]
    numbers = distinct.str.extract(r"(?:^|\()([0-9]+)\)?$").cast(pl.Int64, strict=False)
    if not has_values(numbers):
        numbers = distinct.rank("dense").cast(pl.Int64) - 1
        if "context" in table and table.rows["context"].drop_nulls().n_unique() > max(len(distinct), 1):
            table.context.warnings.warn(
                "the device numbers are cut off, so GPUs of one model count as one; write the report as CSV"
            )
    names = distinct.str.replace(r" ?\([0-9]+\)$", "")
    devices = {number: name for number, name in zip(numbers, names, strict=True) if number is not None}
    return numbers[places], tuple(Device(number, devices[number]) for number in sorted(devices))


def _sizes(table: TextTable, kilo: int) -> pl.Series:
    """The bytes that each copy moved, as exactly as the table has them. `kilo` is what it means by KB."""
    cells = table.text("size")
    unit = cells.str.extract(r"([KMG]?i?B)$").fill_null(("size" in table and table.unit("size")) or "")
    factors = {"B": 1}
    for power, prefix in enumerate("KMG", 1):
        factors |= {f"{prefix}B": kilo**power, f"{prefix}iB": 1024**power}
    amount = table.decimals(cells.str.replace(r" ?[KMG]?i?B$", ""))
    size = amount * unit.replace_strict(factors, default=None, return_dtype=pl.Int64)
    return size.round().cast(pl.Int64, strict=False).replace(0, None)  # 0.000 MB is small, not nothing


def raw_trace_of(
    context: LoadContext,
    metadata: TraceMetadata,
    parts: list[pl.DataFrame],
    describe: Callable[[pl.Expr], dict[str, pl.Expr]] = lambda name: {},
) -> RawTrace:
    """`describe` gives columns of the kernels' table from their names."""
    work = pl.concat(parts, how="diagonal_relaxed")
    if "calls" in work.columns:
        work = work.select("name", "dur_ns", pl.col("calls").fill_null(1))
        metadata = replace(metadata, devices=())
    if work.is_empty():
        cause = next((f" ({warning})" for warning in context.warnings), "")
        raise context.error(f"the table lists no kernels{cause}; check that the profiler ran and finished")
    kernel, firsts = factorize(work["name"].to_physical())
    kernels = work["name"][firsts].cast(pl.String).to_frame()
    return RawTrace(
        metadata,
        work=work.drop("name").with_columns(kernel=kernel),
        kernels=kernels.with_columns(**describe(pl.col("name"))),
    )


def warn_of_several(tables: list[TextTable]) -> None:
    if len(lines := [table.line for table in tables if len(table.rows)]) > 1:
        tables[0].context.warnings.warn(
            f"{len(lines):,} kernel tables were added up (the second is at line {lines[1]:,}); "
            "split the file to see each alone"
        )


def _readable(table: TextTable, rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    is_sound = (condition & pl.col("name").is_not_null() & pl.col("dur_ns").is_not_null()).fill_null(False)
    if len(lost := rows.filter(~is_sound)):
        message = "a row with no readable name, count or time was left out"
        table.context.warnings.count(message, len(lost), f"line {lost['line'][0]:,}")
        rows = rows.filter(is_sound)
    if len(rows) and rows["line"][-1] == table.open_line and table.ends_with("name"):
        last, names = rows["name"][-1], rows["name"].unique().cast(pl.String)
        if (is_unclosed(last) and not last.endswith("…")) or names.str.starts_with(last).sum() > 1:
            table.context.warnings.cut_short("the file seems cut short, inside the name on its last row")
    return rows.drop("line")


def _warn_if_rounded(table: TextTable, *columns: Numbers) -> None:
    if any(column.step > 1 for column in columns):
        table.context.warnings.warn(
            f"a spreadsheet seems to have rounded the numbers, which loses precision; {_AS_WRITTEN}"
        )


def _spreadsheet_step(start: Numbers, end: Numbers | None) -> int:
    """Spreadsheets keep 15 digits of a timestamp, and write zeros for the rest."""
    times = pl.concat([start.values, end.values] if end else [start.values]).drop_nulls()
    step: int = 10 ** max(len(str(times.max())) - _SPREADSHEET_DIGITS, 0)
    if step > 1 and len(times) >= 6 and (times % step == 0).all() and (times % (10 * step) != 0).any():
        return step
    return 1
