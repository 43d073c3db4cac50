"""AMD's rocmProfileData: its `.rpd` database, and the JSON that rpd2tracing makes of it."""

import re
from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.formats.pytorch import torch_ranges
from proftui.parsers.model import Kind, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize_rows
from proftui.parsers.names import ANY_STEP, STEP_PREFIX
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields, args_of
from proftui.parsers.readers.chrome_json.flows import FLOW_ID, launches_by_flows
from proftui.parsers.readers.chrome_json.tracks import integer_in, with_track_names

_FIELDS = Fields(labels={"name": "label"}, numbers=FLOW_ID, keeps_flows=True)
_METADATA = TraceMetadata("rocmProfileData", advice={"work": "record with `runTracer.sh`, on a program that uses HIP"})
_GPU = r"^GPU(\d+)$"
_COPY = r"^(Copy\w+To|FillBuffer|Mem(cpy|set)|MEMORY_COPY_)"
_NOT_WORK = r"^(Marker|Barrier\w*|InternalMarker)$"
_CALL = r"^(_*(hip|cuda|cu)[A-Z]|hsa_)\w*$"
_OWN_OVERHEAD = (
    r"Table::(writeRows|insert)|^(hcc|cupti)_activity_callback$|^rpd_tracer::|^BLOCKING$|^\w+DataSource::|^rpdflush$"
)


def recognises(probe: Probe) -> bool:
    if probe.database is not None:
        return "rocpd_op" in probe.database.tables
    names = [str(args_of(event).get("name")) for event in probe.sample if event.get("name") == "process_name"]
    has_descriptions = any(event.get("ph") == "X" and "desc" in args_of(event) for event in probe.sample)
    return has_descriptions and any(re.match(_GPU, name) for name in names)


def parse(probe: Probe) -> RawTrace:
    spans, work = _read_json(probe) if probe.database is None else _read_database(probe)
    name = pl.col("name").cast(pl.String)
    spans = spans.filter(~name.str.contains(_OWN_OVERHEAD).fill_null(False))
    work = work.filter(~name.str.contains(_NOT_WORK).fill_null(False))
    # On rocprofiler-sdk every copy is said to be on GPU 0. It goes with the kernel that was launched next.
    stated = pl.when(~name.str.starts_with("MEMORY_COPY_").fill_null(False)).then("device")
    work = work.with_columns(device=stated.backward_fill().forward_fill().fill_null(0).over(order_by="correlation"))
    thread, threads = factorize_rows(spans.select(pl.col("pid", "tid").cast(pl.String)))
    spans = spans.with_columns(thread=thread)
    op, ops = factorize_rows(spans.select(torch_ranges.plain_name(name), shapes=torch_ranges.shapes(name)))
    kind = (
        pl.when(name.str.contains(_CALL))
        .then(pl.lit(Kind.RUNTIME.value))
        .when(name.str.contains(r"^\w+::|Backward\d*$"))
        .then(pl.lit(Kind.OPERATOR.value))
        .otherwise(pl.lit(Kind.ANNOTATION.value))
    )
    kernel, kernels = factorize_rows(work.select("name"))
    return RawTrace(
        _METADATA,
        spans=spans.with_columns(op=op),
        ops=ops.select(name.str.replace(rf"^{STEP_PREFIX}\d+$", ANY_STEP), "shapes", kind=kind),
        threads=threads,
        work=work.with_columns(kernel=kernel),
        kernels=kernels.select(name, is_memory=name.str.contains(_COPY)),
        runs=spans.filter(name.str.starts_with(STEP_PREFIX)).with_columns(torch_ranges.plain_name(name)),
    )


def _read_json(probe: Probe) -> tuple[pl.DataFrame, pl.DataFrame]:
    events = probe.events(_FIELDS)
    signatures = with_track_names(events.signatures).with_columns(device=integer_in(pl.col("process_name"), _GPU))
    events = replace(events, signatures=signatures)
    is_timed, device, name = pl.col("ph") == "X", pl.col("device"), pl.col("name").cast(pl.Categorical)
    track = {"pid": pl.col("pid"), "tid": pl.col("tid")}
    spans = events.where(is_timed & device.is_null(), name=name, is_call=pl.col("name").str.contains(_CALL), **track)
    # A row whose `tid` is no number repeats the host's ranges over the kernels.
    stream = integer_in(pl.col("tid"))
    work = events.where(is_timed & device.is_not_null() & stream.is_not_null(), name=name, device=device, stream=stream)
    launches = launches_by_flows(events, spans.filter("is_call"), work)
    work = work.with_columns(start_ns="ts_ns", correlation=launches)
    return spans.with_columns(start_ns="ts_ns", correlation="offset"), work


def _read_database(probe: Probe) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read the views, since the tables under them change by version."""
    assert probe.database is not None
    with probe.database as database:
        if not {"op", "api"} <= database.tables:
            raise probe.context.error("this .rpd file lacks the views `op` and `api`; convert it with rpd2tracing.py")
        database.expect("rocpd_op", "rocpd_api")
        times = {"id": "id", "start_ns": "start", "end_ns": "end"}
        call_name = {"name_text": "CASE WHEN apiName = 'UserMarker' THEN args ELSE apiName END"}
        spans = database.read("api", "1", call_name, pid="pid", tid="tid", **times)
        work_name = {"name_text": "coalesce(nullif(description, ''), opType)"}
        work = database.read("op", "1", work_name, device="gpuId", stream="queueId", **times)
        links = database.read("rocpd_api_ops", id="op_id", correlation="api_id").unique("id")
        sizes = database.read("rocpd_copyapi", correlation="api_ptr_id", bytes="size").unique("correlation")
    columns = {"name": pl.col("name_text"), "dur_ns": pl.col("end_ns") - pl.col("start_ns")}
    # One call may copy in several pieces, whose sizes are unknown.
    links = links.join(sizes, "correlation", "left").with_columns(
        pl.when(pl.col("correlation").is_unique()).then("bytes")
    )
    work = work.join(links, "id", "left", maintain_order="left")
    return spans.with_columns(**columns, correlation="id"), work.with_columns(**columns)


FORMAT = Format(recognises, parse, read_args=reader.read_args)
