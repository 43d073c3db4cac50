"""What the checks read: the runs under review, and the time in them that no finding has claimed yet."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from proftui.analysis.core import Profile, total
from proftui.analysis.core.path.causes import Cause, causes_of_work, is_cause, stretches_of
from proftui.analysis.core.path.critical import PIECES
from proftui.analysis.core.path.graph import busy_by_device, on_the_paths_threads
from proftui.analysis.core.path.parts import ON_DEVICE, ON_HOST, Part, is_part
from proftui.analysis.core.runs import EMPTY, WARM_UP, usual_runs
from proftui.analysis.metrics.path import selected_path
from proftui.analysis.query import WARM, Query, Selection, compare, equals
from proftui.formatting import format_duration, format_percent, pluralize
from proftui.parsers.model.intervals import Coverage, joined
from proftui.parsers.model.polars_utils import conform, mask_from_rows

Test = pl.Expr | pl.Series


@dataclass(frozen=True, eq=False)
class Blame:
    """The time that one fault takes."""

    host: pl.DataFrame
    """Rows of `Review.host`."""
    work: pl.DataFrame
    """Rows of `Review.work`."""
    pieces: pl.DataFrame
    """`lane`, `run` and `dur_ns` of all that is on the critical path."""
    time_ns: float
    """The time on the critical path, over all the runs."""
    stretches: pl.DataFrame | None = None
    """The host time that the fix shortens, if that is more than `host`: some may be off the path for now."""
    culprits: pl.DataFrame | None = None
    """The calls that the user must change, if the blamed time lies elsewhere."""

    @property
    def device_ns(self) -> int:
        return total(self.work["dur_ns"])


@dataclass(frozen=True, eq=False)
class Review:
    asked: Selection
    """What the user's query selects."""
    narrowing: Query
    """The clauses that narrow that to the runs under review."""
    selection: Selection
    runs: pl.DataFrame
    whole_ns: int
    """The length of all those runs together."""
    device_ns: int
    """Their device time."""
    path: pl.DataFrame
    """The selected pieces of the critical path. A file of totals has a piece for each operator or kernel."""
    host: pl.DataFrame
    """The host's pieces that are unclaimed, each with its `id` and its span's `op`."""
    work: pl.DataFrame
    """The selected device work that is unclaimed, with its `id`, its `cause`, and its owner's `op`."""
    claimed: tuple[Blame, ...] = ()

    @classmethod
    def of(cls, asked: Selection) -> "Review":
        profile = asked.profile
        narrowing = reviewed_runs(asked)
        selection = asked.of(asked.query & narrowing)
        path = _path_of(selection)
        host = path.filter(is_part(*ON_HOST)).with_row_index("id")
        work = selection.work
        return cls(
            asked=asked,
            narrowing=narrowing,
            selection=selection,
            runs=selection.runs.filter(pl.col("note").ne_missing(EMPTY)),
            whole_ns=total(_path_of(selection.scope)["dur_ns"]),
            device_ns=selection.work_total_ns,
            path=path,
            host=host.with_columns(profile.spans["op"][host["span"]]),
            work=work.with_columns(causes_of_work(profile)[work["id"]], profile.spans["op"][work["owner"]]),
        )

    @property
    def profile(self) -> Profile:
        return self.asked.profile

    def without(self, blame: Blame) -> "Review":
        """Return what is left for the later checks, once a finding has claimed this."""
        host = _without_rows(self.host, blame.host)
        work = _without_rows(self.work, blame.work)
        return replace(self, host=host, work=work, claimed=(*self.claimed, blame))

    # Blaming

    def blame(self, host: Test | None = None, work: Test | None = None) -> Blame:
        """Blame the unclaimed host pieces and device work that pass these tests."""
        own_host = self.host.clear() if host is None else self.host.filter(host)
        own_work = self.work.clear() if work is None else self.work.filter(work)
        pieces = own_host.select("lane", "run", "dur_ns")
        if len(own_work):
            is_blamed = mask_from_rows(len(self.profile.work), own_work["id"])
            on_path = self._work_on_path.filter(is_blamed[self._work_on_path["work"]])
            pieces = pl.concat([pieces, on_path.select(pieces.columns)])
        return Blame(own_host, own_work, pieces, total(pieces["dur_ns"]))

    def blame_cause(self, cause: Cause) -> Blame | None:
        """Blame all that has a cause which a rule gives."""
        stretches = stretches_of(self.profile, cause)
        if stretches.is_empty():
            return None
        return replace(self.blame(host=is_cause(cause), work=is_cause(cause)), stretches=stretches)

    def blame_during(self, stretches: pl.DataFrame) -> Blame | None:
        """Blame the host's time in some stretches, and the work that was launched in them."""
        stretches = on_the_paths_threads(self.profile, stretches)
        if stretches.is_empty():
            return None
        covered = Coverage(stretches)
        is_launched = covered.holds(self.work["issued_ns"].fill_null(-1)) & ~is_cause(Cause.COMMUNICATION)
        return replace(self.blame(covered.holds(self.host["start_ns"]), is_launched), stretches=covered.intervals)

    def blame_kernels(self, is_wanted: pl.Series) -> Blame | None:
        """Blame the work of some kernels, given a mask over `Profile.kernels`."""
        return self.blame(work=is_wanted[self.work["kernel"]]) if is_wanted.any() else None

    def blame_ops(self, is_wanted: pl.Series) -> Blame | None:
        """Blame what some ops cost, given a mask over `Profile.ops`: their kernels, or else their own host time."""
        if self.profile.has_work:
            return self.blame(work=is_wanted[self.work["op"]]) if is_wanted.any() else None
        return self.blame_ops_on_host(is_wanted)

    def blame_ops_on_host(self, is_wanted: pl.Series) -> Blame | None:
        """Blame the own host time of some ops."""
        return self.blame(host=is_part(Part.HOST) & is_wanted[self.host["op"]]) if is_wanted.any() else None

    def blame_no_events(self, time_ns: float = 0) -> Blame:
        """Claim nothing, for a finding that is not about particular events. `time_ns` is its size."""
        return replace(self.blame(), time_ns=time_ns)

    # Measuring

    @cached_property
    def _work_on_path(self) -> pl.DataFrame:
        return self.path.select("lane", "run", "dur_ns", "work", "part").filter(is_part(*ON_DEVICE))

    @cached_property
    def cost_by_op(self) -> pl.DataFrame:
        """Sum what `blame_ops` could blame by `op`, the costliest first."""
        return _time_by_op(self.work) if self.profile.has_work else self.host_time_by_op

    @cached_property
    def host_time_by_op(self) -> pl.DataFrame:
        """Sum what `blame_ops_on_host` could blame by `op`, the costliest first."""
        return _time_by_op(self.host.select("op", "part", "dur_ns").filter(is_part(Part.HOST)))

    @property
    def run_count(self) -> int:
        """What to divide sums by. A trace with no runs counts as one."""
        return max(len(self.runs), 1)

    def reaches(self, time_ns: float, share: float) -> bool:
        return time_ns > 0 and time_ns >= share * self.whole_ns

    @property
    def busy(self) -> Coverage:
        """When any device works."""
        return self.profile.cache.once(Review.busy, lambda: Coverage(self.profile.work))

    def idle_during(self, pieces: pl.DataFrame) -> int:
        """Sum the time in these pieces in which a device of their process idles. Of several devices, take the mean."""
        idle_ns = 0
        for own in pieces.select("lane", "start_ns", "dur_ns").partition_by("lane"):
            devices = busy_by_device(self.profile)[own["lane"][0]].values()
            stretches = joined(own)
            busy_ns = sum(total(busy.within(stretches)) for busy in devices) // max(len(devices), 1)
            idle_ns += total(own["dur_ns"]) - busy_ns
        return idle_ns

    # Wording

    @property
    def gpu(self) -> str:
        return self.profile.trace.metadata.accelerator

    @property
    def step(self) -> str:
        """What this profiler's users call a run."""
        return self.profile.trace.metadata.run_noun

    def share(self, time_ns: float) -> str:
        """Write "27% of a step"."""
        whole = f"a {self.step}" if len(self.runs) else "the time"
        return f"{format_percent(time_ns, self.whole_ns)} of {whole}"

    def cost(self, blame: Blame) -> str:
        """Write "6.0% of GPU time" for kernels alone, and else a share of a run."""
        if len(blame.host) or not len(blame.work):
            return self.share(blame.time_ns)
        return f"{format_percent(blame.device_ns, self.device_ns)} of {self.gpu} time"

    def each_run(self, time_ns: float) -> str:
        """Write "9.36 ms per step"."""
        return format_duration(time_ns / self.run_count) + self._per_run

    def count(self, number: int, noun: str) -> str:
        """Write "12 calls per step", or "3 calls in 8 steps" if some runs have none."""
        if number < self.run_count:
            return f"{pluralize(number, noun)} in {pluralize(self.run_count, self.step)}"
        return pluralize(round(number / self.run_count), noun) + self._per_run

    @property
    def _per_run(self) -> str:
        return f" per {self.step}" if len(self.runs) > 1 else ""

    def while_gpu_waits(self, blame: Blame) -> str:
        """Write ", while the GPU waits", if it mostly idles during the blamed host time."""
        profile = self.profile
        if not profile.has_work or profile.lacks_kernels or profile.lacks_launches:
            return ""
        is_idle = 2 * self.idle_during(blame.host) > total(blame.host["dur_ns"])
        return f", while the {self.gpu} waits" if is_idle else ""


def reviewed_runs(selection: Selection) -> Query:
    """Return the clauses that narrow a selection to the runs that the summary speaks of.

    Warm-up has causes of its own, and is left out unless the query names runs. So are empty runs, and whatever lies
    outside the runs, such as work that was launched before recording began.
    """
    profile = selection.profile
    notes = selection.runs["note"]
    if usual_runs(selection.runs).is_empty():
        return Query()
    clauses = []
    if (notes == WARM_UP).any() and not selection.query.clauses("run"):
        clauses.append(equals("run", WARM))
    elif profile.spans["run"].has_nulls() or profile.work["run"].has_nulls():
        clauses.append(compare("run", ">=", 0))
    if len(empty_runs := selection.runs.filter(note=EMPTY)["run"]):
        clauses.append(~equals("run", *empty_runs))
    return Query.of(*clauses)


def under_review(selection: Selection) -> Selection:
    """Narrow a selection to the runs that the summary speaks of."""
    return selection.of(selection.query & reviewed_runs(selection))


def _path_of(selection: Selection) -> pl.DataFrame:
    """Return the selected critical path. In a file of totals, all time is taken to be on it."""
    if selection.profile.is_timed:
        return selected_path(selection)
    if selection.profile.has_work:
        pieces = selection.work.select("dur_ns", work="id", part=Part.KERNEL.code, cause=Cause.KERNELS.code)
    else:
        calls = selection.calls("id", "self_ns")
        pieces = calls.select(span="id", dur_ns="self_ns", part=Part.HOST.code, cause=Cause.OPERATORS.code)
    return conform(pieces, PIECES)


def _time_by_op(events: pl.DataFrame) -> pl.DataFrame:
    return events.group_by("op").agg(pl.sum("dur_ns")).sort("dur_ns", "op", descending=[True, False])


def _without_rows(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return table
    return table.filter(~mask_from_rows(table["id"][-1] + 1, rows["id"])[table["id"]])
