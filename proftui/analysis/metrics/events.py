"""Lists the selected events with a number for each distinct key. `Additive.events` is one of these functions."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from proftui.analysis.metrics.statistics import counted_once
from proftui.analysis.query import VALUE_COLUMNS, Selection
from proftui.parsers.model.polars_utils import factorize_rows

ALL = "all"
"""The key of the one row that results from no keys."""


class Events(NamedTuple):
    rows: pl.DataFrame
    """`run`, `calls`, `value_ns`, and `key`, which is a row of `keys`."""
    keys: pl.DataFrame


def factorize_keys(table: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.Series, pl.DataFrame]:
    """Number the distinct values of some columns. With no columns, all rows get the same number."""
    return factorize_rows(table.select(keys or pl.repeat(0, pl.len()).alias(ALL)))


def span_events(selection: Selection, keys: Sequence[str]) -> Events:
    """List the executions, for keys that are columns of the ops."""
    key, distinct = factorize_keys(selection.profile.ops, keys)
    mixes_types = selection.measure == "total" and "op_type" not in keys
    calls = counted_once(selection, key.alias("key"), "run", "calls", "self_ns", "device_ns", any_type=mixes_types)
    return Events(calls.with_columns(value_ns=VALUE_COLUMNS[selection.measure]), distinct)


def work_events(selection: Selection, keys: Sequence[str]) -> Events:
    """List the device work, for keys that are all columns of the kernels, or all of the work."""
    work = selection.work
    kernels = selection.profile.kernels
    if set(keys) <= set(kernels.columns):
        key_of_kernel, distinct = factorize_keys(kernels, keys)
        key = key_of_kernel[work["kernel"]]
    else:
        key, distinct = factorize_keys(work, keys)
    return Events(work.select("run", "calls", key=key, value_ns="dur_ns"), distinct)


def clock_events(selection: Selection, _: Sequence[str]) -> Events:
    """List the runs, each with its true length."""
    runs = selection.runs.select("run", calls=1, key=0, value_ns="wall_ns")
    return Events(runs, pl.DataFrame({ALL: [0]}))
