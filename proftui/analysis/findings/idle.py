"""Findings about a GPU that waits."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.activity import BETWEEN_OPERATORS, END, LATE, LONG_GAP_NS, busy_times, gaps
from proftui.analysis.findings.finding import Finding
from proftui.analysis.numbers import number, say_count, say_share, say_time, total
from proftui.analysis.query import equals
from proftui.analysis.selection import Selection
from proftui.analysis.views.runs import runs_in_scope
from proftui.parsers.trace import Kind

_BLOCKING = r"(Stream|Device|Event|Ctx|Thread)Synchronize|^(cuda|hip)Memcpy(WithStream|2D)?(_v\d+)?$"
_IDLE_SHARE = 0.10
_NOTABLE_SHARE = 0.05
_DOMINANT_GAP = 0.8
_MANY_LAUNCHES = 8
DATA_LOADER_ADVICE = "Load in worker processes (num_workers), with pin_memory, or make each sample cheaper."


def waiting(selection: Selection) -> Iterator[Finding]:
    devices, idle = busy_times(selection), gaps(selection)
    span, idle_ns = total(devices["span_ns"]), total(idle["dur_ns"])
    if not span or idle_ns < _IDLE_SHARE * span:
        yield from _blocking(selection, idle, span, len(devices))
        return
    longest = idle.sort("dur_ns").row(-1, named=True)
    if longest["dur_ns"] >= _DOMINANT_GAP * idle_ns:
        yield _one_gap(longest, idle_ns, span, len(devices))
        rest = idle.filter(pl.col("next") != longest["next"])
    else:
        rest = idle
    late, is_long = rest.filter(cause=LATE), pl.col("dur_ns") >= LONG_GAP_NS
    by_host = (
        late.filter(is_long).group_by("host").agg(pl.col("dur_ns").sum(), pl.len()).sort("dur_ns", descending=True)
    )
    named = by_host.filter(pl.col("dur_ns") >= _NOTABLE_SHARE * span).head(3)
    for host, waited, count in named.rows():
        yield _waits_on(selection, host, waited, count, span, len(devices))
    scattered = late.filter(~(is_long & pl.col("host").is_in(named["host"].implode())))
    if total(scattered["dur_ns"]) >= _IDLE_SHARE * span:
        yield _scattered(selection, scattered, idle_ns, span, len(devices))
    other = rest.filter(pl.col("cause") != LATE)
    if (other_ns := total(other["dur_ns"])) >= 2 * _IDLE_SHARE * span:
        is_queued = other["launch"].null_count() < len(other) / 2
        yield Finding(
            f"The GPU is idle {say_share(other_ns, span)} of the time "
            + ("with work already queued." if is_queued else "between kernels."),
            f"That is {say_time(other_ns)} of a {say_time(span)} span, in {say_count(len(other), 'gap')}.",
            other_ns / len(devices),
            "gap",
            advice="Look for waits on other streams or devices." if is_queued else "Record host calls too, to see why.",
        )
    yield from _blocking(selection, idle, span, len(devices))


def hardly_used(selection: Selection) -> Iterator[Finding]:
    """Gaps lie between kernels, so they miss a run that is mostly over before its first kernel."""
    runs = runs_in_scope(selection)
    run_ns = total(runs.filter(pl.col("note").ne_missing("empty"))["dur_ns"])
    span = number(busy_times(selection.scope)["span_ns"].max())
    if span < run_ns / 2 and not selection.query.clauses("time", "dev"):
        yield Finding(
            "The GPU has no work for most of the run time.",
            f"From its first kernel to its last is {say_time(span)}, and the runs take {say_time(run_ns)}.",
            run_ns - span,
            "tree",
            advice="The host's time decides here: look at self time, not device time.",
        )


def _one_gap(gap: dict[str, object], idle_ns: int, span: int, devices: int) -> Finding:
    length, host = number(gap["dur_ns"]), gap["host"]
    doing = "" if host is None else f" The host was {_doing(str(host))}."
    return Finding(
        f"The GPU is idle {say_share(idle_ns, span)} of the time, nearly all in one gap of {length / 1000:,.0f} us.",
        f"That gap is {say_share(length, idle_ns)} of the idle time; without it the GPU is busy "
        f"{say_share(span - idle_ns, span - length)}.{doing}",
        length / devices,
        "gap",
        advice="One stall may be a one-off, or the profiler's own cost: see whether it recurs in a longer trace.",
    )


def _doing(host: str) -> str:
    return "between operators" if host == BETWEEN_OPERATORS else f"in {host}"


def _waits_on(selection: Selection, host: str, waited: int, count: int, span: int, devices: int) -> Finding:
    evidence = (
        f"It idles there for {say_time(waited)} in {say_count(count, 'gap')}, {say_share(waited, span)} of its span."
    )
    if not (is_loader := "DataLoader" in host):
        advice = "Make that code cheaper, or overlap it with GPU work."
    else:
        advice = DATA_LOADER_ADVICE
        if run_ns := total(runs_in_scope(selection)["dur_ns"]):
            loading = selection.of(selection.scope.query & equals("n", [host])).calls("dur_ns")
            evidence += f" Loading takes {say_share(total(loading['dur_ns']), run_ns)} of step time."
    subject = "the DataLoader" if is_loader else f"the host, which is {_doing(host)}"
    return Finding(f"The GPU waits for {subject}.", evidence, waited / devices, "gap", "d>=500us", advice)


def _scattered(selection: Selection, late: pl.DataFrame, idle_ns: int, span: int, devices: int) -> Finding:
    waited, typical_gap = total(late["dur_ns"]), number(late["dur_ns"].median())
    kernel = number(selection.profile.work["dur_ns"].gather(late["next"]).median())
    evidence = (
        f"The GPU is idle {say_share(idle_ns, span)} of the time. {len(late):,} launches came late, typically by "
        f"{say_time(typical_gap)}, for kernels that typically take {say_time(kernel)}."
    )
    if len(late) >= _MANY_LAUNCHES and kernel < min(2 * typical_gap, 100_000):
        advice = "Launch fewer, bigger kernels: CUDA graphs, torch.compile, fusion or a larger batch."
        finding = "The work is launch-bound: kernels are tiny, and end before the next is launched."
        return Finding(finding, evidence, waited / devices, "gap", advice=advice)
    advice = "Cut the host's work between launches."
    return Finding("The GPU waits for the host, in many places.", evidence, waited / devices, "gap", advice=advice)


def _blocking(selection: Selection, idle: pl.DataFrame, span: int, devices: int) -> Iterator[Finding]:
    """A blocked host cannot queue work, so the GPU runs dry when the call returns."""
    ops = selection.profile.ops
    is_blocking = (ops["kind"] == Kind.RUNTIME.value) & ops["name"].str.contains(_BLOCKING)
    if not is_blocking.any() or idle.is_empty():
        return
    calls = selection.scope.calls("op", "start_ns", "dur_ns")
    calls = calls.filter(is_blocking.gather(calls["op"])).select("op", called_ns="start_ns", returned_ns=END)
    stalls = (
        idle.filter(cause=LATE)
        .sort("start_ns")
        .join_asof(calls.sort("called_ns"), left_on="start_ns", right_on="called_ns")
        .filter(pl.col("returned_ns") >= pl.col("start_ns"))
        .with_columns(won_ns=pl.min_horizontal("dur_ns", pl.col("returned_ns") - pl.col("called_ns")))
    )
    if (won := total(stalls["won_ns"])) >= 0.6 * _NOTABLE_SHARE * span:
        names = ops["name"].gather(stalls["op"]).unique().sort().to_list()
        yield Finding(
            "Blocking synchronisation drains the GPU's queue.",
            f"{say_count(len(stalls), 'call')} to {' and '.join(names)} blocked the host for "
            f"{say_time(total(stalls['returned_ns'] - stalls['called_ns']))}; the GPU then sat idle for "
            f"{say_time(total(stalls['dur_ns']))}.",
            won / devices,
            "step",
            equals("t", names),
            "Avoid .item(), .cpu(), printing tensors and synchronize() inside the loop.",
        )
