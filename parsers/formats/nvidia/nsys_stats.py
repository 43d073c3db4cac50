"""The reports of `nsys stats`: kernel summaries and GPU traces, as CSV or aligned text."""

import re

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.model import RawTrace, TraceMetadata
from proftui.parsers.names import ROLE_PATTERNS, Role
from proftui.parsers.probe import Probe
from proftui.parsers.readers.text_tables.header import Header, is_text
from proftui.parsers.readers.text_tables.kernels import gpu_traces, raw_trace_of, statistics, warn_of_several
from proftui.parsers.readers.text_tables.tables import TextTable, Wanted, read_tables

_SUMMARY: Wanted = {
    "name": ("name", "operation", "kernelname"),
    "calls": ("instances", "count", "operations"),
    "total": ("totaltime",),
    "category": ("category",),
}
_TRACE: Wanted = {
    **{key: (key,) for key in ("name", "start", "duration", "device")},
    "size": ("bytes",),
    "context": ("ctx",),
    "stream": ("strm",),
    "origin": ("srcmemkd",),
    "target": ("dstmemkd",),
}
_CALLS: Wanted = {"name": ("name",), "api_calls": ("numcalls",)}
_COPY = r"^\[CUDA (?:mem|Unified Memory mem)"
_CUT = r"(?:…|\.\.\.|[^\x00-\x7f]{3}|\ufffd)$"  # an ellipsis, also one that went through another encoding
_STATUS = re.compile(rb"^(?:Processing|Using|Running) \[?.*\.sqlite|^SKIPPED: .*\.sqlite", re.MULTILINE)
_REPORT = "nsys stats --report cuda_gpu_kern_sum --format csv --output . REPORT.nsys-rep"
_ADVICE = {"times": "open the .nsys-rep report itself, or ask nsys stats for --report cuda_gpu_trace"}


def recognises(probe: Probe) -> bool:
    return any(_wanted(header) or _is_other_report(header) for header in probe.headers) or (
        is_text(probe.head) and bool(_STATUS.search(probe.head))
    )


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    tables = read_tables(context, _wanted)
    # The reports describe the same work, so only the fullest kind is read.
    traces = [table for table in tables if "start" in table]
    mixed = [table for table in tables if "category" in table]
    summaries = [table for table in tables if "calls" in table and "category" not in table]
    kernels = [table for table in summaries if table.header.has("instances")]
    chosen = traces or mixed or kernels
    if not chosen:
        raise context.error(
            f"this Nsight Systems report has no table of kernels (with Name, Total Time and Instances); run `{_REPORT}`"
        )
    _warn_of_hidden_replays(tables, chosen)
    chosen = [table for table in chosen if table.header.keys == chosen[0].header.keys]
    warn_of_several(chosen)
    if not traces and not mixed:
        chosen += [table for table in summaries if table not in kernels and _lists_copies(table)]

    for table in chosen:
        if "category" in table:
            table.keep(~table.text("category").str.contains("(?i)API").fill_null(False))
        _warn_of_cut_names(table)
    parts, devices = gpu_traces(chosen, "ns", kilo=1000) if traces else ([*map(statistics, chosen)], ())
    metadata = TraceMetadata("Nsight Systems", devices, advice=_ADVICE)
    return raw_trace_of(context, metadata, parts, lambda name: {"is_memory": name.str.contains(_COPY)})


def _wanted(header: Header) -> Wanted | None:
    if header.has("start", "duration", "name") and header.has_any("strm", "grdx"):
        return _TRACE
    if header.has("numcalls", "name", "totaltime"):
        return _CALLS
    is_summary = all(header.has_any(*_SUMMARY[column]) for column in ("name", "calls", "total"))
    # NVTX and MPI summaries count instances too.
    return _SUMMARY if is_summary and not header.has_any("range", "style", "source", "nvtxrange") else None


def _is_other_report(header: Header) -> bool:
    return (
        (header.has("totaltime") and header.has_any("time%", "numcalls", "instances", "nvtxrange"))
        or header.has("time%", "instances")
        or header.has("total", "operation")
        or header.has("start", "duration", "pid", "tid")
        or header.has("apiname", "kernelname")
        or header.has_any("totalprojtime", "projectedstart")
    )


def _warn_of_hidden_replays(tables: list[TextTable], chosen: list[TextTable]) -> None:
    """Graphs were launched, and yet there are no more kernels than were launched one by one."""

    def count(among: list[TextTable], pattern: str, is_wanted: bool = True) -> int:
        found = 0
        for table in among:
            matches = table.text("name").str.contains(pattern) == is_wanted
            column = next((name for name in ("calls", "api_calls") if name in table), None)
            found += int((table.counts(column).values.filter(matches) if column else matches).sum())
        return found

    calls = [table for table in tables if "api_calls" in table or "category" in table]
    if replays := count(calls, f"^cu.*{ROLE_PATTERNS[Role.GRAPH_LAUNCH]}"):
        kernels = count(chosen[:1], f"{_COPY}|^cu(da)?[A-Z][A-Za-z]+(_v\\d+|_ptsz)*$", False)
        if kernels < replays + count(calls, f"^cu.*({ROLE_PATTERNS[Role.LAUNCH]})"):
            tables[0].context.warnings.warn(
                f"the kernels of {replays:,} graph launches are missing, so device time is too low; "
                "record with `nsys profile --cuda-graph-trace=node`"
            )


def _lists_copies(table: TextTable) -> bool:
    return table.text("name").str.contains(_COPY).any()


def _warn_of_cut_names(table: TextTable) -> None:
    names = table.rows["name"].unique() if "start" in table else table.rows["name"]
    names = names.cast(pl.String)
    cut = names.filter(names.str.contains(_CUT))
    remedy = "ask nsys stats for --format csv"
    if "start" in table and len(cut):
        table.context.warnings.warn(f"nsys cut long names short, so kernels that begin alike count as one; {remedy}")
    elif len(merged := cut.filter(cut.is_duplicated())):
        table.context.warnings.warn(
            f"nsys cut long names short, so {len(merged):,} kernels count as {merged.n_unique():,}; {remedy}"
        )


FORMAT = Format(recognises, parse)
