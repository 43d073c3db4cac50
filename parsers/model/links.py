"""Links between events: device work to its launch and operator, and anything to its run."""

import polars as pl

from proftui.parsers.model.polars_utils import END, as_of, nulls, rows_where
from proftui.parsers.model.trace import Kind, Trace
from proftui.parsers.model.tree import find_ancestor, innermost_at, nested

BEFORE_RECORDING = -1
PROCESS_STRIDE = 1 << 32
_DENSE = 32
_MAX_PROCESS = (1 << 30) - 1


def within_process(correlation: pl.Expr, process: pl.Expr) -> pl.Expr:
    """Each process counts its correlations from 1; this makes them distinct. Zero stays none."""
    return pl.when(correlation != 0).then((process.fill_null(0) & _MAX_PROCESS) * PROCESS_STRIDE + correlation)


def find_launches(work: pl.DataFrame, launches: pl.DataFrame) -> pl.Series:
    """For each piece of work, the `launch` among `launches` with its `correlation`. Zero means none."""
    launches = launches.select("correlation", "start_ns", "launch").filter(pl.col("correlation") != 0)
    ids = launches["correlation"]
    if isinstance(low := ids.min(), int) and isinstance(high := ids.max(), int) and high - low < _DENSE * len(ids):
        # A table with a place for every id is far quicker than a join.
        table = nulls(high - low + 3).scatter(ids - (low - 1), launches["launch"])
        if table.count() == len(ids):
            return table[(work["correlation"].clip(low - 1, high + 1) - (low - 1)).cast(pl.UInt32)].alias("launch")
    elif ids.n_unique() == len(ids):
        return work.select("correlation").join(launches, "correlation", "left", maintain_order="left")["launch"]
    # Traces of several processes, merged into one file, use the same numbers.
    launches = launches.sort("start_ns")
    return launches["launch"][as_of(work, launches, "correlation", "nearest")]


def find_holders(launches: pl.Series, spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """Each launch, or the operator that holds its middle if it lies on that operator's edge.

    Runtime calls are timed by another clock than operators, so one may seem to start early or to end late.
    """
    is_operator, is_call = ((ops["kind"] == kind.value) for kind in (Kind.OPERATOR, Kind.RUNTIME))
    holders, places = launches.clone(), rows_where(is_call[spans["op"][launches]].fill_null(False))
    rows = launches[places]
    calls = spans.select("thread", "start_ns", "dur_ns")[rows]
    calls = calls.select("thread", END, twice_middle=pl.col("start_ns") + END).with_columns(place=places, row=rows)

    def beside(rows: pl.Series) -> pl.DataFrame:
        found = spans.select("op", "thread", "calls", "start_ns", "dur_ns")[rows]
        return found.select("thread", "start_ns", END, is_operator=is_operator[found["op"]] & (found["calls"] > 0))

    # A call that ends late is no child of its operator, which is then the span before it or an ancestor of that.
    late = calls.filter(pl.col("row") > 0)

    def holds_middle(reached: pl.Series, asked: pl.Series) -> pl.Series:
        span, call = beside(reached), late[asked]
        return (span["thread"] != call["thread"]) | (2 * span["end_ns"] > call["twice_middle"])

    before = find_ancestor(spans["parent"], late["row"] - 1, holds_middle)
    span = beside(before)
    is_cut = span["is_operator"] & (span["thread"] == late["thread"]) & (span["end_ns"] < late["end_ns"])
    holders.scatter(late["place"].filter(is_cut), before.filter(is_cut))
    # A call that starts early comes just before its operator.
    while len(calls := calls.with_columns(pl.col("row") + 1).filter(pl.col("row") < len(spans))):
        span = beside(calls["row"])
        is_near = (span["thread"] == calls["thread"]) & (2 * span["start_ns"] < calls["twice_middle"])
        is_cut = is_near & span["is_operator"] & (span["end_ns"] >= calls["end_ns"])
        holders.scatter(calls["place"].filter(is_cut), calls["row"].filter(is_cut))
        calls = calls.filter(is_near & (span["end_ns"] >= calls["end_ns"]))
    return holders.alias("holder")


def find_owners(launches: pl.Series, spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """The innermost operator around each launch, or else the launch itself."""
    is_operator = (ops["kind"] == Kind.OPERATOR.value)[spans["op"]] & (spans["calls"] > 0)
    owners = find_ancestor(spans["parent"], launches, lambda reached, _: is_operator[reached])
    return owners.fill_null(launches).alias("owner")


def find_modules(trace: Trace) -> pl.Series:
    """For each span, the op of the innermost module that it starts in, or null."""
    frames = trace.stack_frames.filter((trace.ops["kind"] == Kind.MODULE.value)[trace.stack_frames["op"]])
    if frames.is_empty():
        return nulls(len(trace.spans))
    frames = nested(frames)
    return frames["op"][innermost_at(frames, trace.spans)]


def find_runs(events: pl.DataFrame, runs: pl.DataFrame, threads: pl.DataFrame | None = None) -> pl.Series:
    """The run in which each event starts, or null. `runs` is sorted by start.

    Where several processes mark runs, each keeps to its own. Where runs overlap, one on the event's own thread wins.
    """
    if threads is None or len(marking := threads["pid"][runs["thread"]].drop_nulls().unique()) < 2:
        return _runs_by_time(events, runs)
    found, events = _runs_by_time(events, runs), events.select("thread", "start_ns")
    for pid in marking:
        is_own = threads["pid"].eq_missing(pid)
        rows, own_runs = (rows_where(is_own[table["thread"]].fill_null(False)) for table in (events, runs))
        found.scatter(rows, own_runs[_runs_by_time(events[rows], runs[own_runs])])
    return found


def find_work_runs(work: pl.DataFrame, spans: pl.DataFrame, runs: pl.DataFrame) -> pl.Series:
    """A kernel may run after its step has ended, so it belongs to the run that launched it, if that is known."""
    in_time = work.select(start_ns=pl.when(pl.col("issued_ns").ne_missing(BEFORE_RECORDING)).then("start_ns"))
    return spans["run"][work["launch"]].zip_with(work["launch"].is_not_null(), _runs_by_time(in_time, runs))


def _runs_by_time(events: pl.DataFrame, runs: pl.DataFrame) -> pl.Series:
    if runs.is_empty() or events.is_empty():
        return nulls(len(events)).alias("run")
    starts, ends, time = runs["start_ns"], runs["start_ns"] + runs["dur_ns"], events["start_ns"]
    # Of the runs begun so far, the one that lasts longest is the one that may still be going.
    lasting = pl.select(pl.when(ends == ends.cum_max()).then(pl.int_range(len(runs), dtype=pl.UInt32)).forward_fill())
    run = nulls(1).append(lasting.to_series()).rechunk()[starts.search_sorted(time, side="right")]
    if "thread" in events.columns and (starts[1:] < ends[:-1]).any():
        own = as_of(events, runs, "thread")
        run = own.zip_with((time <= ends[own]).fill_null(False), run)
    return pl.select(run=pl.when(time <= ends[run]).then(run)).to_series()
