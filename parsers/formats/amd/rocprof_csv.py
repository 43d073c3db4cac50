"""The CSV files of AMD's rocprof and rocprofv3: kernel statistics, dispatches and counter rows."""

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.model import RawTrace, TraceMetadata
from proftui.parsers.names import COUNTERS_SERIALISE
from proftui.parsers.probe import Probe
from proftui.parsers.readers.text_tables.header import Header
from proftui.parsers.readers.text_tables.kernels import (
    dispatches,
    integer_in,
    raw_trace_of,
    statistics,
    warn_of_several,
)
from proftui.parsers.readers.text_tables.tables import TextTable, Wanted, read_tables

_STATISTICS: Wanted = {"name": ("name", "kernelname"), "calls": ("calls",), "total": ("totalduration", "duration")}
_DISPATCHES: Wanted = {
    "name": ("kernelname",),
    "start": ("starttimestamp", "begin"),
    "end": ("endtimestamp", "end"),
    "duration": ("duration",),
    "device": ("agentid", "gpuid"),
    "stream": ("queueid",),
    "process": ("processid", "pid"),
    "dispatch": ("dispatchid",),
}
# The statistics of API calls, copies and whole domains have the kernels' header: only the names differ.
_NOT_A_KERNEL = (
    r"^(?:(?:__)?hip[A-Z_]\w*|hsa_\w+|roc(?:tx|Dec|Jpeg)\w+|(?:ompt?|kfd)_\w+"
    r"|nccl(?:All|Comm|Group|Get|Broadcast|Reduce|Send|Recv)[A-Za-z]*"
    r"|[A-Z_]+_API(?:_EXT)?|KERNEL_DISPATCH|(?:MEMORY_(?:COPY|ALLOCATION)|SCRATCH_MEMORY)\w*"
    r"|(?:Copy)?(?:Host|Device)To(?:Host|Device)\w*|(?:HOST|DEVICE)_TO_(?:HOST|DEVICE)"
    r"|FillBuffer|Marker|async-copy)$"
)
_KERNEL_FILES = (
    "open the kernel_stats.csv or kernel_trace.csv of "
    "`rocprofv3 --kernel-trace --stats --output-format csv`, or the results.stats.csv of `rocprof --stats`"
)
_ADVICE = {
    "times": "open the kernel_trace.csv of `rocprofv3 --kernel-trace --output-format csv`, "
    "or the results.csv of `rocprof --timestamp on`"
}


def recognises(probe: Probe) -> bool:
    return any(
        _wanted(header) or header.has("correlationid", "starttimestamp") or header.has("totalduration")
        for header in probe.headers
    )


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    tables = read_tables(context, _wanted)
    timed = [table for table in tables if "start" in table and ("end" in table or "duration" in table)]
    summaries = [table for table in tables if "calls" in table and _lists_kernels(table)]
    if timed or summaries:
        warn_of_several(timed or summaries)
        parts = [_dispatches(table) for table in timed] or [statistics(table) for table in summaries]
        return raw_trace_of(context, TraceMetadata("rocprof", advice=_ADVICE), parts)
    if any("calls" not in table for table in tables):
        raise context.error(
            "this rocprof file has kernel names but no timestamps, and counters are not times; "
            "record with `rocprof --timestamp on --stats` or `rocprofv3 --kernel-trace`"
        )
    for header in () if tables else probe.headers:
        if header.has_any("totalduration", "kernelid"):
            lacking = "Name or Calls" if header.has("totalduration") else "Kernel_Name"
            raise context.error(f"this rocprof table lacks the column {lacking}; {_KERNEL_FILES}")
    raise context.error(f"this rocprof table lists API calls, copies or domains, not kernels; {_KERNEL_FILES}")


def _wanted(header: Header) -> Wanted | None:
    if header.has("calls") and header.has_any("name", "kernelname"):
        return _STATISTICS if header.has("totalduration") or header.has("duration", "average") else None
    if header.has("kernelname") and header.has_any("gpuid", "agentid", "queueid", "starttimestamp", "begin"):
        return _DISPATCHES
    return None


def _lists_kernels(table: TextTable) -> bool:
    return 2 * table.text("name").str.contains(_NOT_A_KERNEL).sum() <= len(table.rows)


def _dispatches(table: TextTable) -> pl.DataFrame:
    if table.header.has("countername"):  # a row for each counter of each dispatch
        table.context.warnings.warn(COUNTERS_SERIALISE)
        identity = [column for column in ("process", "device", "dispatch", "start") if column in table]
        table.keep(pl.struct(identity).is_first_distinct())
    return dispatches(table, device=integer_in(table, "device").fill_null(0))


FORMAT = Format(recognises, parse)
