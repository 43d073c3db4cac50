"""The Chrome traces that `proftui --format chrome` writes."""

from dataclasses import replace
from typing import Any

import polars as pl
from polars.exceptions import PolarsError

from proftui.parsers.format import Format
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.model import STAND_IN, EventArgs, Kind, RawTrace, Recorded, Trace, TraceMetadata
from proftui.parsers.model import exported as names
from proftui.parsers.model.polars_utils import factorize_rows, nulls
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Events, Fields, args_of
from proftui.parsers.readers.chrome_json.tracks import number_ops

_LABELS = ("thread", "written_pid", "written_tid", "written_name", "stage", "op_kind", "op_name")
_NUMBERS = (
    *("correlation", "sequence", "device", "stream", "bytes", "run", "is_pageable"),
    *("held_ns", "marked_ns", "batch_size", "tokens"),
    *("allocated", "reserved", "address"),
    *("recording_call", "recorded_stream"),
)
_FIELDS = Fields(
    labels={name: name for name in _LABELS},
    inputs={name: name for name in (*names.OP_ARGS, *names.OP_FLAGS)},
    numbers={name: name for name in _NUMBERS},
)
_HOST = [kind.value for kind in Kind]
_KNOWN = [*_HOST, names.KERNEL, names.COPY, names.RUN, names.MEMORY, names.FAILED_ALLOCATION, names.SYNC]
_CATEGORY = pl.col("cat")


def recognises(probe: Probe) -> bool:
    if probe.layout is None:
        return False
    # A tool that rewrites JSON may move the header behind the events.
    lists_threads = any("written_tid" in args_of(event) for event in probe.sample)
    return lists_threads or f'"{names.HEADER_KEY}"'.encode() in probe.layout.head


def parse(probe: Probe) -> RawTrace:
    events = probe.events(_FIELDS)
    metadata = _metadata(events.header.get(names.HEADER_KEY), probe.context)
    events.warn_of_unknown((pl.col("ph") != "M") & ~_CATEGORY.is_in(_KNOWN).fill_null(False), probe.context.warnings)
    threads = events.signatures.filter(pl.col("ph") == "M", pl.col("thread").is_not_null()).unique(
        "thread", keep="first", maintain_order=True
    )
    thread = events.signatures["thread"].replace_strict(
        threads["thread"], range(len(threads)), default=None, return_dtype=pl.UInt32
    )
    events = replace(
        events,
        rows=events.rows.with_columns(start_ns=pl.col("ts_ns") + metadata.first_ns),
        signatures=events.signatures.with_columns(thread),
    )
    if (events.signatures["cat"].is_in(_HOST) & thread.is_null()).any():
        raise probe.context.error("some events are of no known thread, so the file was changed; export it again")

    def of(*categories: str, **columns: pl.Expr) -> pl.DataFrame:
        return events.where(_CATEGORY.is_in(categories), thread=pl.col("thread"), **columns)

    spans = of(*_HOST)
    work = of(names.KERNEL, names.COPY, names_op=pl.col("op_name").is_not_null())
    span_op, work_op, ops = _number_ops(spans, work, events)
    device = pl.col("name").cast(pl.Categorical)
    memory, failed = (
        of(each, name=device).drop("device").rename({"name": "device"})
        for each in (names.MEMORY, names.FAILED_ALLOCATION)
    )
    return RawTrace(
        metadata,
        spans=spans.with_columns(span_op, pl.col("sequence").cast(pl.UInt32, strict=False)),
        ops=ops,
        threads=threads.select(pid="written_pid", tid="written_tid", label="written_name"),
        work=work.with_columns(work_op, _known_run(events), kernel="signature"),
        kernels=events.signatures.select("name", is_memory=_CATEGORY == names.COPY),
        runs=of(names.RUN, name=pl.col("name"), stage=pl.col("stage")).sort("start_ns", maintain_order=True),
        memory=memory,
        failed_allocations=failed,
        syncs=of(names.SYNC).rename({"correlation": "call"}),
        first_ns=metadata.first_ns if events.header[names.HEADER_KEY].get("is_whole") is True else None,
    )


def _known_run(events: Events) -> pl.Expr:
    count = len(events.where(_CATEGORY == names.RUN))
    return pl.when(pl.col("run").is_between(0, count - 1)).then("run")


def _number_ops(spans: pl.DataFrame, work: pl.DataFrame, events: Events) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    """Return the op of each span, that of the work which names one, and the table of ops."""
    named = work.with_row_index("row").filter("names_op")
    numbers, ops = number_ops(pl.concat(each.select("signature", "inputs") for each in (spans, named)), events)
    kind = pl.coalesce("op_kind", "cat")
    ops = ops.select(
        *names.OP_ARGS,
        pl.col(names.OP_FLAGS) == "true",
        kind=pl.when(kind.is_in(_HOST)).then(kind).otherwise(pl.lit(STAND_IN)),
        name=pl.coalesce("op_name", "name"),
    )
    distinct, ops = factorize_rows(ops)  # one operation may have several kernels
    numbers = distinct[numbers].alias("op")
    of_work = nulls(len(work)).scatter(named["row"], numbers[len(spans) :])
    return numbers[: len(spans)], of_work.alias("op"), ops


def _metadata(header: Any, context: LoadContext) -> TraceMetadata:
    if not isinstance(header, dict):
        raise context.error(f"this export has lost its {names.HEADER_KEY}; export the trace again")
    version = header.get("version")
    if version != names.VERSION:
        raise context.error(f"this is an export of version {version!r:.20}; upgrade proftui to read it")
    import msgspec  # other files, which this format is only asked to recognise, need not pay for it

    try:
        metadata = msgspec.convert(header.get("metadata"), TraceMetadata)
        for message in msgspec.convert(header.get("cut_short"), list[str]):
            context.warnings.cut_short(message)
        pl.Series([""]).str.contains(metadata.executor_threads or "")
    except (msgspec.ValidationError, PolarsError):
        raise context.error(f"what stands under {names.HEADER_KEY} is damaged; export the trace again") from None
    if metadata.is_excerpt:
        context.warnings.cut_short(
            "this file holds only the events that a query selected; gaps in it are not idle time"
        )
    # The steps of a recording were chosen before it was exported.
    recorded = metadata.recorded
    if recorded:
        recorded = Recorded(unprofiled_ns=recorded.unprofiled_ns, uses_gpu=recorded.uses_gpu, root=recorded.root)
    return replace(metadata, recorded=recorded, has_crossing_ranges=False)


def read_args(source: Source, offset: int) -> EventArgs:
    import msgspec

    written = reader.read_args(source, offset).written
    try:
        return replace(msgspec.convert(written, EventArgs), written=written)
    except msgspec.ValidationError:
        return EventArgs(written)


def read_memory(trace: Trace) -> pl.DataFrame:
    from proftui.parsers.formats.onnxruntime import profile

    return profile.read_memory(trace, Fields(numbers={"bytes": "bytes", "allocated": "allocated"}))


FORMAT = Format(recognises, parse, read_args=read_args, read_memory=read_memory)
