"""Finds the parts of a step that are not the model's own arithmetic. Each function lists stretches of host time."""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.calls import STRETCH, backward_nodes, calls_of, is_training, optimizer_steps, outer_calls
from proftui.analysis.core.path.graph import on_the_paths_threads
from proftui.analysis.core.path.stretches import nothing
from proftui.analysis.core.phases import PHASES, RECOMPUTE, phases
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import Coverage, piece_at
from proftui.parsers.model.polars_utils import END, has_values, is_outermost, rows_where
from proftui.parsers.names import DATA_PARALLEL_RANGE, ENGINE_PREFIX, Role, operators

_PART_OF_THE_MODEL = (Role.COMPILED, Role.GRAPH_LAUNCH, Role.COMMUNICATION, Role.DATA_LOADING)


@once
def recomputation(profile: Profile) -> pl.DataFrame:
    """Find the forward operators that run again in the backward pass."""
    if not profile.ops["name"].str.starts_with(ENGINE_PREFIX).any():
        return nothing(profile)
    spans = profile.trace.spans
    rows = rows_where(phases(profile).spans.head(len(spans)) == PHASES.index(RECOMPUTE))
    return spans[rows].filter(is_outermost("thread"))


@once
def anomaly_checks(profile: Profile) -> pl.DataFrame:
    """Find the tests for NaN that the autograd engine makes after each node."""
    if not profile.ops["op_type"].str.contains(operators.NAN_TEST).any():
        return nothing(profile)
    tests = calls_of(profile, f"{operators.NAN_TEST}|{operators.READS_A_TEST}")
    is_engine = profile.ops["name"].str.starts_with(ENGINE_PREFIX)
    tests = tests.filter(is_engine[profile.spans["op"][tests["parent"]]])
    has_nan_tests = profile.ops["op_type"][tests["op"]].str.contains(operators.NAN_TEST).any()
    return tests if has_nan_tests else tests.clear()


@once
def algorithm_searches(profile: Profile) -> pl.DataFrame:
    """Find the convolutions that time their candidate algorithms. No other convolution waits for an event."""
    waits = profile.spans_with(Role.EVENT_SYNC)
    if waits.is_empty():
        return nothing(profile)
    convolutions = calls_of(profile, operators.LIBRARY_CONVOLUTION)
    return convolutions.filter(pl.col("id").is_in(waits["parent"].drop_nulls().implode()))


@once
def other_code(profile: Profile) -> pl.DataFrame:
    """Find the user's code that runs no part of the model. `function` is the op of its Python frame, if it has one."""
    has_frames = has_values(profile.ops["source"])
    if not is_training(profile) and not has_frames:
        return nothing(profile).with_columns(function=pl.lit(None, pl.UInt32))
    functions = _other_functions(profile) if has_frames else profile.trace.stack_frames.clear()
    calls = _other_operators(profile)
    calls = calls.filter(~Coverage(functions).holds(calls["start_ns"]))
    return pl.concat([functions.select(*STRETCH, function="op"), calls.select(STRETCH)], how="diagonal")


@once
def _model_moments(profile: Profile) -> pl.Series:
    """List, in order, the moments at which some of the model's own work begins."""
    frames = profile.trace.stack_frames
    made = backward_nodes(profile)["made_ns"].drop_nulls()
    starts = [
        made,
        backward_nodes(profile)["start_ns"],
        profile.spans_with(Role.OPTIMIZER, *_PART_OF_THE_MODEL)["start_ns"],
        frames["start_ns"].filter((profile.ops["kind"] == Kind.MODULE.value)[frames["op"]]),
    ]
    # In training, a product that no gradient flows through and that no module calls is a metric's.
    if made.is_empty() or starts[-1].is_empty():
        starts.append(calls_of(profile, f"{operators.MODEL_OPERATOR}|{operators.ATTENTION}")["start_ns"])
    return pl.concat(starts).drop_nulls().sort()


def _runs_the_model(profile: Profile, events: pl.DataFrame) -> pl.Series:
    moments = _model_moments(profile)
    return moments.search_sorted(events.select(END).to_series()) > moments.search_sorted(events["start_ns"])


def _other_functions(profile: Profile) -> pl.DataFrame:
    """Find the outermost of the user's functions that neither run the model nor are called by it."""
    frames = profile.trace.stack_frames
    if _model_moments(profile).is_empty():
        return frames.clear()
    own = on_the_paths_threads(profile, frames.filter(profile.ops["source"].is_not_null()[frames["op"]]))
    modules = frames.filter((profile.ops["kind"] == Kind.MODULE.value)[frames["op"]])
    inside = (modules, backward_nodes(profile), optimizer_steps(profile), profile.spans_with(*_PART_OF_THE_MODEL))
    model = Coverage(pl.concat(each.select(STRETCH) for each in inside))
    own = own.filter(~_runs_the_model(profile, own), ~model.holds(own["start_ns"]))
    return own.sort("thread", "start_ns", -pl.col("dur_ns")).filter(is_outermost("thread"))


def _other_operators(profile: Profile) -> pl.DataFrame:
    """Find the operators between the backward pass and the forward pass, on either side of it.

    Those that move a batch or tend the weights and gradients are left out.
    """
    nodes = backward_nodes(profile)
    if not has_values(nodes["made_ns"]):
        return nothing(profile)
    calls = outer_calls(profile)
    op_type = profile.ops["op_type"]
    is_routine = op_type.str.contains(f"{operators.TRAINING_ROUTINE}|{operators.VIEW}")
    calls = calls.filter((op_type.str.contains(operators.PYTORCH_PRIMITIVE) & ~is_routine)[calls["op"]])
    ranges = (optimizer_steps(profile), profile.spans_with(Role.DATA_LOADING), calls_of(profile, DATA_PARALLEL_RANGE))
    accounted = Coverage(pl.concat(each.select(STRETCH) for each in ranges))
    calls = calls.filter(~_runs_the_model(profile, calls), ~accounted.holds(calls["start_ns"]))

    products = calls_of(profile, operators.MODEL_OPERATOR)["start_ns"]
    products = products.filter(~Coverage(nodes).holds(products))
    forward = pl.concat([nodes["made_ns"].drop_nulls(), products]).to_frame("start_ns").with_columns(is_backward=False)
    marks = pl.concat([forward, nodes.select("start_ns", is_backward=True)]).sort("start_ns")
    previous = piece_at(marks["start_ns"], calls["start_ns"])
    follows_backward = marks["is_backward"][previous].fill_null(False)
    precedes_backward = marks["is_backward"].shift(-1)[previous].fill_null(False)
    return calls.filter(follows_backward ^ precedes_backward)
