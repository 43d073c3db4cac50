"""The ranks of one job as a dataset. Events are in memory only while a rank is being reduced, or is open."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os.path import abspath, commonpath
from pathlib import Path
from threading import RLock
from typing import TypeVar

import polars as pl

from proftui.analysis.core import Cache, Options, number
from proftui.analysis.core.runs import usual_runs
from proftui.analysis.datasets.dataset import EVERYTHING, Dataset
from proftui.analysis.datasets.job import aggregate
from proftui.analysis.datasets.job.executors import for_each_rank
from proftui.analysis.datasets.job.rank_summary import SUMMED, RankFile, RankSummary, activity, reduce_rank
from proftui.analysis.datasets.job.straggler import Stragglers
from proftui.analysis.datasets.job.timeline import across_ranks, lanes_of_run
from proftui.analysis.datasets.job.views import JOB_SUMMARY, RANK, JobView, rank_rows, with_waits
from proftui.analysis.datasets.job.waits import waits_of
from proftui.analysis.datasets.recording import Recording, Traits
from proftui.analysis.datasets.trace import VIEWS, TraceDataset
from proftui.analysis.findings.finding import Finding
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.metrics.means import Means, sum_over_ranks
from proftui.analysis.metrics.tracks import RankLanes
from proftui.analysis.query import Query, Request
from proftui.analysis.query.keys import SCOPE_KEYS, Key, mask_of
from proftui.analysis.query.masks import apply_mask
from proftui.analysis.tables import Drill, Row, TraceView
from proftui.analysis.tables.overview import OTHER, Overview
from proftui.analysis.views.collectives import WAIT
from proftui.analysis.views.headline import caveat_on_rate, describe_speed
from proftui.analysis.views.kernels import OPERATOR_GROUP
from proftui.analysis.views.overview import device_split, rank_items, shares
from proftui.analysis.views.run_words import describe_lengths
from proftui.errors import InputError, UsageError
from proftui.formatting import format_percent, pluralize
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.io.source import Progress
from proftui.work_kinds import WorkKind

T = TypeVar("T")
_REMEMBERED = 8
_LISTED_RANGES = 8
_OWN_VIEWS = {
    JOB_SUMMARY.name: JOB_SUMMARY,
    RANK.name: RANK,
    **{name: aggregate.summed_view(VIEWS[name]) for name in SUMMED},
}


class Job(Recording):
    """Additive views are summed over the ranks. The others are of one rank, which the query must name."""

    def __init__(
        self,
        paths: Mapping[int, str],
        options: Options,
        progress: Progress | None,
        remarks: Sequence[str],
        named: Sequence[str],
    ) -> None:
        self.paths = tuple(paths.values())
        self.arguments = list(named)
        self.options = options
        self.name = commonpath([abspath(path) for path in self.paths])
        self.title = Path(self.name).name or "job"
        self._remarks = list(remarks)
        self._results = Cache(_REMEMBERED)
        self._open_ranks = Cache(1)
        self._lock = RLock()
        self.ranks = self._read([RankFile(path, rank, options) for rank, path in paths.items()], progress)
        self.measures = max((summary.measures for summary in self.ranks), key=len)
        self.run_count = max(len(summary.runs) for summary in self.ranks)
        self.facts = self._describe()
        self.views = _OWN_VIEWS | {name: view for name, view in VIEWS.items() if name not in _OWN_VIEWS}
        if not any(summary.traits.has_work for summary in self.ranks):
            self.views = {**self.views, OPERATOR_GROUP.name: aggregate.summed_view(OPERATOR_GROUP)}

    def _describe(self) -> list[str]:
        metadata = self.ranks[0].metadata
        ranks = pluralize(len(self.ranks), "rank")
        if metadata.world_size:
            ranks += f" of {metadata.world_size}"
        devices = sorted({device.name for summary in self.ranks for device in summary.metadata.devices} - {""})
        facts = [metadata.profiler, ranks, *devices[:2]]
        return [*facts, pluralize(self.run_count, "run")] if self.run_count else facts

    @property
    def warnings(self) -> list[str]:
        found = list(self._remarks)
        present = {summary.rank for summary in self.ranks}
        size = max(summary.metadata.world_size or 0 for summary in self.ranks) or max(present) + 1
        if len(present) < size:
            missing = _list_missing(sorted(present), size)
            found.append(
                f"only {len(present)} of the job's {size:,} ranks are here (missing: {missing}), "
                "and figures cover only those"
            )
        by_message: dict[str, list[int]] = {}
        for summary in self.ranks:
            for message in summary.warnings:
                by_message.setdefault(message, []).append(summary.rank)
        for message, ranks in by_message.items():
            found.append(f"rank {ranks[0]}{f' and {len(ranks) - 1} more' if ranks[1:] else ''}: {message}")
        return found

    def _read(self, files: list[RankFile], progress: Progress | None) -> list[RankSummary]:
        sizes = [path.stat().st_size if path.exists() else 0 for path in (Path(file.path) for file in files)]
        ranks, failures, done, whole = [], [], 0, sum(sizes)
        results = for_each_rank(partial(reduce_rank, request=Request()), files)
        for file, result, size in zip(files, results, sizes, strict=True):
            if isinstance(result, InputError):
                failures.append(result)
            else:
                ranks.append(replace(result, file=replace(file, version=result.file.version)))
            done += size
            checkpoint()
            if progress:
                progress(done, whole)
        if not ranks:
            raise failures[0]
        self._remarks += [f"a rank was left out: {failure}" for failure in failures]
        return ranks

    def _read_again(self, task: Callable[[RankFile], T], ranks: Sequence[RankSummary]) -> list[T]:
        """A rank that was read once and now cannot be is an error: without it, two tables would not agree."""
        results = []
        with self._lock:  # one reading of the ranks at a time
            for result in for_each_rank(task, [each.file for each in ranks]):
                if isinstance(result, InputError):
                    raise result
                results.append(result)
                checkpoint()
        return results

    def _named_ranks(self, query: Query) -> list[RankSummary]:
        return [each for each in self.ranks if all(clause.holds(each.rank) for clause in query.clauses("rank"))]

    def summaries(self, request: Request, per_run: bool | None = None) -> list[RankSummary]:
        """Summarise the ranks that the request selects, reading their traces again if need be."""
        ranks, request = self._named_ranks(request.query), Request(request.query.without("rank"), request.measure)
        if not request.query and per_run is None and all(request.measure in (None, r.measures[0]) for r in ranks):
            return ranks

        def reduce() -> list[RankSummary]:
            results = self._read_again(partial(reduce_rank, request=request, per_run=per_run), ranks)
            return [replace(result, file=each.file) for result, each in zip(results, ranks, strict=True)]

        with self._lock:
            return self._results.recent((request, per_run, *(each.rank for each in ranks)), reduce)

    def _waits(self, request: Request) -> pl.DataFrame:
        """The collectives in scope. A rank waits for the others whether or not the query names those."""
        scope = Request(request.query.only(*SCOPE_KEYS).without("rank"))
        calls = self._results.recent(scope, lambda: waits_of(self.summaries(scope)))
        return calls.filter(pl.col("rank").is_in([each.rank for each in self._named_ranks(request.query)]))

    def _activity(self, rank: int, stretches: pl.DataFrame) -> pl.DataFrame:
        ranks = [each for each in self.ranks if each.rank == rank]
        key = (activity, rank, *stretches.hash_rows())
        return self._results.recent(key, lambda: self._read_again(partial(activity, stretches=stretches), ranks)[0])

    def stragglers(self, request: Request) -> list[Finding]:
        scope = Request(request.query.only(*SCOPE_KEYS))
        judged = Stragglers(self.summaries(scope), self._waits(scope))
        return [next(judged.findings(self._activity))] if judged.named else []

    def open_rank(self, rank: int) -> TraceDataset:
        file = next(summary.file for summary in self.ranks if summary.rank == rank)
        return self._open_ranks.recent(rank, lambda: TraceDataset(file.open()))

    def timeline_across_ranks(self, query: Query) -> RankLanes | None:
        if len(ranks := self._named_ranks(query)) == 1:
            return None
        if not ranks:
            raise UsageError("No timeline: the query selects none of the ranks")
        runs = ranks[0].runs
        if clauses := query.clauses("run"):
            runs = runs.filter(
                pl.Series([all(each.holds(run) for each in clauses if each.ranges) for run in runs["run"]])
            )
            if runs.is_empty() and len(ranks[0].runs):
                raise UsageError("No timeline: the query selects none of the runs")
        runs = usual if len(usual := runs.filter(pl.col("note").is_null())) else runs
        run, name = runs.sort("wall_ns", "run")["run", "name"].row(len(runs) // 2) if len(runs) else (None, None)

        def build() -> RankLanes:
            lanes = self._read_again(partial(lanes_of_run, run=run, name=name), ranks)
            return across_ranks(
                dict(zip((each.rank for each in ranks), lanes, strict=True)), self._waits(Request()), run
            )

        return self._results.recent((across_ranks, run, *(each.rank for each in ranks)), build)

    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        if name in _OWN_VIEWS:
            reasons = [summary.unavailable.get(name) for summary in self.ranks]
            return f"on every rank, {reasons[0]}" if all(reasons) else None
        if len(ranks := self._named_ranks(query)) == 1:
            return ranks[0].unavailable.get(name)
        return f"it takes one rank at a time; add rank={self.ranks[0].rank} to the query, or open one rank"

    def part_for(self, name: str, query: Query) -> Dataset:
        if name in _OWN_VIEWS:
            return self
        if len(ranks := self._named_ranks(query)) != 1:
            raise UsageError(f"no {name} view: {self.unavailable_reason(name, query)}")
        return self.open_rank(ranks[0].rank)

    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        view = self.views[name]
        if isinstance(view, JobView):
            return view.build(self.summaries(request), self._waits(request), self._activity), ()
        own = aggregate.answered_by_rows(view, request.query)
        ranks = self.summaries(request.with_query(request.query.keeping(lambda clause: clause not in own.clauses())))
        rows = pl.concat(aggregate.stack(ranks, view) or [aggregate.stack(self.ranks, view)[0].clear()])
        rows = aggregate.sum_rows(view, apply_mask(rows, mask_of(own, rows)), ranks, request.measure)
        if WAIT in view.columns:
            rows = with_waits(rows, ranks, self._waits(request))
        return rows, ()

    def drill(self, name: str, row: Row) -> Drill | None:
        view = self.views[name]
        if isinstance(view, JobView):
            return view.drill(row)
        if name in SUMMED and isinstance(view, TraceView) and view.additive:
            return Drill(view.additive.below, view.additive.select(row), str(row[view.screen[0]]))
        return None

    def runs(self, request: Request) -> pl.DataFrame:
        """Give each run as its median rank has it."""
        in_scope = self.summaries(request.with_query(request.query.only(*SCOPE_KEYS)))
        runs = pl.concat([self.ranks[0].runs.clear(), *(each.runs for each in in_scope)]).sort("wall_ns")
        return runs.group_by("run").agg(pl.all().get(pl.len() // 2)).sort("run")

    def overview(self, request: Request) -> Overview:
        request = self.resolved(request)
        has_work = any(summary.traits.has_work for summary in self.ranks)
        rankings = rank_items(lambda view: self.rows(view.name, request)[0], request.measure or "", has_work)
        in_scope = self.summaries(request.with_query(request.query.only(*SCOPE_KEYS)))
        ranks = rank_rows(in_scope, self._waits(request))

        def sum_ns(name: str) -> int:
            return round(1000 * number(ranks[f"{name}_us"].sum()))

        if has_work:
            split = device_split(sum_ns, self.ranks[0].metadata.accelerator)
        else:
            waiting = ("waiting for ranks", sum_ns("wait"), WorkKind.LOST)
            working = (OTHER, max(sum_ns("wall") - sum_ns("wait"), 0), None)
            split = shares("Rank time", [waiting, working]) if sum_ns("wait") else None
        runs = self.runs(request)
        usual = runs if request.query.clauses("run") or usual_runs(runs).is_empty() else usual_runs(runs)
        verdict = describe_speed(usual, self.ranks[0].metadata.run_noun)
        verdict[1:] = [f"{rate} a rank" for rate in verdict[1:]]
        if split and has_work and not self.traits.lacks_kernels:
            largest = max(split.parts, key=lambda part: part.size)
            verdict.append(f"{split.title} is {format_percent(largest.percent, 100)} {largest.name}")
        if peaks := [each.peak for each in in_scope if each.peak]:
            verdict.append(str(max(peaks, key=lambda peak: peak.bytes)))
        return Overview(
            verdict=verdict,
            caveat=caveat_on_rate(usual, in_scope[0].caveat if in_scope else None),
            split=split,
            rankings=rankings,
            lengths=describe_lengths(runs),
        )

    @property
    def has_warm_up(self) -> bool:
        return self.traits.has_warm_up

    def used_group_rules(self) -> set[CustomRule]:
        return {rule for rank in self.ranks for rule in rank.used_group_rules}

    def values(self, key: Key) -> pl.Series:
        return pl.concat(each.values.get(key.name, pl.Series(dtype=pl.String)) for each in self.ranks).unique()

    @property
    def traits(self) -> Traits:
        own = [summary.traits for summary in self.ranks]
        return replace(
            own[0],
            iterations=min(traits.iterations for traits in own),
            partial_runs=tuple(sorted({run for traits in own for run in traits.partial_runs})),
            has_warm_up=any(traits.has_warm_up for traits in own),
            is_cut_short=any(traits.is_cut_short for traits in own),
            lacks_kernels=any(traits.lacks_kernels for traits in own),
            lacks_launches=any(traits.lacks_launches for traits in own),
            ranks=len(own),
        )

    def with_runs(self, choice: str) -> "Job":
        paths = {each.rank: each.file.path for each in self.ranks}
        return Job(paths, replace(self.options, runs=choice), None, self._remarks, self.arguments)

    def means(self, name: str, keys: Sequence[str], request: Request, per_run: bool) -> Means:
        ranks = self.summaries(request, per_run)
        if not ranks:
            raise UsageError(f"{self.title}: the query selects none of its ranks")
        # A rank that cannot give the view, such as one with no collectives, adds nothing.
        asked = name, tuple(keys)
        found = [rank.means[asked] for rank in ranks if asked in rank.means]
        if not found:
            raise InputError(f"{self.title}: no {name} view: {ranks[0].unavailable[name]}")
        return sum_over_ranks(found)


def _list_missing(present: list[int], size: int) -> str:
    edges = zip([-1, *present], [*present, size], strict=True)
    ranges = [f"{a + 1}" if b - a == 2 else f"{a + 1}..{b - 1}" for a, b in edges if b - a > 1]
    return ", ".join(ranges[:_LISTED_RANGES]) + (", ..." if ranges[_LISTED_RANGES:] else "")
