"""rocpd, the SQLite database of rocprofv3. Its views are read: the tables under them change by revision."""

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.formats.pytorch import torch_ranges
from proftui.parsers.model import Device, Kind, RawTrace, TraceMetadata
from proftui.parsers.model.links import within_process
from proftui.parsers.model.polars_utils import factorize_rows
from proftui.parsers.names import ANY_STEP, COUNTERS_SERIALISE, STEP_PREFIX
from proftui.parsers.probe import Probe
from proftui.parsers.readers.sqlite import Database

_DISPATCHES = "rocpd_kernel_dispatch"
_ADVICE = {"work": "record with `rocprofv3 --kernel-trace --memory-copy-trace`"}


def recognises(probe: Probe) -> bool:
    return probe.database is not None and any(table.startswith(_DISPATCHES) for table in probe.database.tables)


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    assert probe.database is not None
    with probe.database as database:
        if not {"name", "start"} <= database.columns("kernels"):
            raise context.error(
                "this rocpd database has no `kernels` view with names and times; "
                "run `rocpd convert -i FILE --output-format csv` and open the kernel trace"
            )
        database.expect(_DISPATCHES, "rocpd_memory_copy", "rocpd_region")
        kernels, copies, regions = _kernels(database), _copies(database), _regions(database)
        context.warnings.count(
            "a dispatch whose kernel, agent or thread is not in the database was left out",
            max(database.count(_DISPATCHES) - len(kernels), 0),
        )
        if database.count("rocpd_pmc_event"):
            context.warnings.warn(COUNTERS_SERIALISE)
        devices = _devices(database)
    work = pl.concat([kernels, copies], how="diagonal_relaxed")
    if work.is_empty() and regions.is_empty():
        raise context.error(f"this rocpd database has no kernels or API calls; {_ADVICE['work']}")
    kernel, names = factorize_rows(work.select("name", "is_memory"))
    used = set(work["device"].unique())
    thread, threads = factorize_rows(regions.select(pl.col("pid", "tid").cast(pl.String)))
    regions = regions.with_columns(thread=thread)
    name = pl.col("name")
    return RawTrace(
        TraceMetadata("rocprofv3", tuple(device for device in devices if device.id in used), advice=_ADVICE),
        spans=regions.with_columns(name.str.replace(rf"^{STEP_PREFIX}\d+$", ANY_STEP)),
        threads=threads,
        runs=regions.filter(name.str.starts_with(STEP_PREFIX)),
        work=work.drop("name").with_columns(kernel=kernel),
        kernels=names,
    )


def _events(database: Database, view: str, sql: dict[str, str], **columns: str) -> pl.DataFrame:
    """A launch and its work share a `stack_id`; `corr_id` is a number that the application may set."""
    integers = {"start_ns": "start", "end_ns": "end", "pid": "pid", "correlation": "stack_id", **columns}
    if "end" not in database.columns(view):
        integers["dur_ns"] = "duration"
    events = database.read(view, "1", sql, name_text="name", **integers).rename({"name_text": "name"})
    if "dur_ns" not in events.columns:
        events = events.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns"))
    return events.with_columns(correlation=within_process(pl.col("correlation"), pl.col("pid"))).drop("end_ns")


def _kernels(database: Database) -> pl.DataFrame:
    device = "agent_abs_index agent_absolute_index agent_id"
    kernels = _events(database, "kernels", {}, device=device, stream="stream_id queue_id")
    return kernels.with_columns(pl.col("device").fill_null(0), is_memory=False)


def _copies(database: Database) -> pl.DataFrame:
    """A copy between two GPUs counts on the one that it reads. One within the host is no device work."""
    origin, target = (f"{end}_agent_abs_index {end}_agent_absolute_index" for end in ("src", "dst"))
    ends = {"origin_text": "src_agent_type", "origin": origin, "target": target}
    copies = _events(database, "memory_copies", {}, stream="stream_id queue_id", bytes="size", **ends)
    copies = copies.filter(~pl.col("name").cast(pl.String).str.ends_with("HOST_TO_HOST").fill_null(False))
    device = pl.when(pl.col("origin_text") == "CPU").then("target").otherwise("origin")
    return copies.with_columns(device=device.fill_null(0), is_memory=True).drop("origin", "target", "origin_text")


def _regions(database: Database) -> pl.DataFrame:
    """A ROCTx range may be named after the call that opened it, with its own text in `extdata`."""
    category, details = (database.column("regions", name) for name in ("category", "extdata"))
    is_marker = f"{category} LIKE '%MARKER%'"
    message = f"CASE WHEN {is_marker} AND json_valid({details}) THEN json_extract({details}, '$.message') END"
    regions = _events(database, "regions", {"is_marker": is_marker, "message_text": message}, tid="tid")
    is_range = pl.col("is_marker") == 1
    is_async = is_range & pl.col("name").cast(pl.String).str.contains(
        "^roctx(ProcessRange|RangeStart)"
    )  # need not nest
    written = pl.coalesce("message_text", "name").cast(pl.String)
    kind = (
        pl.when(is_async)
        .then(pl.lit(Kind.ASYNC.value))
        .when(is_range & torch_ranges.is_operator(written))
        .then(pl.lit(Kind.OPERATOR.value))
        .when(is_range)
        .then(pl.lit(Kind.ANNOTATION.value))
        .otherwise(pl.lit(Kind.RUNTIME.value))
    )
    return regions.with_columns(name=torch_ranges.plain_name(written), shapes=torch_ranges.shapes(written), kind=kind)


def _devices(database: Database) -> list[Device]:
    agents = database.read("rocpd_info_agent", id="absolute_index", name_text="product_name name")
    return [Device(*agent) for agent in agents.drop_nulls().unique("id").sort("id").iter_rows()]


FORMAT = Format(recognises, parse)
