"""The JSON of rocprofv3: for each process, tables of names and lists of records that refer to them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Device, Kind, RawTrace, TraceMetadata
from proftui.parsers.names import COUNTERS_SERIALISE
from proftui.parsers.probe import Probe
from proftui.parsers.readers.json_records import Batch, RecordReader

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"rocprofiler-sdk-tool"\s*:')
_CLOSING = re.compile(rb"[}\]]\s*\}\s*\]\s*\}\s*\Z")
_ADVICE = {"work": "record with rocprofv3 --kernel-trace or --runtime-trace"}
_GPU = 2
_IDS_PER_PROCESS = 1 << 44


def _number(key: str, inner_key: str | None = None) -> pl.Expr:
    """Null where damaged. A search does not mind damage elsewhere in the record, as a JSON parser would."""
    inner = rf'\{{[^{{}}]*?"{inner_key}"\s*:\s*' if inner_key else ""
    found = pl.col("text").str.extract(rf'"{key}"\s*:\s*{inner}(-?\d+)\s*(?:\}}|,\s*")')
    return found.cast(pl.Int64, strict=False)


def _string(*keys: str) -> pl.Expr:
    return pl.coalesce(pl.col("text").str.json_path_match(f"$.{key}").replace("", None) for key in keys)


_TIMED = {
    "offset": pl.col("offset"),
    "start_ns": _number("start_timestamp"),
    "end_ns": _number("end_timestamp"),
    "correlation": _number("correlation_id", "internal"),
}
_CALL = {**_TIMED, "domain": _number("kind"), "operation": _number("operation"), "tid": _number("thread_id")}
_DISPATCH = {
    **_TIMED,
    "kernel_id": _number("kernel_id"),
    "agent": _number("agent_id", "handle"),
    "stream": pl.coalesce(_number("stream_id", "handle"), _number("queue_id", "handle")),
}
_APIS = ("hip_api", "hsa_api", "rccl_api", "rocdecode_api", "rocjpeg_api")
_LISTS: Mapping[str, Mapping[str, pl.Expr]] = {
    "agents": {
        "agent": _number("id", "handle"),
        "type": _string("type").cast(pl.Int64, strict=False),  # a search could find that of a cache
        "device": _number("logical_node_id"),
        "name": _string("product_name", "name"),
    },
    "kernel_symbols": {
        "kernel_id": _number("kernel_id"),
        "name": _string("formatted_kernel_name", "demangled_kernel_name", "kernel_name"),
    },
    "buffer_records": {"operations": _string("operations")},  # the list under `strings`, indexed by domain
    "kernel_dispatch": _DISPATCH,
    "counter_collection": _DISPATCH,
    "memory_copy": {
        **_CALL,
        "source": _number("src_agent_id", "handle"),
        "target": _number("dst_agent_id", "handle"),
        "stream": _number("stream_id", "handle"),
        "bytes": _number("bytes"),
    },
    "marker_api": {**_CALL, "key": _number("key"), "message": _string("value")},  # two lists share this name
    **dict.fromkeys(_APIS, _CALL),
}


@dataclass
class _Process:
    number: int
    pid: str | None = None
    batches: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def take(self, batch: Batch) -> None:
        if batch.key == "pid":
            self.pid = self.pid or batch.records["text"][0]
        elif batch.key in _LISTS:
            self.batches.setdefault(batch.key, []).append(batch.records.select(**_LISTS[batch.key]))

    def table(self, key: str) -> pl.DataFrame:
        empty = pl.DataFrame(schema={"offset": pl.Int64, "text": pl.String})
        return pl.concat(self.batches.pop(key, [empty.select(**_LISTS[key])]))

    def timed(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.drop_nulls("offset").with_columns(
            dur_ns=pl.col("end_ns") - pl.col("start_ns"),
            correlation=pl.col("correlation").replace(0, None) + self.number * _IDS_PER_PROCESS,
        )


def recognises(probe: Probe) -> bool:
    return bool(_OPENING.match(probe.head))


def parse(probe: Probe) -> RawTrace:
    spans: list[pl.DataFrame] = []
    work: list[pl.DataFrame] = []
    devices: dict[int, str] = {}
    for process in _read(probe.context):
        gpus, operations = _gpus(process), _operations(process)
        devices.update(gpus.select("device", pl.col("name").fill_null("")).iter_rows())
        gpus = gpus.drop("name")
        spans.append(_calls(process, operations))
        work += _kernels(process, gpus, probe.context.warnings), _copies(process, gpus, operations)
    return RawTrace(
        TraceMetadata(
            "rocprofv3", devices=tuple(Device(*device) for device in sorted(devices.items())), advice=_ADVICE
        ),
        spans=pl.concat(spans),
        work=pl.concat(work, how="diagonal"),
    )


def _read(context: LoadContext) -> list[_Process]:
    reader = RecordReader(context, _LISTS, scalars=("metadata", "pid"))
    processes, count = [_Process(0)], 0
    for batch in reader:
        if batch.key == "metadata" and processes[-1].pid:
            processes.append(_Process(len(processes)))
        processes[-1].take(batch)
        count += len(batch.records)
        context.expect_events(count / context.share_read)
    if not _CLOSING.search(reader.tail):
        context.warnings.cut_short(
            "the file is cut short, or damaged at its end: only the whole records before that point were read"
        )
    return processes


def _gpus(process: _Process) -> pl.DataFrame:
    """Numbered as in rocprofv3's other outputs, where the CPUs count too."""
    agents = process.table("agents").with_columns(pl.col("device").fill_null(pl.int_range(pl.len())))
    return agents.filter(pl.col("type") == _GPU).unique("agent", maintain_order=True).drop("type")


def _operations(process: _Process) -> pl.DataFrame:
    names = pl.col("operations").str.extract_all(r'"[^"]*"')
    return (
        process.table("buffer_records")
        .select(domain=pl.int_range(pl.len()), operation=pl.int_ranges(names.list.len()), name=names)
        .explode("operation", "name", empty_as_null=False, keep_nulls=False)
        .with_columns(pl.col("name").str.strip_chars('"'))
    )


def _named(records: pl.DataFrame, operations: pl.DataFrame, what: str) -> pl.DataFrame:
    named = records.join(operations, ["domain", "operation"], "left", maintain_order="left")
    return named.with_columns(pl.col("name").fill_null(pl.format(f"{what} {{}}", "operation")))


def _calls(process: _Process, operations: pl.DataFrame) -> pl.DataFrame:
    name = pl.col("name")
    calls = [_named(process.table(api), operations, api).with_columns(kind=pl.lit(Kind.RUNTIME.value)) for api in _APIS]
    markers = process.table("marker_api")
    messages = markers.select("message", correlation="key").drop_nulls().unique("correlation")
    markers = _named(markers.filter(pl.col("key").is_null()).select(*_CALL), operations, "range")
    may_cross_threads = name.str.contains("RangeStart|ProcessRange")
    ranges = (
        markers.filter(~name.str.contains("^roctx(Mark|Profiler|Name|Get)").fill_null(False))
        .join(messages, "correlation", "left", maintain_order="left")
        .select(
            *_CALL,
            name=pl.coalesce("message", name),
            kind=pl.when(may_cross_threads).then(pl.lit(Kind.ASYNC.value)).otherwise(pl.lit(Kind.ANNOTATION.value)),
        )
    )
    spans = process.timed(pl.concat([*calls, ranges]))
    return spans.with_columns(pl.col("tid").cast(pl.String), pid=pl.lit(process.pid, pl.String))


def _kernels(process: _Process, gpus: pl.DataFrame, warnings: ParseWarnings) -> pl.DataFrame:
    dispatches, counted = process.table("kernel_dispatch"), process.table("counter_collection")
    if len(counted):
        warnings.warn(COUNTERS_SERIALISE)
    symbols = process.table("kernel_symbols").drop_nulls().unique("kernel_id", keep="last")
    kernels = (
        process.timed(dispatches if len(dispatches) else counted)
        .join(symbols, "kernel_id", "left", maintain_order="left")
        .join(gpus, "agent", "left", maintain_order="left")
    )
    for column, message in (
        ("name", "a kernel with no symbol is named by its id"),
        ("device", "a kernel's GPU is not among the agents, so its device is unknown"),
    ):
        warnings.count_events(message, kernels["offset"].filter(kernels[column].is_null()))
    return kernels.with_columns(pl.col("name").fill_null(pl.format("kernel {}", "kernel_id")), is_memory=False)


def _copies(process: _Process, gpus: pl.DataFrame, operations: pl.DataFrame) -> pl.DataFrame:
    """A copy between two GPUs counts on the one that it reads. One within the host is no device work."""
    copies = _named(process.timed(process.table("memory_copy")), operations, "MEMORY_COPY")
    source, target = (
        pl.col(end).replace_strict(gpus["agent"], gpus["device"], default=None, return_dtype=pl.Int64)
        for end in ("source", "target")
    )
    within_host = pl.col("name").str.ends_with("HOST_TO_HOST").fill_null(False)
    return copies.filter(~within_host).with_columns(device=pl.coalesce(source, target), is_memory=True)


FORMAT = Format(recognises, parse)
