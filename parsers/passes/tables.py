"""Passes that bring a format's tables into the shape of the model.

Until `finish`, spans and work also have a `correlation`, and `syncs` has correlations in place of rows.
"""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import FRAME_KINDS, Columns, RawTrace, Trace
from proftui.parsers.model import trace as model
from proftui.parsers.model.polars_utils import conform, factorize, factorize_rows, rewrite_columns
from proftui.parsers.names import PAGEABLE_COPY
from proftui.parsers.passes.loading import Loading

_UNKNOWN_NS = 1 << 62  # later than any event
_RAW_SPANS: Columns = {**model.FRAMES, "calls": pl.UInt32, "correlation": pl.Int64, "sequence": pl.UInt32}
_RAW_WORK: Columns = {**model.WORK, "correlation": pl.Int64}
_RAW_SYNCS: Columns = {**model.SYNCS, "call": pl.Int64, "recording_call": pl.Int64}


def from_raw(raw: RawTrace, loading: Loading) -> Trace:
    """Give every table all its columns. This empties `raw`, to keep the peak of memory low."""
    spans, ops = _split_off(raw.spans, raw.ops, "op", model.RAW_OPS)
    spans, threads = _split_off(spans, raw.threads, "thread", model.THREADS)
    work, kernels = _split_off(raw.work, raw.kernels, "kernel", model.KERNELS)
    raw.spans = raw.work = None
    return Trace(
        source=loading.context.source,
        metadata=replace(raw.metadata, first_ns=_UNKNOWN_NS if raw.first_ns is None else raw.first_ns),
        warnings=(),
        ops=ops,
        threads=threads,
        spans=conform(spans, _RAW_SPANS),
        stack_frames=conform(None, model.FRAMES),
        kernels=kernels,
        device_events=conform(work, _RAW_WORK),
        op_device_times=conform(None, model.TIMINGS),
        runs=conform(raw.runs, model.RUNS),
        memory=conform(raw.memory, model.MEMORY),
        failed_allocations=conform(raw.failed_allocations, model.FAILED_ALLOCATIONS),
        syncs=conform(raw.syncs, _RAW_SYNCS),
    )


def count_from_zero(trace: Trace, _: Loading) -> Trace:
    """Count all times from the first event."""
    timed = (trace.spans, trace.device_events, trace.runs, trace.memory, trace.failed_allocations)
    firsts = [trace.metadata.first_ns, *(table["start_ns"].min() for table in timed)]
    first = min((time for time in firsts if isinstance(time, int) and time != _UNKNOWN_NS), default=0)
    for table in timed:
        table.replace_column(table.get_column_index("start_ns"), table["start_ns"] - first)
    return replace(trace, metadata=replace(trace.metadata, first_ns=first))


def set_frames_apart(trace: Trace, _: Loading) -> Trace:
    """Move Python frames and the like out of the spans, since they take no part in self time."""
    return frames_apart(trace)


def frames_apart(trace: Trace) -> Trace:
    is_frame = trace.ops["kind"].is_in(FRAME_KINDS)[trace.spans["op"]]
    if not is_frame.any():
        return trace
    frames = pl.concat([trace.stack_frames, conform(trace.spans, model.FRAMES).filter(is_frame)], rechunk=True)
    spans = rewrite_columns(trace.spans, lambda column: column.filter(~is_frame))
    return replace(trace, spans=spans, stack_frames=frames)


def merge_kernels(trace: Trace, _: Loading) -> Trace:
    """Drop kernels that no event uses, and merge those with one name."""
    work = trace.device_events
    kernels = trace.kernels.with_columns(pl.col("name").fill_null("(unnamed)"), pl.col("is_memory").fill_null(False))
    if work.is_empty():
        return replace(trace, kernels=kernels.clear())
    same_name, firsts = factorize(kernels["name"])
    named = firsts[same_name][work["kernel"]]
    numbers, used = factorize(named)
    kernels = kernels[named[used]]
    is_pageable = work["is_pageable"].fill_null(kernels["name"].str.contains(f"(?i){PAGEABLE_COPY}")[numbers])
    work = work.with_columns(is_pageable, kernel=numbers, calls=work["calls"].fill_null(1))
    return replace(trace, kernels=kernels, device_events=work)


def finish(trace: Trace, loading: Loading) -> Trace:
    """Drop the columns that only the passes needed, and keep the warnings."""
    return replace(
        trace,
        spans=conform(trace.spans, model.SPANS),
        device_events=conform(trace.device_events, model.WORK),
        warnings=tuple(loading.context.warnings),
    )


def _split_off(
    events: pl.DataFrame | None, table: pl.DataFrame | None, key: str, columns: Columns
) -> tuple[pl.DataFrame | None, pl.DataFrame]:
    """Move repeated columns from `events` into a table of their own, unless the parser has done so."""
    if table is not None or events is None or events.is_empty():
        return events, conform(table, columns)
    numbers, table = factorize_rows(conform(events, columns))
    return events.drop(*columns, strict=False).hstack([numbers.alias(key)]), table
