"""Finds the runs of a trace whose profiler marks none, or takes those that the user names."""

from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import polars as pl

from proftui.errors import InputError
from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.links import find_runs, find_work_runs
from proftui.parsers.model.polars_utils import conform, has_values
from proftui.parsers.model.trace import RUNS, STAGE
from proftui.parsers.model.tree import outermost_calls
from proftui.parsers.names import ANY_STEP, STEP_PREFIX
from proftui.parsers.passes.loading import Loading
from proftui.parsers.passes.repetition import infer_runs
from proftui.parsers.passes.servers import server_steps, whole_steps

AUTO = "auto"
NONE = "none"


def number_spans(trace: Trace, _: Loading) -> Trace:
    """Give each span the run that the profiler marked around it."""
    return replace(trace, spans=trace.spans.hstack([find_runs(trace.spans, trace.runs, trace.threads)]))


def choose_runs(trace: Trace, loading: Loading) -> Trace:
    """Apply `--runs`: a name, NONE, or else the profiler's marks, a server's steps, or what repeats."""
    choice = loading.runs
    steps = server_steps(trace)
    metadata = trace.metadata
    if choice == NONE:
        runs = trace.runs.clear()
    elif choice not in (None, AUTO):
        runs = _named(trace, choice or "")
        metadata = replace(metadata, runs_from="name")
    elif len(trace.runs) and _marks_hold_work(trace):
        return replace(trace, runs=_with_stages(trace.runs, steps, trace))
    elif len(steps):
        runs = whole_steps(trace, steps)
        metadata = replace(metadata, runs_from="server")
    elif len(runs := infer_runs(trace)):
        metadata = replace(metadata, runs_from="inferred")
    elif len(trace.runs):
        runs = trace.runs.clear()
    else:
        return trace
    runs = _with_stages(conform(runs, RUNS).sort("start_ns", maintain_order=True), steps, trace)
    spans = trace.spans.with_columns(find_runs(trace.spans, runs, trace.threads))
    work = trace.device_events.with_columns(find_work_runs(trace.device_events, spans, runs))
    return replace(trace, metadata=metadata, runs=runs, spans=spans, device_events=work)


def _marks_hold_work(trace: Trace) -> bool:
    """Tell whether the profiler's marks are runs. Some programs mark an instant after each step."""
    operator_runs = trace.spans["run"].filter((trace.ops["kind"] == Kind.OPERATOR.value)[trace.spans["op"]])
    holds_work = has_values(operator_runs) or has_values(trace.device_events["run"])
    return holds_work or operator_runs.is_empty()


def _named(trace: Trace, pattern: str) -> pl.DataFrame:
    names = trace.ops.select("name", "op_type", "module").rows()
    literal = pattern.replace("[", "[[]")
    is_step = pattern.startswith(STEP_PREFIX) and pattern.endswith("*")
    wanted = [any(name and fnmatchcase(name, ANY_STEP if is_step else literal) for name in row) for row in names]
    events = pl.concat(
        table.select("op", "thread", "start_ns", "dur_ns") for table in (trace.spans, trace.stack_frames)
    )
    if len(found := outermost_calls(events, pl.Series(wanted, dtype=pl.Boolean), trace.ops["name"])):
        return found
    is_marked = pl.Series([fnmatchcase(name or "", literal) for name in trace.runs["name"]], dtype=pl.Boolean)
    if len(marked := trace.runs.filter(is_marked)):
        return marked
    if not has_values(events["start_ns"]):
        raise InputError(f"{trace.source.name}: --runs needs host events with start times, and this file has none")
    if any(wanted):
        raise InputError(f"{trace.source.name}: --runs: {pattern!r} has no events on the host; name a range that has")
    near = get_close_matches(pattern, trace.ops["name"].unique().head(20_000), 1)
    remedy = f"did you mean {near[0]!r}?" if near else "see the names in --view type; * and ? are wildcards"
    raise InputError(f"{trace.source.name}: --runs: no annotation or operator is called {pattern!r}; {remedy}")


def _with_stages(runs: pl.DataFrame, steps: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    """Give each run the stage of the server's steps in it."""
    if steps.is_empty() or runs.is_empty():
        return runs
    stage, tokens = pl.col("stage"), pl.col("tokens")
    stages = steps.group_by(find_runs(steps, runs, trace.threads)).agg(
        stage=pl.when(stage.n_unique() > 1).then(pl.lit("mixed")).otherwise(stage.first()),
        batch_size=pl.max("batch_size"),
        tokens=pl.when(tokens.count() > 0).then(tokens.sum()),
    )
    return runs.drop(*STAGE).with_row_index("run").join(stages, "run", "left", maintain_order="left").drop("run")
