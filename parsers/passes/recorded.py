"""Makes a trace of `proftui record` into one whose steps all have the user's source lines.

Tracing lines slows Python severalfold, so only one extra step has them. Its lines are laid over the other steps, by
matching the operators, and then it is dropped. A line thus has its operators exactly, and the time of the usual steps.
"""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.intervals import piece_at
from proftui.parsers.model.polars_utils import END, mask_from_rows, row_numbers
from proftui.parsers.names import LINES_STEP, Role
from proftui.parsers.passes.loading import Loading

# A pause that is this much longer than in the step with lines holds something that that step did not do.
_LONGER = 3
_LONGER_NS = 1_000_000


def keep_recorded_steps(trace: Trace, _: Loading) -> Trace:
    """Keep only the steps that count, each with its source lines."""
    recorded = trace.metadata.recorded
    if recorded is None or len(trace.runs) <= recorded.skipped_runs:
        return trace
    runs = trace.runs.slice(recorded.skipped_runs, min(recorded.steps or len(trace.runs), len(trace.runs)))
    if recorded.last_step_is_cut:
        trace, runs = _end_at_last_operator(trace, runs)
    if recorded.begins_with_prefill:
        runs = runs.with_columns(
            stage=pl.when(row_numbers(len(runs)) == 0).then(pl.lit("prefill")).otherwise(pl.lit("decode"))
        )

    frames = trace.stack_frames
    templates = trace.spans.filter((trace.ops["name"] == LINES_STEP)[trace.spans["op"]])
    laid_over = [_lay_over(trace, templates.head(1), run) for run in runs.iter_slices(1)] if len(templates) else []
    is_kept = pl.col("start_ns").is_between(runs["start_ns"][0], runs.select(END.max()).item())
    spans = trace.spans.filter(is_kept, (trace.ops["name"] != LINES_STEP)[trace.spans["op"]])
    dropped_calls = trace.spans.filter(~is_kept)["correlation"].drop_nulls()
    is_launched_later = pl.col("correlation").is_in(dropped_calls.implode()).fill_null(False)
    return replace(
        trace,
        runs=runs,
        spans=spans,
        stack_frames=pl.concat([frames.filter(is_kept), *laid_over], rechunk=True),
        device_events=trace.device_events.filter(~is_launched_later),
        memory=trace.memory.filter(is_kept),
    )


def _end_at_last_operator(trace: Trace, runs: pl.DataFrame) -> tuple[Trace, pl.DataFrame]:
    """Shorten the last step, whose mark lasts until the script has ended."""
    start_ns, dur_ns = runs.select("start_ns", "dur_ns").row(-1)
    is_operator = (trace.ops["kind"] == Kind.OPERATOR.value)[trace.spans["op"]]
    last_ns = trace.spans.filter(is_operator).select(END.max()).item() or 0
    is_the_mark = (pl.col("start_ns") == start_ns) & (pl.col("dur_ns") == dur_ns)
    shortened = pl.when(is_the_mark).then(min(max(last_ns - start_ns, 0), dur_ns)).otherwise("dur_ns").alias("dur_ns")
    return replace(trace, spans=trace.spans.with_columns(shortened)), runs.with_columns(shortened)


def _lay_over(trace: Trace, template: pl.DataFrame, run: pl.DataFrame) -> pl.DataFrame:
    """Move the template's Python frames to the same places among the operators of a run."""
    ops = trace.ops
    # Collections are marked in every step, where they happen.
    is_line = (ops["kind"] == Kind.PYTHON.value) & ops["role"].ne_missing(Role.GARBAGE_COLLECTION)
    frames = trace.stack_frames.filter(is_line[trace.stack_frames["op"]], _lies_in(template))
    pauses = _match(_calls(trace, template), _calls(trace, run))

    def moved(times: pl.Series, share_if_unmatched: float) -> pl.Series:
        pause = pauses[piece_at(pauses["from_ns"], times)]
        share = (pl.lit(times) - pl.col("from_ns")) / pl.col("from_length").clip(1)
        share = pl.when("is_matched").then(share.clip(0, 1)).otherwise(share_if_unmatched)
        return pause.select(pl.col("to_ns") + (share * pl.col("to_length")).cast(pl.Int64)).to_series()

    # In a pause that does not match, no line begins or ends. Its time stays with the lines around it.
    starts = moved(frames["start_ns"], 1)
    ends = moved(frames.select(END).to_series(), 0)
    return frames.with_columns(start_ns=starts, dur_ns=ends - starts).filter(pl.col("dur_ns") > 0)


def _lies_in(step: pl.DataFrame) -> pl.Expr:
    thread, start_ns, end_ns = step.select("thread", "start_ns", END).row(0)
    return pl.all_horizontal(pl.col("thread") == thread, pl.col("start_ns") > start_ns, END.le(end_ns))


def _calls(trace: Trace, step: pl.DataFrame) -> pl.DataFrame:
    """List a step and the calls in it, in order, each with its `name`, `start_ns` and `end_ns`."""
    is_call = trace.ops["kind"].is_in([Kind.OPERATOR.value, Kind.ANNOTATION.value, Kind.MODULE.value])
    columns = ("op", "thread", "start_ns", "dur_ns", "offset")
    events = pl.concat(table.select(columns) for table in (trace.spans, trace.stack_frames))
    calls = events.filter(is_call[events["op"]], _lies_in(step)).sort("start_ns", "offset")
    calls = calls.select("start_ns", END, trace.ops["name"][calls["op"]])
    return pl.concat([step.select("start_ns", END, name=pl.lit("")), calls])


def _match(template: pl.DataFrame, run: pl.DataFrame) -> pl.DataFrame:
    """Pair the calls with which both steps begin and end, and list the pauses from each of their edges to the next."""
    shortest = min(len(template), len(run))

    def count_alike(ours: pl.Series, theirs: pl.Series) -> int:
        differs = (ours.head(shortest) != theirs.head(shortest)).append(pl.Series([True]))
        return differs.arg_max() or 0

    head = count_alike(template["name"], run["name"])
    tail = min(count_alike(template["name"].reverse(), run["name"].reverse()), shortest - head)
    ours, theirs = (pl.concat([calls.head(head), calls.tail(tail)]) for calls in (template, run))
    starts = pl.DataFrame({"from_ns": ours["start_ns"], "start_ns": theirs["start_ns"]})
    ends = pl.DataFrame({"from_ns": ours["end_ns"], "end_ns": theirs["end_ns"]})
    # Older versions write whole microseconds, so edges coincide. Such a moment is after its ends and before its starts.
    edges = pl.concat([starts, ends], how="diagonal").group_by("from_ns").agg(pl.min("start_ns"), pl.max("end_ns"))
    pauses = edges.sort("from_ns").select("from_ns", to_ns=pl.coalesce("start_ns", "end_ns").cum_max())
    pauses = pauses.with_columns(
        from_length=pl.col("from_ns").diff().shift(-1, fill_value=0),
        to_length=pl.col("to_ns").diff().shift(-1, fill_value=0),
    )
    other_calls = run["start_ns"].slice(head, len(run) - head - tail)
    has_other_calls = mask_from_rows(len(pauses), piece_at(pauses["to_ns"], other_calls).drop_nulls())
    is_far_longer = pl.col("to_length") > _LONGER * pl.col("from_length") + _LONGER_NS
    return pauses.with_columns(is_matched=~is_far_longer & ~has_other_calls)
