"""rocpd, the SQLite database of rocprofv3. Its views are read: the tables under them change by revision."""

import polars as pl

from proftui.parsers.database import Database, Selection, open_database, tables_of, within_process
from proftui.parsers.draft import Draft
from proftui.parsers.frames import number_rows
from proftui.parsers.probe import Probe
from proftui.parsers.trace import About, Device, Kind

_DISPATCHES = "rocpd_kernel_dispatch"
_ADVICE = {"work": "record with `rocprofv3 --kernel-trace --memory-copy-trace`"}


def recognises(probe: Probe) -> bool:
    return any(table.startswith(_DISPATCHES) for table in tables_of(probe))


def parse(probe: Probe) -> Draft:
    reading = probe.reading
    with open_database(probe) as database:
        if not {"name", "start"} <= database.columns("kernels"):
            raise reading.refusal(
                "this rocpd database has no `kernels` view with names and times; "
                "run `rocpd convert -i FILE --output-format csv` and open the kernel trace"
            )
        database.expect(reading, _DISPATCHES, "rocpd_memory_copy", "rocpd_region")
        kernels, copies, regions = _kernels(database), _copies(database), _regions(database)
        reading.notices.count(
            "a dispatch whose kernel, agent or thread is not in the database was left out",
            max(database.count(_DISPATCHES) - len(kernels), 0),
        )
        devices = _devices(database)
    work = pl.concat([kernels, copies], how="diagonal_relaxed")
    if work.is_empty() and regions.is_empty():
        raise reading.refusal(f"this rocpd database has no kernels or API calls; {_ADVICE['work']}")
    kernel, names = number_rows(work.select("name", "is_memory"))
    used = set(work["device"].unique())
    return Draft(
        About("rocprofv3", tuple(device for device in devices if device.id in used), advice=_ADVICE),
        spans=regions,
        work=work.drop("name").with_columns(kernel=kernel),
        kernels=names,
    )


def _events(database: Database, view: str, more: Selection, **columns: str) -> pl.DataFrame:
    """A launch and its work share a `stack_id`; `corr_id` is a number that the application may set."""
    integers = {"start_ns": "start", "end_ns": "end", "pid": "pid", "correlation": "stack_id", **columns}
    if "end" not in database.columns(view):
        integers["dur_ns"] = "duration"
    selection = {name: (database.column(view, *sql.split()), pl.Int64) for name, sql in integers.items()}
    events = database.read(view, {"name": (database.column(view, "name"), pl.Categorical), **selection, **more})
    if "dur_ns" not in events.columns:
        events = events.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns"))
    return events.with_columns(correlation=within_process(pl.col("correlation"), pl.col("pid"))).drop("end_ns")


def _kernels(database: Database) -> pl.DataFrame:
    device = "agent_abs_index agent_absolute_index agent_id"
    kernels = _events(database, "kernels", {}, device=device, stream="queue_id stream_id")
    return kernels.with_columns(pl.col("device").fill_null(0), is_memory=False)


def _copies(database: Database) -> pl.DataFrame:
    """A copy between two GPUs counts on the one that it reads. One within the host is no device work."""
    view = "memory_copies"
    copies = _events(
        database,
        view,
        {"origin_type": (database.column(view, "src_agent_type"), pl.String)},
        origin="src_agent_abs_index src_agent_absolute_index",
        target="dst_agent_abs_index dst_agent_absolute_index",
        stream="queue_id stream_id",
        bytes="size",
    )
    copies = copies.filter(~pl.col("name").cast(pl.String).str.ends_with("HOST_TO_HOST").fill_null(False))
    device = pl.when(pl.col("origin_type") == "CPU").then("target").otherwise("origin")
    return copies.with_columns(device=device.fill_null(0), is_memory=True).drop("origin", "target", "origin_type")


def _regions(database: Database) -> pl.DataFrame:
    """A ROCTx range may be named after the call that opened it, with its own text in `extdata`."""
    category, details = (database.column("regions", name) for name in ("category", "extdata"))
    is_marker = f"{category} LIKE '%MARKER%'"
    message = f"CASE WHEN {is_marker} AND json_valid({details}) THEN json_extract({details}, '$.message') END"
    regions = _events(
        database,
        "regions",
        {"is_marker": (is_marker, pl.Int64), "message": (message, pl.Categorical)},
        tid="tid",
    )
    is_range = pl.col("is_marker") == 1
    return regions.with_columns(
        name=pl.coalesce("message", "name"),
        kind=pl.when(is_range).then(pl.lit(Kind.ANNOTATION.value)).otherwise(pl.lit(Kind.RUNTIME.value)),
    )


def _devices(database: Database) -> list[Device]:
    table = "rocpd_info_agent"
    agents = database.read(
        table,
        {
            "id": (database.column(table, "absolute_index"), pl.Int64),
            "name": (database.column(table, "product_name", "name"), pl.String),
        },
    )
    return [Device(*agent) for agent in agents.drop_nulls().unique("id").sort("id").iter_rows()]
