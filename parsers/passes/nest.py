"""Gives each span its parent and its self time."""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import Kind, Trace, TraceMetadata, tree
from proftui.parsers.model.crossing import crossing_annotations, own_times
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import (
    factorize,
    has_values,
    nulls,
    rewrite_columns,
    row_numbers,
    rows_where,
    scatter_sum,
)
from proftui.parsers.names import ANY_STEP
from proftui.parsers.passes.loading import Loading
from proftui.parsers.passes.tables import frames_apart


def nest(trace: Trace, loading: Loading) -> Trace:
    """Sort the spans, and give each its parent and its self time."""
    try:
        trace = replace(trace, spans=_nested(trace.spans, trace.ops, trace.metadata))
        return _with_crossings(trace)
    except tree.TooDeepError as error:
        raise loading.context.error(str(error)) from None


def _with_crossings(trace: Trace) -> Trace:
    """Count no time twice where annotations cross.

    Step marks that cross are no part of the call stack, so they join the frames. Other annotations stay, and give up
    the time in which a later span is open.
    """
    crossing = crossing_annotations(trace.spans, trace.ops)
    is_mark = trace.ops["name"] == ANY_STEP
    if is_mark[trace.spans["op"][crossing]].any():
        kind = pl.when(is_mark).then(pl.lit(Kind.ASYNC.value)).otherwise("kind")
        spans = trace.spans.with_columns(calls=nulls(len(trace.spans)))
        trace = frames_apart(replace(trace, ops=trace.ops.with_columns(kind=kind), spans=spans))
        trace = replace(trace, spans=_nested(trace.spans, trace.ops, trace.metadata))
        crossing = crossing_annotations(trace.spans, trace.ops)
    if crossing.is_empty():
        return trace
    spans = trace.spans
    own = scatter_sum(len(spans), unmerged(row_numbers(len(spans)), spans["parent"], spans["calls"]), own_times(spans))
    is_affected = pl.col("thread").is_in(spans["thread"][crossing].implode())
    spans = spans.with_columns(self_ns=pl.when(is_affected).then(own).otherwise("self_ns"))
    return replace(trace, spans=spans, metadata=replace(trace.metadata, has_crossing_ranges=True))


def leave_out_waiting(trace: Trace, _: Loading) -> Trace:
    """Take from a caller's self time the time in which the executor's threads run its operators."""
    if trace.metadata.executor_threads is None:
        return trace
    spans = trace.spans
    is_executor = trace.threads["label"].str.contains(trace.metadata.executor_threads).fill_null(False)[spans["thread"]]
    is_operator = (trace.ops["kind"] == Kind.OPERATOR.value)[spans["op"]]
    waited = Coverage(spans.filter(is_executor & is_operator)).within(spans) * (spans["calls"] > 0)
    own_wait = (waited - scatter_sum(len(spans), spans["parent"], waited)).clip(0) * (~is_executor & ~is_operator)
    return replace(trace, spans=spans.with_columns((pl.col("self_ns") - own_wait).clip(0)))


def _nested(spans: pl.DataFrame, ops: pl.DataFrame, metadata: TraceMetadata) -> pl.DataFrame:
    """Return the nested spans. This uses up `spans`."""
    if not has_values(spans["start_ns"]):
        return spans.with_columns(self_ns="dur_ns", parent=nulls(len(spans)))
    truncated = bool(metadata.truncated_to_ns)  # such files have spans in the order in which they ended
    order = tree.nesting_order(spans, truncated=truncated, children_first=truncated)
    is_sorted = order.is_sorted()
    spans = rewrite_columns(
        spans, lambda own: own.rechunk() if is_sorted or not has_values(own) else own.rechunk()[order]
    )
    parents = tree.find_parents(spans, metadata.truncated_to_ns)
    calls, counted = spans["calls"].fill_null(1), spans["dur_ns"]
    if metadata.merges_only_child:
        merged = _only_children_named_alike(parents, factorize(ops["name"])[0][spans["op"]])
        if len(merged):
            calls, counted = calls.scatter(merged, 0), counted.clone().scatter(merged, 0)
            orphans = rows_where(calls[parents] == 0)
            parents.scatter(orphans, unmerged(parents[orphans], parents, calls))
    # Children that cross one another can add up to more than their parent.
    self_ns = (counted - scatter_sum(len(spans), parents, counted)).clip(lower_bound=0)
    return spans.with_columns(calls=calls, self_ns=self_ns, parent=parents)


def unmerged(rows: pl.Series, parents: pl.Series, calls: pl.Series) -> pl.Series:
    """Each span, or the one that it was merged into, which takes over its children and its work."""
    return tree.find_ancestor(parents, rows, lambda reached, _: calls[reached] > 0)


def _only_children_named_alike(parents: pl.Series, names: pl.Series) -> pl.Series:
    alike = rows_where(names[parents] == names)
    if alike.is_empty():
        return alike
    siblings = parents.filter(parents.is_in(parents[alike].implode()))
    return alike.filter(parents[alike].is_in(siblings.filter(siblings.is_unique()).implode()))
