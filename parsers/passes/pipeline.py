"""Runs the passes that turn a RawTrace into a Trace: validate, count times from zero, nest and link."""

from dataclasses import replace

import polars as pl

from proftui.parsers.io.context import LoadContext
from proftui.parsers.model import FRAME_KINDS, Columns, RawTrace, Trace, trace, tree
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import conform, factorize, factorize_rows, rewrite_columns
from proftui.parsers.names import PAGEABLE_COPY
from proftui.parsers.passes.link import link, link_syncs, name_early_work
from proftui.parsers.passes.link_warnings import warn_of_lost_launches, warn_of_lost_work, warn_of_shared_correlations
from proftui.parsers.passes.nest import nest
from proftui.parsers.passes.roles import describe_ops
from proftui.parsers.passes.validate import drop_invalid_events

_RAW_SPANS: Columns = {**trace.FRAMES, "calls": pl.UInt32, "correlation": pl.Int64, "sequence": pl.UInt32}
_RAW_WORK: Columns = {**trace.WORK, "correlation": pl.Int64}


def assemble(raw: RawTrace, context: LoadContext) -> Trace:
    """Build the Trace. This empties `raw` as it goes, to keep the peak of memory low."""
    warnings = context.warnings
    raw.spans, ops = _split_off(raw.spans, raw.ops, "op", trace.RAW_OPS)
    raw.spans, threads = _split_off(raw.spans, raw.threads, "thread", trace.THREADS)
    raw.work, kernels = _split_off(raw.work, raw.kernels, "kernel", trace.KERNELS)
    ops = describe_ops(ops, raw.metadata.is_graph)

    spans = drop_invalid_events(conform(raw.spans, _RAW_SPANS), warnings)
    work = drop_invalid_events(conform(raw.work, _RAW_WORK), warnings, is_work=True)
    raw.spans = raw.work = None
    if spans.is_empty() and work.is_empty():
        cause = next((f" ({warning.message})" for warning in warnings), "")
        raise context.error(f"no timed events{cause}; check that work ran while the profiler was on")
    runs = conform(raw.runs, trace.RUNS)
    if len(runs):
        runs = runs.filter(pl.col("dur_ns").is_between(0, 1 << 60), pl.col("start_ns").abs() < 1 << 62)
        runs = runs.sort("start_ns", maintain_order=True)
    memory = conform(raw.memory, trace.MEMORY)
    if len(memory):
        memory = memory.filter(pl.col("start_ns") > 0).drop_nulls("bytes").sort("start_ns", maintain_order=True)

    firsts = [raw.first_ns, *(frame["start_ns"].min() for frame in (spans, work, runs, memory))]
    first = min((time for time in firsts if isinstance(time, int)), default=0)
    for frame in (spans, work, runs, memory):
        frame.replace_column(frame.get_column_index("start_ns"), frame["start_ns"] - first)

    is_frame = ops["kind"].is_in(FRAME_KINDS)[spans["op"]]
    frames = conform(spans, trace.FRAMES).filter(is_frame)
    if len(frames):
        spans = rewrite_columns(spans, lambda column: column.filter(~is_frame))
    try:
        spans = nest(spans, ops, raw)
    except tree.TooDeepError as error:
        raise context.error(str(error)) from None
    spans = spans.hstack([find_runs(spans, runs, threads)])
    work, kernels = _merge_kernels(work, kernels)
    work, timings = link(work, spans, ops, runs)
    work, ops = name_early_work(work, ops)
    warn_of_lost_work(spans, ops, work, warnings)
    if not raw.metadata.is_graph:  # its kernels name their nodes, and need no calls
        warn_of_lost_launches(ops, work, warnings)
    warn_of_shared_correlations(spans, threads, work, warnings)
    syncs = link_syncs(raw.syncs, spans)
    tables = ops, threads, conform(spans, trace.SPANS), frames, kernels, conform(work, trace.WORK), timings, runs
    return Trace(context.source, replace(raw.metadata, first_ns=first), tuple(warnings), *tables, memory, syncs)


def _split_off(
    events: pl.DataFrame | None, table: pl.DataFrame | None, key: str, columns: Columns
) -> tuple[pl.DataFrame | None, pl.DataFrame]:
    """Move repeated columns from `events` into a table of their own, unless the parser has done so."""
    if table is not None or events is None or events.is_empty():
        return events, conform(table, columns)
    numbers, table = factorize_rows(conform(events, columns))
    return events.drop(*columns, strict=False).hstack([numbers.alias(key)]), table


def _merge_kernels(work: pl.DataFrame, kernels: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Drop kernels that no event uses, and merge those with one name."""
    kernels = kernels.with_columns(pl.col("name").fill_null("(unnamed)"), pl.col("is_memory").fill_null(False))
    if work.is_empty():
        return work, kernels.clear()
    same_name, firsts = factorize(kernels["name"])
    named = firsts[same_name][work["kernel"]]
    numbers, used = factorize(named)
    kernels = kernels[named[used]]
    is_pageable = work["is_pageable"].fill_null(kernels["name"].str.contains(f"(?i){PAGEABLE_COPY}")[numbers])
    return work.with_columns(is_pageable, kernel=numbers, calls=work["calls"].fill_null(1)), kernels
