"""Leaves out events whose times cannot be true, and counts them."""

from dataclasses import replace

import polars as pl

from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Trace
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.passes.loading import Loading

_SECOND = 10**9
_ABSURD_NS = 7 * 24 * 3600 * _SECOND
_LATEST_NS = 1 << 62


def drop_invalid_events(trace: Trace, loading: Loading) -> Trace:
    """Leave out what has an impossible time, and refuse a trace of which nothing is left."""
    warnings = loading.context.warnings
    spans = _valid(trace.spans, warnings, is_work=False)
    work = _valid(trace.device_events, warnings, is_work=True)
    if spans.is_empty() and work.is_empty():
        cause = next((f" ({warning.message})" for warning in warnings), "")
        raise loading.context.error(f"no timed events{cause}; check that work ran while the profiler was on")
    runs = trace.runs
    if len(runs):
        runs = runs.filter(pl.col("dur_ns").is_between(0, 1 << 60), pl.col("start_ns").abs() < _LATEST_NS)
        runs = runs.sort("start_ns", maintain_order=True)
    memory = trace.memory
    if len(memory):
        memory = memory.filter(pl.col("start_ns") > 0).drop_nulls("bytes").sort("start_ns", maintain_order=True)
    return replace(trace, spans=spans, device_events=work, runs=runs, memory=memory)


def _valid(events: pl.DataFrame, warnings: ParseWarnings, *, is_work: bool) -> pl.DataFrame:
    if events.is_empty() or _are_all_valid(events):
        return events
    start, dur = pl.col("start_ns"), pl.col("dur_ns")
    is_summary = not has_values(events["start_ns"]) and has_values(events["calls"])
    # A zero is "never timed" only where the clock is otherwise far from zero.
    clock_is_far = start.filter(start != 0).min() > 60 * _SECOND
    defects = {
        "an event with no readable time or duration was left out": dur.is_null() | (start.is_null() & (not is_summary)),
        "an event with a negative duration was left out; it probably never finished": dur < 0,
        "an event that claims to last over a week was left out": dur // pl.col("calls").fill_null(1) > _ABSURD_NS,
        "an event with an impossible timestamp was left out": start.abs() > _LATEST_NS,
        "an event that was never timed (timestamp 0) was left out": (start == 0)
        & ((dur == 0) | is_work)
        & clock_is_far,
    }
    for message, condition in defects.items():
        faulty = events.select(condition.fill_null(False)).to_series()
        if faulty.any():
            warnings.count_events(message, events["offset"].filter(faulty))
            events = events.filter(~faulty)
    return events


def _are_all_valid(events: pl.DataFrame) -> bool:
    start, dur = events["start_ns"], events["dur_ns"]
    if start.has_nulls() or dur.has_nulls():
        return False
    return bool(((dur >= 0) & (dur <= _ABSURD_NS) & (start > 0) & (start <= _LATEST_NS)).all())
