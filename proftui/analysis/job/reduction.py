"""One rank's trace, boiled down to tables that are small enough to keep for every rank."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.matching import checked
from proftui.analysis.numbers import total
from proftui.analysis.opening import Options, open_profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.single import VIEWS
from proftui.analysis.views.runs import runs_in_scope
from proftui.errors import InputError
from proftui.parsers.frames import END
from proftui.parsers.trace import About


@dataclass(frozen=True)
class RankTask:
    path: str
    query: str
    measure: str | None
    options: Options


@dataclass(frozen=True)
class RankTables:
    path: str
    about: About
    warnings: list[str]
    measures: tuple[str, ...]
    measure: str
    runs: int
    iterations: int
    """The runs that are not empty."""
    views: dict[str, pl.DataFrame]
    """Those of type, kernel and gpu that the rank can give."""
    host_total_ns: int
    work_total_ns: int
    collectives: pl.DataFrame
    """Communication kernels: `name`, `end_ns` by the wall clock, and `dur_ns`."""

    @property
    def rank(self) -> int:
        return self.about.rank or 0


def reduce_rank(task: RankTask) -> RankTables | str:
    """The tables, or why the file cannot be read. This is the step that a cluster's workers run."""
    try:
        profile = open_profile(task.path, task.options)
    except InputError as error:
        return str(error)
    request = Request(checked(task.query), task.measure or profile.measures[0])
    selection, about = Selection(profile, request), profile.trace.about
    runs, work = runs_in_scope(selection), selection.scope.work
    work = work.filter((profile.kernels["nature"] == "nccl")[work["kernel"]])
    names = profile.kernels["short_name"][work["kernel"]]
    return RankTables(
        task.path,
        about,
        [str(notice) for notice in profile.trace.notices],
        profile.measures,
        selection.measure,
        len(runs),
        total(runs["note"].ne_missing("empty")),
        {
            name: VIEWS[name].build(profile, request)
            for name in ("type", "kernel", "gpu")
            if not VIEWS[name].lacks(profile)
        },
        selection.host_total_ns,
        selection.work_total_ns,
        work.select(END + (about.clock_base_ns + about.first_ns), "dur_ns", name=names).sort("end_ns"),
    )
