"""The operators that a program called itself, and the backward nodes that they made."""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import Coverage, piece_at
from proftui.parsers.model.polars_utils import END, is_outermost, rows_where
from proftui.parsers.names import Role
from proftui.parsers.names.operators import MODEL_OPERATOR

STRETCH = ("thread", "start_ns", "dur_ns")


@once
def outer_calls(profile: Profile) -> pl.DataFrame:
    """List the operators that no other operator called, by thread and start. Each has its `id`, `op` and `run`."""
    spans = profile.trace.spans
    is_operator = (profile.ops["kind"] == Kind.OPERATOR.value)[spans["op"]]
    rows = rows_where(is_operator & ~is_operator[spans["parent"]].fill_null(False))
    return spans.select("op", "run", *STRETCH)[rows].with_columns(id=rows)


def calls_of(profile: Profile, pattern: str) -> pl.DataFrame:
    """List the spans whose type matches a pattern, each with its `id`."""
    spans = profile.trace.spans
    is_wanted = profile.ops["op_type"].str.contains(pattern)
    rows = rows_where(is_wanted[spans["op"]]) if is_wanted.any() else pl.Series(dtype=pl.UInt32)
    return spans[rows].with_columns(id=rows)


def is_training(profile: Profile) -> bool:
    return profile.ops["role"].eq(Role.BACKWARD).any()


@once
def backward_nodes(profile: Profile) -> pl.DataFrame:
    """List the outermost spans of the backward pass, by start.

    `made_by` is the forward operator that made each one, with its thread `made_on` and its start `made_ns`. These are
    null where the trace does not tell.
    """
    nodes = profile.spans_with(Role.BACKWARD).filter(is_outermost("thread")).sort("start_ns")
    nodes = nodes.select("id", "sequence", *STRETCH)
    spans = profile.trace.spans.select("sequence", "thread", "start_ns")
    numbered = (spans if len(nodes) else spans.clear()).with_row_index("id").drop_nulls()
    around = nodes.select(END).to_series().cum_max().extend_constant(None, 1).shift()
    is_inside = numbered["start_ns"] < around[nodes["start_ns"].search_sorted(numbered["start_ns"], side="right")]
    # An operator that makes no node carries the next one's number, so the last with a number is its maker.
    makers = numbered.filter(~is_inside.fill_null(False)).sort("start_ns").unique("sequence", keep="last")
    makers = makers.rename({"id": "made_by", "thread": "made_on", "start_ns": "made_ns"})
    return nodes.join(makers, "sequence", "left", maintain_order="left")


@once
def optimizer_steps(profile: Profile) -> pl.DataFrame:
    """List the optimizer's ranges, each with its `id`, less any closure that it runs first.

    Lightning runs the forward and backward passes as a closure of `Optimizer.step`.
    """
    steps = profile.spans_with(Role.OPTIMIZER).select("id", *STRETCH)
    nodes = backward_nodes(profile) if len(steps) else steps
    if nodes.is_empty():
        return steps
    # A recording may stop before the closure's backward pass. Its forward pass has numbered operators.
    forward = calls_of(profile, MODEL_OPERATOR).drop_nulls("sequence")
    step_ends = steps.select(END).to_series()
    last_backward = _last_until(nodes.select(END).to_series(), step_ends)
    last_forward = _last_until(forward["start_ns"], step_ends)
    start = pl.max_horizontal("start_ns", last_backward)
    start = pl.when(last_forward > start).then(END).otherwise(start)
    return steps.with_columns(start_ns=start, dur_ns=END - start)


def _last_until(times: pl.Series, limits: pl.Series) -> pl.Series:
    """For each limit, give the latest of the times that is not after it, or null."""
    times = times.sort()
    return times[piece_at(times, limits)]


def with_backward(profile: Profile, stretches: pl.DataFrame) -> pl.DataFrame:
    """Add to some stretches of the forward pass the backward nodes that were made in them."""
    nodes = backward_nodes(profile).drop_nulls("made_ns")
    made_there = nodes.filter(Coverage(stretches).holds(nodes["made_ns"]))
    return pl.concat([stretches.select(STRETCH), made_there.select(STRETCH)])
