"""nvprof's summary and GPU trace, as CSV or as the aligned text that it prints."""

import re

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.model import RawTrace, TraceMetadata
from proftui.parsers.probe import Probe
from proftui.parsers.readers.text_tables.header import Header, is_text
from proftui.parsers.readers.text_tables.kernels import gpu_traces, raw_trace_of, statistics, warn_of_several
from proftui.parsers.readers.text_tables.tables import TextTable, Wanted, read_tables

_SUMMARY: Wanted = {"name": ("name",), "calls": ("calls",), "total": ("time",), "type": ("type",)}
_TRACE: Wanted = {key: (key,) for key in ("name", "start", "duration", "size", "device", "context", "stream")}
_TRACE = {**_TRACE, "origin": ("srcmemtype",), "target": ("dstmemtype",)}
_BANNER = re.compile(rb"==(?:\d+|====)== (?:NVPROF is profiling|Profiling result)")
_LOSS = re.compile(rb"== (?:Warning|Error): ([^\r\n]*?(?:invalid timestamps|not recorded|dropped)[^.\r\n]*)")
_API_CALL = r"^cu(?:da)?[A-Z]\w*$"
_COPY = r"^\[(?:CUDA mem|Unified Memory Memcpy)"
_ADVICE = {"times": "record with `nvprof --print-gpu-trace --csv --log-file trace.csv`"}


def recognises(probe: Probe) -> bool:
    return any(map(_wanted, probe.headers)) or (is_text(probe.head) and bool(_BANNER.search(probe.head)))


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    tables = read_tables(context, _wanted)
    for table in tables:
        table.keep(_is_traced_work(table) if "start" in table else _is_summed_work(table))
    tables = [table for table in tables if len(table.rows)]
    if not tables:
        raise context.error(
            "this nvprof output has no kernel times (the columns Name, Time and Calls, or Name, Start and "
            "Duration); check that kernels ran, "
            "and record with `nvprof --csv --log-file FILE`, without --metrics or --events"
        )
    for loss in _LOSS.findall(probe.head)[:3]:
        context.warnings.cut_short(f"nvprof lost data: {loss.decode(errors='replace')[:200]}")
    traces = [table for table in tables if "start" in table]
    warn_of_several(traces or tables)
    parts, devices = gpu_traces(traces, default_unit=None, kilo=1024)
    if any(not table.header.delimiter for table in traces):
        context.warnings.warn(
            "nvprof's text rounds start times to five or six digits, so gaps and utilisation are rough; "
            "record with --csv"
        )
    parts = parts or [statistics(table, default_unit=None) for table in tables]
    return raw_trace_of(context, TraceMetadata("nvprof", devices, advice=_ADVICE), parts, _describe)


def _wanted(header: Header) -> Wanted | None:
    if header.has("time", "calls", "name") and header.has_any("time%", "avg"):
        return _SUMMARY
    if header.has("start", "duration", "name") and header.has_any("gridx", "gridsize", "context"):
        return _TRACE
    return None


def _is_summed_work(table: TextTable) -> pl.Expr | pl.Series:
    if "type" not in table:  # API calls then have a table of their own
        return pl.lit(not table.text("name").str.contains(_API_CALL).all())
    kind = table.text("type").forward_fill().str.to_lowercase()  # aligned text gives each type once
    if kind.str.starts_with("range").any():  # the kernels of an NVTX range are in the main table too
        return pl.lit(False)
    # A type that is not plainly the host's stays, so that a misspelt one loses no kernel.
    return ~kind.str.contains("^(?:api|open|nvtx)").fill_null(False)


def _is_traced_work(table: TextTable) -> pl.Series:
    """API calls, markers and page defects share the table, but run on no stream."""
    name = table.text("name").fill_null("")
    on_stream = table.text("stream").str.contains("[0-9]").fill_null(False)
    is_host = name.str.contains(r"^(?:cu(?:da)?[A-Z]\w*(?: \(.*)?$|\[)") & ~name.str.contains(_COPY)
    return on_stream | ~is_host


def _describe(name: pl.Expr) -> dict[str, pl.Expr]:
    launch_number = r" \[[0-9]+\]$"
    return {"name": name.str.replace(launch_number, ""), "is_memory": name.str.contains(_COPY)}


FORMAT = Format(recognises, parse)
