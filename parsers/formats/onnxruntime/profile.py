"""ONNX Runtime's profiler, 2019 to today."""

import re
from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.formats.onnxruntime.kernels import device_work
from proftui.parsers.formats.recorded import read_recorded
from proftui.parsers.io import resources
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import EventArgs, Framework, RawTrace, Trace, TraceMetadata
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import factorize_rows, has_values
from proftui.parsers.names import LAUNCHING_PROVIDERS, PROVIDER_SUFFIX
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields, args_of
from proftui.parsers.readers.chrome_json.tracks import number_ops, number_threads

_KERNEL_LABELS = {
    **dict.fromkeys(("parent_name", "ort_event_name", "parent_ort_node"), "parent_name"),
    "stream": "stream",
    "qnn_operation": "timer",
}
_FIELDS = Fields(
    labels={"op_name": "op_type", "provider": "provider", **_KERNEL_LABELS},
    inputs={"input_type_shape": "typed_shapes"},
    shuffled=True,
)
_FOR_KERNELS = {  # by a pattern for the provider
    "trt|tensor_?rt": "record with `nsys profile`, or use an ONNX Runtime built with --enable_cuda_profiling",
    "cuda": "use an ONNX Runtime built with --enable_cuda_profiling",
    "rocm|migraphx": "record with `rocprofv3 --kernel-trace`",
    "webgpu|^js": "use the onnxruntime-webgpu package, on an adapter with timestamp queries",
    "^dml|directml": "record with PIX",
    f"^(?!CPU{PROVIDER_SUFFIX})": "use the profiler of the provider's device",
}
_ADVICE = {
    "work": "this model ran on the CPU, where a node is its own kernel",
    "runs": "call end_profiling() after whole runs",
    "memory": "profile with a newer ONNX Runtime, which records output sizes",
    "shapes": "profile with a newer ONNX Runtime, which records shapes",
}
_START_UP = {"model_loading": "loading the model", "session_initialization": "initialising the session"}
_SIZES = Fields(numbers={"output_size": "bytes", "mem_bytes_in_use": "allocated"}, shuffled=True)
_CATEGORIES = ["Session", "Node", "Kernel", "Api"]
_SUFFIX = "_kernel_time"
_EVENT_CAP = 1_000_000


def recognises(probe: Probe) -> bool:
    return any(
        event.get("cat") == "Session" or (event.get("cat") in ("Node", "Kernel") and "op_name" in args_of(event))
        for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events = probe.events(_FIELDS)
    thread, threads = number_threads(events.signatures)
    typed = pl.col("typed_shapes")  # [{"float":[1,3]},{"int8":[]}]
    inputs = events.inputs.select(
        shapes=typed.str.replace_all(r'\{"[^"]*":|\}', ""),
        dtypes=typed.str.replace_all(r'":[^}]*\}|\{"|^\[|\]$', "").str.replace_all(",", ", ", literal=True),
    )
    events = replace(events, signatures=events.signatures.hstack([thread]), inputs=inputs)

    category, name, own_thread = pl.col("cat"), pl.col("name"), pl.col("thread")
    is_known = category.is_in(_CATEGORIES).fill_null(False) | pl.col("ph").ne_missing("X")
    events.warn_of_unknown(~is_known, probe.context.warnings)
    runs = events.where((category == "Session") & (name == "model_run"), name=name, thread=own_thread)
    runs = runs.rename({"ts_ns": "start_ns"}).drop_nulls(["start_ns", "dur_ns"]).sort("start_ns")
    nodes = events.where((category == "Node") & name.str.ends_with(_SUFFIX), thread=own_thread)
    op, ops = number_ops(nodes, events)
    nodes = nodes.rename({"ts_ns": "start_ns"}).hstack([op])
    nodes, ops = _name_the_unnamed(nodes, ops.with_columns(name.str.strip_suffix(_SUFFIX)), runs)
    providers = ops["provider"].drop_nulls().unique(maintain_order=True).to_list()
    fitting = (text for key, text in _FOR_KERNELS.items() if any(re.search(key, each, re.I) for each in providers))
    advice = _ADVICE | {"work": next(fitting, _ADVICE["work"])}
    kernels = device_work(probe, events, nodes, ops, runs)
    _warn(len(events.where(category != "Kernel")), nodes, runs, probe.context.warnings)
    launching = [each for each in providers if re.search(LAUNCHING_PROVIDERS, each) or PROVIDER_SUFFIX not in each]
    ops = ops.with_columns(only_launches=pl.col("provider").is_in(launching))
    if kernels.work.is_empty() and launching:
        probe.context.warnings.warn(
            f"node times on {', '.join(launching)} may be only launch times, with the wait for the GPU landing in a "
            f"later node or outside any; for kernel times {advice['work']}"
        )

    has_sizes = len(nodes) > 0 and "output_size" in reader.read_args(probe.context.source, nodes["offset"][0]).written
    start_up = {
        label: int(time)
        for start, label in _START_UP.items()
        if (time := events.where((category == "Session") & name.str.starts_with(start))["dur_ns"].sum()) > 0
    }
    metadata = TraceMetadata(
        "ONNX Runtime",
        framework=Framework.ONNX_RUNTIME,
        accelerator="NPU" if has_values(events.signatures["timer"]) else "GPU",
        operator_noun="node",
        run_noun="run",
        has_named_nodes=True,
        has_thread_pool=True,
        records_no_waits=True,
        truncated_to_ns=1000,
        has_output_sizes=has_sizes,
        start_up_ns=start_up,
        recorded=read_recorded(events.header, probe.context),
        advice=advice,
    )
    first = events.rows["ts_ns"].min()
    return RawTrace(
        metadata,
        spans=nodes.with_columns(correlation="offset"),
        ops=pl.concat([ops, kernels.stand_ins], how="diagonal_relaxed"),
        threads=threads,
        work=kernels.work,
        kernels=kernels.names,
        runs=runs,
        first_ns=first if isinstance(first, int) and first >= 0 else None,
    )


def _name_the_unnamed(nodes: pl.DataFrame, ops: pl.DataFrame, runs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Call the third nameless Add of every run `Add#3`."""
    if not (ops["name"] == "").any():
        return nodes, ops
    marked = nodes.select("op", find_runs(nodes, runs), *ops.select("name", "op_type")[nodes["op"]])
    place = pl.when(pl.col("name") == "").then(pl.int_range(1, pl.len() + 1).over("run", "name", "op_type"))
    op, pairs = factorize_rows(marked.select("op", place=place))
    name = pl.coalesce(pl.col("op_type") + "#" + pairs["place"].cast(pl.String), "name")
    return nodes.with_columns(op=op), ops[pairs["op"]].with_columns(name=name)


def _warn(host_events: int, nodes: pl.DataFrame, runs: pl.DataFrame, warnings: ParseWarnings) -> None:
    if host_events == _EVENT_CAP:
        warnings.cut_short(f"ONNX Runtime stopped recording at its cap of {_EVENT_CAP:,} events; profile fewer runs")
    elif len(runs) and (nodes["start_ns"] > (runs["start_ns"] + runs["dur_ns"]).max()).any():
        warnings.warn("nodes follow the last model_run: the final run is incomplete, and its nodes belong to no run")
    if runs.is_empty() or nodes.is_empty():
        return
    overlap = (runs["start_ns"][1:] < (runs["start_ns"] + runs["dur_ns"]).cum_max()[:-1]).any()
    if overlap and not nodes["thread"].is_in(runs["thread"].implode()).all():
        warnings.warn(
            "runs overlap, and their nodes ran on shared threads, so a node may be counted in the wrong run; "
            "totals are right, and for figures by run profile one caller"
        )
    elif replays := len(runs) - find_runs(nodes.drop_nulls("start_ns"), runs).drop_nulls().n_unique():
        warnings.warn(
            f"{replays:,} of {len(runs):,} runs have no nodes, as when a captured graph is replayed, so node times "
            "cover only the others; to time nodes, profile without graph capture"
        )


def read_args(source: Source, offset: int) -> EventArgs:
    args = reader.read_args(source, offset).written
    extents = [name for name in ("grid", "block") if args.get(f"{name}_x", "-1") != "-1"]
    shape = re.search(r"\[[\d, ]+\]", str(args.get("output_type_shape")))
    return EventArgs(
        args,
        launch={name: [args.get(f"{name}_{axis}") for axis in "xyz"] for name in extents},
        output_shape=shape[0] if shape else None,
        sizes={"graph_index": args.get("node_index"), **args},
        cores=_cores(args.get("thread_scheduling_stats")),
    )


def _cores(statistics: object) -> dict[str, int]:
    """Read where each thread of the pool last ran. One that has not run yet has core -1."""
    if not isinstance(statistics, dict) or not isinstance(statistics.get("sub_threads"), dict):
        return {}
    threads = {"main": statistics.get("main_thread"), **statistics["sub_threads"]}
    cores = {name: thread.get("core") for name, thread in threads.items() if isinstance(thread, dict)}
    return {name: core for name, core in cores.items() if isinstance(core, int) and core >= 0}


def read_memory(trace: Trace, fields: Fields = _SIZES) -> pl.DataFrame:
    """Read the file again for the nodes' output sizes, which would add a fifth to every load."""
    context = LoadContext(trace.source, min(resources.default_jobs(), pl.thread_pool_size()))
    if trace.source.has_changed():
        raise context.error("the file has changed since it was read; open it again")
    rows = Probe(context).events(fields).rows
    spans = trace.spans.with_row_index("owner").join(rows, "offset", maintain_order="left").drop_nulls("bytes")
    devices = trace.ops["provider"].str.strip_suffix(PROVIDER_SUFFIX).str.to_lowercase().fill_null("unknown")
    device = devices.cast(pl.Categorical)[spans["op"]].alias("device")
    memory = spans.select(device, "thread", "start_ns", "bytes", "allocated", "owner")
    return memory.sort("start_ns", maintain_order=True)


FORMAT = Format(recognises, parse, read_args=read_args, read_memory=read_memory)
