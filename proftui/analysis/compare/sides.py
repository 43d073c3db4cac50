"""Two traces' times, row by row, on a common footing."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.numbers import us
from proftui.analysis.profile import Profile
from proftui.analysis.query import WARM
from proftui.analysis.request import Request
from proftui.analysis.selection import VALUE_COLUMNS, Selection
from proftui.analysis.statistics import COUNT, counted_once
from proftui.analysis.views.runs import runs_in_scope
from proftui.parsers.frames import number_rows

_NOISE = 0.02
_KERNEL_VIEWS = ("kernel", "group")


@dataclass(frozen=True)
class Side:
    selection: Selection
    runs: int | None
    """What totals are divided by; None to compare the totals themselves."""

    @property
    def request(self) -> Request:
        return Request(self.selection.query, self.selection.measure)


def sides_of(base: Profile, new: Profile, request: Request) -> tuple[Side, Side]:
    if not (_iterations(base) and _iterations(new)):
        return Side(Selection(base, request), None), Side(Selection(new, request), None)
    if not request.query.clauses("run"):
        request = request.narrowed(f"run={WARM}")
    return _per_run(base, request), _per_run(new, request)


def footing_notes(base: Side, new: Side) -> list[str]:
    if base.runs is None:
        return ["comparing totals, not means per run, because a side marks no runs"]
    if not base.runs or not new.runs:
        return [f"the query selects no run of the {'new trace' if base.runs else 'baseline'}"]
    return []


def _iterations(profile: Profile) -> int:
    """The runs; or in a summary of a graph whose nodes all ran equally often, that number."""
    calls = profile.spans["calls"]
    if not profile.is_timed and profile.trace.about.is_graph and calls.n_unique() == 1:
        return int(calls[0])
    return len(profile.trace.runs)


def _per_run(profile: Profile, request: Request) -> Side:
    """What lies outside the runs, or in an empty one, is no part of a mean per run."""
    if profile.trace.runs.is_empty():
        return Side(Selection(profile, request), _iterations(profile))
    empty = ",".join(map(str, profile.runs.filter(note="empty")["run"]))
    selection = Selection(profile, request.narrowed(f"run>=0;run!={empty}" if empty else "run>=0"))
    if request.query.clauses("time"):  # a run may begin before the window that holds its events
        return Side(selection, selection.scope.calls("run")["run"].n_unique())
    return Side(selection, len(runs_in_scope(selection)))


def _events(selection: Selection, view: str, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`run`, `calls`, `value_ns` and `key` for each selected event; and what each `key` stands for."""
    profile = selection.profile
    table = profile.kernels if view in _KERNEL_VIEWS else profile.ops
    key, distinct = number_rows(table.select(keys) if keys else table.select(all=pl.repeat(0, pl.len())))
    if view == "run":
        return runs_in_scope(selection).select("run", calls=1, key=0, value_ns="dur_ns"), distinct
    if view in _KERNEL_VIEWS:
        work = selection.work
        return work.select("run", "calls", key=key[work["kernel"]], value_ns="dur_ns"), distinct
    measure = "self" if (view, selection.measure) == ("provider", "total") else selection.measure
    mixes_types = measure == "total" and "op_type" not in keys
    calls = counted_once(selection, key.alias("key"), "run", "calls", "self_ns", "device_ns", any_type=mixes_types)
    return calls.with_columns(value_ns=VALUE_COLUMNS[measure]), distinct


def _means(side: Side, view: str, keys: list[str]) -> pl.DataFrame:
    """Per key (one row for all if there is none): `mean_ns` and `count` per run, and the mean's `variance`."""
    events, distinct = _events(side.selection, view, keys)
    runs, value_ns = side.runs or 1, pl.col("value_ns").cast(pl.Float64)
    per_run = events.group_by("key", "run").agg(COUNT, pl.col("value_ns").sum()).sort("run")
    # A run in which the key is absent counts as zero, so the variance comes from sums.
    squares = (value_ns**2).sum() - value_ns.sum() ** 2 / runs
    has_spread = runs > 1 and len(side.selection.profile.trace.runs) > 1
    sums = per_run.group_by("key").agg(
        mean_ns=value_ns.sum() / runs,
        count=(pl.col("count").sum() / runs).round(9),
        variance=squares.clip(lower_bound=0) / (runs * (runs - 1)) if has_spread else pl.lit(0.0),
    )
    return distinct[sums["key"]].hstack(sums.drop("key"))


def differences(base: Side, new: Side, view: str, keys: list[str]) -> pl.DataFrame:
    """`keys` and the columns of a comparison. The view `run` compares the runs' own durations."""
    joined = _means(base, view, keys).join(
        _means(new, view, keys), keys or "all", "full", suffix="_new", nulls_equal=True, coalesce=True
    )
    before, after = pl.col("mean_ns").fill_null(0), pl.col("mean_ns_new").fill_null(0)
    delta, error = after - before, (pl.col("variance") + pl.col("variance_new")).sqrt()
    status = (
        pl.when(pl.col("count").is_null())
        .then(pl.lit("new"))
        .when(pl.col("count_new").is_null())
        .then(pl.lit("gone"))
        .when((delta.abs() < _NOISE * before) | (delta.abs() <= 2 * error))
        .then(pl.lit("same"))
        .when(delta > 0)
        .then(pl.lit("slower"))
        .otherwise(pl.lit("faster"))
    )
    return joined.sort(keys or "all").select(
        *keys,
        base_us=us(before),
        new_us=us(after),
        delta_us=us(delta),
        delta_percent=pl.when(before > 0).then(100 * delta / before),
        base_count=pl.col("count").fill_null(0),
        new_count=pl.col("count_new").fill_null(0),
        status=status,
        _change=delta.abs(),
    )
