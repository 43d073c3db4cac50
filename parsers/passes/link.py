"""Links device work to its launch, its owner and its run."""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import STAND_IN, Kind, Trace, links
from proftui.parsers.model import trace as model
from proftui.parsers.model.links import BEFORE_RECORDING, find_holders, find_launches, find_owners, find_work_runs
from proftui.parsers.model.polars_utils import conform
from proftui.parsers.names import EARLY_WORK
from proftui.parsers.passes.loading import Loading
from proftui.parsers.passes.nest import unmerged
from proftui.parsers.passes.roles import with_derived_columns


def link_work(trace: Trace, _: Loading) -> Trace:
    """Link the work, and the device times that timers measured, to their operators."""
    spans = trace.spans
    ops = trace.ops
    work = trace.device_events
    is_timer = ops["kind"] == Kind.TIMER.value
    if work.is_empty() and not is_timer.any():
        return trace
    launches = spans.select("correlation", "start_ns", "self_ns").with_row_index("launch")
    if is_timer.any():
        timers = launches.filter(is_timer[spans["op"]])
        launches = launches.filter(~is_timer[spans["op"]])
        owners = find_owners(find_launches(timers, launches), spans, ops)
        timings = pl.DataFrame({"owner": owners, "dur_ns": timers["self_ns"]}).drop_nulls()
        trace = replace(trace, op_device_times=timings)
    launch = unmerged(find_launches(work, launches), spans["parent"], spans["calls"]).alias("launch")
    holder = find_holders(launch, spans, ops)
    work = work.with_columns(launch, holder, find_owners(holder, spans, ops))
    work = work.with_columns(issued_ns=_issue_times(work, spans, ops))
    stated_run = pl.when(launch.is_null()).then("run")
    work = work.with_columns(run=pl.coalesce(stated_run, find_work_runs(work, spans, trace.runs)))
    return replace(trace, device_events=work)


def _issue_times(work: pl.DataFrame, spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """Work with no launch was issued with the call whose id comes just before its own, or else before all calls."""
    issued, correlation = spans["start_ns"][work["launch"]], pl.col("correlation")
    lost = work.with_row_index("row").filter(pl.col("launch").is_null(), correlation > 0)
    if len(lost):
        process = (correlation // links.PROCESS_STRIDE).alias("process")
        calls = spans.filter((ops["kind"] == Kind.RUNTIME.value)[spans["op"]], correlation > 0)
        calls = calls.select(process, correlation, "start_ns").sort(correlation)
        lost = lost.select("row", process, correlation).join(calls, "process", "semi").sort(correlation)
        lost = lost.join_asof(calls, on="correlation", by="process", check_sortedness=False)
        issued.scatter(lost["row"], lost["start_ns"].fill_null(BEFORE_RECORDING))
    return work["start_ns"].zip_with((work["start_ns"] < issued).fill_null(False), issued)


def name_early_work(trace: Trace, _: Loading) -> Trace:
    """Give a stand-in to the work that was launched before recording began."""
    is_early = trace.device_events["issued_ns"].eq_missing(BEFORE_RECORDING)
    if not is_early.any():
        return trace
    stand_in = conform(pl.DataFrame({"name": [EARLY_WORK], "kind": [STAND_IN]}), model.RAW_OPS)
    ops = pl.concat([trace.ops, with_derived_columns(stand_in, has_named_nodes=False)], rechunk=True)
    op = pl.when(is_early).then(pl.lit(len(trace.ops), pl.UInt32)).otherwise("op")
    return replace(trace, ops=ops, device_events=trace.device_events.with_columns(op=op))


def link_syncs(trace: Trace, _: Loading) -> Trace:
    """Turn the correlations of waiting calls into rows of the spans."""
    syncs = trace.syncs
    if syncs.is_empty():
        return replace(trace, syncs=conform(None, model.SYNCS))
    calls = trace.spans.select("correlation", "start_ns").with_row_index("launch")
    for column in ("call", "recording_call"):
        asked = syncs.select(correlation=column, start_ns=pl.lit(0, pl.Int64))
        syncs = syncs.with_columns(find_launches(asked, calls).alias(column))
    return replace(trace, syncs=conform(syncs, model.SYNCS).drop_nulls("call").unique("call", maintain_order=True))
