"""Gives each span its parent and its self time."""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import Trace, TraceMetadata, tree
from proftui.parsers.model.polars_utils import factorize, has_values, nulls, rewrite_columns, rows_where, scatter_sum
from proftui.parsers.passes.loading import Loading


def nest(trace: Trace, loading: Loading) -> Trace:
    """Sort the spans, and give each its parent and its self time."""
    try:
        return replace(trace, spans=_nested(trace.spans, trace.ops, trace.metadata))
    except tree.TooDeepError as error:
        raise loading.context.error(str(error)) from None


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
