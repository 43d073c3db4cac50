"""Finds what a trace should hold and does not: the kernels of some launches, or the launches of all kernels."""

import polars as pl

from proftui.parsers.model.polars_utils import END, has_values, mask_from_rows, nulls, rows_where
from proftui.parsers.model.trace import Kind, Trace
from proftui.parsers.names import Role

_LAUNCH_LATENCY_NS = 100_000


def find_launch_calls(spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """Return the rows of the spans that launch a kernel or a graph. A driver call inside one is part of it."""
    is_launch = ops["role"].is_in([Role.LAUNCH, Role.GRAPH_LAUNCH]) & (ops["kind"] == Kind.RUNTIME.value)
    if not is_launch.any():
        return nulls(0)
    rows = rows_where(is_launch[spans["op"]].fill_null(False))
    is_inside_another = is_launch[spans["op"][spans["parent"][rows]]].fill_null(False)
    return rows.filter(~is_inside_another)


def find_lost_launches(spans: pl.DataFrame, ops: pl.DataFrame, work: pl.DataFrame) -> pl.Series:
    """Return the rows of the launches whose kernels are missing, in a trace that has some kernels."""
    if work.is_empty() or not has_values(spans["start_ns"]):
        return nulls(0)
    launches = find_launch_calls(spans, ops)
    if launches.is_empty():
        return launches
    linked = work["launch"].drop_nulls()
    has_work = mask_from_rows(len(spans), pl.concat([linked, spans["parent"][linked].drop_nulls()]))
    lost = launches.filter(~has_work[launches])
    if lost.is_empty():
        return lost
    lost = lost.filter(~_is_captured(lost, spans, ops))
    # Work that only lacks its correlation id is in the trace, and may be theirs.
    unlinked = work["issued_ns"].null_count()
    if len(lost) <= unlinked or _were_still_queued(lost, spans, work):
        return nulls(0)
    return lost


def lacks_launches(trace: Trace) -> bool:
    """Tell whether a trace has operators and kernels, but no runtime calls that tie the two together."""
    work = trace.device_events
    if work.is_empty() or trace.metadata.records_no_waits:
        return False
    has_operators = (trace.ops["kind"] == Kind.OPERATOR.value).any()
    has_calls = (trace.ops["kind"] == Kind.RUNTIME.value).any()
    is_tied = has_values(work["launch"]) or has_values(work["op"])
    return has_operators and not has_calls and not is_tied


def _is_captured(launches: pl.Series, spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """Test which launches were made while a graph was being captured. Those run nothing."""
    times = spans["start_ns"][launches]

    def count_before(role: Role) -> pl.Series:
        marks = spans["start_ns"].filter(ops["role"].eq_missing(role)[spans["op"]])
        return marks.sort().search_sorted(times)

    return count_before(Role.BEGIN_CAPTURE) > count_before(Role.END_CAPTURE)


def _were_still_queued(launches: pl.Series, spans: pl.DataFrame, work: pl.DataFrame) -> bool:
    """Tell whether these are the last launches, made while the device was busy until the recording stopped."""
    times = spans["start_ns"][launches]
    last_linked = spans["start_ns"][work["launch"]].max()
    last_end = work.select(END.max()).item()
    if last_linked is None or last_end is None:
        return False
    return (times > last_linked).all() and (times <= last_end + _LAUNCH_LATENCY_NS).all()
