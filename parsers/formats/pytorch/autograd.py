"""PyTorch's legacy autograd profiler, with or without CUDA timers."""

from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Framework, Kind, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize
from proftui.parsers.names import ANY_STEP, TORCH_ANNOTATIONS
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields
from proftui.parsers.readers.chrome_json.tracks import number_threads, signatures_in_use

_HOST = ("CPU functions", "CPU Functions")  # from Python, and from C++
_NEWER = "record with torch.profiler.profile"
_ADVICE = {
    "work": f"{_NEWER} and activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]",
    "runs": f"{_NEWER} and a schedule, and call its step() after each iteration",
    "memory": f"{_NEWER} and profile_memory=True",
    "shapes": f"{_NEWER} and record_shapes=True",
}
_STEP = r"^ProfilerStep[#*]"
_ANNOTATION = "|".join(f"^{pl.escape_regex(start)}" for start in TORCH_ANNOTATIONS)


def recognises(probe: Probe) -> bool:
    return any(event.get("pid") in (*_HOST, "CUDA functions") for event in probe.sample)


def parse(probe: Probe) -> RawTrace:
    events = probe.events(Fields())
    thread, threads = number_threads(events.signatures)
    name, is_timed = pl.col("name"), pl.col("ph") == "X"
    is_timer = pl.col("pid").str.ends_with(" functions") & ~pl.col("pid").is_in(_HOST)
    kind = (
        pl.when(is_timer)
        .then(pl.lit(Kind.TIMER.value))
        .when(name.str.contains(_ANNOTATION))
        .then(pl.lit(Kind.ANNOTATION.value))
        .otherwise(pl.lit(Kind.OPERATOR.value))
    )
    events = replace(events, signatures=events.signatures.with_columns(thread, kind=kind))

    spans = events.where(is_timed, thread=pl.col("thread"))
    op, ops = signatures_in_use(spans, events.signatures)
    ops = ops.with_columns(name.str.replace(f"{_STEP}.*", ANY_STEP))
    spans = spans.select("offset", "dur_ns", "thread", op, start_ns="ts_ns")
    is_step = is_timed & name.str.contains(_STEP) & (pl.col("kind") == Kind.ANNOTATION.value)
    return RawTrace(
        TraceMetadata(
            "PyTorch autograd",
            framework=Framework.PYTORCH,
            merges_only_child=True,
            reports_by_track=True,
            advice=_ADVICE,
        ),
        spans=_correlate(spans, ops, probe.context.warnings),
        ops=ops,
        threads=threads,
        runs=events.where(is_step, name=name, thread=pl.col("thread")).rename({"ts_ns": "start_ns"}),
    )


def _correlate(spans: pl.DataFrame, ops: pl.DataFrame, warnings: ParseWarnings) -> pl.DataFrame:
    """A timer is written after the call that it times, under the same name."""
    is_timer = ops["kind"] == Kind.TIMER.value
    if not is_timer.any():
        return spans
    marked = spans.select(
        call=pl.when(~is_timer[spans["op"]]).then(pl.int_range(1, pl.len() + 1)),
        name=factorize(ops["name"].hash())[0][spans["op"]],
    )
    correlation = marked.select(pl.col("call").forward_fill().over("name")).to_series()
    alone = spans["offset"].filter(correlation.is_null())
    warnings.count_events("a device time with no host call is in no operator's total", alone)
    return spans.with_columns(correlation=correlation)


FORMAT = Format(recognises, parse, read_args=reader.read_args)
