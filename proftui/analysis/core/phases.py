"""Which phase of training each span and each piece of work belongs to."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.calls import optimizer_steps
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import has_values, mask_from_rows, nulls
from proftui.parsers.model.tree import inherit
from proftui.parsers.names import ANY_STEP, EARLY_WORK, ENGINE_PREFIX, Role

FORWARD, BACKWARD, RECOMPUTE = "forward", "backward", "recompute"
OPTIMIZER, COMMUNICATION = "optimizer", "communication"
PHASES = (FORWARD, BACKWARD, RECOMPUTE, OPTIMIZER, COMMUNICATION, EARLY_WORK)
_BY_ROLE = {Role.BACKWARD: BACKWARD, Role.OPTIMIZER: OPTIMIZER, Role.COMMUNICATION: COMMUNICATION}


class Labels(NamedTuple):
    """A row of some table for each span, and for each piece of work."""

    spans: pl.Series
    work: pl.Series


def code_of(phase: str) -> pl.Expr:
    return pl.lit(PHASES.index(phase), pl.UInt8)


@once
def phases(profile: Profile) -> Labels:
    """Index PHASES. A span has the phase of the innermost span around it that marks one."""
    ops, spans, work = profile.ops, profile.spans, profile.work
    codes = {role.value: PHASES.index(phase) for role, phase in _BY_ROLE.items()}
    marked = ops["role"].replace_strict(codes, default=None, return_dtype=pl.UInt8)
    marked = pl.select(pl.when(ops["name"] == EARLY_WORK).then(code_of(EARLY_WORK)).otherwise(marked)).to_series()
    marks, parents = marked[spans["op"]], spans["parent"]
    if "around" in spans.columns:
        parents = parents.fill_null(spans["around"])
    marks = _with_closures(profile, marks, parents)
    found = inherit(parents, marks) if has_values(marked) else marks
    is_again = _is_recomputed(profile, parents, (found == PHASES.index(BACKWARD)) & marks.is_null())
    if is_again.any():
        found = inherit(parents, marks.set(is_again, PHASES.index(RECOMPUTE)))
    found = found.fill_null(PHASES.index(FORWARD))

    of_work, is_collective = found[work["owner"]], (profile.kernels["builtin_group"] == "nccl")[work["kernel"]]
    is_launched = of_work != PHASES.index(EARLY_WORK)
    of_work = pl.select(
        pl.when(is_collective & is_launched).then(code_of(COMMUNICATION)).otherwise(of_work)
    ).to_series()
    if profile.adopters is not None and len(autograd := profile.helpers.filter("is_autograd")["thread"]):
        # A range that the main thread waits in meanwhile, such as `backward`.
        adopters = profile.adopters.filter(spans["thread"].is_in(autograd.implode()))
        waiting = mask_from_rows(len(spans), adopters.drop_nulls().unique())
        waiting &= ((ops["name"] != ANY_STEP) & (ops["kind"] == Kind.ANNOTATION.value))[spans["op"]]
        found = pl.select(pl.when(waiting).then(code_of(BACKWARD)).otherwise(found)).to_series()
    return Labels(found, of_work)


def _with_closures(profile: Profile, marks: pl.Series, parents: pl.Series) -> pl.Series:
    """Mark as forward what an optimizer's range calls before the backward pass within it has ended.

    The range's own time goes to the phase that takes most of it.
    """
    steps = optimizer_steps(profile)
    steps = steps.filter(steps["start_ns"] > profile.spans["start_ns"][steps["id"]])
    if steps.is_empty():
        return marks
    closure_end = nulls(len(marks), pl.Int64).scatter(steps["id"], steps["start_ns"])[parents]
    is_in_closure = profile.spans["start_ns"] < closure_end
    by_moment = pl.when(is_in_closure).then(code_of(FORWARD)).when(~is_in_closure).then(code_of(OPTIMIZER))
    marks = marks.fill_null(pl.select(by_moment).to_series())
    mostly_closure = steps["id"].filter(2 * steps["dur_ns"] < profile.spans["dur_ns"][steps["id"]])
    return marks.scatter(mostly_closure, PHASES.index(FORWARD))


def _is_recomputed(profile: Profile, parents: pl.Series, is_in_backward: pl.Series) -> pl.Series:
    """Mark the forward operators that run inside the backward pass.

    Only an operator that autograd records has a sequence number. Older versions, which have no spans of the engine,
    number every operator.
    """
    spans = profile.spans
    is_engine = profile.ops["name"].str.starts_with(ENGINE_PREFIX)
    if not is_engine.any():
        return pl.Series([False])
    is_node = is_engine[spans["op"][parents]].fill_null(False)  # whatever its name
    is_numbered = spans["sequence"].is_not_null()
    is_again = (is_in_backward & is_numbered & ~is_node).fill_null(False)
    if not is_again.any():
        return is_again
    # With create_graph=True the nodes' own operators are recorded too. Then no node of that pass has any other.
    is_own = is_in_backward & is_node[parents] & (profile.ops["kind"] == Kind.OPERATOR.value)[spans["op"]]
    nodes_with_plain_work = parents.filter(is_own & ~is_numbered).unique()
    nodes_with_a_pass = parents.filter(is_engine[spans["op"]]).drop_nulls().unique()
    recomputes = mask_from_rows(len(spans), pl.concat([nodes_with_plain_work, nodes_with_a_pass]))
    node = inherit(parents, pl.select(pl.when(is_node).then(profile.span_ids)).to_series())
    return is_again & recomputes[node].fill_null(False)
