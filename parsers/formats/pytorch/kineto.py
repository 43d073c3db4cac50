"""PyTorch's profiler (Kineto), 2021 to today, on any accelerator."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from proftui.formatting import format_bytes
from proftui.parsers.format import Format
from proftui.parsers.formats.pytorch.kineto_tracks import (
    ASCEND_DEVICE,
    COPY,
    KERNEL,
    accelerator_of,
    classify,
    number_devices,
    ranks_of,
)
from proftui.parsers.formats.recorded import read_recorded
from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Collective, Device, EventArgs, Framework, Kind, RawTrace, TraceMetadata
from proftui.parsers.model.links import within_process
from proftui.parsers.names import ANY_STEP, COLLECTIVE_RECORD, RECORDED_CALL, RECORDED_LINE, STEP_PREFIX, element_bytes
from proftui.parsers.probe import Probe
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Events, Fields, args_of
from proftui.parsers.readers.chrome_json.flows import FLOW_ID, launches_by_flows
from proftui.parsers.readers.chrome_json.tracks import number_ops, number_threads

_FIELDS = Fields(
    labels={
        "name": "label",
        "device": "device",
        "Device Type": "memory_type",
        "Device Id": "memory_id",
        "wait_on_stream": "recorded_stream",
        "Collective name": "collective",
        "copy kind": "copy_kind",
        "src kind": "copy_from",
        "dst kind": "copy_to",
    },
    inputs={"Input Dims": "shapes", "Input dims": "shapes", "Input type": "dtypes", "Concrete Inputs": "scalars"},
    numbers={
        # No event has two of the keys that share a column, and one column is quicker to read than two.
        **dict.fromkeys(("correlation", "Sequence number", "Addr"), "correlation"),
        **dict.fromkeys(("wait_on_cuda_event_record_corr_id", "Total Reserved"), "recording_call"),
        **dict.fromkeys(("bytes", "Bytes"), "bytes"),
        "Total Allocated": "allocated",
    },
    only={"Concrete Inputs": re.compile("conv|attention")},  # strides and masks, for counting FLOPs
)
_ADVICE = {
    "work": "record with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]",
    "runs": "give torch.profiler.profile a schedule, and call its step() after each iteration",
    "memory": "record with profile_memory=True",
    "shapes": "record with record_shapes=True",
    "modules": "record with with_stack=True",
}
_ADVICE_FOR_RECORD = {
    "work": "record with --skip 0 if the script is short, and check that no other profiler holds the GPU",
    "memory": "record with --memory",
}
_MEMORY_DEVICES = {
    "0": "cpu",
    "1": "cuda",
    "6": "hip",
    "12": "xpu",
    "13": "mps",
    "15": "hpu",
    "19": "mtia",
    "20": "privateuse1",
}
_TELLING = ("cpu_op", "Operator", "user_annotation", "python_function", "cuda_runtime", "gpu_memcpy", "ac2g")
_STREAM_SYNC_TRACKS = 1_000_000  # newer versions draw a stream's waits this far from it
_IS_HOST = pl.col("kind").is_in([kind.value for kind in Kind])
_IS_STEP = pl.col("name").str.starts_with(STEP_PREFIX) & (pl.col("kind") == Kind.ANNOTATION.value)
_RECORDED_FRAME = f"^({RECORDED_LINE}|{RECORDED_CALL})"
_STREAM = pl.col("tid").str.extract(r"(\d+)").cast(pl.Int64, strict=False)
_JOB_KEY = re.compile(rb'"distributedInfo"\s*:\s*\{')
_TAIL_BYTES = 4 << 20
_LAUNCH_ARGS = {
    "grid": "grid",
    "block": "block",
    "registers per thread": "registers",
    "shared memory": "shared memory",
    "est. achieved occupancy %": "occupancy %",
    "Collective name": "collective",
    "Group size": "group size",
}


def recognises(probe: Probe) -> bool:
    if not probe.layout or not probe.sample:
        return False
    return b'"schemaVersion"' in probe.layout.head or any(
        args_of(event).get("name") == ASCEND_DEVICE
        or event.get("cat") in _TELLING
        or (event.get("cat") == "kernel" and "correlation" in str(event.get("args")))
        for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events = _read_events(probe)
    thread, threads = number_threads(events.signatures)
    signatures, old_device_numbers = number_devices(_with_telling_names(classify(events.signatures)).hstack([thread]))
    events = replace(events, signatures=signatures)
    _warn_of_unread(events, probe.context.warnings)
    metadata = replace(_metadata(events.header), accelerator=accelerator_of(signatures))
    if recorded := read_recorded(events.header, probe.context):
        metadata = replace(metadata, recorded=recorded, advice=_ADVICE | _ADVICE_FOR_RECORD)
    memory = _memory(events, "[memory]")
    failed_allocations = _memory(events, "[OutOfMemory]")
    if (ranks := ranks_of(signatures)) is not None:
        events = _keep_ranks_apart(events, ranks)
        metadata = _of_merged_ranks(metadata, old_device_numbers)

    work = events.where(pl.col("kind").is_in([KERNEL, COPY]), device=pl.col("device"), stream=_STREAM)
    if _is_from_ascend(events):
        work = work.with_columns(correlation=launches_by_flows(events, events.where(_IS_HOST), work))
    runs = events.where(_IS_STEP, name=pl.col("name"), thread=pl.col("thread"))
    syncs = _syncs(events)
    spans, ops = _take_spans(events)
    return RawTrace(
        metadata,
        spans=spans,
        ops=ops,
        threads=threads,
        work=work.rename({"signature": "kernel", "ts_ns": "start_ns"}),
        kernels=signatures.select("name", is_memory=pl.col("kind") == COPY),
        runs=runs.rename({"ts_ns": "start_ns"}),
        memory=memory,
        failed_allocations=failed_allocations,
        syncs=syncs,
    )


def _with_telling_names(signatures: pl.DataFrame) -> pl.DataFrame:
    """Put into their names what two kinds of event say only in their arguments."""
    name = pl.col("name")
    ends = (pl.col(end).str.to_titlecase() for end in ("copy_from", "copy_to"))
    copy = pl.when(name == "Memcpy").then(pl.format("Memcpy {} ({} -> {})", "copy_kind", *ends))
    collective = pl.when(name == COLLECTIVE_RECORD).then(pl.format("{} ({})", name, "collective"))
    return signatures.with_columns(name=pl.coalesce(copy, collective, name))


def _is_from_ascend(events: Events) -> bool:
    return (events.signatures["label"] == ASCEND_DEVICE).any()


def _read_events(probe: Probe) -> Events:
    """Read the events. Ascend links its kernels only by flows, which are not worth reading in any other trace."""
    events = probe.events(_FIELDS)
    if _is_from_ascend(events):
        return probe.events_again(replace(_FIELDS, numbers={**_FIELDS.numbers, **FLOW_ID}, keeps_flows=True))
    return events


def _keep_ranks_apart(events: Events, ranks: pl.Series) -> Events:
    """Make correlation ids distinct in a file that merges several ranks. An operator's number is no such id."""
    signature = events.rows["signature"]
    is_call = events.signatures["kind"].ne_missing(Kind.OPERATOR.value)[signature]
    rank = pl.lit(ranks[signature])
    number = pl.col("correlation")
    rows = events.rows.with_columns(
        correlation=pl.when(is_call).then(within_process(number, rank)).otherwise(number),
        recording_call=within_process(pl.col("recording_call"), rank),
    )
    return replace(events, rows=rows)


def _of_merged_ranks(metadata: TraceMetadata, old_device_numbers: Mapping[int, int]) -> TraceMetadata:
    """Describe a file that is of no one rank, and whose devices may have been numbered anew."""
    renumbered = (
        replace(device, id=new) for new, old in old_device_numbers.items() if (device := metadata.device(old))
    )
    return replace(metadata, rank=None, devices=tuple(renumbered) or metadata.devices)


def _take_spans(events: Events) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the host's spans and their ops. This uses up the events, to save memory."""
    host = events.take(_IS_HOST, "signature", "inputs", "offset", "ts_ns", "dur_ns", "correlation")
    described = events.signatures.with_columns(
        written_as_operator=pl.col("cat").str.contains("(?i)^(operator|cpu_op)$") & ~_IS_STEP,
        is_users_line=pl.col("name").str.starts_with(RECORDED_LINE),
        name=pl.when(_IS_STEP).then(pl.lit(ANY_STEP)).otherwise(pl.col("name").str.replace(_RECORDED_FRAME, "")),
    )
    op, ops = number_ops(host, replace(events, signatures=described))
    is_operator = (events.signatures["kind"] == Kind.OPERATOR.value)[host["signature"]]
    number = pl.col("correlation")
    spans = host.select(
        "offset",
        "dur_ns",
        op,
        events.signatures["thread"][host["signature"]],
        start_ns="ts_ns",
        correlation="offset" if _is_from_ascend(events) else pl.when(~is_operator).then(number),
        sequence=pl.when(is_operator).then(number).cast(pl.UInt32, strict=False),
    )
    written = ops["dtypes"].unique()
    readable = written.str.replace_all(r'"|^\[|\]$', "").str.replace_all(",", ", ", literal=True)
    return spans, ops.with_columns(pl.col("dtypes").replace(written, readable))


def _memory(events: Events, name: str) -> pl.DataFrame:
    device_type = pl.col("memory_type").replace(_MEMORY_DEVICES).fill_null("unknown")
    device = pl.concat_str(device_type, ":" + pl.col("memory_id"), ignore_nulls=True).str.strip_suffix(":-1")
    memory = events.where(pl.col("name") == name, thread=pl.col("thread"), device=device.cast(pl.Categorical))
    return memory.rename({"ts_ns": "start_ns", "correlation": "address", "recording_call": "reserved"})


def _syncs(events: Events) -> pl.DataFrame:
    syncs = events.where(
        pl.col("cat") == "cuda_sync",
        device=pl.col("device"),
        stream=_STREAM % _STREAM_SYNC_TRACKS,
        recorded_stream=pl.col("recorded_stream").cast(pl.Int64, strict=False),
    )
    return syncs.rename({"correlation": "call"})


def _warn_of_unread(events: Events, warnings: ParseWarnings) -> None:
    if (events.signatures["cat"] == "cuda_profiler_range").any():
        warnings.warn(
            "this trace collected GPU counters, which replaces kernel times; record without counters for those"
        )
    events.warn_of_unknown(pl.col("kind").is_null(), warnings)


def _integer(holder: object, key: str) -> int | None:
    value = holder.get(key) if isinstance(holder, dict) else None
    return int(value) if isinstance(value, int | float) and abs(value) < 1 << 62 else None


def _metadata(header: dict[str, Any]) -> TraceMetadata:
    listed = header.get("deviceProperties") or header.get("computeProperties")
    job = header.get("distributedInfo")
    groups = job.get("pg_config") if isinstance(job, dict) else None
    return TraceMetadata(
        "PyTorch",
        framework=Framework.PYTORCH,
        merges_only_child=True,
        devices=tuple(
            Device(
                number,
                str(device.get("name", "")),
                compute_major=_integer(device, "computeMajor") or _integer(device, "major"),
                compute_units=_integer(device, "numSms"),
                memory_bytes=_integer(device, "totalGlobalMem"),
            )
            for device in (listed if isinstance(listed, list) else [])
            if (number := _integer(device, "id")) is not None
        ),
        rank=_integer(job, "rank"),
        world_size=_integer(job, "world_size"),
        process_groups={
            str(group.get("pg_name")): size
            for group in (groups if isinstance(groups, list) else [])
            if (size := _integer(group, "pg_size"))
        },
        clock_base_ns=_integer(header, "baseTimeNanoseconds") or 0,
        advice=_ADVICE,
    )


def rank_of(source: Source) -> tuple[int | None, int | None]:
    """Read the rank and the world size without loading the trace. They may stand before the events or after them."""
    text, job = source.head, None
    if not _JOB_KEY.search(text):
        if source.is_plain:
            text = source.read_at(max(0, source.size - _TAIL_BYTES), _TAIL_BYTES)
        else:
            for chunk in source.chunks(_TAIL_BYTES):
                text = text[-_TAIL_BYTES:] + chunk
    if key := _JOB_KEY.search(text):
        with suppress(json_repair.ScanError):
            job = json_repair.scan(text, key.end() - 1).value()
    return _integer(job, "rank"), _integer(job, "world_size")


def read_args(source: Source, offset: int) -> EventArgs:
    args, messages = reader.read_args(source, offset).written, {}
    size = element_bytes(str(args.get("dtype")))
    for key, label in (("In msg nelems", "message in"), ("Out msg nelems", "message out")):
        if type(count := args.get(key)) is int:
            elements = f"{count:,} {args.get('dtype', 'elements')}"
            messages[label] = f"{format_bytes(count * size)} ({elements})" if size else elements
    kernel = args.get("kernel")
    return EventArgs(
        args,
        {label: args[key] for key, label in _LAUNCH_ARGS.items() if key in args},
        messages,
        strides=args.get("Input Strides"),
        kernel=kernel if isinstance(kernel, str) else None,
        collective=_collective(args, size),
    )


def _collective(args: Mapping[str, Any], element_size: int | None) -> Collective | None:
    if not isinstance(name := args.get("Collective name"), str) or name == "wait":
        return None
    counts = [count for key in ("In msg nelems", "Out msg nelems") if (count := _integer(args, key)) is not None]
    size = max(counts) * element_size if counts and element_size and 0 <= max(counts) < 1 << 56 else None
    group, members = (str(args[key]) if key in args else None for key in ("Process Group Name", "Process Group Ranks"))
    is_shared = name not in ("send", "recv")  # each rank counts those for itself
    sequence = _integer(args, "Seq") if is_shared else None
    return Collective(name, _integer(args, "Group size"), size, group, members, sequence)


FORMAT = Format(recognises, parse, read_args=read_args, rank_of=rank_of)
