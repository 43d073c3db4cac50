"""The selected events with all that they need to be a trace of their own."""

from dataclasses import replace

import polars as pl

from proftui.analysis.query import Selection
from proftui.analysis.query.keys import Level, keys_of
from proftui.parsers.model import Trace
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import mask_from_rows, rows_where
from proftui.parsers.model.tree import inherit


def excerpt(selection: Selection) -> Trace:
    """Keep the selected events, their callers and callees, and the launches and kernels that belong to them.

    Rows are left out, and not numbered anew: each span has its old row as `id`.
    """
    profile = selection.profile
    trace = profile.trace
    spans = trace.spans.with_row_index("id")
    if not selection.query:
        return replace(trace, spans=spans)

    is_selected = _fill(selection.span_mask, len(spans)).head(len(spans))
    is_inside = inherit(spans["parent"], pl.select(pl.when(is_selected).then(True)).to_series()).fill_null(False)
    work = trace.device_events
    work = work.filter(_fill(selection.work_mask, len(work)) | is_inside[work["launch"]].fill_null(False))
    launches = pl.concat([work["launch"], work["holder"]]).drop_nulls()
    inner = is_inside | mask_from_rows(len(spans), launches)
    kept = spans.filter(_with_callers(inner, profile.callers.head(len(spans))))

    is_whole_scope = selection.scope is selection
    runs = selection.runs
    if not is_whole_scope:
        runs = runs.filter(pl.col("run").is_in(pl.concat([kept["run"], work["run"]]).drop_nulls().implode()))
    covered = Coverage(spans.filter(inner))

    def moments(events: pl.DataFrame) -> pl.DataFrame:
        if not is_whole_scope:
            return events.filter(covered.holds(events["start_ns"]))
        in_runs = events.with_columns(find_runs(events, trace.runs, trace.threads))
        return events.filter(_fill(selection.in_scope(in_runs), len(events)))

    frames = trace.stack_frames.with_row_index("row")
    around = frames.filter(covered.within(frames) > 0)
    metadata = trace.metadata
    recorded = metadata.recorded and replace(metadata.recorded, unprofiled_ns=())  # those were of other runs
    is_excerpt = metadata.is_excerpt or bool(selection.query.without(*keys_of(Level.RUN), "rank"))
    held = pl.when(runs["begun_ns"] > runs["start_ns"]).then(runs["begun_ns"] - runs["start_ns"])
    return replace(
        trace,
        metadata=replace(metadata, recorded=recorded, is_excerpt=is_excerpt),
        spans=kept,
        stack_frames=pl.concat([around, moments(frames)]).unique("row").sort("row").drop("row"),
        device_events=work,
        runs=trace.runs[runs["run"]].with_columns(held_ns=held),
        memory=moments(trace.memory),
        failed_allocations=moments(trace.failed_allocations),
    )


def _fill(mask: pl.Series | None, size: int) -> pl.Series:
    return pl.repeat(True, size, eager=True) if mask is None else mask.fill_null(False)


def _with_callers(is_kept: pl.Series, callers: pl.Series) -> pl.Series:
    reached = rows_where(is_kept)
    while len(reached):
        above = callers[reached].drop_nulls().unique()
        reached = above.filter(~is_kept[above])
        is_kept = is_kept | mask_from_rows(len(is_kept), reached)
    return is_kept
