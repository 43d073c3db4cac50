"""Findings about how runs differ from one another."""

from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.runs import LIKE, SLOW, WARM_UP
from proftui.analysis.findings.check import OTHERWISE, Check, Proof, Words
from proftui.analysis.findings.pricing import Saving
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.query import equals
from proftui.formatting import capitalized, format_bytes, format_duration, pluralize
from proftui.parsers.model import Framework, Kind
from proftui.parsers.model.links import find_runs
from proftui.parsers.names import ANY_STEP

_LEAST_EXCESS = 0.03
_MOST_OF_EXCESS = 1.5
_MUCH_SLOWER = 1.5
_FEWEST_RUNS = 3
_RUNS_FOR_A_TREND = 10
_LEAST_GROWTH_BYTES = 1 << 20


def _against_usual(run: dict[str, Any]) -> str:
    took, usual = (format_duration(run[column]) for column in ("wall_ns", "usual_ns"))
    return f"Run {run['run']} took {took}, against a usual {usual}."


class WarmUp(Check):
    id = "warm-up"
    threshold = 0
    speed_up = None
    is_context = True

    @cached_property
    def _first(self) -> pl.DataFrame:
        return self.review.asked.runs.filter(note=WARM_UP).sort("wall_ns", "run")

    def blame(self) -> Blame | None:
        runs = self.review.asked.runs
        excess = total(self._first["wall_ns"]) - number(self._first["usual_ns"].sum())
        is_notable = len(runs) > 1 and len(self._first) and excess >= _LEAST_EXCESS * total(runs["wall_ns"])
        return self.review.blame_no_events() if is_notable else None

    def describe(self, blame: Blame) -> Words:
        run = self._first.row(-1, named=True)
        is_left_out = run["run"] not in self.review.runs["run"]
        return Words(
            f"The first {self.review.step} is warm-up{', and is left out here' if is_left_out else ''}.",
            _against_usual(run),
            "The query run=warm leaves it out of the tables too.",
            Proof("critical", [equals("run", run["run"])]),
        )


class _Range(NamedTuple):
    name: str
    runs: int
    time_ns: int


class SlowRuns(Check):
    id = "slow-runs"
    threshold = _LEAST_EXCESS
    is_one_off = True

    @cached_property
    def _slow(self) -> pl.DataFrame:
        """List the slow outliers, each with the `excess_ns` that no earlier finding explains."""
        review = self.review
        if len(review.runs) < 2 or not (review.runs["note"] == SLOW).any():
            return review.runs.clear().with_columns(excess_ns=0)
        pieces = pl.concat(blame.pieces for blame in (review.blame(), *review.claimed))
        claimed = pieces.group_by("run").agg(claimed_ns=pl.sum("dur_ns"))
        runs = review.runs.join(claimed, "run", "left").with_columns(pl.col("claimed_ns").fill_null(0))
        more_claimed = (pl.col("claimed_ns") - pl.col("claimed_ns").median().over(LIKE)).clip(lower_bound=0)
        excess = pl.col("wall_ns") - pl.col("usual_ns")
        runs = runs.with_columns(excess_ns=excess - more_claimed)
        return runs.filter(2 * pl.col("excess_ns") > excess, note=SLOW).sort("wall_ns", "run")

    def blame(self) -> Blame:
        return self.review.blame_no_events(number(self._slow["excess_ns"].sum()))

    def saving(self, blame: Blame) -> Saving:
        return Saving(blame.time_ns)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        worst = self._slow.row(-1, named=True)
        sentence = f"{len(self._slow)} of {pluralize(len(review.runs), review.step)} took far longer than usual"
        evidence = _against_usual(worst)
        if found := self._occasional_range(blame.time_ns):
            return Words(
                f"{sentence}, mostly in {found.name}.",
                f"{evidence} {found.name} takes {format_duration(found.time_ns)}, "
                f"and is in only {found.runs} of {pluralize(len(review.runs), review.step)}.",
                "If it is periodic, as evaluation and checkpoints are, do it less often or in the background.",
                Proof("step", [equals("n", found.name)], "total"),
            )
        return Words(
            f"{sentence}.",
            evidence,
            "The trace shows no cause, so other programs may have used the machine. If it recurs, compare the critical "
            "path of a slow one with that of a usual one.",
            Proof("critical", [equals("run", worst["run"])]),
        )

    def _occasional_range(self, excess_ns: float) -> _Range | None:
        """Find an annotation that most runs lack, and that explains the slow ones."""
        ops = self.profile.ops
        spans = self.profile.trace.spans
        runs = self.review.runs
        ranges = spans.select("op", "run", "dur_ns").filter((ops["kind"] == Kind.ANNOTATION.value)[spans["op"]])
        ranges = ranges.filter(pl.col("run").is_in(runs["run"].implode()))
        # A run's own mark has a number that no other has, but their type is the same.
        sums = ranges.group_by(ops["op_type"][ranges["op"]]).agg(
            op=pl.first("op"),
            runs=pl.n_unique("run"),
            time_ns=pl.sum("dur_ns"),
            in_slow_ns=pl.col("dur_ns").filter(pl.col("run").is_in(self._slow["run"].implode())).sum(),
        )
        explains = pl.col("in_slow_ns").is_between(excess_ns / 2, _MOST_OF_EXCESS * excess_ns)
        found = sums.filter(2 * pl.col("runs") <= len(runs), explains).sort("in_slow_ns", "op_type")
        if found.is_empty():
            return None
        return _Range(ops["name"][found["op"][-1]], found["runs"][-1], found["time_ns"][-1])


class SlowingRuns(Check):
    """Runs that get steadily slower than others with the same inputs, from the first third to the last."""

    id = "slowing-runs"
    speed_up = None

    def __init__(self, review: Review) -> None:
        super().__init__(review)
        runs = review.runs.filter(pl.col("usual_ns") > 0)
        self._runs = runs.with_columns(ratio=pl.col("wall_ns") / pl.col("usual_ns"))
        self._third = len(runs) // 3
        self._early = self._runs.head(self._third)
        self._late = self._runs.tail(self._third)

    def blame(self) -> Blame | None:
        if self._third < _FEWEST_RUNS or self._runs["process"].n_unique() > 1 or not self._is_trend():
            return None
        if not self._does_more and self._third < _RUNS_FOR_A_TREND:  # a machine's own speed wanders that much
            return None
        early_ns = number(self._early["wall_ns"].median())
        return self.review.blame_no_events(total(self._runs["wall_ns"]) - early_ns * len(self._runs))

    def _is_trend(self) -> bool:
        middle_runs = self._runs[self._third : -self._third]
        first, middle, last = (number(runs["ratio"].median()) for runs in (self._early, middle_runs, self._late))
        is_apart = number(self._late["ratio"].quantile(0.25)) > number(self._early["ratio"].quantile(0.75))
        margin = (last - first) / 5  # one jump is no trend
        return is_apart and last >= _MUCH_SLOWER * first and first + margin < middle < last - margin

    @cached_property
    def _growth(self) -> pl.DataFrame:
        """For each `op_type`, how many more `calls` and how much more `time_ns` the late runs have than the early."""
        measure = "device_ns" if self.profile.has_device_time else "self_ns"
        calls = self.review.selection.calls("op", "run", "calls", measure)
        is_late = pl.col("run").is_in(self._late["run"].implode())
        is_early = pl.col("run").is_in(self._early["run"].implode())
        sign = is_late.cast(pl.Int64) - is_early
        by_type = calls.group_by(self.profile.ops["op_type"][calls["op"]])
        return by_type.agg((pl.col("calls") * sign).sum(), time_ns=(pl.col(measure) * sign).sum())

    @property
    def _does_more(self) -> bool:
        return total(self._growth["calls"]) >= self._third

    def describe(self, blame: Blame) -> Words:
        step = self.review.step
        before, after = (number(runs["wall_ns"].median()) for runs in (self._early, self._late))
        evidence = (
            f"The first {self._third} take {format_duration(before)} each, "
            f"and the last {self._third} take {format_duration(after)}."
        )
        for name, _, time_ns in self._growth.sort("time_ns", "op_type").tail(1).rows():
            if name != ANY_STEP and time_ns >= self._third * (after - before) / 4 > 0:
                evidence += f" {name} grows most, by {format_duration(time_ns / self._third)} per {step}."
        advice = f"Unless a sequence is meant to grow, look for a list or a history that each {step} goes through."
        if not self._does_more:
            advice += " The machine may also be getting hotter or busier."
        return Words(f"{capitalized(step)}s get slower and slower.", evidence, advice, Proof("run"))


class GrowingMemory(Check):
    id = "growing-memory"
    needs = (lambda profile: len(profile.trace.memory),)
    speed_up = None

    @cached_property
    def _ends(self) -> pl.DataFrame | None:
        """List what is `held` at the end of each run, on a device where that keeps rising and never falls."""
        trace = self.profile.trace
        runs = self.review.runs
        if len(runs) < _FEWEST_RUNS or runs["process"].n_unique() > 1:
            return None
        memory = trace.memory.with_columns(held=pl.col("allocated").fill_null(pl.col("bytes").cum_sum().over("device")))
        ends = memory.group_by("device", find_runs(memory, trace.runs)).agg(pl.last("held"))
        ends = ends.filter(pl.col("run").is_in(runs["run"].implode())).sort("device", "run")
        for own in ends.partition_by("device"):
            growth = own["held"].diff().drop_nulls()
            has_risen = growth >= _LEAST_GROWTH_BYTES
            # Memory that is set up in the first runs stops rising, and a leak does not.
            rises_often = total(has_risen) >= min(_FEWEST_RUNS, len(growth))
            still_rises = has_risen.tail(len(growth) // 3 or 1).any()
            if len(own) == len(runs) and rises_often and still_rises and number(growth.min()) > -_LEAST_GROWTH_BYTES:
                return own
        return None

    def blame(self) -> Blame | None:
        # It ends the job sooner or later, so it counts as much as all of the time.
        return None if self._ends is None else self.review.blame_no_events(self.review.whole_ns)

    def describe(self, blame: Blame) -> Words:
        assert self._ends is not None
        step = self.review.step
        held = self._ends["held"]
        rises = held.diff().filter(held.diff() >= _LEAST_GROWTH_BYTES)
        if len(rises) == len(held) - 1:
            when = f"with each {step}"
        else:
            when = f"in {len(rises)} of {pluralize(len(held), step)}, and never falls"
        return Words(
            f"Memory on {self._ends['device'][0]} grows by {format_bytes(number(rises.median()))} {when}.",
            f"Over {pluralize(len(held), step)} it rises from {format_bytes(held[0])} to {format_bytes(held[-1])}.",
            {
                Framework.PYTORCH: "Unless that is a cache, something keeps tensors alive. Store loss.item() or "
                "x.detach(), and not a tensor with its graph.",
                OTHERWISE: "Unless that is a cache, something keeps tensors alive, such as a list of results.",
            },
            Proof("memory"),
        )
