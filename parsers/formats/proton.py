"""The Chrome trace of Triton's Proton, which may be one JSON object for each stream."""

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.model import Kind, RawTrace, TraceMetadata
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields, args_of
from proftui.parsers.readers.chrome_json.tracks import integer_in, number_threads, signatures_in_use


def recognises(probe: Probe) -> bool:
    return any(event.get("cat") == "kernel" and "call_stack" in args_of(event) for event in probe.sample)


def parse(probe: Probe) -> RawTrace:
    events = probe.events(Fields(has_parts=True))
    thread, threads = number_threads(events.signatures)
    is_timed, is_kernel = pl.col("ph") == "X", pl.col("cat").eq_missing("kernel")
    spans = events.where(is_timed & ~is_kernel)
    op, ops = signatures_in_use(spans, events.signatures)
    work = events.where(is_timed & is_kernel, stream=integer_in(pl.col("tid"), r"(\d+)"))
    return RawTrace(
        TraceMetadata("Proton"),
        spans=spans.with_columns(op, start_ns="ts_ns", thread=thread[spans["signature"]]),
        ops=ops.select("name", kind=pl.lit(Kind.ANNOTATION.value)),
        threads=threads,
        work=work.with_columns(kernel="signature", start_ns="ts_ns", device=0),
        kernels=events.signatures.select("name"),
    )


FORMAT = Format(recognises, parse, read_args=reader.read_args)
