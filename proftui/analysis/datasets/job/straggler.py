"""Which ranks hold the others up."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.datasets.job.rank_summary import RankSummary
from proftui.analysis.datasets.job.waits import waiting_times
from proftui.analysis.findings.finding import Finding
from proftui.formatting import format_duration, format_percent, join_words, pluralize
from proftui.parsers.names import ANY_STEP

Activity = Callable[[int, pl.DataFrame], pl.DataFrame]
"""For a rank and some stretches of its time, gives the `name` and `dur_ns` of what it was doing, the longest first."""
_MORE_COMPUTE = 1.10
_NOTABLE_SHARE = 0.02
_STEADY, _MAIN_SHARE = 2 / 3, 0.2
_LISTED = 8


class Stragglers:
    """Judges ranks by their `calls`, which come from `waits_of`."""

    def __init__(self, ranks: Sequence[RankSummary], calls: pl.DataFrame) -> None:
        self._ranks, self._calls = {each.rank: each for each in ranks}, calls.drop_nulls("pair")
        self._notable = max(1, _NOTABLE_SHARE * median([each.wall_ns for each in ranks] or [0]))
        # On CPUs, times are too noisy to go by unless nothing better is known, as with a pipeline's sends.
        has_only_unpaired = self._calls.is_empty() and len(calls) > 0 and calls["on_host"].all()
        self._compute, self._scaling = _compute_times(ranks, on_host=has_only_unpaired)
        self._waited: dict[int, int] = dict(waiting_times(calls).rows())
        own = _delays(self._calls)
        # One delay can make a rank late in several groups, but it cannot cost more than some other rank waited.
        longest = sorted(self._waited, key=lambda rank: self._waited[rank])[-2:]
        self._caused = {
            rank: min(own.get(rank, 0), max((self._waited[each] for each in longest if each != rank), default=0))
            for rank in self._ranks
        }
        self._suspects = self._most_waited_for()
        self.named = [rank for rank in self._suspects if self._late_runs(rank) >= _STEADY * self._runs(rank)]
        self._is_sure = True
        if not self.named and len(self._compute) > 1:
            busiest = max(self._compute, key=lambda rank: self._compute[rank])
            usual = self._usual_compute(busiest)
            if self._compute[busiest] > max(_MORE_COMPUTE * usual, usual + self._notable):
                self.named = [busiest]
                is_waited_for = 0 < self._caused[busiest] == max(self._caused.values())
                self._is_sure = is_waited_for or (self._calls.is_empty() and not has_only_unpaired)

    def _most_waited_for(self) -> list[int]:
        """The ranks that stand well apart from the rest, if they are at most half of all."""
        edge = max(self._notable, max(self._caused.values(), default=0) / 2)
        most = [rank for rank, time in self._caused.items() if time >= edge]
        rest = [time for time in self._caused.values() if time < edge]
        is_apart = most and len(most) <= len(rest) and min(self._caused[rank] for rank in most) >= 2 * median(rest)
        return most if is_apart else []

    def _runs(self, rank: int) -> int:
        return self._calls.filter(rank=rank)["run"].n_unique()

    def _late_runs(self, rank: int) -> int:
        """Count the runs in which it was late by at least half as much as any rank that shared its collectives."""
        own = self._calls.filter(rank=rank).select("pair", its_run="run")
        sums = self._calls.join(own, "pair").group_by("its_run", "rank").agg(pl.sum("own_ns"))
        is_late = (pl.col("own_ns") > 0) & (2 * pl.col("own_ns") >= pl.max("own_ns").over("its_run"))
        return len(sums.filter(is_late, rank=rank))

    def _usual_compute(self, rank: int) -> float:
        return median(time for other, time in self._compute.items() if other != rank)

    def findings(self, activity: Activity) -> Iterator[Finding]:
        yield self._verdict(activity)
        starts = self._calls.group_by("rank").agg(pl.first("late_by_ns"), pl.max("late_start_ns"))
        if len(late := starts.filter(pl.col("late_start_ns") >= self._notable).sort("rank")):
            most = late.sort("late_by_ns", "rank").row(-1, named=True)
            yield Finding(
                id="late-start",
                finding=f"{_list_ranks(late['rank'].to_list()).capitalize()} began recording late.",
                evidence=f"Rank {most['rank']} started {format_duration(most['late_by_ns'])} after the typical rank, "
                "so the others wait in the first collectives. That is not counted as slowness.",
                advice="To start together, put a barrier just after the profiler starts; or record more steps.",
                is_context=True,
                view="rank",
                focus=str(most["rank"]),
            )

    def _verdict(self, activity: Activity) -> Finding:
        if len(self._compute) < 2 and self._calls["rank"].n_unique() < 2:
            evidence = "That needs GPU events, or collectives that can be paired, from at least two ranks."
            return Finding(id="no-straggler", finding="No straggler can be named.", evidence=evidence, view="rank")
        if self.named:
            return self._about_named(activity)
        rank = max(self._caused, key=lambda each: self._caused[each])
        subject = f"The most waited for, rank {rank},"
        if self._suspects:
            late = f"{self._late_runs(rank)} of {pluralize(self._runs(rank), 'run')}"
            sentence = f"There is no steady straggler: the rank that is most waited for is late in only {late}."
        elif self._caused[rank] >= self._notable:
            sentence = "There is no straggler: the ranks wait for one another in turn."
        else:
            sentence = "There is no straggler: the ranks keep pace."
            rank = max(self._compute, key=lambda each: self._compute[each], default=rank)
            subject = f"The busiest, rank {rank}," if self._compute else f"Rank {rank}"
        return Finding(id="no-straggler", finding=sentence, evidence=self._evidence(subject, rank), view="rank")

    def _about_named(self, activity: Activity) -> Finding:
        rank = max(self.named, key=lambda each: self._caused[each])
        extra_ns = self._compute[rank] - self._usual_compute(rank) if self._is_compared(rank) else 0
        lost_ns = max(extra_ns, self._caused[rank])
        who = _list_ranks(self.named).capitalize()
        if len(self.named) > 1:
            sentence = f"{who} are the stragglers."
        elif self._is_sure:
            sentence = f"{who} is the straggler."
        else:
            sentence = f"{who} may be a straggler: it computes most."
        evidence = self._evidence(f"Rank {rank}" if len(self.named) > 1 else "It", rank)
        late = self._calls.filter(pl.col("own_ns") > 0, rank=rank)
        waits = late.select(start_ns=pl.col("end_ns") - pl.col("dur_ns") - pl.col("own_ns"), dur_ns="own_ns")
        if len(waits) and len(doing := activity(rank, waits)):
            evidence += f" {_meanwhile(doing)}"
        runs = max(self._ranks[rank].iterations, 1)
        return Finding(
            id="straggler",
            finding=sentence,
            evidence=evidence + self._excess(rank, lost_ns),
            advice="Balance its data or its shard." if 2 * extra_ns >= lost_ns else "Open it: its summary says why.",
            stake_ns=lost_ns / runs,
            run_ns=self._ranks[rank].wall_ns / runs,
            view="rank",
            focus=str(rank),
        )

    def _is_compared(self, rank: int) -> bool:
        return rank in self._compute and len(self._compute) > 1

    def _evidence(self, subject: str, rank: int) -> str:
        last, collectives = (
            self._calls.filter("is_last", pl.col("own_ns") > 0, rank=rank),
            self._calls.filter(rank=rank),
        )
        if collectives.is_empty():
            arrivals = "No collectives could be paired with the other ranks'."
        elif last.is_empty():
            arrivals = f"In {pluralize(len(collectives), 'paired collective')}, no rank waits for it."
        else:
            arrivals = (
                f"It comes late to {len(last):,} of {pluralize(len(collectives), 'paired collective')}, "
                f"where the others wait {format_duration(self._caused[rank])} for it."
            )
        if not self._is_compared(rank) or (self._compute[rank] <= self._usual_compute(rank) and len(last)):
            return arrivals.replace("It ", f"{subject} ", 1)
        others = "on the other rank" if len(self._compute) == 2 else "as the others' median"
        own, usual = (f"{time / 1000:,.0f}" for time in (self._compute[rank], self._usual_compute(rank)))
        return f"{subject} has {own} us of compute against {usual} {others}{self._scaling}. {arrivals}"

    def _excess(self, rank: int, stake_ns: float) -> str:
        """Name the operator that takes so much longer on this rank that it explains most of the stake, if any."""
        others = [each for each in self._ranks.values() if each.rank not in self.named]
        for column, where in (("device_us", "device"), ("self_us", "host")) if others else ():
            times = pl.concat(each.computing_times(column) for each in others)
            usual = times.group_by("op_type").agg(usual=pl.when(2 * pl.len() > len(others)).then(pl.median("time_ns")))
            own = self._ranks[rank].computing_times(column).join(usual, "op_type", "left")
            own = own.select("op_type", more=pl.col("time_ns") - pl.col("usual").fill_null(0)).sort("more", "op_type")
            runs = max(self._ranks[rank].iterations, 1)
            if len(own) and 2 * own["more"][-1] * runs >= stake_ns:
                name, more = own.row(-1)
                what = "Code outside any operator" if name == ANY_STEP else name
                each_run = " a run" if runs > 1 else ""
                return f" {what} takes {format_duration(more)} more {where} time{each_run} than elsewhere."
        return ""


def _delays(calls: pl.DataFrame) -> dict[int, int]:
    """Sum each rank's own lateness. The others may wait in several collectives at once, and that is one delay."""
    start, own = pl.col("end_ns") - pl.col("dur_ns"), pl.col("own_ns")
    is_the_same = (start - own < start.shift()).fill_null(False)
    added = (own - own.shift(fill_value=0) * is_the_same).clip(0)
    return dict(calls.filter(own > 0).sort(start).group_by("rank").agg(added.sum()).rows())


def _meanwhile(doing: pl.DataFrame) -> str:
    whole = total(doing["dur_ns"])
    shares = [f"{name} ({format_percent(time, whole)})" for name, time in doing.head(2).rows()]
    if not (count := total(doing["dur_ns"] >= _MAIN_SHARE * whole)):
        return f"Meanwhile it does many small things, of which the largest is {shares[0]}."
    return f"Meanwhile it is in {' and '.join(shares[:count])}."


def _compute_times(ranks: Sequence[RankSummary], on_host: bool) -> tuple[dict[int, float], str]:
    """Nanoseconds by rank, scaled where the ranks recorded different numbers of steps; and words that say so."""
    if on_host and not any(each.traits.has_work for each in ranks):
        times = {each.rank: each.operators_ns for each in ranks}
    else:
        ranks = [each for each in ranks if len(each.views.get("gpu", ()))]
        times = {each.rank: 1000 * number(each.views["gpu"]["compute_us"].sum()) for each in ranks}
    steps = {each.rank: each.iterations for each in ranks}
    fewest, most = min(steps.values(), default=0), max(steps.values(), default=0)
    if fewest in (0, most):
        return times, ""
    return {rank: time * most / steps[rank] for rank, time in times.items()}, f" (scaled to {most} runs)"


def _list_ranks(ranks: Sequence[int]) -> str:
    names = join_words([str(rank) for rank in ranks], most=_LISTED)
    return f"ranks {names}" if len(ranks) > 1 else f"rank {names}"
