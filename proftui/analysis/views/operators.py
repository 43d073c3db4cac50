"""Host time by node, by type, and execution by execution."""

import polars as pl

from proftui.analysis.node_inputs import node_inputs
from proftui.analysis.numbers import percent, total, us
from proftui.analysis.profile import Profile
from proftui.analysis.query import OP_KEYS, SCOPE_KEYS, WORK_KEYS, equals, quote
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.shapes import brief_shapes
from proftui.analysis.statistics import STATISTICS, statistics
from proftui.analysis.table import KEPT
from proftui.analysis.view import BY_MEASURE, Drill, Row, View

_SUMMED = ("count", "self_us", "device_us", "percent")
_TIMES = ("self_us", "total_us", "device_total_us", "p95_us", "device_us", "p50_us", "max_us")


def _types(profile: Profile, request: Request) -> pl.DataFrame:
    table = statistics(Selection(profile, request), "type")
    return profile.ops.select("op_type", "kind")[table["op"]].hstack(table.select(STATISTICS))


def _nodes(profile: Profile, request: Request) -> pl.DataFrame:
    selection = Selection(profile, request)
    table = statistics(selection, "node")
    rows = profile.ops.select("name", "op_type", "provider", "shapes", "kind")[table["op"]].hstack(table)
    inputs = node_inputs(selection if request.query.clauses("s") else selection.of(request.query.without(*OP_KEYS)))
    rows = rows.drop("shapes").join(inputs, "node", "left", maintain_order="left")
    return rows.select("name", "op_type", "provider", "shapes", *STATISTICS, "tflops", "dtypes", "kind")


def _steps(profile: Profile, request: Request) -> pl.DataFrame:
    """Where most of millions of rows stay, it is quicker to flag them among all the steps than to build them anew."""
    selection, everything = Selection(profile, request), Selection(profile, Request(measure=request.measure))
    if request.query.clauses(*WORK_KEYS, *SCOPE_KEYS) or 4 * total(selection.executions) < len(profile.spans):
        return _steps_of(selection)
    steps = profile.memo.recent(("steps", selection.measure), lambda: _steps_of(everything))
    return steps if selection.spans is None else steps.hstack([selection.spans.filter(profile.listed).alias(KEPT)])


def _steps_of(selection: Selection) -> pl.DataFrame:
    calls = selection.calls(
        "op", "run", "start_ns", "dur_ns", "self_ns", "device_ns", "device_total_ns", "value_ns", "id"
    )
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


def _kind_clause(profile: Profile, row: Row) -> str:
    """Needed only where an annotation bears an operator's name."""
    kinds = profile.ops["kind"].filter(profile.ops["op_type"] == row["op_type"])
    return f" & kind={row['kind']}" if row.get("kind") and kinds.n_unique() > 1 else ""


def _type_to_nodes(profile: Profile, row: Row) -> Drill:
    return Drill("node", equals("t", [row["op_type"]]) + _kind_clause(profile, row), row["op_type"])


def _node_to_steps(profile: Profile, row: Row) -> Drill | None:
    namesakes = profile.ops.filter(profile.ops["name"] == row["name"])
    clauses, label = equals("n", [row["name"]]), row["name"]
    if namesakes["op_type"].n_unique() > 1:
        clauses += f" & {equals('t', [row['op_type']])}"
    if namesakes["provider"].n_unique() > 1:
        clauses += f";p={quote(row['provider'] or '')}"
    if not profile.trace.about.is_graph and namesakes["shapes"].n_unique() > 1:
        clauses += f";s={quote(row['shapes'] or '')}"
        label = brief_shapes(row["shapes"]) or label
    return Drill("step", clauses + _kind_clause(profile, row), label)


def _step_to_kernels(profile: Profile, row: Row) -> Drill:
    return Drill("kernel", f"id={row['id']}", f"#{row['id']}", keeps=WORK_KEYS)


def lacks_times(profile: Profile) -> str | None:
    return None if profile.is_timed else profile.lacking("times", "this file has totals, not single executions")


NODE = View(
    "node",
    "graph nodes; for PyTorch, operators by input shapes",
    _nodes,
    screen=(
        "name",
        BY_MEASURE,
        "percent",
        "op_type",
        "shapes",
        "count",
        "mean_us",
        "provider",
        "tflops",
        *_TIMES,
    ),
    summed=_SUMMED,
    drill=_node_to_steps,
    uses_measure=True,
)
TYPE = View(
    "type",
    "operator types, annotations and runtime calls",
    _types,
    screen=("op_type", BY_MEASURE, "percent", "count", "mean_us", *_TIMES[:4], "kind", *_TIMES[4:]),
    summed=_SUMMED,
    drill=_type_to_nodes,
    uses_measure=True,
)
STEP = View(
    "step",
    "single executions",
    _steps,
    screen=("name", BY_MEASURE, "percent", "run", "start_us", "op_type", "shapes", *_TIMES, "provider"),
    summed=_SUMMED,
    lacks=lacks_times,
    drill=_step_to_kernels,
    uses_measure=True,
    per_event=True,
)
