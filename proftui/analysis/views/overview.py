"""Works out a trace's overview: its verdict, and where its time went."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.path.causes import Cause, cause_names, is_cause, kind_of_cause
from proftui.analysis.core.path.critical import critical_path
from proftui.analysis.core.phases import FORWARD, PHASES
from proftui.analysis.core.runs import unprofiled_ns
from proftui.analysis.findings.bottleneck import cause_in_words
from proftui.analysis.findings.check import has_all_records
from proftui.analysis.findings.review import under_review
from proftui.analysis.metrics.model_flops import arithmetic_by_run, why_partial
from proftui.analysis.metrics.path import selected_path
from proftui.analysis.query import MEASURES, Request, Selection, equals, search
from proftui.analysis.tables import TraceView
from proftui.analysis.tables.overview import OTHER, Breakdown, Overview, Share
from proftui.analysis.views.headline import caveat_on_rate, describe_speed, peak_memory
from proftui.analysis.views.kernels import GROUP, KERNEL, OPERATOR_GROUP
from proftui.analysis.views.model_parts import PHASE
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.run_words import describe_lengths, describe_stages, describe_start_up
from proftui.formatting import capitalized, format_duration, format_percent
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import has_values, scatter_sum
from proftui.parsers.names import EARLY_WORK, ROLE_PATTERNS, Role
from proftui.work_kinds import WorkKind, kind_of_group

IDLE = "idle"
_TOP = 12
_SPLIT_PARTS = 4
_INVISIBLE = 0.0005


def overview_of(selection: Selection) -> Overview:
    """Describe the runs that the findings speak of. Only the line about the runs' lengths has them all."""
    profile = selection.profile
    metadata = profile.trace.metadata
    runs = runs_with_rates(selection)
    reviewed = under_review(selection)
    rankings = rank_items(lambda view: view.build(reviewed), reviewed.measure, profile.has_work)
    if profile.only_kernels and profile.has_work:
        rankings[0] = top("Kernels", KERNEL.build(reviewed), "_label", "total_us")
    has_path = profile.is_timed and not metadata.is_excerpt
    by_cause = _time_by_cause(reviewed.scope) if has_path else {}
    split = _path_split(profile, by_cause) if has_path else _totals_split(reviewed, rankings[profile.has_work])
    if runs["stage"].drop_nulls().n_unique() > 1:  # a mean of unlike steps would be of nothing
        split = split and split._replace(title="All steps")
    else:
        rankings = [ranking.per_run(len(reviewed.runs)) for ranking in rankings]

    true_ns = unprofiled_ns(profile.trace)
    usual = runs_with_rates(reviewed)
    # The time without a profiler is a usual run's, and says nothing of a run that the query picks.
    verdict = describe_speed(usual, metadata.run_noun, None if _picks_runs(runs, profile) else true_ns)
    if profile.is_timed and profile.runs.is_empty():
        verdict.append(f"{format_duration(profile.end_ns)} in all")
    if by_cause and has_all_records(profile):
        verdict.append(f"bottleneck: {cause_in_words(profile, max(by_cause, key=by_cause.__getitem__))}")
    if peak := peak_memory(selection):
        verdict.append(str(peak))

    stages = describe_stages(runs) if has_values(runs["stage"]) else ()
    return Overview(
        verdict=verdict,
        caveat=caveat_on_rate(usual, why_partial(profile, usual)),
        split=split,
        rankings=rankings,
        lengths=describe_lengths(runs, are_inferred=metadata.runs_from == "inferred", true_ns=true_ns),
        remarks=[*stages, *_describe_phases(reviewed), *describe_start_up(profile)],
    )


def _picks_runs(runs: pl.DataFrame, profile: Profile) -> bool:
    return len(runs) < len(profile.runs) - profile.has_warm_up


def runs_with_rates(selection: Selection) -> pl.DataFrame:
    """Add to the runs their arithmetic; and, for a server's tokens, the time whose work is not in the trace."""
    profile = selection.profile
    runs = selection.runs.hstack(arithmetic_by_run(profile)[selection.runs["run"]])
    if not has_values(runs["tokens"]):
        return runs.with_columns(lacking_ns=pl.lit(0, pl.Int64))
    unexplained = critical_path(profile).filter(is_cause(Cause.UNEXPLAINED))
    lacking = scatter_sum(len(profile.runs), unexplained["run"], unexplained["dur_ns"])
    return runs.with_columns(lacking_ns=lacking[runs["run"]])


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
    groups = top("Kernel groups" if has_work else "Groups", rows_of(GROUP if has_work else OPERATOR_GROUP), "group")
    parts = [part._replace(kind=kind_of_group(part.name)) for part in groups.parts]
    return [operators, groups._replace(parts=parts)]


def top(title: str, table: pl.DataFrame, name: str, time: str = "total_us") -> Breakdown:
    rows = table.filter(pl.col(time) > 0).sort(time, descending=True, maintain_order=True).head(_TOP)
    parts = rows.select(name, pl.col(time) * 1000, pl.col("percent").fill_null(0)).rows()
    return Breakdown(title, [Share(*part) for part in parts])


def shares(title: str, parts: Iterable[tuple[str, float, WorkKind | None]]) -> Breakdown | None:
    """Make a whole of some parts, each with its name, its size and its kind."""
    parts = list(parts)
    whole = sum(size for _, size, _ in parts)
    if whole <= 0:
        return None
    visible = [Share(name, size, 100 * size / whole, kind) for name, size, kind in parts if size > _INVISIBLE * whole]
    return Breakdown(title, visible)


def device_split(sum_ns: Callable[[str], int], accelerator: str) -> Breakdown | None:
    """Split the devices' span, given the sum of each of their times. Copies count only with no kernel beside them."""
    span, busy, compute, exposed = map(sum_ns, ("span", "busy", "compute", "exposed_comm"))
    parts = (
        ("compute", compute, WorkKind.COMPUTE),
        ("exposed comm", exposed, WorkKind.COMMUNICATION),
        ("copies", busy - compute - exposed, WorkKind.DATA),
        (IDLE, span - busy, WorkKind.LOST),
    )
    return shares(f"{accelerator} time", parts)


def _time_by_cause(scope: Selection) -> dict[Cause, int]:
    sums = selected_path(scope).group_by("cause").agg(pl.sum("dur_ns")).sort("cause")
    return {Cause(cause): time for cause, time in sums.rows()}


def _path_split(profile: Profile, by_cause: Mapping[Cause, int]) -> Breakdown | None:
    """Split the critical path by its causes, which add up to the runs."""
    names = cause_names(profile)
    parts = ((names[cause], time, kind_of_cause(cause, profile)) for cause, time in by_cause.items())
    return shares(f"A {profile.trace.metadata.run_noun}" if len(profile.runs) else "Time", parts)


def _totals_split(selection: Selection, ranking: Breakdown) -> Breakdown | None:
    """Split a file of totals by its largest groups or operators."""
    profile = selection.profile
    metadata = profile.trace.metadata
    if selection.measure == "total":  # totals overlap, so they split nothing
        ranking = top("", TYPE.build(Selection(profile, Request(selection.query, "self"))), "op_type", "self_us")
    parts = [(part.name, part.size, part.kind) for part in ranking.parts[:_SPLIT_PARTS]]
    whole = selection.work_total_ns if profile.has_work else selection.host_total_ns
    parts.append((OTHER, round(whole - sum(size for _, size, _ in parts)), None))
    is_on_device = profile.has_work or selection.measure == "device"
    return shares(f"{metadata.accelerator if is_on_device else capitalized(metadata.operator_noun)} time", parts)
