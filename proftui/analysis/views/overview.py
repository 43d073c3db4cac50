"""The figures above the findings: what a trace is, and where its time went."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.path.causes import Cause, cause_names, is_cause
from proftui.analysis.core.path.critical import critical_path
from proftui.analysis.core.phases import FORWARD, PHASES
from proftui.analysis.core.runs import unprofiled_ns
from proftui.analysis.findings.review import reviewed_runs
from proftui.analysis.metrics.path import selected_path
from proftui.analysis.query import MEASURES, Request, Selection, equals, search
from proftui.analysis.tables import TraceView
from proftui.analysis.views.kernels import GROUP, KERNEL, OPERATOR_GROUP
from proftui.analysis.views.model_parts import PHASE
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.run_words import describe_lengths, describe_stages, describe_start_up
from proftui.formatting import capitalized, format_bytes, format_duration, format_percent, pluralize
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import EARLY_WORK, ROLE_PATTERNS, Role

IDLE = "idle"
OTHER = "other"
UNEXPLAINED = "unexplained"
_TOP = 12
_SPLIT_PARTS = 4
_INVISIBLE = 0.0005


class Share(NamedTuple):
    name: str
    size: float
    """Nanoseconds, or bytes."""
    percent: float


class Breakdown(NamedTuple):
    title: str
    parts: list[Share]
    is_change: bool = False
    is_of_work: bool = False
    """Whether the parts are kinds of device work, which have colours of their own."""
    is_of_bytes: bool = False

    def written(self, part: Share) -> str:
        """Write a part's size, with its sign if it is a change."""
        size = format_bytes(abs(part.size)) if self.is_of_bytes else format_duration(abs(part.size))
        sign = "-" if part.size < 0 else "+" if self.is_change and part.size else ""
        return sign + size

    def per_run(self, runs: int) -> "Breakdown":
        """Divide the times by the number of runs that they are sums over."""
        if runs < 2:
            return self
        parts = [part._replace(size=part.size / runs) for part in self.parts]
        return self._replace(title=f"{self.title}, a run", parts=parts)


@dataclass(frozen=True)
class Overview:
    split: Breakdown | None = None
    """Parts that add up to the whole."""
    run_times_ns: list[int] = field(default_factory=list)
    runs: str = ""
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """Further lines, each with its title."""
    rankings: list[Breakdown] = field(default_factory=list)
    verdict: list[str] = field(default_factory=list)
    """The few figures that matter most, which stand first."""


def facts_of(profile: Profile) -> list[str]:
    metadata, facts = profile.trace.metadata, [profile.trace.metadata.profiler]
    if used := set(profile.work["device"].drop_nulls().unique()):
        names = {device.name for number in used if (device := metadata.device(number))}
        name = names.pop() if len(names) == 1 else ""
        facts.append(
            (f"{len(used)} x {name}" if len(used) > 1 else name) if name else pluralize(len(used), metadata.accelerator)
        )
    if metadata.rank is not None and metadata.world_size != 1:
        facts.append(f"rank {metadata.rank}" + (f" of {metadata.world_size}" if metadata.world_size else ""))
    if len(profile.trace.runs):
        facts.append(pluralize(len(profile.trace.runs), "inferred run" if metadata.runs_from == "inferred" else "run"))
    facts.append(pluralize(profile.event_count, "event"))
    return [*facts, format_duration(profile.end_ns)] if profile.is_timed else facts


def overview_of(selection: Selection) -> Overview:
    """Describe the runs that the findings speak of. Only the line about the runs' lengths has them all."""
    profile = selection.profile
    runs = selection.runs
    selection = selection.of(selection.query & reviewed_runs(selection))
    rankings = rank_items(lambda view: view.build(selection), selection.measure, profile.has_work)
    if profile.only_kernels and profile.has_work:
        rankings[0] = top("Kernels", KERNEL.build(selection), "_label", "total_us")
    split = _split(selection, rankings[profile.has_work])
    rankings = [ranking.per_run(len(selection.runs)) for ranking in rankings]
    stages = describe_stages(runs, _unexplained_by_run(profile)) if has_values(runs["stage"]) else ()
    remarks = [*stages, *_describe_phases(selection), *describe_start_up(profile)]
    words = describe_lengths(runs, profile.trace.metadata.runs_from == "inferred")
    if words and (true_ns := unprofiled_ns(profile.trace)):
        words += f"; {format_duration(true_ns)} with no profiler"
    return Overview(split, runs["wall_ns"].to_list(), words, remarks, rankings)


def _unexplained_by_run(profile: Profile) -> pl.DataFrame:
    unexplained = critical_path(profile).filter(is_cause(Cause.UNEXPLAINED))
    return unexplained.group_by("run").agg(lacking_ns=pl.sum("dur_ns"))


def _describe_phases(selection: Selection) -> Iterator[tuple[str, str]]:
    profile = selection.profile
    if profile.ops["role"].eq(Role.BACKWARD).any():
        measure = profile.measures[0]
        times = _phase_times(Selection(profile, Request(selection.query, measure)))
        if measure != "device" and FORWARD in times:
            # The view's forward is all else. On the host much of that can be waiting, or loading data.
            own = (
                selection.query & equals("kind", Kind.OPERATOR.value) & ~search("in", ROLE_PATTERNS[Role.DATA_LOADING])
            )
            forward = _phase_times(Selection(profile, Request(own, measure))).get(FORWARD, 0)
            times |= {FORWARD: forward, OTHER: times[FORWARD] - forward}
        whole = sum(times.values())
        words = (f"{name} {format_percent(times[name], whole)}" for name in (*PHASES, OTHER) if times.get(name))
        if times:
            yield "Phases", f"{', '.join(words)} of {MEASURES[measure]}"


def _phase_times(selection: Selection) -> dict[str, float]:
    rows = PHASE.build(selection).select("phase", f"{selection.measure}_us").rows()
    return {phase: time for phase, time in rows if time and phase != EARLY_WORK}


def rank_items(rows_of: Callable[[TraceView], pl.DataFrame], measure: str, has_work: bool) -> list[Breakdown]:
    """Rank the operator types and the kernel groups of a trace or a job."""
    operators = top(f"Operators by {MEASURES[measure]}", rows_of(TYPE), "op_type", f"{measure}_us")
    groups = rows_of(GROUP if has_work else OPERATOR_GROUP)
    return [operators, top("Kernel groups" if has_work else "Groups", groups, "group", "total_us")]


def top(title: str, table: pl.DataFrame, name: str, time: str) -> Breakdown:
    rows = table.filter(pl.col(time) > 0).sort(time, descending=True, maintain_order=True).head(_TOP)
    parts = rows.select(name, pl.col(time) * 1000, pl.col("percent").fill_null(0)).rows()
    return Breakdown(title, [Share(*part) for part in parts])


def shares(title: str, times: Mapping[str, float], is_of_work: bool = False) -> Breakdown | None:
    whole = sum(times.values())
    parts = [Share(name, time, 100 * time / whole) for name, time in times.items() if time > _INVISIBLE * whole > 0]
    return Breakdown(title, parts, is_of_work=is_of_work) if whole else None


def device_split(sum_ns: Callable[[str], int], accelerator: str) -> Breakdown | None:
    """Split the devices' span, given the sum of each of their times. Copies count only with no kernel beside them."""
    span, busy, compute, exposed = map(sum_ns, ("span", "busy", "compute", "exposed_comm"))
    times = {"compute": compute, "exposed comm": exposed, "copies": busy - compute - exposed, IDLE: span - busy}
    return shares(f"{accelerator} time", {**times}, is_of_work=True)


def _path_split(scope: Selection) -> Breakdown | None:
    """Split the critical path by its causes, which add up to the runs."""
    profile = scope.profile
    sums = selected_path(scope).group_by("cause").agg(pl.sum("dur_ns")).sort("cause")
    times = dict(zip(cause_names(profile)[sums["cause"]], sums["dur_ns"], strict=True))
    return shares(f"A {profile.trace.metadata.run_noun}" if len(profile.runs) else "Time", times, is_of_work=True)


def _split(selection: Selection, ranking: Breakdown) -> Breakdown | None:
    profile, accelerator = selection.profile, selection.profile.trace.metadata.accelerator
    if profile.is_timed:
        return _path_split(selection.scope)
    if selection.measure == "total":  # totals overlap, so they split nothing
        ranking = top("", TYPE.build(Selection(profile, Request(selection.query, "self"))), "op_type", "self_us")
    times = {part.name: part.size for part in ranking.parts[:_SPLIT_PARTS]}
    whole = selection.work_total_ns if profile.has_work else selection.host_total_ns
    is_on_device = profile.has_work or selection.measure == "device"
    title = f"{accelerator if is_on_device else capitalized(profile.trace.metadata.operator_noun)} time"
    return shares(title, times | {OTHER: round(whole - sum(times.values()))}, profile.has_work)
