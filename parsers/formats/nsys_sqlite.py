"""The SQLite export of Nsight Systems: kernels, copies, CUDA calls and NVTX ranges."""

import polars as pl

from proftui.parsers.database import Database, Selection, open_database, tables_of, within_process
from proftui.parsers.draft import Draft
from proftui.parsers.frames import number_rows, number_values
from proftui.parsers.probe import Probe
from proftui.parsers.reading import Reading
from proftui.parsers.trace import ANY_STEP, About, Device, Kind

_KERNEL, _MEMCPY, _MEMSET, _RUNTIME, _GRAPH = (
    f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "GRAPH_TRACE")
)
_NVTX = "NVTX_EVENTS"
_COPY_KINDS = "HtoD DtoH HtoA AtoH AtoA AtoD DtoA DtoD HtoH PtoP HtoD DtoH DtoD"  # the last three: unified memory
_DIRECTIONS = dict(enumerate(_COPY_KINDS.split(), 1))
_MEMORY_KINDS = dict(enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static")))
_RANGES = "eventType IN (59, 60, 70, 71)"  # push-pop and start-end, recorded or imported
_TORCH_DETAILS = r", (?:seq|op_id|sizes|input_op_ids|stashed seq) ?=.*$"  # emit_nvtx makes each name unique
_STEP = "ProfilerStep#"
_ADVICE = {
    "work": "record with `nsys profile --trace=cuda,nvtx --cuda-graph-trace=node`",
    "runs": f'wrap each iteration in an NVTX range named "{_STEP}N"',
    "shapes": "run the model under torch.autograd.profiler.emit_nvtx(record_shapes=True)",
}


def recognises(probe: Probe) -> bool:
    return "StringIds" in tables_of(probe)


def parse(probe: Probe) -> Draft:
    reading = probe.reading
    with open_database(probe) as database:
        database.expect(reading, _KERNEL, _MEMCPY, _MEMSET, _RUNTIME, _NVTX)
        strings = database.read("StringIds", {"id": ("id", pl.Int64), "value": ("value", pl.String)})
        strings = strings.drop_nulls().unique("id")
        work = pl.concat([_kernels(database, strings), _copies(database), _memsets(database)], how="diagonal_relaxed")
        spans = pl.concat([_calls(database, strings), _ranges(database, strings)], how="diagonal_relaxed")
        _warn_of_graphs(database, reading)
        if work.is_empty() and spans.is_empty():
            raise reading.refusal(f"this export has no kernels, CUDA calls or NVTX ranges; {_ADVICE['work']}")
        work, devices = _place_on_gpus(database, work)
        session = _integers(database, "TARGET_INFO_SESSION_START_TIME", base="utcEpochNs")["base"]
        thread, threads = _number_threads(database, spans["global_id"], strings)

    # Where one side names no process, correlations are all there is to go by.
    has_processes = not work["global_id"].has_nulls() and not spans["global_id"].has_nulls()
    correlation = within_process(pl.col("correlation"), _pid(pl.col("global_id") * int(has_processes)))
    name = pl.col("name")
    spans = spans.with_columns(correlation=correlation, thread=thread)
    kernel, kernels = number_rows(work.select("name", "is_memory"))
    return Draft(
        About("Nsight Systems", devices, clock_base_ns=next(iter(session), None) or 0, advice=_ADVICE),
        spans=spans.with_columns(name.str.replace(rf"^{_STEP}[0-9]+$", ANY_STEP)),
        threads=threads,
        work=work.drop("name").with_columns(correlation=correlation, kernel=kernel),
        kernels=kernels,
        runs=spans.filter(name.str.starts_with(_STEP)),
    )


def _pid(global_id: pl.Expr) -> pl.Expr:
    return global_id // (1 << 24) & 0xFFFFFF


def _integers(database: Database, table: str, **columns: str) -> pl.DataFrame:
    return database.read(table, {name: (database.column(table, sql), pl.Int64) for name, sql in columns.items()})


def _events(
    database: Database, table: str, more: Selection | None = None, where: str = "1", **columns: str
) -> pl.DataFrame:
    integers = {"start_ns": "start", "end_ns": "end", **columns}
    selection = {name: (database.column(table, *sql.split()), pl.Int64) for name, sql in integers.items()}
    events = database.read(table, {**selection, **(more or {})}, where)
    return events.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns")).drop("end_ns")


def _work(database: Database, table: str, **columns: str) -> pl.DataFrame:
    return _events(
        database,
        table,
        None,
        "1",
        device="deviceId",
        stream="streamId",
        correlation="correlationId",
        global_id="globalPid",
        **columns,
    )


def _text(column: str, strings: pl.DataFrame) -> pl.Expr:
    return _named(column, dict(zip(strings["id"], strings["value"], strict=True)))


def _named(column: str, names: dict[int, str]) -> pl.Expr:
    return pl.col(column).replace_strict(names, default=None, return_dtype=pl.String)


def _kernels(database: Database, strings: pl.DataFrame) -> pl.DataFrame:
    kernels = _work(database, _KERNEL, name="demangledName shortName mangledName name")
    return kernels.with_columns(name=_text("name", strings), is_memory=False)


def _copies(database: Database) -> pl.DataFrame:
    copies = _work(database, _MEMCPY, bytes="bytes", way="copyKind", origin="srcKind", target="dstKind")
    route = pl.format("({} -> {})", _named("origin", _MEMORY_KINDS), _named("target", _MEMORY_KINDS))
    name = pl.concat_str(pl.lit("Memcpy"), _named("way", _DIRECTIONS), route, separator=" ", ignore_nulls=True)
    return copies.with_columns(name=name, is_memory=True).drop("way", "origin", "target")


def _memsets(database: Database) -> pl.DataFrame:
    memsets = _work(database, _MEMSET, bytes="bytes", target="memKind")
    name = pl.format("Memset ({})", _named("target", _MEMORY_KINDS)).fill_null("Memset")
    return memsets.with_columns(name=name, is_memory=True).drop("target")


def _calls(database: Database, strings: pl.DataFrame) -> pl.DataFrame:
    calls = _events(database, _RUNTIME, name="nameId", global_id="globalTid", correlation="correlationId")
    unversioned = strings.with_columns(pl.col("value").str.replace(r"_v[0-9]{4,}$", ""))
    return calls.with_columns(name=_text("name", unversioned), kind=pl.lit(Kind.RUNTIME.value))


def _ranges(database: Database, strings: pl.DataFrame) -> pl.DataFrame:
    ranges = _events(
        database,
        _NVTX,
        {"name": (database.column(_NVTX, "text"), pl.String)},
        _RANGES if "eventType" in database.columns(_NVTX) else '"end" IS NOT NULL',
        text="textId",
        global_id="globalTid",
        ended_on="endGlobalTid",
    )
    name = pl.col("name")
    is_operator = name.str.contains(_TORCH_DETAILS) & name.str.contains(r"::|Backward")
    changes_thread = (pl.col("ended_on") != pl.col("global_id")).fill_null(False)
    return (
        ranges.with_columns(name.fill_null(_text("text", strings)))
        .with_columns(
            name.str.replace(_TORCH_DETAILS, ""),
            shapes=name.str.extract(r", sizes = (\[[\[\]0-9, ]*\])").str.replace_all(" ", "", literal=True),
            kind=pl.when(changes_thread)
            .then(pl.lit(Kind.ASYNC.value))
            .when(is_operator)
            .then(pl.lit(Kind.OPERATOR.value))
            .otherwise(pl.lit(Kind.ANNOTATION.value)),
        )
        .drop("text", "ended_on")
    )


def _number_threads(database: Database, global_ids: pl.Series, strings: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    thread, firsts = number_values(global_ids.fill_null(0))
    labels = _integers(database, "ThreadNames", global_id="globalTid", label="nameId")
    threads = (
        global_ids[firsts]
        .to_frame()
        .join(labels.unique("global_id", keep="last"), "global_id", "left", maintain_order="left")
    )
    global_id = pl.col("global_id")
    return thread, threads.select(pid=_pid(global_id), tid=global_id & 0xFFFFFF, label=_text("label", strings))


def _place_on_gpus(database: Database, work: pl.DataFrame) -> tuple[pl.DataFrame, tuple[Device, ...]]:
    """Processes that each see one GPU all call it 0. The machine's own numbers then tell them apart."""
    seen = _integers(database, "TARGET_INFO_CUDA_DEVICE", pid="pid", device="cudaId", gpu="gpuId")
    work = work.with_columns(pl.col("device").fill_null(0), pid=_pid(pl.col("global_id")))
    seen = seen.drop_nulls().unique(["pid", "device"]).join(work.select("pid", "device"), ["pid", "device"], "semi")
    gpus = dict(seen.select("device", "gpu").iter_rows())
    if seen.n_unique(["device", "gpu"]) > len(gpus):
        work = work.join(seen, ["pid", "device"], "left", maintain_order="left")
        work, gpus = work.with_columns(device=pl.coalesce("gpu", "device")), {}
    table = "TARGET_INFO_GPU"
    described = database.read(
        table,
        {
            "id": (database.column(table, "id"), pl.Int64),
            "name": (database.column(table, "name"), pl.String),
            "major": (database.column(table, "computeMajor"), pl.Int64),
        },
    )
    models = {gpu: (name or "", major) for gpu, name, major in described.iter_rows()}
    used = work["device"].unique().sort()
    return work, tuple(Device(each, *model) for each in used if (model := models.get(gpus.get(each, each))))


def _warn_of_graphs(database: Database, reading: Reading) -> None:
    if len(replays := _events(database, _GRAPH)):
        reading.notices.say(
            f"the kernels of CUDA graphs were not recorded ({len(replays):,} replayed, for "
            f"{int(replays['dur_ns'].sum()) / 1e6:,.3f} ms), so kernel time and utilisation are too low; "
            "record with `nsys profile --cuda-graph-trace=node`"
        )
