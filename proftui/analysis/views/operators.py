"""Host time by node, by type, and execution by execution."""

import re

import polars as pl

from proftui.analysis.flops import COUNTERS, NEED_OUTPUT_SHAPE, count_flops
from proftui.analysis.numbers import percent, total, us
from proftui.analysis.profile import Profile
from proftui.analysis.query import OP_KEYS, SCOPE_KEYS, WORK_KEYS, equals, quote
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.shapes import brief_shapes
from proftui.analysis.statistics import STATISTICS, statistics
from proftui.analysis.table import KEPT
from proftui.analysis.view import BY_MEASURE, Drill, Row, View
from proftui.parsers.events.reader import read_event
from proftui.parsers.events.table import args_of
from proftui.parsers.frames import nulls, rows_where
from proftui.parsers.trace import LAUNCHING_PROVIDERS

_SIGNS_OF_A_GPU = r"^(cu|cuda|hip)\w*Launch|^aten::(cudnn|miopen)_(conv|batch)|^aten::_(flash|efficient)_attention"
_SUMMED = ("count", "self_us", "device_us", "percent")
_TIMES = ("self_us", "total_us", "device_total_us", "p95_us", "device_us", "p50_us", "max_us")


def _types(profile: Profile, request: Request) -> pl.DataFrame:
    table = statistics(Selection(profile, request), "type")
    return profile.ops.select("op_type", "kind")[table["op"]].hstack(table.select(STATISTICS))


def _nodes(profile: Profile, request: Request) -> pl.DataFrame:
    selection = Selection(profile, request)
    table = statistics(selection, "node")
    rows = profile.ops.select("name", "op_type", "provider", "shapes", "kind")[table["op"]].hstack(table)
    inputs = _inputs(selection if request.query.clauses("s") else selection.of(request.query.without(*OP_KEYS)))
    rows = rows.drop("shapes").join(inputs, "node", "left", maintain_order="left")
    return rows.select("name", "op_type", "provider", "shapes", *STATISTICS, "tflops", "dtypes", "kind")


def _inputs(selection: Selection) -> pl.DataFrame:
    """Per node: its commonest shapes, its data types, and its rate of arithmetic."""
    profile = selection.profile

    def compute() -> pl.DataFrame:
        # The arithmetic is the whole call's, so the time is too, whichever kernels the query picks.
        time = profile.device_times[1] if profile.has_device_time else profile.spans["dur_ns"]
        calls = profile.spans.select("op", time_ns=time).filter(selection.executions)
        used = calls.group_by("op").agg(pl.len(), pl.col("time_ns").sum(), timed=(pl.col("time_ns") > 0).sum())
        used = used.sort("len", "op", descending=[True, False])
        used = used.hstack(profile.ops[used["op"]])
        used = used.with_columns(flops=_flops(profile, used))
        nodes = used.group_by("node").agg(
            pl.col("shapes").first(),
            others=pl.col("shapes").n_unique() - 1,
            dtypes=pl.col("dtypes").drop_nulls().unique(maintain_order=True).str.join(" or "),
            rate=(pl.col("flops") * pl.col("timed")).sum() / pl.col("time_ns").sum() / 1000,
            is_known=pl.col("flops").is_not_null().all(),
        )
        more = pl.when(pl.col("others") > 0).then(pl.format(" +{} more", "others")).otherwise(pl.lit(""))
        return nodes.select(
            "node",
            shapes=pl.col("shapes") + more,
            dtypes=pl.col("dtypes").replace("", None),
            tflops=pl.when("is_known", pl.col("rate").is_finite()).then("rate"),
        )

    return profile.remember(("inputs", str(selection.query), selection.measure), compute)


def _flops(profile: Profile, ops: pl.DataFrame) -> pl.Series:
    """Of one call of each op. Null where its time is only that of a launch."""
    counted = ops["op_type"].is_in(list(COUNTERS)) & ops["shapes"].is_not_null()
    if not profile.has_work:
        counted &= ~ops["provider"].str.contains(LAUNCHING_PROVIDERS).fill_null(False)
        counted &= not profile.ops["op_type"].str.contains(_SIGNS_OF_A_GPU).any()
    signatures = _with_output_shapes(profile, ops.filter(counted)).select("op_type", "shapes", "scalars").rows()
    known = {signature: count_flops(*signature) for signature in set(signatures)}
    counts = pl.Series([known[signature] for signature in signatures], dtype=pl.Float64)
    return nulls(len(ops), pl.Float64).scatter(rows_where(counted), counts)


def _with_output_shapes(profile: Profile, ops: pl.DataFrame) -> pl.DataFrame:
    """Nothing else needs output shapes, so they are read from the file: one event for each convolution."""
    needy = ops["op_type"].is_in(NEED_OUTPUT_SHAPE)
    if not needy.any() or not profile.trace.about.is_graph:
        return ops

    def read(offset: int | None) -> str | None:
        event = None if offset is None else read_event(profile.trace.source, offset)
        shape = re.search(r"\[[\d, ]+\]", str(args_of(event or {}).get("output_type_shape")))
        return shape[0] if shape else None

    def read_all() -> pl.DataFrame:
        spans = profile.spans.filter(profile.ops["op_type"].is_in(NEED_OUTPUT_SHAPE)[profile.spans["op"]])
        firsts = spans.group_by("op").agg(pl.col("offset").min()).sort("offset")
        return firsts.select("op", output=pl.Series([read(offset) for offset in firsts["offset"]], dtype=pl.String))

    outputs = ops.join(profile.remember("outputs", read_all, for_good=True), "op", "left", maintain_order="left")
    return outputs.with_columns(scalars=pl.coalesce("output", "scalars"))


def _steps(profile: Profile, request: Request) -> pl.DataFrame:
    """Where most of millions of rows stay, it is quicker to flag them among all the steps than to build them anew."""
    selection, everything = Selection(profile, request), Selection(profile, Request(measure=request.measure))
    if request.query.clauses(*WORK_KEYS, *SCOPE_KEYS) or 4 * total(selection.executions) < len(profile.spans):
        return _steps_of(selection)
    steps = profile.remember(("steps", selection.measure), lambda: _steps_of(everything))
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
