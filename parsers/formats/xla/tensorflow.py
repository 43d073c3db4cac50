"""TensorFlow's `timeline.Timeline`, from version 1 and from `tf.compat.v1`."""

from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.model import Framework, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import as_of, factorize_rows
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields, args_of
from proftui.parsers.readers.chrome_json.tracks import integer_in, signatures_in_use, with_track_names

_FIELDS = Fields(labels={"name": "label", "kernel": "kernel_name"})
_ADVICE = {"work": "run with RunOptions(trace_level=FULL_TRACE), and put CUPTI on LD_LIBRARY_PATH"}
_MAX_EXTRA_LANES = 200


def recognises(probe: Probe) -> bool:
    processes = [str(args_of(event).get("name")) for event in probe.sample if event.get("name") == "process_name"]
    return ("Allocators" in processes and any(name.endswith(" Compute") for name in processes)) or any(
        event.get("cat") == "Op" and {"name", "op"} <= args_of(event).keys() for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events = probe.events(_FIELDS)
    events = replace(events, signatures=_describe(with_track_names(events.signatures)))
    spans = events.where(pl.col("is_node"), lane=pl.struct("pid", "tid").hash())
    work = events.where(pl.col("is_work"), device=pl.col("device"), stream=pl.col("stream"))

    op, ops = signatures_in_use(spans, events.signatures)
    spans = spans.with_columns(op, correlation=pl.int_range(1, pl.len() + 1))
    thread, threads = _number_lanes(spans, ops)
    node = events.signatures["node"].hash()
    launches = _launches(*(rows.with_columns(node=node[rows["signature"]]) for rows in (work, spans)))
    kernel = pl.coalesce(pl.col("kernel_name").replace("", None), pl.col("op_type").replace("unknown", None), "node")
    return RawTrace(
        TraceMetadata(
            "TensorFlow",
            framework=Framework.TENSORFLOW,
            operator_noun="node",
            has_named_nodes=True,
            has_thread_pool=True,
            records_no_waits=True,
            advice=_ADVICE,
        ),
        spans=spans.with_columns(thread=thread, start_ns="ts_ns"),
        ops=ops.select("op_type", "provider", name="node"),
        threads=threads,
        work=work.with_columns(correlation=launches, kernel="signature", start_ns="ts_ns"),
        kernels=events.signatures.select(name=kernel, is_memory=kernel.str.contains("(?i)^mem(cpy|set)")),
    )


def _describe(signatures: pl.DataFrame) -> pl.DataFrame:
    """Add what each kind is, choosing one of the rows that show the same work."""
    process, name, label, is_op = pl.col("process"), pl.col("name"), pl.col("label"), pl.col("ph") == "X"
    # Where the writer could not parse a label, the node is still called NAME:TYPE.
    parsed = pl.when(name == "unknown").then(label).str.extract_groups(r"^([^:]+):(\w+)")
    signatures = signatures.with_columns(
        process=pl.col("process_name").fill_null("").str.strip_suffix(" Compute"),
        node=pl.coalesce(parsed.struct[0], label, name),
        op_type=pl.coalesce(parsed.struct[1], name),
    ).with_columns(
        device=integer_in(process, r"(?i)gpu:(\d+)"),
        stream=integer_in(process, r"/stream[:#](\d+)"),
        provider=process.str.extract(r"/(?:device:)?([A-Za-z_]+):\d+$").str.to_uppercase(),
        gpu=process.str.to_lowercase().str.extract(r"^(.*?gpu:\d+)").str.replace("device:", "", literal=True),
    )
    on_stream = is_op & pl.col("stream").is_not_null()
    on_digest = is_op & process.str.contains("/(stream:all|memcpy)$")
    on_host = is_op & ~process.str.contains("/(stream|context)[:#]|/(memcpy|sync)$")
    from_executor = on_host & ~process.str.contains("/host:")  # the host tracer repeats the executor's nodes
    return signatures.with_columns(
        is_work=on_stream | (on_digest & ~on_stream.any().over("gpu")),
        is_node=from_executor | (on_host & ~from_executor.any()),
    )


def _number_lanes(spans: pl.DataFrame, ops: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Each span's thread, and the threads. Nodes never nest, so one that lies inside another moves aside."""
    end = pl.col("ts_ns") + pl.col("dur_ns")
    inside = spans.select("lane", "ts_ns", "dur_ns").with_row_index().sort("ts_ns", -pl.col("dur_ns"))
    shift = pl.zeros(len(spans), pl.UInt32, eager=True)
    for extra in range(1, _MAX_EXTRA_LANES):
        reached = end.cum_max().shift().over("lane")
        if (inside := inside.filter(end <= reached, pl.col("ts_ns") < reached)).is_empty():
            break
        shift.scatter(inside["index"], extra)
    numbers, threads = factorize_rows(ops.select("pid", "tid", "process")[spans["op"]].with_columns(shift=shift))
    tid = pl.when(pl.col("shift") > 0).then(pl.format("{}+{}", "tid", "shift")).otherwise("tid")
    return numbers, threads.select("pid", tid=tid, label=pl.format("{} lane {}", "process", tid))


def _launches(work: pl.DataFrame, spans: pl.DataFrame) -> pl.Series:
    """The last execution of its node before each kernel, or else the next: the GPU's clock may run early."""
    kernels, nodes = work.rename({"ts_ns": "start_ns"}), spans.rename({"ts_ns": "start_ns"}).sort("start_ns")
    return nodes["correlation"][as_of(kernels, nodes, "node").fill_null(as_of(kernels, nodes, "node", "forward"))]


FORMAT = Format(recognises, parse, read_args=reader.read_args)
