"""The device work in ONNX Runtime's profiles, and the node that each piece belongs to.

Its providers write it in three ways: CUDA's kernels follow their node in the file, a plugin's come at the end with an
id, and WebGPU's shaders come at the end on a clock of their own. A node's correlation is its offset in the file.
"""

from typing import NamedTuple

import polars as pl

from proftui.parsers.model import STAND_IN
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import as_of, has_values, is_outermost, nulls
from proftui.parsers.names import CPU_PROVIDER, RUN_COPIES
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json.fields import Events, Fields

_COPY = "^(hip)?Mem(cpy|set)"
_SHADER = r"^(.*)&([^&]*)&([^&]*)$"  # the node, its type and the program
_START_UP = "session_initialization"


class DeviceWork(NamedTuple):
    work: pl.DataFrame
    names: pl.DataFrame
    stand_ins: pl.DataFrame
    """Ops to append, which `work["op"]` may point to."""


def device_work(probe: Probe, events: Events, nodes: pl.DataFrame, ops: pl.DataFrame, runs: pl.DataFrame) -> DeviceWork:
    name, category = pl.col("name"), pl.col("cat")
    program = pl.when(category == "Api").then(name.str.extract(_SHADER, 3))
    names = events.signatures.select(name=pl.coalesce(program, name), is_memory=name.str.contains(_COPY))
    parts = [events.rows.clear().select("offset", "dur_ns", kernel="signature", start_ns="ts_ns", op=nulls(0))]
    if (present := events.signatures["cat"]).is_in(["Kernel", "Api"]).any():
        # Kernels name their node as it was written, even if we gave it a name since.
        written = events.signatures["name"].str.strip_suffix("_kernel_time")[nodes["signature"]]
        nodes = nodes.select("offset", "start_ns", "op", ops["op_type"][nodes["op"]], name=written)
        if (present == "Kernel").any():
            parts.append(_kernels(probe, events, nodes, runs, len(ops)))
        if (present == "Api").any():
            parts.append(_shaders(probe, events, nodes.sort("start_ns"), runs))
    work = pl.concat(parts, how="diagonal_relaxed").with_columns(device=pl.repeat(0, pl.len()))
    provider = ops["provider"].filter(ops["provider"] != CPU_PROVIDER).mode().min()
    stand_ins = pl.DataFrame({"name": RUN_COPIES, "kind": STAND_IN, "provider": pl.Series([provider], dtype=pl.String)})
    return DeviceWork(work, names, stand_ins if (work["op"] == len(ops)).any() else stand_ins.clear())


def _kernels(probe: Probe, events: Events, nodes: pl.DataFrame, runs: pl.DataFrame, stand_in: int) -> pl.DataFrame:
    stream, name, start = pl.col("stream"), pl.col("name"), pl.col("start_ns")
    work = events.where(
        pl.col("cat") == "Kernel",
        name=pl.col("parent_name").str.strip_suffix("_kernel_time"),
        op_type=pl.when(pl.col("parent_name").is_null()).then(pl.col("op_type").replace("", None)),  # as in 2021
        is_copy=name.str.contains(_COPY),
        is_timer=pl.col("timer").is_not_null(),
        stream=pl.coalesce(
            stream.str.to_integer(strict=False), stream.str.strip_prefix("0x").str.to_integer(base=16, strict=False)
        ),
    ).rename({"ts_ns": "start_ns", "signature": "kernel"})
    if work["is_timer"].any():  # QNN times one call at several depths
        outer = work.filter("is_timer").sort(start, -pl.col("dur_ns")).filter(is_outermost("name"))
        work = work.filter(~pl.col("is_timer") | pl.col("offset").is_in(outer["offset"].implode()))
    # Uploading the weights is part of the start-up, whose host side is in no table either.
    ready = events.where((pl.col("cat") == "Session") & (name == _START_UP)).select(pl.col("ts_ns") + pl.col("dur_ns"))
    work = work.filter(name.ne_missing(_START_UP), (start >= (ready.to_series().min() or 0)).fill_null(True))

    correlation, is_appended = nulls(len(work), pl.Int64), (work["offset"] > (runs["offset"].max() or 1 << 62)).all()
    if is_appended and has_values(work["name"]):
        correlation = _by_id(probe, work, nodes)
    for key in ("name", "op_type"):
        # The time says little, since a kernel may run long after its node has returned; the place in the file tells.
        order = {"start_ns": "start_ns" if is_appended else "offset"}
        launches = nodes.with_columns(**order).sort("start_ns")
        correlation = correlation.fill_null(launches["offset"][as_of(work.with_columns(**order), launches, key)])
    if len(work) and not has_values(correlation) and len(nodes):
        probe.context.warnings.warn("the kernels name no node, so no node has device time; use a newer provider")
    is_nameless = name.fill_null("model_run").eq("model_run") & pl.col("op_type").is_null()
    is_for_run = pl.col("is_copy") & is_nameless & find_runs(work, runs).is_not_null() & has_values(correlation)
    op = pl.when(is_for_run).then(pl.lit(stand_in, pl.UInt32))
    return work.select("offset", "start_ns", "dur_ns", "stream", "kernel", op=op, correlation=correlation)


def _by_id(probe: Probe, work: pl.DataFrame, nodes: pl.DataFrame) -> pl.Series:
    """A plugin's id is its node's start plus one constant. Few files have it, so it is read apart."""
    ids = probe.events_again(Fields(numbers={"ort_correlation_id": "id"}, shuffled=True)).rows.select("offset", "id")
    work = work.select("offset", "name").join(ids, "offset", "left", maintain_order="left")
    nodes = nodes.select("name", launch="offset", start_us=pl.col("start_ns") // 1000).unique(["name", "start_us"])
    firsts = work.group_by("name").agg(pl.min("id")).join(nodes.group_by("name").agg(pl.min("start_us")), "name")
    constant = (firsts["id"] - firsts["start_us"]).drop_nulls().mode().min()
    work = work.with_columns(start_us=pl.col("id") - pl.lit(constant, pl.Int64))
    return work.join(nodes, ["name", "start_us"], "left", maintain_order="left")["launch"]


def _shaders(probe: Probe, events: Events, nodes: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Link WebGPU's shaders by name and order. Those of a replayed graph have no node, and go by their own name."""
    name, turn = pl.col("name"), pl.int_range(pl.len()).over("name")
    work = events.where((pl.col("cat") == "Api") & name.str.contains(_SHADER), name=name.str.extract(_SHADER, 1))
    nodes = nodes.with_columns(find_runs(nodes, runs))
    replays = runs.with_row_index("run").filter(~pl.col("run").is_in(nodes["run"].drop_nulls().implode()))
    # Each replay repeats the nodes of the last run that had any.
    captured = nodes.filter(pl.col("run") == pl.col("run").max()).select("name", "op")
    replayed = replays.select("run", "start_ns").join(captured, how="cross", maintain_order="left_right")
    executions = pl.concat([nodes, replayed], how="diagonal").sort("start_ns", maintain_order=True)
    executions = executions.select(
        "name", "op", "run", turn=turn, turns=pl.len().over("name"), correlation="offset", launched_ns="start_ns"
    )
    work = work.join(executions.unique("name").select("name", "turns"), "name", "left", maintain_order="left")
    shaders, turns = pl.len().over("name"), pl.col("turns")
    # A node may dispatch several shaders. If not always equally many, those that follow one another are one turn.
    work = work.with_columns(stretch=name.rle_id()).with_columns(
        turn=pl.when(shaders % turns == 0)
        .then(turn // (shaders // turns))
        .otherwise(pl.col("stretch").rank("dense").over("name").cast(pl.Int64) - 1)
    )
    work = work.join(executions.drop("turns"), ["name", "turn"], "left", maintain_order="left")
    lag = (work["launched_ns"] - work["ts_ns"]).max()
    if shift := max(lag if isinstance(lag, int) else 0, 0):
        probe.context.warnings.warn(
            "WebGPU's shaders are timed by another clock: their durations are exact, and their starts were moved "
            "just late enough to follow their nodes"
        )
    start = pl.col("ts_ns") + shift
    return work.select("offset", "dur_ns", "correlation", "op", "run", kernel="signature", start_ns=start, stream=0)
