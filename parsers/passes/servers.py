"""Reads the steps of an inference server from the annotations that it writes."""

import polars as pl

from proftui.parsers.model import Columns, Kind, Trace
from proftui.parsers.model.polars_utils import END, conform
from proftui.parsers.model.trace import RUNS
from proftui.parsers.model.tree import outermost_calls
from proftui.parsers.names import SERVER_STEPS, STAGES

_COUNTS: Columns = dict.fromkeys(("prefills", "prefilled", "decodes", "decoded"), pl.Int64)
_GOING_ON = ["decode", "mixed", "draft"]


def server_steps(trace: Trace) -> pl.DataFrame:
    """List the annotations around a server's steps. Some servers write two kinds, of which one is enough."""
    names = trace.ops.select(pl.when(pl.col("kind") == Kind.ANNOTATION.value).then("name")).to_series()
    for pattern in SERVER_STEPS:
        if (wanted := names.str.contains(pattern).fill_null(False)).any():
            steps = outermost_calls(trace.spans, wanted, names)
            stated = steps["name"].str.extract_groups(pattern).struct.unnest()
            stated = stated.with_columns(pl.exclude("mode").cast(pl.Int64, strict=False))
            return steps.hstack(_by_mode(stated) if "mode" in stated.columns else _by_requests(stated))
    return conform(None, RUNS)


def _by_mode(stated: pl.DataFrame) -> pl.DataFrame:
    mode = pl.col("mode").str.to_lowercase()
    return stated.select(
        stage=mode.replace_strict(STAGES, default=None, return_dtype=pl.String),
        batch_size=pl.when(mode == "idle").then(0).otherwise("batch"),
        # A step that verifies drafts takes several tokens of each request, and does not say how many.
        tokens=pl.coalesce("tokens", pl.when(mode == "decode").then("batch")),
    )


def _by_requests(stated: pl.DataFrame) -> pl.DataFrame:
    prefills = pl.col("prefills")
    decodes = pl.col("decodes")
    stage = (
        pl.when(prefills * decodes > 0)
        .then(pl.lit("mixed"))
        .when(prefills > 0)
        .then(pl.lit("prefill"))
        .when(decodes > 0)
        .then(pl.lit("decode"))
    )
    prefilled = pl.when(prefills > 0).then("prefilled").otherwise(0)
    tokens = prefilled + pl.coalesce("decoded", decodes)
    return conform(stated, _COUNTS).select(stage=stage, batch_size=prefills + decodes, tokens=tokens)


def whole_steps(trace: Trace, steps: pl.DataFrame) -> pl.DataFrame:
    """Lengthen each step to the start of the next. A mark covers the forward pass, and not sampling or scheduling.

    Before a step with only new requests, the server may have had nothing to do. A step then gets at most the usual gap.
    """
    last_ns = max(table.select(END.max()).item() or 0 for table in (trace.spans, trace.device_events))
    steps = steps.with_columns(
        gap_ns=(pl.col("start_ns").shift(-1).over("thread").fill_null(last_ns) - END).clip(0),
        goes_on=pl.col("stage").shift(-1).over("thread").is_in(_GOING_ON).fill_null(False),
    )
    gap = pl.col("gap_ns")
    usual_gap = gap.filter(pl.col("goes_on")).median().over("thread").fill_null(0).cast(pl.Int64)
    added = pl.when("goes_on").then(gap).otherwise(pl.min_horizontal(gap, usual_gap))
    is_empty = pl.col("batch_size").eq_missing(0)
    return steps.with_columns(marked_ns="dur_ns", dur_ns=pl.col("dur_ns") + pl.when(is_empty).then(0).otherwise(added))
