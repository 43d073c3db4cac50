"""A baseline and a new recording: which of their runs count, and how their times differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from proftui.analysis.datasets.comparison.status import SIZE_OF_CHANGE, degrees_of_freedom, subtract
from proftui.analysis.datasets.recording import Recording
from proftui.analysis.metrics.means import Means, means_of_lengths
from proftui.analysis.query import WARM, Query, Request, compare, equals
from proftui.analysis.query.keys import SCOPE_KEYS, Level, keys_of
from proftui.analysis.tables import OverRanks, Rows, TraceView, View
from proftui.analysis.views.critical import BY_CAUSE, CRITICAL
from proftui.analysis.views.runs import RUN


def of_the_new_side(view: View) -> View:
    """Mark a view that is not compared."""
    return replace(view, description=f"{view.description}, after the change only")


class Doubt(NamedTuple):
    """Why a comparison settles nothing."""

    cause: str
    remedy: str


@dataclass(frozen=True)
class Differences:
    rows: pl.DataFrame
    """As `status.subtract` gives them."""
    base_runs: int | None
    new_runs: int | None
    """What each side's totals were divided by. None if the totals themselves are compared."""
    has_scatter: bool
    """Whether any runs are alike, so that noise can be told."""
    warnings: list[str]


class Sides:
    """The two are compared by their means per run if both have runs, and else by their totals."""

    def __init__(self, base: Recording, new: Recording) -> None:
        self.base = base
        self.new = new
        self.traits = base.traits, new.traits
        self.per_run = all(traits.iterations for traits in self.traits)
        self.per_rank = base.traits.ranks != new.traits.ranks
        """Whether jobs are compared by their mean rank. Otherwise it is by the sum over their ranks."""

    def requests(self, request: Request) -> list[Request]:
        """Narrow each side's request to the runs that count: not warm-up unless asked for, and none that is partial."""
        if not self.per_run:
            return [request, request]
        if not request.query.clauses("run"):
            request = request.narrowed(equals("run", WARM))
        narrowed = []
        for side, traits in zip((self.base, self.new), self.traits, strict=True):
            only_whole = ~equals("run", *traits.partial_runs) if traits.partial_runs else None
            in_runs = Query.of(compare("run", ">=", 0), only_whole)
            narrowed.append(request.narrowed(in_runs) if side.run_count else request)
        return narrowed

    def differences(self, view: TraceView, keys: Sequence[str], request: Request) -> Differences:
        """Compare an additive view's events by these keys. With none, there is one row, of their totals."""
        base_request, new_request = self.requests(request)
        if self.goes_by_true_times(view, request):
            base, new = (means_of_lengths(traits.unprofiled_ns) for traits in self.traits)
        else:
            base = self._means(self.base, view, keys, base_request)
            new = self._means(self.new, view, keys, new_request)
        warnings = _warn_of_runs(base, new)
        if base.kinds.keys() != new.kinds.keys():
            base = base.as_one_kind()
            new = new.as_one_kind()
        missing = self.missing_records(view, request)
        if missing:
            warnings.append(f"every status is uncertain, because {missing.cause}")
        return Differences(
            rows=subtract(base, new, is_partial=bool(missing)),
            base_runs=base.runs,
            new_runs=new.runs,
            has_scatter=degrees_of_freedom(base) + degrees_of_freedom(new) > 0,
            warnings=warnings,
        )

    def goes_by_true_times(self, view: TraceView, request: Request) -> bool:
        """Tell whether the clock is compared, and both sides were also timed with no profiler."""
        names_runs = any(clause != equals("run", WARM) for clause in request.query.clauses())
        return view.name == RUN.name and not names_runs and all(traits.unprofiled_ns for traits in self.traits)

    def _means(self, side: Recording, view: TraceView, keys: Sequence[str], request: Request) -> Means:
        means = side.means(view.name, keys, request, self.per_run)
        shares_one_clock = view.additive is not None and view.additive.over_ranks is OverRanks.MEAN
        return means.per_rank() if self.per_rank or shares_one_clock else means

    def has_clock(self, request: Request) -> bool:
        """Tell whether the runs' lengths can be compared: the request selects whole runs of both sides."""
        has_runs = self.base.run_count > 0 and self.new.run_count > 0
        return has_runs and not request.query.without(*keys_of(Level.RUN))

    def path_changes(self, request: Request, *more_keys: str) -> pl.DataFrame | None:
        """Return the changes in the critical path's parts, largest first. They add up to that of the clock."""
        is_known = all(each.is_timed and not each.lacks_kernels and not each.lacks_launches for each in self.traits)
        if not self.has_clock(request) or not is_known:
            return None
        rows = self.differences(CRITICAL, (*BY_CAUSE, *more_keys), request).rows
        return rows.filter(pl.col(SIZE_OF_CHANGE) > 0).sort(SIZE_OF_CHANGE, descending=True, maintain_order=True)

    def measure_of(self, view: TraceView, request: Request) -> str | None:
        """Name the measure that a view's times are in. The clock's and the path's are in none."""
        if view.rows_are is Rows.WORK:
            return "device"
        if view.additive and view.additive.over_ranks is OverRanks.MEAN:
            return None
        return (request.measure or "self") if view.measures else self.new.measures[0]

    def missing_records(self, view: TraceView, request: Request) -> Doubt | None:
        """Find out whether a side lacks records that comparing this view needs."""
        measure = self.measure_of(view, request)
        about_operators = request.query.without(*SCOPE_KEYS, *keys_of(Level.KERNEL, Level.DURATION))
        needs_operators = view.rows_are is not Rows.WORK or bool(about_operators)
        for name, traits in zip(("the baseline", "the new trace"), self.traits, strict=True):
            if traits.is_cut_short:
                return Doubt(f"{name} is cut short", "copy or record it again")
            if not self.per_run and traits.iterations > 1:
                return Doubt(
                    f"{name} has {traits.iterations:,} runs and the other side has none",
                    "mark the steps in both, or name them with --runs; if both did the same work, give --runs none",
                )
            if measure and traits.lacks_nodes:
                return Doubt(f"{name} has runs with no nodes", "compare whole runs, or record without graph capture")
            if measure == "device" and traits.lacks_kernels:
                return Doubt(f"{name} lacks the kernels of some launches", "compare whole runs, or record it again")
            if measure == "device" and traits.lacks_launches and needs_operators:
                return Doubt(f"{name} lacks its kernels' launches", "compare whole runs, or kernels with --view kernel")
        return None


def _warn_of_runs(base: Means, new: Means) -> list[str]:
    """Say what a reader must know of the runs that are compared."""
    if base.runs is None:
        return ["comparing totals, not means per run, because a side has no runs"]
    if not base.runs or not new.runs:
        return [f"the query selects no run of the {'new trace' if base.runs else 'baseline'}"]
    if base.kinds.keys() != new.kinds.keys() and min(len(base.kinds), len(new.kinds)) > 1:
        return [
            "the two sides' runs have different inputs or stages, which may be why times differ; "
            "the run view lists them"
        ]
    return []
