"""The Chrome trace of rocprof, the first version.

A `pid` is a section of the picture and `ts` is cut to microseconds; the real threads and times are in `args`.
"""

from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Kind, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize_rows
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Events, Fields, args_of
from proftui.parsers.readers.chrome_json.flows import FLOW_ID, launches_by_flows
from proftui.parsers.readers.chrome_json.tracks import integer_in, signatures_in_use

_FIELDS = Fields(
    labels={"gpu-id": "gpu", "dev-id": "hip_gpu", "queue-id": "queue", "pid": "host_pid", "tid": "host_tid"},
    numbers={"BeginNs": "begin_ns", "EndNs": "end_ns", "DurationNs": "length_ns", **FLOW_ID},
    keeps_flows=True,
)
_ADVICE = {"work": "record with rocprof --hip-trace or --stats"}
_MARKERS, _COPIES, _FIRST_GPU, _FIRST_BARRIERS = 0, 1, 6, 518
_LAUNCH = r"^hip.*Launch(Cooperative)?Kernel|^hipHccModuleLaunch|^hipLaunchByPtr"


def recognises(probe: Probe) -> bool:
    return any(
        (event.get("ph") == "X" and {"BeginNs", "EndNs"} <= args_of(event).keys())
        or (event.get("ph") == "M" and "sort_index" in event and args_of(event).get("name") == "COPY")
        for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events, warnings = probe.events(_FIELDS), probe.context.warnings
    section, name, is_timed = pl.col("section"), pl.col("name"), pl.col("ph") == "X"
    signatures = events.signatures.with_columns(
        section=integer_in(pl.col("pid")), host_tid=pl.coalesce("host_tid", "tid")
    )
    # Old versions give the section as `args.pid` too, which would part a thread's ranges from its calls.
    thread, threads = factorize_rows(signatures.select(pid=pl.col("host_pid").first().over("host_tid"), tid="host_tid"))
    rows = events.rows.with_columns(
        start_ns=pl.coalesce("begin_ns", "ts_ns"),
        dur_ns=pl.coalesce("length_ns", pl.col("end_ns") - pl.col("begin_ns"), "dur_ns"),
    )
    is_memory = (section == _COPIES) | name.str.contains(r"^(hcMemcpy|Copy\w+To|FillBuffer)")
    events = replace(events, rows=rows, signatures=signatures.with_columns(thread=thread, is_memory=is_memory))
    unplaced = events.where(is_timed & section.is_null())
    warnings.count_events("an event of no known section was left out", unplaced["offset"])

    is_work = (section == _COPIES) | section.is_between(_FIRST_GPU, _FIRST_BARRIERS, closed="left")
    spans = events.where(
        is_timed & ~is_work & (section < _FIRST_GPU) & name.ne_missing("hsa_dispatch"),  # only an arrow's anchor
        thread=pl.col("thread"),
        is_marker=section == _MARKERS,
        is_launch=name.str.contains(_LAUNCH),
    ).filter(~(pl.col("is_marker") & pl.col("dur_ns").eq_missing(1)))  # a mark is a range of 1 ns
    op, ops = signatures_in_use(spans, events.signatures)
    kind = (
        pl.when(section != _MARKERS)
        .then(pl.lit(Kind.RUNTIME.value))
        .when(pl.col("tid") != pl.col("host_tid"))  # from roctxRangeStart, which need not nest
        .then(pl.lit(Kind.ASYNC.value))
        .otherwise(pl.lit(Kind.ANNOTATION.value))
    )
    spans = spans.with_columns(op, correlation="offset")
    work = _correlate(_work(events, is_timed & is_work, warnings), spans.filter("is_launch"))
    by_flows = launches_by_flows(events, spans.filter(~pl.col("is_marker")), work)
    return RawTrace(
        TraceMetadata("rocprof", advice=_ADVICE),
        spans=spans,
        ops=ops.select("name", kind=kind),
        threads=threads,
        work=work.with_columns(correlation=pl.coalesce(pl.col("^correlation$"), by_flows)),
        kernels=events.signatures.select("name", "is_memory"),
    )


def _work(events: Events, is_work: pl.Expr, warnings: ParseWarnings) -> pl.DataFrame:
    section, device, from_hip = pl.col("section"), pl.col("device"), pl.col("from_hip")
    work = events.where(
        is_work,
        device=pl.coalesce(
            integer_in(pl.coalesce("gpu", "hip_gpu")), pl.when(section != _COPIES).then(section - _FIRST_GPU)
        ),
        stream=integer_in(pl.col("queue")),
        thread=pl.col("thread"),
        is_memory=pl.col("is_memory"),
        from_hip=pl.col("hip_gpu").is_not_null(),
    )
    is_repeat = ~from_hip & from_hip.any().over("is_memory")
    message = "both HIP and HSA recorded device work: an HSA record was left out, so as not to count it twice"
    warnings.count_events(message, work.filter(is_repeat)["offset"])
    only_device = pl.when(device.min() == device.max()).then(device.min())  # HSA names none for a copy
    return work.filter(~is_repeat).with_columns(device.fill_null(only_device), kernel="signature")


def _correlate(work: pl.DataFrame, launches: pl.DataFrame) -> pl.DataFrame:
    """The file has no correlation ids and may lack arrows, but a queue runs a thread's kernels in their order."""
    if launches.is_empty():
        return work
    place = {"place": pl.int_range(pl.len()).over("thread"), "count": pl.len().over("thread")}
    launches = launches.sort("start_ns").select("thread", "correlation", launched_ns="start_ns", **place)
    linked = (
        work.filter(~pl.col("is_memory"))
        .sort("start_ns")
        .filter(pl.struct("device", "stream").n_unique().over("thread") == 1)
        .with_columns(**place)
        .join(launches, ["thread", *place])
        .filter((pl.col("launched_ns") <= pl.col("start_ns")).all().over("thread"))
    )
    return work.join(linked.select("offset", "correlation"), "offset", "left", maintain_order="left")


FORMAT = Format(recognises, parse, read_args=reader.read_args)
