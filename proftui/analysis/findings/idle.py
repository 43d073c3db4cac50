"""Findings about a GPU that waits. Each gap counts towards one of them at most."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.activity import busy_times, gaps
from proftui.analysis.findings import loading
from proftui.analysis.findings.blocking import SYNCHRONIZING
from proftui.analysis.findings.finding import Finding
from proftui.analysis.gaps import BETWEEN_OPERATORS, LATE, LONG_GAP_NS, QUEUED, UNKNOWN
from proftui.analysis.numbers import number, say_count, say_share, say_time, total
from proftui.analysis.query import equals
from proftui.analysis.selection import Selection
from proftui.analysis.views.runs import runs_in_scope

_NOTABLE_SHARE = 0.05
_LARGE_SHARE = 0.10
_UNHEALTHY_SHARE = 0.20
_DOMINANT_GAP = 0.8
_NAMED_HOSTS = 3
_MANY_LAUNCHES = 8
_TINY_KERNEL_NS = 100_000
_HANDOVER_NS = 10_000  # a device takes a few microseconds to get from one queued kernel to the next
_LONG = f"{LONG_GAP_NS // 1000}us"


@dataclass(frozen=True)
class _Idling:
    """Some gaps, with the clauses that select them, against the whole scope."""

    selection: Selection
    gaps: pl.DataFrame
    span_ns: int
    idle_ns: int
    devices: int
    clauses: tuple[str, ...] = ()

    def where(self, condition: pl.Expr, clause: str) -> "_Idling":
        return replace(self, gaps=self.gaps.filter(condition), clauses=(*self.clauses, clause))

    @property
    def time_ns(self) -> int:
        return total(self.gaps["dur_ns"])

    def reaches(self, share: float) -> bool:
        return self.time_ns >= share * self.span_ns

    @property
    def extent(self) -> str:
        share = say_share(self.time_ns, self.span_ns)
        return f"{say_time(self.time_ns)} in {say_count(len(self.gaps), 'gap')}, {share} of its span"

    @property
    def overall(self) -> str:
        return f"The GPU is idle {say_share(self.idle_ns, self.span_ns)} of the time"

    def finding(self, sentence: str, evidence: str, advice: str) -> Finding:
        return Finding(sentence, evidence, self.time_ns / self.devices, "gap", ";".join(self.clauses), advice)


def waiting(selection: Selection) -> Iterator[Finding]:
    devices = busy_times(selection)
    span_ns, idle_ns = total(devices["span_ns"]), total(devices["idle_ns"])
    if not span_ns or idle_ns < _LARGE_SHARE * span_ns:
        return
    idling = _Idling(selection, gaps(selection), span_ns, idle_ns, len(devices))
    if explained := list(_explain(idling)):
        yield from explained
    elif idling.reaches(_UNHEALTHY_SHARE):
        advice = "Start with the longest gaps."
        yield idling.finding(f"{idling.overall}, for no one reason.", f"It idles for {idling.extent}.", advice)


def _explain(idling: _Idling) -> Iterator[Finding]:
    length, cause, host = pl.col("dur_ns"), pl.col("cause"), pl.col("host")
    longest = int(number(idling.gaps["dur_ns"].max()))
    if longest >= _DOMINANT_GAP * idling.idle_ns:
        yield _one_gap(idling.where(length >= longest, f"d>={longest / 1000:.3f}us"))
        idling = idling.where(length < longest, f"d<{longest / 1000:.3f}us")

    late = idling.where(cause == LATE, "cause=late")
    long = late.where(length >= LONG_GAP_NS, f"d>={_LONG}")
    by_host = long.gaps.group_by("host").agg(length.sum()).filter(length >= _NOTABLE_SHARE * idling.span_ns)
    named = by_host.sort(length, host, descending=[True, False])["host"].head(_NAMED_HOSTS).to_list()
    for name in named:
        yield _waits_on(name, long.where(host == name, equals("host", [name])))
    if named:
        long = long.where(~host.is_in(named), equals("host!", named))

    for part, describe in (
        (long, _waits_here_and_there),
        (late.where(length < LONG_GAP_NS, f"d<{_LONG}"), _cannot_keep_up),
        (idling.where(cause == QUEUED, "cause=queued"), _holds_queued_work),
        (idling.where(cause == UNKNOWN, "cause=unknown"), _idles_for_no_known_cause),
    ):
        if part.reaches(_LARGE_SHARE):
            yield describe(part)


def _doing(host: str) -> str:
    return "between operators" if host == BETWEEN_OPERATORS else f"in {host}"


def _one_gap(idling: _Idling) -> Finding:
    gap, length = idling.gaps.row(0, named=True), idling.time_ns
    evidence = (
        f"That gap is {say_share(length, idling.idle_ns)} of the idle time; without it the GPU is busy "
        f"{say_share(idling.span_ns - idling.idle_ns, idling.span_ns - length)}."
    )
    advice = "One stall may be a one-off, or the profiler's own cost: see whether it recurs in a longer trace."
    if gap["cause"] == QUEUED:
        evidence += f" The next kernel was already queued, and the host was {_doing(gap['host'])}."
    elif gap["host"] is not None:
        evidence += f" The host was {_doing(gap['host'])}."
        advice = loading.ADVICE if "DataLoader" in gap["host"] else advice
    return idling.finding(f"{idling.overall}, nearly all in one gap of {length / 1000:,.0f} us.", evidence, advice)


def _waits_on(host: str, idling: _Idling) -> Finding:
    evidence = f"It idles there for {idling.extent}."
    if "DataLoader" in host:
        evidence += loading.share_of_steps(idling.selection)
        return idling.finding("The GPU waits for the DataLoader.", evidence, loading.ADVICE)
    if re.search(SYNCHRONIZING, host):
        advice = "The host waits for something else: another device, another process, or work that this trace lacks."
        return idling.finding(f"The GPU is idle while the host is blocked in {host}.", evidence, advice)
    if re.search(r"^(cu|cuda|hip)\w*(Malloc|Free|Alloc|Create|Load|Launch)", host):
        advice = "Such calls are slow on first use and when memory runs short: profile after some warm-up steps."
    else:
        advice = "Make that code cheaper, or overlap it with GPU work."
    return idling.finding(f"The GPU waits for the host, which is {_doing(host)}.", evidence, advice)


def _waits_here_and_there(idling: _Idling) -> Finding:
    evidence = f"Long waits for the next launch add up to {idling.extent}."
    return idling.finding("The GPU waits for the host, in many places.", evidence, "Start with the longest gaps.")


def _cannot_keep_up(idling: _Idling) -> Finding:
    gap = number(idling.gaps["dur_ns"].median())
    kernel = number(idling.selection.profile.work["dur_ns"][idling.gaps["next"]].median())
    evidence = (
        f"{idling.overall}. Launches came late {say_count(len(idling.gaps), 'time')}, typically by {say_time(gap)}, "
        f"for kernels that typically take {say_time(kernel)}."
    )
    if len(idling.gaps) >= _MANY_LAUNCHES and kernel < min(2 * gap, _TINY_KERNEL_NS):
        sentence = "The work is launch-bound: kernels are tiny, and end before the next is launched."
        advice = "Launch fewer, bigger kernels: CUDA graphs, a compiler that fuses them, or a larger batch."
        return idling.finding(sentence, evidence, advice)
    return idling.finding("The GPU waits for the host between launches.", evidence, "Cut the host's work between them.")


def _holds_queued_work(idling: _Idling) -> Finding:
    lengths = idling.gaps["dur_ns"]
    if 2 * total(lengths.filter(lengths < _HANDOVER_NS)) > idling.time_ns:
        advice = "Most of it is the step from one short kernel to the next: fuse them."
    else:
        advice = "It may wait on another device or share the GPU with another process, or the trace may lack kernels."
    evidence = f"It idles for {idling.extent}, although the next kernel had been launched. The host is not the cause."
    return idling.finding("The GPU is idle with work already queued.", evidence, advice)


def _idles_for_no_known_cause(idling: _Idling) -> Finding:
    evidence = f"It idles for {idling.extent}, before kernels whose launches the trace does not have."
    return idling.finding("The GPU is idle between kernels.", evidence, "Record host calls too, to see why.")


def hardly_used(selection: Selection) -> Iterator[Finding]:
    """Gaps lie between kernels, so they miss the time before a run's first kernel and after its last."""
    if selection.query.without("run", "rank"):
        return
    run_ns = total(runs_in_scope(selection).filter(pl.col("note").ne_missing("empty"))["dur_ns"])
    span = number(busy_times(selection)["span_ns"].max())
    if (unused := run_ns - span) > 0 and unused >= _UNHEALTHY_SHARE * run_ns:
        is_loading = 2 * total(loading.fetch_times(selection)) >= unused
        subject = "The GPU waits for the DataLoader" if is_loading else "The GPU has no work"
        evidence = f"Its work spans {say_time(span)}, and the run time is {say_time(run_ns)}."
        yield Finding(
            f"{subject} for {say_share(unused, run_ns)} of the run time, before its first kernel or after its last.",
            evidence + loading.share_of_steps(selection),
            unused,
            "tree",
            advice=loading.ADVICE if is_loading else "The host's time decides here: look at self time.",
        )
