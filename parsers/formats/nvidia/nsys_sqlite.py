"""The SQLite export of Nsight Systems: kernels, copies, CUDA calls and NVTX ranges."""

import re

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.formats.pytorch import torch_ranges
from proftui.parsers.io.context import LoadContext
from proftui.parsers.model import Device, Kind, RawTrace, TraceMetadata
from proftui.parsers.model.links import within_process
from proftui.parsers.model.polars_utils import factorize, factorize_rows
from proftui.parsers.names import ANY_STEP, STEP_PREFIX, WHOLE_REPLAY
from proftui.parsers.probe import Probe
from proftui.parsers.readers.sqlite import Database

_KERNEL, _MEMCPY, _MEMSET, _RUNTIME, _GRAPH = (
    f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "GRAPH_TRACE")
)
_SYNC = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
_EVENT = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
_STREAM_SYNC = 3
_NVTX = "NVTX_EVENTS"
_ABOUT = ("TARGET_INFO_GPU", "TARGET_INFO_CUDA_DEVICE", "TARGET_INFO_SESSION_START_TIME")
TABLES = (_KERNEL, _MEMCPY, _MEMSET, _RUNTIME, _GRAPH, _SYNC, _EVENT, _NVTX, "StringIds", "ThreadNames", *_ABOUT)
"""All that is read. A report's other tables are not even exported."""
_COPY_KINDS = "HtoD DtoH HtoA AtoH AtoA AtoD DtoA DtoD HtoH PtoP HtoD DtoH DtoD"  # the last three: unified memory
_DIRECTIONS = dict(enumerate(_COPY_KINDS.split(), 1))
_MEMORY_KINDS = dict(enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static")))
_RANGES = "eventType IN (59, 60, 70, 71)"  # push-pop and start-end, recorded or imported
_ADVICE = {
    "work": "record with `nsys profile --trace=cuda,nvtx --cuda-graph-trace=node`",
    "runs": f'wrap each iteration in an NVTX range named "{STEP_PREFIX}N"',
    "shapes": "run the model under torch.autograd.profiler.emit_nvtx(record_shapes=True)",
}


def recognises(probe: Probe) -> bool:
    return probe.database is not None and "StringIds" in probe.database.tables


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    assert probe.database is not None
    with probe.database as database:
        database.expect(_KERNEL, _MEMCPY, _MEMSET, _RUNTIME, _NVTX, _GRAPH)
        strings = dict(database.read("StringIds", id="id", value_text="value").drop_nulls().iter_rows())
        parts = _kernels(database, strings), _copies(database), _memsets(database), _replays(database, context)
        work = pl.concat(parts, how="diagonal_relaxed")
        spans = pl.concat([_calls(database, strings), _ranges(database, strings, context)], how="diagonal_relaxed")
        if work.is_empty() and spans.is_empty():
            raise context.error(f"this recording has no kernels, CUDA calls or NVTX ranges; {_ADVICE['work']}")
        syncs = _syncs(database, work)
        work, devices = _place_on_gpus(database, work)
        syncs = syncs.with_columns(work["device"][syncs["work"]])
        session = database.read("TARGET_INFO_SESSION_START_TIME", base="utcEpochNs")["base"]
        thread, threads = _number_threads(database, spans["global_id"], strings)

    # Where one side names no process, correlations are all there is to go by.
    has_processes = not work["global_id"].has_nulls() and not spans["global_id"].has_nulls()
    process = _pid(pl.col("global_id") * int(has_processes))
    correlation = within_process(pl.col("correlation"), process)
    name = pl.col("name")
    spans = spans.with_columns(correlation=correlation, thread=thread)
    kernel, kernels = factorize_rows(work.select("name", "is_memory"))
    return RawTrace(
        TraceMetadata("Nsight Systems", devices, clock_base_ns=next(iter(session), None) or 0, advice=_ADVICE),
        spans=spans.with_columns(name.str.replace(rf"^{STEP_PREFIX}[0-9]+$", ANY_STEP)),
        threads=threads,
        work=work.drop("name").with_columns(correlation=correlation, kernel=kernel),
        kernels=kernels,
        syncs=syncs.with_columns(call=correlation, recording_call=within_process(pl.col("recording_call"), process)),
        runs=spans.filter(name.str.starts_with(STEP_PREFIX)),
    )


def _pid(global_id: pl.Expr) -> pl.Expr:
    return global_id // (1 << 24) & 0xFFFFFF


def _events(database: Database, table: str, where: str = "1", **columns: str) -> pl.DataFrame:
    events = database.read(table, where, {}, start_ns="start", end_ns="end", **columns)
    return events.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns")).drop("end_ns")


def _work(database: Database, table: str, **columns: str) -> pl.DataFrame:
    columns |= {"device": "deviceId", "stream": "streamId", "correlation": "correlationId", "global_id": "globalPid"}
    return _events(database, table, "1", **columns)


def _named(column: str, names: dict[int, str]) -> pl.Expr:
    return pl.col(column).replace_strict(names, default=None, return_dtype=pl.String)


def _kernels(database: Database, strings: dict[int, str]) -> pl.DataFrame:
    kernels = _work(database, _KERNEL, name="demangledName shortName mangledName name")
    return kernels.with_columns(name=_named("name", strings), is_memory=False)


def _copies(database: Database) -> pl.DataFrame:
    copies = _work(database, _MEMCPY, bytes="bytes", way="copyKind", origin="srcKind", target="dstKind")
    route = pl.format("({} -> {})", _named("origin", _MEMORY_KINDS), _named("target", _MEMORY_KINDS))
    name = pl.concat_str(pl.lit("Memcpy"), _named("way", _DIRECTIONS), route, separator=" ", ignore_nulls=True)
    return copies.with_columns(name=name, is_memory=True).drop("way", "origin", "target")


def _memsets(database: Database) -> pl.DataFrame:
    memsets = _work(database, _MEMSET, bytes="bytes", target="memKind")
    name = pl.format("Memset ({})", _named("target", _MEMORY_KINDS)).fill_null("Memset")
    return memsets.with_columns(name=name, is_memory=True).drop("target")


def _calls(database: Database, strings: dict[int, str]) -> pl.DataFrame:
    calls = _events(database, _RUNTIME, name="nameId", global_id="globalTid", correlation="correlationId")
    unversioned = {key: re.sub(r"_v[0-9]{4,}$", "", name) for key, name in strings.items()}
    return calls.with_columns(name=_named("name", unversioned), kind=pl.lit(Kind.RUNTIME.value))


def _syncs(database: Database, work: pl.DataFrame) -> pl.DataFrame:
    """Read which stream or event each call waited for. `work` is some work of that stream, for its device."""
    columns = {"global_id": "globalPid", "event": "eventId"}
    syncs = database.read(_SYNC, "1", {}, correlation="correlationId", stream="streamId", type="syncType", **columns)
    records = database.read(_EVENT, "1", {}, recording_call="correlationId", recorded_stream="streamId", **columns)
    # An event may be recorded many times. A wait is for the last time before it.
    syncs = (
        syncs.drop_nulls("correlation")
        .sort("correlation")
        .join_asof(
            records.drop_nulls("recording_call").sort("recording_call"),
            left_on="correlation",
            right_on="recording_call",
            by=list(columns),
            check_sortedness=False,
        )
    )
    syncs = syncs.filter((pl.col("type") == _STREAM_SYNC) | pl.col("recording_call").is_not_null())
    streams = work.select("global_id", awaited="stream").with_row_index("work").unique(["global_id", "awaited"])
    syncs = syncs.with_columns(
        awaited=pl.when(pl.col("type") == _STREAM_SYNC).then("stream").otherwise("recorded_stream")
    )
    return syncs.join(streams, ["global_id", "awaited"], "left", nulls_equal=True)


def _ranges(database: Database, strings: dict[int, str], context: LoadContext) -> pl.DataFrame:
    where = _RANGES if "eventType" in database.columns(_NVTX) else '"end" IS NOT NULL'
    ranges = _events(
        database, _NVTX, where, own_text="text", text="textId", global_id="globalTid", ended_on="endGlobalTid"
    )
    start, name = pl.col("start_ns"), pl.col("name")
    if is_open := ranges["dur_ns"].null_count():  # nsys's own reports end them so too
        last = pl.max_horizontal(start.max(), (start + pl.col("dur_ns")).max())
        ranges = ranges.with_columns(pl.col("dur_ns").fill_null(last - start))
        context.warnings.count("an NVTX range that was open when recording stopped ends at the last NVTX time", is_open)
    changes_thread = (pl.col("ended_on") != pl.col("global_id")).fill_null(False)
    return (
        ranges.with_columns(name=pl.coalesce(pl.col("own_text").cast(pl.String), _named("text", strings)))
        .with_columns(
            torch_ranges.plain_name(name),
            shapes=torch_ranges.shapes(name),
            kind=pl.when(changes_thread)
            .then(pl.lit(Kind.ASYNC.value))
            .when(torch_ranges.is_operator(name))
            .then(pl.lit(Kind.OPERATOR.value))
            .otherwise(pl.lit(Kind.ANNOTATION.value)),
        )
        .drop("own_text", "text", "ended_on")
    )


def _number_threads(
    database: Database, global_ids: pl.Series, strings: dict[int, str]
) -> tuple[pl.Series, pl.DataFrame]:
    thread, firsts = factorize(global_ids.fill_null(0))
    labels = database.read("ThreadNames", global_id="globalTid", label="nameId")
    threads = (
        global_ids[firsts]
        .to_frame()
        .join(labels.unique("global_id", keep="last"), "global_id", "left", maintain_order="left")
    )
    global_id = pl.col("global_id")
    return thread, threads.select(pid=_pid(global_id), tid=global_id & 0xFFFFFF, label=_named("label", strings))


def _place_on_gpus(database: Database, work: pl.DataFrame) -> tuple[pl.DataFrame, tuple[Device, ...]]:
    """Processes that each see one GPU all call it 0. The machine's own numbers then tell them apart."""
    seen = database.read("TARGET_INFO_CUDA_DEVICE", pid="pid", device="cudaId", gpu="gpuId")
    work = work.with_columns(pl.col("device").fill_null(0), pid=_pid(pl.col("global_id")))
    seen = seen.drop_nulls().unique(["pid", "device"]).join(work.select("pid", "device"), ["pid", "device"], "semi")
    gpus = dict(seen.select("device", "gpu").iter_rows())
    if seen.n_unique(["device", "gpu"]) > len(gpus):
        work = work.join(seen, ["pid", "device"], "left", maintain_order="left")
        work, gpus = work.with_columns(device=pl.coalesce("gpu", "device")), {}
    described = database.read("TARGET_INFO_GPU", id="id", name_text="name", major="computeMajor")
    models = {gpu: (name or "", major) for gpu, name, major in described.iter_rows()}
    used = work["device"].unique().sort()
    return work, tuple(Device(each, *model) for each in used if (model := models.get(gpus.get(each, each))))


def _replays(database: Database, context: LoadContext) -> pl.DataFrame:
    """By default nsys times each replay of a graph as a whole."""
    if len(replays := _work(database, _GRAPH)):
        context.warnings.warn(
            f"the kernels of CUDA graphs were not recorded, so each of {len(replays):,} replays counts as one kernel, "
            "with any gaps inside it; record with `nsys profile --cuda-graph-trace=node`"
        )
    return replays.with_columns(name=pl.lit(WHOLE_REPLAY), is_memory=False)


FORMAT = Format(recognises, parse)
