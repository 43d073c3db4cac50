"""What the events of XLA's profiler mean. JAX and TensorFlow 2 write them both as JSON and as an XPlane."""

from dataclasses import replace

import polars as pl

from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Device, Framework, Kind, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize_rows, has_values, mask_from_rows
from proftui.parsers.readers.chrome_json.fields import Events
from proftui.parsers.readers.chrome_json.tracks import integer_in, signatures_in_use

LABELS = {"hlo_op": "hlo_op", "step_num": "step", "tf_op": "node", "annotation": "node", "memcpy_details": "copy"}
NUMBERS = {"correlation_id": "correlation", "device_offset_ps": "own_start_ps", "device_duration_ps": "own_dur_ps"}
DEVICE = r"/device:(?:GPU|TPU|CUSTOM):(\d+)"
_ADVICE = {
    "work": "profile on a GPU or TPU, and call block_until_ready() before the trace stops",
    "memory": "XLA records allocations only in an XPlane, and on some devices",
    "runs": 'wrap each iteration in jax.profiler.StepTraceAnnotation("train", step_num=N)',
}
_TENSORFLOW_ADVICE = {
    "work": "profile on a GPU or TPU, and read a result before the trace stops",
    "runs": 'wrap each iteration in tf.profiler.experimental.Trace("train", step_num=N)',
}
_TENSORFLOW_THREADS = "^tf_Compute"
_TENSORFLOW_CALLS = "^(Eager(Kernel|Local)?Execute|TFE_|ExecutorState::Process|SessionRun)"
# A device's rows show the same time at several levels. These can stand for its work, the finest first.
_LEVELS = (r"^Stream\b", "^XLA Ops$", "^(Framework|TensorFlow) Ops$", "^XLA Modules$", "^$")
_MARKER = "^end: |^ThreadpoolListener::"
_INSTANCE = r"(\.\d+|\.clone)+$"
_ROUNDING_NS = 2  # times are written to the picosecond
_CLOCKS = (("own_start_ps", "ts_ns"), ("own_dur_ps", "dur_ns"))
_TWO_LENGTHS = (
    "an operation's length differs by over 1% between the device's clock and the timeline; "
    "the device's is used, so gaps and overlaps beside it may be false"
)


def interpret(events: Events, threads: pl.DataFrame, warnings: ParseWarnings) -> RawTrace:
    """Besides the LABELS, signatures need `long_name`, `process_name`, `thread_name` and their `thread`."""
    events = replace(events, signatures=_describe(events.signatures))
    _warn_of_unread_devices(events.signatures, warnings)

    name, step, own_thread = pl.col("name"), pl.col("step"), pl.col("thread")
    on_host = (pl.col("ph") == "X") & pl.col("device").is_null()
    spans = events.where(on_host & ~name.str.contains(_MARKER).fill_null(False), thread=own_thread)
    op, ops = signatures_in_use(spans, events.signatures)
    is_launch = mask_from_rows(len(ops), op.filter(spans["correlation"].is_not_null()))
    devices = events.signatures.filter("is_work").select("device", "process_name").unique("device", keep="first")
    runs = events.where(on_host & step.is_not_null(), name=name + " " + step, thread=own_thread)
    work = _work(events, warnings)
    operation, named = factorize_rows(_operations(events.signatures))
    is_named = named["name"].is_not_null() & mask_from_rows(len(named), operation.filter(events.signatures["is_work"]))
    own_op = pl.select(pl.when(is_named).then(is_named.cum_sum() + len(ops) - 1)).to_series()[operation]
    metadata = TraceMetadata(
        "JAX/XLA",
        devices=tuple(Device(*device) for device in sorted(devices.rows())),
        accelerator="TPU" if devices["process_name"].str.contains("/device:TPU").any() else "GPU",
        framework=Framework.JAX,
        operator_noun="node",
        has_named_nodes=True,
        has_thread_pool=True,
        records_no_waits=True,
        merges_only_child=True,  # each jitted call is written twice, one inside the other
        advice=_ADVICE,
    )
    if _is_from_tensorflow(events.signatures):
        metadata = replace(
            metadata,
            profiler="TensorFlow",
            framework=Framework.TENSORFLOW,
            executor_threads=_TENSORFLOW_THREADS,
            advice=_ADVICE | _TENSORFLOW_ADVICE,
        )
    return RawTrace(
        metadata,
        spans=spans.with_columns(op, start_ns="ts_ns"),
        ops=pl.concat([_ops(ops.with_columns(is_launch=is_launch)), named.filter(is_named)]),
        threads=threads,
        work=work.with_columns(op=own_op[work["signature"]]),
        kernels=events.signatures.select("name", is_memory=name.str.contains("^Mem(cpy|set)")),
        runs=runs.rename({"ts_ns": "start_ns"}),
    )


def _is_from_tensorflow(signatures: pl.DataFrame) -> bool:
    has_its_threads = signatures["thread_name"].str.contains(_TENSORFLOW_THREADS).any()
    return has_its_threads or signatures["name"].str.contains(_TENSORFLOW_CALLS).any()


def _describe(signatures: pl.DataFrame) -> pl.DataFrame:
    row, level, name, step = (pl.col("thread_name").fill_null(""), pl.col("level"), pl.col("name"), pl.col("step"))
    device = integer_in(pl.col("process_name"), DEVICE)
    rank = pl.coalesce(pl.when(row.str.contains(pattern)).then(rank) for rank, pattern in enumerate(_LEVELS))
    return signatures.with_columns(
        device=device,
        level=pl.when(device.is_not_null(), pl.col("ph") == "X").then(rank),
        name=pl.coalesce(name.str.strip_suffix(" " + step), name),  # on some devices `train` becomes `train 7`
    ).with_columns(is_work=(level == level.min().over("pid")).fill_null(False))


def _ops(signatures: pl.DataFrame) -> pl.DataFrame:
    name, long_name = pl.col("name"), pl.col("long_name")
    node = pl.when(long_name.str.ends_with(":" + name)).then(long_name.str.extract(r"^([^\s:]+):\w+$"))
    operation = pl.when(~pl.col("is_launch")).then(pl.coalesce("hlo_op", node))
    kind = (
        pl.when(name.str.starts_with("$"))
        .then(pl.lit(Kind.PYTHON.value))
        .when(operation.is_not_null())
        .then(pl.lit(Kind.OPERATOR.value))
        # Nothing marks the user's ranges, so whatever does not look like C++ may be one.
        .when(pl.col("step").is_null() & (pl.col("is_launch") | name.str.contains("::", literal=True)))
        .then(pl.lit(Kind.RUNTIME.value))
        .otherwise(pl.lit(Kind.ANNOTATION.value))
    )
    return signatures.select(
        kind=kind,
        name=pl.coalesce(operation, name.str.strip_prefix("$")),
        op_type=pl.when(node.is_not_null()).then(name).otherwise(operation.str.replace(_INSTANCE, "")),
    )


def _operations(signatures: pl.DataFrame) -> pl.DataFrame:
    """Give the operation that each signature of work names: XLA's, or else TensorFlow's NAME:TYPE."""
    level = pl.col("level")
    # A kernel in a command buffer carries the buffer's name, and not that of its operation.
    stated = pl.when(~pl.col("hlo_op").str.contains("^$|^command_buffer")).then("hlo_op")
    hlo = pl.coalesce(stated, pl.when(level == 1).then("name"))  # a row of XLA's own ops
    written = pl.coalesce("node", pl.when(level == 2).then("long_name"))
    node = written.str.extract_groups(r"([^\s:@#]+):(\w+)(?:#[^#]*#)?$")  # the innermost of nested annotations
    return signatures.select(
        kind=pl.repeat(Kind.OPERATOR.value, pl.len()),
        name=pl.coalesce(hlo, node.struct[0]),
        op_type=pl.coalesce(hlo.str.replace(_INSTANCE, ""), node.struct[1]),
    )


def _work(events: Events, warnings: ParseWarnings) -> pl.DataFrame:
    stream = pl.coalesce(integer_in(pl.col("thread_name"), r"^Stream #(\d+)"), integer_in(pl.col("tid")))
    work = events.where(
        pl.col("is_work"),
        device=pl.col("device"),
        stream=stream,
        row=pl.col("thread"),
        nests=pl.col("level") > 0,
        is_pageable=pl.col("copy").str.contains("pageable"),
        bytes=integer_in(pl.col("copy"), r"\b(?:size|num_bytes):([1-9]\d*)"),
    )
    # A TPU's operations have times by its own clock too. Moving them to the host's stretches some and erases others.
    start, dur = (pl.coalesce((pl.col(own) + 500) // 1000, moved) for own, moved in _CLOCKS)
    # Among operations, a loop or a call spans its body, which is the work.
    end, row = start + dur, pl.col("row")
    containers = (
        work.filter("nests", dur > _ROUNDING_NS)
        .sort(row, start, -end)
        .filter(row.shift(-1) == row, end.shift(-1) <= end + _ROUNDING_NS, start.shift(-1) < end - _ROUNDING_NS)
    )
    work = work.filter(~pl.col("offset").is_in(containers["offset"].implode()))
    if has_values(work["own_dur_ps"]):
        distorted = work.filter((pl.col("dur_ns") - dur).abs() > 1000 + dur // 100)
        warnings.count(_TWO_LENGTHS, len(distorted))
    return work.with_columns(kernel="signature", start_ns="ts_ns", dur_ns=dur)


def _warn_of_unread_devices(signatures: pl.DataFrame, warnings: ParseWarnings) -> None:
    is_timed = pl.col("ph") == "X"
    unread = signatures.filter(is_timed, pl.col("device").is_not_null(), ~pl.col("is_work").any().over("pid"))
    if len(processes := unread["process_name"].unique(maintain_order=True)):
        warnings.warn(f"{', '.join(processes[:4]):.200}: no row of streams or XLA operations, so no work was read")
