"""The ranks of one job as a subject. Events are in memory only while a rank is being reduced, or is open."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os.path import abspath, commonpath
from pathlib import Path
from threading import Lock
from typing import Any

from proftui.analysis.job.executors import reduce_locally, reduce_on_cluster
from proftui.analysis.job.reduction import RankTables, RankTask
from proftui.analysis.job.views import JOB_VIEWS
from proftui.analysis.memo import Memo
from proftui.analysis.numbers import number, say_count
from proftui.analysis.opening import Options, open_profile
from proftui.analysis.overview import Overview, device_split, shares, top
from proftui.analysis.request import MEASURES, Request
from proftui.analysis.single import VIEWS, Single
from proftui.analysis.table import Table
from proftui.analysis.view import Subject, View
from proftui.errors import InputError, UsageError
from proftui.parsers.cancellation import checkpoint
from proftui.parsers.source import Progress

_REMEMBERED = 4
_LISTED_RANGES = 8


class Job(Subject):
    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        progress: Progress | None,
        unreadable: Sequence[str],
        named: Sequence[str],
    ) -> None:
        self.paths, self._options = tuple(paths), options
        self.title = Path(commonpath([abspath(path) for path in paths])).name or "job"
        self._failures, self._named = list(unreadable), list(named)
        self._memo = Memo(_REMEMBERED)
        self._lock = Lock()
        self.ranks = self._reduce(paths, "", None, progress)
        if not self.ranks:
            raise InputError(self._failures[0])
        self._measures = max((tables.measures for tables in self.ranks), key=len)

    @property
    def catalogue(self) -> Mapping[str, View[Any]]:
        return {**JOB_VIEWS, **{name: view for name, view in VIEWS.items() if name not in JOB_VIEWS}}

    def lacks(self, name: str) -> str | None:
        if name not in JOB_VIEWS:
            return "that is a view of one rank; Enter in the rank view opens one"
        return super().lacks(name)

    @property
    def measures(self) -> tuple[str, ...]:
        return self._measures

    @property
    def arguments(self) -> list[str]:
        return self._named

    @property
    def run_count(self) -> int:
        return max(tables.runs for tables in self.ranks)

    @cached_property
    def facts(self) -> list[str]:
        about = self.ranks[0].about
        ranks = say_count(len(self.ranks), "rank") + (f" of {about.world_size}" if about.world_size else "")
        devices = sorted({device.name for tables in self.ranks for device in tables.about.devices})[:2]
        return [about.profiler, ranks, *devices, *([say_count(self.run_count, "run")] if self.run_count else [])]

    @property
    def warnings(self) -> list[str]:
        found = [f"a rank was left out: {failure}" for failure in self._failures]
        present = {tables.rank for tables in self.ranks}
        size = max(tables.about.world_size or 0 for tables in self.ranks) or max(present) + 1
        if len(present) < size:
            missing = _say_missing(sorted(present), size)
            found.append(
                f"only {len(present)} of the job's {size:,} ranks are here (missing: {missing}), "
                "and figures cover only those"
            )
        by_message: dict[str, list[int]] = {}
        for tables in self.ranks:
            for message in tables.warnings:
                by_message.setdefault(message, []).append(tables.rank)
        for message, ranks in by_message.items():
            found.append(f"rank {ranks[0]}{f' and {len(ranks) - 1} more' if ranks[1:] else ''}: {message}")
        return found

    def _reduce(
        self, paths: Sequence[str], query: str, measure: str | None, progress: Progress | None = None
    ) -> list[RankTables]:
        tasks, options = [RankTask(path, query, measure, self._options) for path in paths], self._options
        results = (
            reduce_on_cluster(tasks, options.scheduler) if options.scheduler else reduce_locally(tasks, options.jobs)
        )
        sizes = [path.stat().st_size if path.exists() else 0 for path in map(Path, paths)]
        reduced, done, whole = [], 0, sum(sizes)
        for result, size in zip(results, sizes, strict=True):
            if isinstance(result, RankTables):
                reduced.append(result)
            elif result not in self._failures:
                self._failures.append(result)
            done += size
            checkpoint()
            if progress:
                progress(done, whole)
        return sorted(reduced, key=lambda tables: tables.rank)

    def reduced(self, request: Request) -> list[RankTables]:
        """The tables of the ranks that the request selects, reading the traces again if need be."""
        ranks = [each for each in self.ranks if all(c.holds(each.rank) for c in request.query.clauses("rank"))]
        query, measure = str(request.query.without("rank")), request.measure
        if not query and all(measure in (None, each.measure) for each in ranks):
            return ranks
        key = (query, measure, *(tables.rank for tables in ranks))
        with self._lock:  # one reading of the ranks at a time
            return self._memo.recent(key, lambda: self._reduce([tables.path for tables in ranks], query, measure))

    def open_rank(self, rank: int, progress: Progress | None = None) -> Single:
        path = next(tables.path for tables in self.ranks if tables.rank == rank)
        return Single(open_profile(path, self._options, progress))

    def table(self, name: str, request: Request) -> Table:
        """A view of one trace serves too, where the query names one rank."""
        if name in JOB_VIEWS or name not in VIEWS:
            return super().table(name, request)
        ranks = self.reduced(Request(request.query.only("rank")))
        if len(ranks) != 1:
            raise UsageError(f"the {name} view is of one rank; add -q rank={self.ranks[0].rank}, or name one file")
        return self.open_rank(ranks[0].rank).table(name, request)

    def overview(self, request: Request) -> Overview:
        request = self.resolved(request)
        title = f"Operators by {MEASURES[request.measure or '']}"
        tops = [top(title, self.table("type", request).rows, "op_type", f"{request.measure}_us")]
        if "group" in self.views:
            tops.append(top("Kernel groups", self.table("group", request).rows, "group", "total_us"))
        ranks = self.table("rank", request.with_query(request.query.only("rank", "run", "time", "dev"))).rows
        sums = (round(1000 * number(ranks[f"{name}_us"].sum())) for name in ("span", "busy", "compute", "exposed_comm"))
        return Overview(shares("GPU time", device_split(*sums)), tops=tops)


def _say_missing(present: list[int], size: int) -> str:
    edges = zip([-1, *present], [*present, size], strict=True)
    ranges = [f"{a + 1}" if b - a == 2 else f"{a + 1}..{b - 1}" for a, b in edges if b - a > 1]
    return ", ".join(ranges[:_LISTED_RANGES]) + (", ..." if ranges[_LISTED_RANGES:] else "")
