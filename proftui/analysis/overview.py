"""The figures above the findings: what a trace is, and where its time went."""

from dataclasses import dataclass, field

import polars as pl

from proftui.analysis.activity import busy_times
from proftui.analysis.numbers import number, say_count, say_time, total
from proftui.analysis.profile import Profile
from proftui.analysis.request import MEASURES, Request
from proftui.analysis.selection import Selection
from proftui.analysis.views.kernels import GROUP, KERNEL
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.providers import nodes_by_provider, short_provider
from proftui.analysis.views.runs import runs_in_scope
from proftui.parsers.trace import PROVIDER_SUFFIX

IDLE, OTHER = "idle", "other"
_TOP = 12
_SPLIT_PARTS = 4


@dataclass(frozen=True)
class Part:
    name: str
    time_ns: float
    percent: float


@dataclass(frozen=True)
class Breakdown:
    title: str
    parts: list[Part]
    is_change: bool = False


@dataclass(frozen=True)
class Overview:
    split: Breakdown | None = None
    """Parts that add up to the whole."""
    run_times_ns: list[int] = field(default_factory=list)
    runs: str = ""
    tops: list[Breakdown] = field(default_factory=list)


def facts_of(profile: Profile) -> list[str]:
    about, facts = profile.trace.about, [profile.trace.about.profiler]
    if used := set(profile.work["device"].drop_nulls().unique()):
        names = {device.name for device in about.devices if device.id in used} or {d.name for d in about.devices}
        name = names.pop() if len(names) == 1 else "GPU"
        facts.append(f"{len(used)} x {name}" if len(used) > 1 else name if name != "GPU" else "1 GPU")
    if about.rank is not None and about.world_size != 1:
        facts.append(f"rank {about.rank}" + (f" of {about.world_size}" if about.world_size else ""))
    if len(profile.trace.runs):
        facts.append(say_count(len(profile.trace.runs), "run"))
    facts.append(say_count(profile.event_count, "event"))
    return [*facts, say_time(profile.end_ns)] if profile.is_timed else facts


def overview_of(profile: Profile, request: Request) -> Overview:
    selection, tops = Selection(profile, request), []
    if profile.only_kernels and profile.has_work:
        tops.append(top("Kernels", KERNEL.build(profile, request), "_label", "total_us"))
    else:
        title = f"Operators by {MEASURES[selection.measure]}"
        tops.append(top(title, TYPE.build(profile, request), "op_type", f"{selection.measure}_us"))
    if profile.has_work:
        tops.append(top("Kernel groups", GROUP.build(profile, request), "group", "total_us"))
    runs = runs_in_scope(selection)
    return Overview(_split(selection, tops[-1]), runs["dur_ns"].to_list(), _say_runs(runs), tops)


def top(title: str, table: pl.DataFrame, name: str, time: str) -> Breakdown:
    rows = table.filter(pl.col(time) > 0).sort(time, descending=True, maintain_order=True).head(_TOP)
    parts = rows.select(name, pl.col(time) * 1000, pl.col("percent").fill_null(0)).rows()
    return Breakdown(title, [Part(*part) for part in parts])


def shares(title: str, times: dict[str, float]) -> Breakdown | None:
    whole = sum(times.values())
    return Breakdown(title, [Part(n, t, 100 * t / whole) for n, t in times.items() if t > 0]) if whole else None


def device_split(span: float, busy: float, compute: float, exposed: float) -> dict[str, float]:
    """Copies count only where no kernel runs beside them."""
    return {
        "compute": compute,
        "exposed comm": exposed,
        "copies": busy - compute - exposed,
        IDLE: span - busy,
    }


def _split(selection: Selection, ranking: Breakdown) -> Breakdown | None:
    profile = selection.profile
    if profile.ops["provider"].str.ends_with(PROVIDER_SUFFIX).any():
        nodes = nodes_by_provider(selection).group_by("provider").agg(pl.col("self_ns").sum())
        rows = nodes.sort("self_ns", "provider", descending=True).rows()
        return shares("Node time", {short_provider(provider) or "unknown": time for provider, time in rows})
    if profile.has_work and profile.is_timed:
        devices = busy_times(selection.scope)
        sums = (total(devices[f"{name}_ns"]) for name in ("span", "busy", "compute", "exposed_comm"))
        return shares("GPU time", device_split(*sums))
    if selection.measure == "total":  # totals overlap, so they split nothing
        ranking = top("", TYPE.build(profile, Request(selection.query, "self")), "op_type", "self_us")
    times = {part.name: part.time_ns for part in ranking.parts[:_SPLIT_PARTS]}
    whole = selection.work_total_ns if profile.has_work else selection.host_total_ns
    title = "GPU time" if profile.has_work or selection.measure == "device" else "Host time"
    return shares(title, times | {OTHER: round(whole - sum(times.values()))})


def _say_runs(runs: pl.DataFrame) -> str:
    if runs.is_empty():
        return ""
    usual = runs.filter(~pl.col("note").is_in(["warm-up", "empty"]).fill_null(False))["dur_ns"]
    words = []
    if len(usual) == 1:
        words.append(say_time(usual[0]))
    elif len(usual):
        low, middle, high = (say_time(number(value)) for value in (usual.min(), usual.median(), usual.max()))
        words.append(f"median {middle}, {low} to {high}")
    words += [f"warm-up {say_time(time)}" for time in runs.filter(note="warm-up")["dur_ns"]]
    return "; ".join(words)
