"""Host time by node, by type, and execution by execution."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.events import span_events
from proftui.analysis.metrics.peaks import missing_peaks
from proftui.analysis.metrics.statistics import statistics
from proftui.analysis.metrics.throughput import node_inputs
from proftui.analysis.query import Clause, Query, Selection, cached, equals
from proftui.analysis.query.keys import COUNTING_KEYS, OP_KEYS, SCOPE_KEYS
from proftui.analysis.query.selection import VALUE_COLUMNS
from proftui.analysis.tables import ROW_MASK, Column, Look, Section, Unit
from proftui.analysis.tables.view import BY_MEASURE, MEASURE_COLUMNS, Additive, Drill, OverRanks, Row, Rows, TraceView
from proftui.analysis.views import columns as c
from proftui.formatting import brief_shapes, brief_types

_TIMES = ("self_us", "total_us", "device_total_us", "p95_us", "device_us", "p50_us", "max_us")
_OF_NODES = ("roof_percent", "op_type", "shapes", "provider", "gb_per_s", "bound")
_STATISTICS = (c.COUNT, c.NESTED_TOTAL, c.SELF, c.DEVICE_TIME, c.DEVICE_TOTAL, c.PERCENT, *c.DISTRIBUTION)


def _types(selection: Selection) -> pl.DataFrame:
    table = statistics(selection, "type")
    return selection.profile.ops.select("op_type", "kind")[table["op"]].hstack(table.drop("type", "op"))


def _nodes(selection: Selection) -> pl.DataFrame:
    table, query = statistics(selection, "node"), selection.query
    rows = selection.profile.ops.select("name", "op_type", "provider", "kind")[table["op"]].hstack(table)
    inputs = node_inputs(selection if query.clauses("s") else selection.of(query.without(*OP_KEYS)))
    return rows.join(inputs, "node", "left", maintain_order="left").drop("node", "op")


def _steps(selection: Selection) -> pl.DataFrame:
    """List the executions. Where most of millions stay, it is quicker to flag them among all than to copy them."""
    profile, mask = selection.profile, selection.span_mask
    if selection.query.clauses(*COUNTING_KEYS, *SCOPE_KEYS) or 4 * total(selection.executions) < len(profile.spans):
        return _steps_of(selection)
    steps = _all_steps(selection.of(Query()))
    return steps if mask is None else steps.hstack([mask.filter(profile.is_execution).alias(ROW_MASK)])


def _steps_of(selection: Selection) -> pl.DataFrame:
    calls = selection.calls("op", "run", "start_ns", *VALUE_COLUMNS.values(), "device_total_ns", "value_ns", "id")
    labels = selection.profile.ops.select(pl.col("name", "op_type", "provider", "shapes").cast(pl.Categorical))
    labels = labels[calls["op"]]
    return calls.select(
        *labels.drop("shapes"),
        "run",
        us("start_ns").alias("start_us"),
        us("dur_ns").alias("total_us"),
        us("self_ns").alias("self_us"),
        us("device_ns").alias("device_us"),
        percent("value_ns", selection.host_total_ns),
        us("device_total_ns").alias("device_total_us"),
        labels["shapes"],
        "id",
    )


_all_steps = cached(_steps_of)


def _kind_clause(profile: Profile, row: Row) -> Clause | None:
    """Tell an annotation from an operator of the same name, if there is one."""
    kinds = profile.ops["kind"].filter(profile.ops["op_type"] == row["op_type"])
    return equals("kind", row["kind"]) if row.get("kind") and kinds.n_unique() > 1 else None


def _type_to_nodes(profile: Profile, row: Row) -> Drill:
    return Drill("node", Query.of(equals("t", row["op_type"])) & _kind_clause(profile, row), row["op_type"])


def _node_to_steps(profile: Profile, row: Row) -> Drill:
    namesakes = profile.ops.filter(profile.ops["name"] == row["name"])

    def if_needed(key: str, column: str) -> Clause | None:
        return equals(key, row[column] or "") if namesakes[column].n_unique() > 1 else None

    shapes = None if profile.trace.metadata.has_named_nodes else if_needed("s", "shapes")
    query = Query.of(equals("n", row["name"]), if_needed("p", "provider"), shapes) & if_needed("t", "op_type")
    return Drill("step", query & _kind_clause(profile, row), (shapes and brief_shapes(row["shapes"])) or row["name"])


def _step_to_kernels(_: Profile, row: Row) -> Drill:
    return Drill("kernel" if row["device_total_us"] else None, equals("id", row["id"]), f"#{row['id']}", COUNTING_KEYS)


def _roof_note(selection: Selection) -> str | None:
    """A CPU's roof is seldom wanted, so there the details say how to get it."""
    is_wanted = selection.profile.has_work or selection.request.sort == "roof_percent"
    return missing_peaks(selection.profile) if is_wanted else None


def lacks_times(profile: Profile) -> str | None:
    return None if profile.is_timed else profile.lacking("times", "this file has totals, not single executions")


NODE = TraceView(
    "node",
    "graph nodes, or operators by shape",
    (
        *(c.NAME, c.OP_TYPE, c.PROVIDER, c.SHAPES, *_STATISTICS),
        Column("tflops", "TFLOPS", section=Section.DETAIL, decimals=2, is_rate=True),
        Column("dtypes", details_only=True, plain=brief_types),
        replace(c.KIND, details_only=True),
        *c.CHANGE,
        Column("gb_per_s", "GB/s", section=Section.DETAIL, is_rate=True),
        Column("roof_percent", "% roof", section=Section.DETAIL),
        Column("bound", section=Section.DETAIL, look=Look.QUIET),
    ),
    screen=("name", BY_MEASURE, "percent", "count", "mean_us", "tflops", *_OF_NODES, *_TIMES),
    essential=6,
    measures=MEASURE_COLUMNS,
    rows_are=Rows.SPANS,
    build=_nodes,
    drill=_node_to_steps,
    note=_roof_note,
    additive=Additive(
        ("name", "op_type", "shapes"),
        span_events,
        lambda row: equals("n", row["name"]),
        is_portable=False,
        over_ranks=OverRanks.NEVER,
    ),
)
TYPE = TraceView(
    "type",
    "operator types",
    (c.OP_TYPE, c.KIND, *_STATISTICS, *c.SPREAD, *c.CHANGE),
    screen=("op_type", BY_MEASURE, "percent", "count", "mean_us", *_TIMES[:4], "kind", *_TIMES[4:]),
    essential=5,
    measures=MEASURE_COLUMNS,
    rows_are=Rows.SPANS,
    build=_types,
    drill=_type_to_nodes,
    additive=Additive(("op_type",), span_events, lambda row: equals("t", row["op_type"]), finer_keys=("kind",)),
)
STEP = TraceView(
    "step",
    "single calls",
    (
        *(c.NAME, c.OP_TYPE, c.PROVIDER, c.RUN, c.START),
        *(replace(column, unit=Unit.EVENT_US) for column in (c.NESTED_TOTAL, c.SELF, c.DEVICE_TIME)),
        *(c.PERCENT, replace(c.DEVICE_TOTAL, unit=Unit.EVENT_US), replace(c.SHAPES, hide_if_constant=True)),
        Column("id", unit=Unit.ID, details_only=True),
    ),
    screen=("name", BY_MEASURE, "percent", "run", "start_us", "op_type", "shapes", *_TIMES, "provider"),
    measures=MEASURE_COLUMNS,
    rows_are=Rows.SPANS,
    row_noun="call",
    build=_steps,
    unavailable=lacks_times,
    drill=_step_to_kernels,
)
