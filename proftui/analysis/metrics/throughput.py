"""What each node was given, the rates of arithmetic and of memory that follow, and how near the device's limit."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl

from proftui.analysis.core import Profile, once
from proftui.analysis.metrics.bulk_shapes import apply_to_shapes, form_of, parse_shapes
from proftui.analysis.metrics.flops import COUNTERS, NEED_OUTPUT_SHAPE, count_flops
from proftui.analysis.metrics.peaks import Peaks, peaks_of
from proftui.analysis.metrics.traffic import count_bytes, rule_for
from proftui.analysis.query import Selection, cached
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.model import EventArgs
from proftui.parsers.model.polars_utils import nulls, scatter_sum
from proftui.parsers.names import HOST_COPY

_TF32_KERNEL = r"(?i)[tx]f32|tensorop_s\d|_s1688gemm_\d|^Cijk_\w+_S_MX"
_ALIKE = ("op_type", "dtypes", "scalars", "form")
_STRIDES_READ = 300
_COSTS = {"op": pl.UInt32, **dict.fromkeys(("flops", "bytes", "compute_ns", "tf32_ns", "memory_ns"), pl.Float64)}


@cached
def node_inputs(selection: Selection) -> pl.DataFrame:
    """Give each node's commonest shapes, its data types, its rates and its share of the roof."""
    profile, time = selection.profile, pl.col("time_ns")
    calls = call_times(profile).filter(selection.executions)
    used = calls.group_by("op").agg(pl.len(), time.sum(), pl.sum("is_tf32"), timed=(time > 0).sum())
    used = used.sort("len", "op", descending=[True, False]).join(op_costs(profile), "op", "left", maintain_order="left")
    used = used.hstack(profile.ops.select("node", "shapes", "dtypes")[used["op"]])
    timed, is_tf32 = pl.col("timed"), pl.col("is_tf32") > 0
    compute = pl.when(is_tf32).then("tf32_ns").otherwise("compute_ns") * timed
    used = used.with_columns(pl.col("flops", "bytes", "memory_ns") * timed, compute_ns=compute)

    compute, memory = pl.col("compute_ns"), pl.col("memory_ns")
    used = used.with_columns(least_ns=pl.when(compute >= memory).then(compute).when(compute < memory).then(memory))
    # Most nodes are one op. Only the others need to be grouped, which is slow where there are very many.
    is_lone = used["node"].is_unique()
    figures = ("flops", "bytes", "compute_ns", "memory_ns", "least_ns")
    grouped = (
        used.filter(~is_lone)
        .group_by("node")
        .agg(
            pl.col("shapes").first(),
            pl.col("dtypes").drop_nulls().unique(maintain_order=True).str.join(" or "),
            time.sum(),
            # A sum is unknown if any part is.
            *(pl.when(pl.col(name).is_not_null().all()).then(pl.sum(name)).alias(name) for name in figures),
            others=pl.col("shapes").n_unique() - 1,
        )
    )
    lone = used.filter(is_lone).with_columns(others=pl.lit(0, pl.UInt32)).select(grouped.columns)
    timed_ns = pl.when(time > 0).then(time)
    nodes = pl.concat([lone, grouped], how="vertical_relaxed").with_columns(
        tflops=pl.col("flops") / timed_ns / 1000,
        gb_per_s=pl.col("bytes") / timed_ns,
        roof_percent=100 * pl.col("least_ns") / timed_ns,
        is_compute_bound=pl.when(time > 0).then(compute > memory),
    )
    more = pl.when(pl.col("others") > 0).then(pl.format(" +{} more", "others")).otherwise(pl.lit(""))
    return nodes.select(
        *("node", "tflops", "gb_per_s", "roof_percent"),
        shapes=pl.col("shapes") + more,
        dtypes=pl.col("dtypes").replace("", None),
        bound=pl.col("is_compute_bound").replace_strict({True: "compute", False: "memory"}, default=None),
    )


@once
def call_times(profile: Profile) -> pl.DataFrame:
    """The arithmetic is the whole call's, so the time is too, whichever kernels a query picks."""
    calls, work, names = profile.spans.select("op"), profile.work, profile.kernels["name"]
    time, is_tf32 = profile.device_times[1] if profile.has_device_time else profile.spans["dur_ns"], pl.lit(False)
    if (tf32_kernels := names.str.contains(_TF32_KERNEL)).any():
        is_tf32 = pl.lit(profile.device_times_of(work.filter(tf32_kernels[work["kernel"]]))[1] > 0)
    # A copy to or from the host goes at the speed of the bus, and not of the device's memory.
    crosses = (names.str.contains(HOST_COPY) & (profile.kernels["builtin_group"] == "memcpy"))[work["kernel"]]
    if len(copying := work["owner"].filter(crosses).unique()):
        is_product = profile.ops["op_type"].is_in(list(COUNTERS))[calls["op"][copying]]
        time = time.clone().scatter(copying.filter(~is_product), 0)
    return calls.with_columns(time_ns=time, is_tf32=is_tf32)


def _types_under_autocast(profile: Profile) -> pl.DataFrame:
    """Find the ops that call themselves again with their inputs cast. `cast` has the types of the arithmetic."""
    spans, ops = profile.trace.spans, profile.ops
    inner = spans.select("op", "parent").filter(ops["op_type"].is_in(list(COUNTERS))[spans["op"]])
    pairs = inner.select(inner="op", op=spans["op"][inner["parent"]]).drop_nulls().unique().sort("inner")
    pairs = pairs.filter(ops["op_type"][pairs["inner"]] == ops["op_type"][pairs["op"]])
    return pairs.select("op", cast=ops["dtypes"][pairs["inner"]]).unique("op", keep="first")


@once
def op_costs(profile: Profile) -> pl.DataFrame:
    """Count one call of each op, and the least time that each peak allows it. Times of mere launches tell nothing."""
    ops = profile.ops.with_row_index("op").drop_nulls("shapes")
    if not profile.has_work:
        ops = ops.filter(~pl.col("only_launches").fill_null(False) & (not profile.hides_gpu_work))
    ops = ops.filter(pl.col("op_type").is_in([name for name in ops["op_type"].unique() if rule_for(name)]))
    if ops.is_empty():
        return pl.DataFrame(schema=_COSTS)
    calls = call_times(profile).with_columns(profile.spans["offset"]).filter(pl.col("time_ns") > 0)
    ops = ops.join(_types_under_autocast(profile), "op", "left", maintain_order="left").with_columns(
        dtypes=pl.coalesce("cast", "dtypes")
    )
    count = len(profile.ops)
    times = scatter_sum(count, calls["op"], calls["time_ns"])
    offsets = nulls(count, pl.Int64).scatter(calls["op"].reverse(), calls["offset"].reverse())  # of the first calls
    ops = ops.with_columns(time_ns=times[ops["op"]], offset=offsets[ops["op"]]).filter(pl.col("time_ns") > 0)
    # Output shapes and strides are read from the file, one event for each op that needs them.
    is_costly = pl.col("time_ns").rank("ordinal", descending=True) <= _STRIDES_READ
    may_expand = is_costly & (profile.has_work and not profile.trace.metadata.has_named_nodes)
    ops = ops.with_columns(reads=pl.col("op_type").is_in(NEED_OUTPUT_SHAPE) | may_expand)
    peaks = peaks_of(profile)
    names = list(_COSTS)[1:]
    rows = []
    for op in ops.filter("reads").sort("offset", "op").iter_rows(named=True):
        checkpoint()
        figures = _figures(op, peaks, profile.trace.args(op["offset"]), parse_shapes(op["shapes"]))
        rows.append((op["op"], *figures))
    costs = [pl.DataFrame(rows, _COSTS, orient="row")]
    others = ops.filter(~pl.col("reads")).with_columns(form=form_of(pl.col("shapes")))
    for alike in others.select("op", "shapes", *_ALIKE).partition_by(_ALIKE):
        costs += apply_to_shapes(partial(_figures, alike.row(0, named=True), peaks, EventArgs()), alike, names)
    return pl.concat(costs)


def _figures(op: Mapping[str, Any], peaks: Peaks | None, args: EventArgs, shapes: Any) -> list[float | None]:
    """Give one call's row of _COSTS."""
    op_type = op["op_type"]
    flops = count_flops(op_type, shapes, args.output_shape or op["scalars"])
    dtype = (op["dtypes"] or "").partition(", ")[0]
    if flops and dtype.endswith("_x2"):  # the recorded length of the sums counts pairs
        flops *= 2
    moved = count_bytes(op_type, shapes, op["dtypes"], flops, args.output_shape, args.strides)
    rates = [peaks.tflops(dtype, is_tf32) if peaks else None for is_tf32 in (False, True)]
    compute = [0 if op_type not in COUNTERS else flops / rate / 1000 if flops and rate else None for rate in rates]
    return [flops, moved, *compute, moved / peaks.gb_per_s if peaks and moved is not None else None]
