"""What each node was given, and the rate of arithmetic that follows from it."""

import re

import polars as pl

from proftui.analysis.flops import COUNTERS, NEED_OUTPUT_SHAPE, count_flops
from proftui.analysis.profile import Profile
from proftui.analysis.selection import Selection
from proftui.parsers.events.reader import read_event
from proftui.parsers.events.table import args_of
from proftui.parsers.frames import nulls, rows_where
from proftui.parsers.trace import LAUNCHING_PROVIDERS


def node_inputs(selection: Selection) -> pl.DataFrame:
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

    return profile.memo.recent(("inputs", str(selection.query), selection.measure), compute)


def _flops(profile: Profile, ops: pl.DataFrame) -> pl.Series:
    """Of one call of each op. Null where its time is only that of a launch."""
    counted = ops["op_type"].is_in(list(COUNTERS)) & ops["shapes"].is_not_null()
    if not profile.has_work:
        counted &= ~ops["provider"].str.contains(LAUNCHING_PROVIDERS).fill_null(False)
        counted &= not profile.hides_gpu_work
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

    outputs = ops.join(profile.memo.once("outputs", read_all), "op", "left", maintain_order="left")
    return outputs.with_columns(scalars=pl.coalesce("output", "scalars"))
