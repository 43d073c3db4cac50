"""Mean times per run, by any keys. A comparison is the difference between two of these.

Runs are of one kind if they have the same stage, batch size, tokens and inputs. Means are kept for each kind, so
that a comparison can hold like against like.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.runs import LIKE
from proftui.analysis.metrics.events import ALL, Events
from proftui.analysis.metrics.statistics import COUNT
from proftui.analysis.query import Selection
from proftui.parsers.model.polars_utils import nulls

_ANY_KIND = ""
_TENSOR = re.compile(r"\[[^\[\]]*\]")


@dataclass(frozen=True)
class Means:
    keys: Sequence[str]
    rows: pl.DataFrame
    """A row for each key and `run_kind`. A run that lacks the key counts as zero.

    mean_ns     the mean time in a run
    count       the mean number of calls in a run
    stdev_ns    the sample standard deviation of that time; 0 for a single run
    least_ns    the time in the fastest run
    most_ns     the time in the slowest run
    """
    kinds: Mapping[str, int]
    """How many runs there are of each kind. Totals count as one run."""
    runs: int | None
    """What the totals were divided by. None if they are the totals themselves."""
    ranks: int = 1
    """How many ranks' times were added up."""

    @property
    def samples(self) -> int:
        return sum(self.kinds.values())

    @property
    def runs_of_kind(self) -> pl.Expr:
        """For each row, the number of runs of its kind."""
        return pl.col("run_kind").replace_strict(self.kinds, return_dtype=pl.Float64)

    def as_one_kind(self) -> "Means":
        """Pool the kinds, so that the differences between them count as noise."""
        if len(self.kinds) == 1:
            rows = self.rows.with_columns(run_kind=pl.lit(_ANY_KIND))
            return replace(self, rows=rows, kinds={_ANY_KIND: self.samples})
        runs = pl.col("runs")
        time = (runs * pl.col("mean_ns")).sum()
        squares = ((runs - 1) * pl.col("stdev_ns") ** 2 + runs * pl.col("mean_ns") ** 2).sum()
        by_key = self.rows.with_columns(runs=self.runs_of_kind).group_by(self.keys)
        rows = by_key.agg(
            run_kind=pl.lit(_ANY_KIND),
            mean_ns=time / self.samples,
            count=(runs * pl.col("count")).sum() / self.samples,
            stdev_ns=_standard_deviation(time, squares, pl.lit(self.samples)),
            least_ns=pl.when(pl.len() == len(self.kinds)).then(pl.min("least_ns")).otherwise(0.0),
            most_ns=pl.max("most_ns"),
        )
        return replace(self, rows=rows, kinds={_ANY_KIND: self.samples})

    def per_rank(self) -> "Means":
        """Divide the ranks' sums by their number."""
        return replace(self, rows=self.rows.with_columns(pl.col("^.*_ns$", "count") / self.ranks), ranks=1)


def iterations(profile: Profile) -> int:
    """Count the runs; or, in a summary of a graph whose nodes all ran equally often, those calls."""
    calls = profile.spans["calls"]
    if not profile.is_timed and profile.trace.metadata.has_named_nodes and calls.n_unique() == 1:
        return int(calls[0])
    return len(profile.trace.runs)


def means_of(selection: Selection, events: Events, per_run: bool) -> Means:
    """Average the events over the runs in scope; or, if not `per_run`, sum them."""
    profile = selection.profile
    if not per_run:
        return _as_one_sample(events, None)
    if profile.runs.is_empty():
        return _as_one_sample(events, iterations(profile))
    runs = selection.runs
    if selection.query.clauses("time"):  # a run may begin before the window that holds its events
        touched = selection.scope.calls("run")["run"].unique()
        runs = profile.runs.filter(pl.col("run").is_in(touched.implode()))
    if runs.is_empty():
        return _as_one_sample(events, 0)
    kinds = _name_kinds(runs)
    kind_of_run = nulls(len(profile.runs), pl.String).scatter(runs["run"], kinds)
    by_run = events.rows.group_by("key", "run").agg(COUNT, pl.sum("value_ns").cast(pl.Float64)).sort("run")
    by_run = by_run.with_columns(run_kind=kind_of_run[by_run["run"]]).drop_nulls("run_kind")
    return _average(by_run, events.keys, dict(kinds.value_counts().rows()), len(runs))


def means_of_lengths(lengths_ns: Sequence[int]) -> Means:
    """Average the lengths of some runs, as `means_of` would their clock."""
    by_run = pl.DataFrame({"value_ns": pl.Series(lengths_ns, dtype=pl.Float64)})
    by_run = by_run.with_columns(key=0, count=1, run_kind=pl.lit(_ANY_KIND))
    return _average(by_run, pl.DataFrame({ALL: [0]}), {_ANY_KIND: len(by_run)}, len(by_run))


def sum_over_ranks(ranks: Sequence[Means]) -> Means:
    """Add up the ranks' means. Ranks move in step, so their deviations add up too, and not their variances."""
    if any(rank.kinds.keys() != ranks[0].kinds.keys() for rank in ranks):
        ranks = [rank.as_one_kind() for rank in ranks]
    longest = max(ranks, key=lambda rank: rank.samples)
    stacked = pl.concat(rank.rows.select(longest.rows.columns) for rank in ranks)
    rows = stacked.group_by(*longest.keys, "run_kind").sum()
    return replace(longest, rows=rows, ranks=len(ranks))


def _as_one_sample(events: Events, runs: int | None) -> Means:
    """Divide the totals by `runs`, where single runs cannot be told apart."""
    sums = events.rows.group_by("key").agg(COUNT, pl.sum("value_ns").cast(pl.Float64))
    sums = sums.with_columns(pl.col("count", "value_ns") / (runs or 1), run_kind=pl.lit(_ANY_KIND))
    return _average(sums, events.keys, {_ANY_KIND: 1}, runs)


def _average(by_run: pl.DataFrame, keys: pl.DataFrame, kinds: Mapping[str, int], runs: int | None) -> Means:
    """Reduce a row for each key and run to one for each key and kind of run."""
    time = pl.col("value_ns")
    runs_of_kind = pl.first("runs")
    by_run = by_run.with_columns(runs=pl.col("run_kind").replace_strict(kinds, return_dtype=pl.Float64))
    rows = by_run.group_by("key", "run_kind").agg(
        mean_ns=time.sum() / runs_of_kind,
        count=pl.sum("count") / runs_of_kind,
        stdev_ns=_standard_deviation(time.sum(), (time**2).sum(), runs_of_kind),
        least_ns=pl.when(pl.len() == runs_of_kind).then(time.min()).otherwise(0.0),
        most_ns=time.max(),
    )
    return Means(keys.columns, keys[rows["key"]].hstack(rows.drop("key")), kinds, runs)


def _standard_deviation(total: pl.Expr, squares: pl.Expr, runs: pl.Expr) -> pl.Expr:
    """Work it out from sums, since a run that lacks the key has no row."""
    variance = (squares - total**2 / runs).clip(lower_bound=0) / (runs - 1)
    return pl.when(runs > 1).then(variance.sqrt()).otherwise(0.0)


def _name_kinds(runs: pl.DataFrame) -> pl.Series:
    """Name each run's kind, in words that another recording of the same runs would give too."""
    tensors = {shapes: list(enumerate(_TENSOR.findall(shapes))) for shapes in runs["shapes"].drop_nulls().unique()}
    # Weights are the same in every run, and an optimised graph may have others, so only the inputs count.
    weights = set.intersection(*map(set, tensors.values())) if tensors else set()
    inputs = {shapes: str([each[1] for each in own if each not in weights]) for shapes, own in tensors.items()}
    described = runs.select(LIKE).with_columns(pl.col("shapes").replace(inputs))
    return described.select(run_kind=pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator=";")).to_series()
