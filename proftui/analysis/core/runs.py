"""What each run was: its true length, its inputs, and whether it stands out among its like."""

import polars as pl

from proftui.analysis.core.numbers import number
from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.polars_utils import END, has_values, nulls
from proftui.parsers.names import Role
from proftui.parsers.names.operators import MODEL_OPERATOR

WARM_UP, EMPTY, SLOW, SHORT = "warm-up", "empty", "slow outlier", "short outlier"
LIKE = ("stage", "batch_size", "tokens", "shapes")
"""Runs that agree in these columns are of one kind."""
_SLOWER = 1.25
_FIRST_NODES = 4


def describe_runs(trace: Trace) -> pl.DataFrame:
    """Add to `Trace.runs`: run, process, begun_ns, wall_ns, shapes if they differ, its like's usual_ns, and note."""
    runs = trace.runs.with_row_index("run")
    runs = runs.with_columns(process=trace.threads["pid"][runs["thread"]], is_real=_are_real(trace, runs))
    runs = runs.hstack(_wall_times(trace, runs)).with_columns(shapes=_input_shapes(trace))
    runs = runs.with_columns(like=pl.struct(LIKE).rank("dense"))
    wall, is_real = pl.col("wall_ns"), pl.col("is_real")
    runs = runs.with_columns(is_first=is_real & (is_real.cum_sum() == 1).over("process"))
    others = wall.filter(is_real & ~pl.col("is_first")).median().over("like")
    runs = runs.with_columns(is_warm_up=(pl.col("is_first") & (wall > _SLOWER * others)).fill_null(False))
    usual = wall.filter(is_real & ~pl.col("is_warm_up"))
    runs = runs.with_columns(
        usual_ns=usual.median().over("like"),
        scatter=pl.when(usual.len() >= 3).then((usual - usual.median()).abs().median()).over("like"),
    )
    # Far by both measures: in ratio, and against the scatter of the runs (3 sigma, from their MAD).
    is_far = (wall - pl.col("usual_ns")).abs() > 4.45 * pl.col("scatter")
    notes = {
        EMPTY: ~is_real,
        WARM_UP: pl.col("is_warm_up"),
        SLOW: is_far & (wall > _SLOWER * pl.col("usual_ns")),
        SHORT: is_far & (wall < pl.col("usual_ns") / 2),
    }
    note = pl.coalesce(pl.when(condition).then(pl.lit(text)) for text, condition in notes.items())
    return runs.with_columns(note=note).drop("is_real", "is_first", "is_warm_up", "scatter", "like")


def usual_runs(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.filter(~pl.col("note").is_in([WARM_UP, EMPTY]).fill_null(False))


def unprofiled_times(trace: Trace) -> tuple[int, ...]:
    """Return the lengths of some runs with no profiler, if that was measured. The first may be a warm-up too."""
    recorded = trace.metadata.recorded
    if not recorded or trace.metadata.runs_from != "marks" or trace.runs.is_empty():
        return ()
    times = recorded.unprofiled_ns
    return times[1:] if len(times) > 2 and times[0] > _SLOWER * number(pl.Series(times[1:]).median()) else times


def unprofiled_ns(trace: Trace) -> float | None:
    """Return their mean."""
    times = unprofiled_times(trace)
    return sum(times) / len(times) if times else None


def _are_real(trace: Trace, runs: pl.DataFrame) -> pl.Series | bool:
    """Test which runs are iterations.

    A server marks steps of no requests too. PyTorch's profiler, stopped just after a step, leaves the stub of one more.
    """
    if trace.metadata.runs_from == "server":
        return runs["batch_size"].ne_missing(0)
    if trace.metadata.records_no_waits or trace.metadata.runs_from != "marks" or runs.is_empty():
        return True
    is_active = (trace.ops["kind"] == Kind.OPERATOR.value) | trace.ops["role"].eq_missing(Role.GRAPH_LAUNCH)
    active = pl.concat([trace.spans["run"].filter(is_active[trace.spans["op"]]), trace.device_events["run"]])
    active = active.drop_nulls().unique()
    return runs["run"].is_in(active.implode()) | active.is_empty()


def _wall_times(trace: Trace, runs: pl.DataFrame) -> list[pl.Series]:
    """A moment of the host is done when all the work issued before it is. A run lasts from one such to the next."""
    held = runs["held_ns"].fill_null(0)
    begun = (runs["start_ns"] + held).alias("begun_ns")
    wall = (runs["dur_ns"] - held).clip(0).alias("wall_ns")
    work = trace.device_events
    if runs.is_empty() or not has_values(work["start_ns"]):
        return [begun, wall]
    issued = pl.coalesce("issued_ns", "start_ns")
    work = work.select(issued, END, "launch").sort("issued_ns")
    for own_runs in runs.partition_by("process"):
        own = work_of_process(trace, work, own_runs["process"][0])
        finished = pl.Series([0]).append(own["end_ns"].cum_max())
        start, end = (
            pl.select(pl.max_horizontal(times, finished[own["issued_ns"].search_sorted(times)])).to_series()
            for times in own_runs.select("start_ns", END)
        )
        start = pl.select(pl.max_horizontal(start, begun[own_runs["run"]])).to_series()
        wall.scatter(own_runs["run"], (end - start).clip(0))
        begun.scatter(own_runs["run"], start)
    return [begun, wall]


def work_of_process(trace: Trace, work: pl.DataFrame, pid: str | None) -> pl.DataFrame:
    """Where several processes mark runs, keep the work that this one launched."""
    if trace.threads["pid"][trace.runs["thread"]].n_unique() < 2:
        return work
    return work.filter(trace.threads["pid"][trace.spans["thread"][work["launch"]]].eq_missing(pid))


def _input_shapes(trace: Trace) -> pl.Series:
    """The shapes with which each run's model begins, if they are not the same in all runs.

    Later shapes may depend on the data, or on a cache that grows, and tell no other input.
    """
    ops, spans, found = trace.ops, trace.spans, nulls(len(trace.runs), pl.String)
    is_telling = ops["shapes"].is_not_null() & (
        trace.metadata.has_named_nodes or ops["name"].str.contains(MODEL_OPERATOR)
    )
    if len(found) < 2 or not is_telling.any():
        return found
    if trace.metadata.has_named_nodes and not ops.filter(is_telling)["name"].is_duplicated().any():
        return found
    calls = spans.select("op", "run", "start_ns").filter(is_telling[spans["op"]]).drop_nulls()
    most = max(_FIRST_NODES, ops["name"].n_unique() // 10) if trace.metadata.has_named_nodes else 1
    firsts = (calls := calls.sort("start_ns")).group_by("run", maintain_order=True).head(most)
    firsts = firsts.hstack(ops.select("name", "shapes")[firsts["op"]]).unique(["run", "name"], maintain_order=True)
    varying = firsts.filter(pl.col("shapes").n_unique().over("name") > 1)
    if varying.is_empty():
        return found
    # In some runs others come before it, as when a compiler traces the model first.
    calls = calls.filter((ops["name"] == varying["name"][0])[calls["op"]]).unique("run", keep="first")
    return found.scatter(calls["run"], ops["shapes"][calls["op"]])
