"""The model's own arithmetic in each run, for TFLOPS and MFU."""

import polars as pl

from proftui.analysis.core import Profile, number, once, total
from proftui.analysis.core.calls import is_training
from proftui.analysis.core.phases import OPTIMIZER, PHASES, RECOMPUTE, phases
from proftui.analysis.metrics.flops import BACKWARD_PASSES, COUNTERS, RECOMPUTING_ATTENTION
from proftui.analysis.metrics.peaks import peaks_of, unknown_device
from proftui.analysis.metrics.throughput import call_times, op_costs
from proftui.formatting import format_percent
from proftui.parsers.model import Columns
from proftui.parsers.model.polars_utils import has_values, mask_from_rows, rows_where, scatter_sum
from proftui.parsers.model.tree import find_ancestor
from proftui.parsers.names import Role
from proftui.work_kinds import MATRIX_GROUPS

ARITHMETIC: Columns = {
    "flops": pl.Float64,  # null where too little of the matrix work could be counted
    "ideal_ns": pl.Float64,  # how long those would take with all devices at their peak; null if that is unknown
    "matrix_ns": pl.Int64,  # the time of the matrix work
    "counted_ns": pl.Int64,  # the part of it whose operations are known
}
_LEAST_COUNTED = 0.5  # below this, a rate would say more about the trace than about the model
_NEARLY_ALL = 0.95
_NOMINAL_BACKWARD_PASSES = 2


@once
def arithmetic_by_run(profile: Profile) -> pl.DataFrame:
    """Give a row of ARITHMETIC for each run."""
    runs = len(profile.runs)
    if not has_values(profile.ops["shapes"]) or profile.trace.metadata.is_excerpt:
        return pl.DataFrame(schema=dict(ARITHMETIC)).clear(runs)
    calls = _counted_calls(profile)
    matrix = _matrix_work(profile)
    model = calls.filter(_is_the_models(profile, calls["id"]))
    devices = max(profile.work["device"].n_unique(), 1)
    # A sum is unknown if any part is.
    ideal = pl.when(pl.col("ideal_ns").is_not_null().all()).then(pl.sum("ideal_ns") / devices)
    sums = model.group_by("run").agg(pl.sum("flops"), ideal_ns=ideal)
    counted = matrix.filter("is_counted")
    by_run = profile.runs.select(
        "run",
        matrix_ns=scatter_sum(runs, matrix["run"], matrix["dur_ns"]),
        counted_ns=scatter_sum(runs, counted["run"], counted["dur_ns"]),
    )
    is_telling = pl.col("counted_ns") >= _LEAST_COUNTED * pl.col("matrix_ns")
    by_run = by_run.join(sums, "run", "left", maintain_order="left")
    return by_run.with_columns(pl.when(is_telling).then(pl.col("flops", "ideal_ns"))).select(*ARITHMETIC)


def tflops(flops: pl.Expr, time_ns: pl.Expr) -> pl.Expr:
    return pl.when(time_ns > 0).then(flops / time_ns / 1000)


def mfu_percent(ideal_ns: pl.Expr, time_ns: pl.Expr) -> pl.Expr:
    return pl.when(time_ns > 0).then(100 * ideal_ns / time_ns)


@once
def _counted_calls(profile: Profile) -> pl.DataFrame:
    """List the outermost calls whose operations are known. `aten::linear` calls `aten::addmm` for the same work."""
    spans = profile.spans
    costs = op_costs(profile).drop_nulls("flops")
    costs = costs.hstack(profile.ops.select("op_type")[costs["op"]]).filter(pl.col("op_type").is_in(list(COUNTERS)))
    is_known = mask_from_rows(len(profile.ops), costs["op"])[spans["op"]] & profile.is_execution
    rows = rows_where(is_known)
    outer = find_ancestor(spans["parent"], spans["parent"][rows], lambda reached, _: is_known[reached])
    rows = rows.filter(outer.is_null())
    calls = call_times(profile)[rows].with_columns(spans["run"][rows], id=rows).join(costs, "op")
    # Fused attention computes its scores again in the backward pass, which is recomputation.
    recomputes = pl.col("op_type").str.contains(RECOMPUTING_ATTENTION)
    nominal = pl.when(recomputes).then(_NOMINAL_BACKWARD_PASSES / BACKWARD_PASSES).otherwise(1)
    ideal = pl.when("is_tf32").then("tf32_ns").otherwise("compute_ns")
    return calls.select("id", "run", flops=pl.col("flops") * nominal, ideal_ns=ideal * nominal)


def _is_the_models(profile: Profile, spans: pl.Series) -> pl.Series | bool:
    if not is_training(profile):
        return True
    return ~phases(profile).spans[spans].is_in([PHASES.index(RECOMPUTE), PHASES.index(OPTIMIZER)])


def _matrix_work(profile: Profile) -> pl.DataFrame:
    """List the matrix kernels, or else the matrix operators, each with whether it lies in a counted call."""
    spans = profile.spans
    if profile.has_work:
        groups = profile.kernels["builtin_group"]
        # A graph that was recorded as one event may hold any work.
        is_matrix = groups.is_in([*MATRIX_GROUPS, "graph"])[profile.work["kernel"]]
        work = profile.work.select("run", "dur_ns", "owner").filter(is_matrix)
    else:
        is_matrix = profile.op_groups.is_in(MATRIX_GROUPS).fill_null(False) | profile.ops["is_offloaded"]
        rows = rows_where(is_matrix[spans["op"]])
        work = spans.select("run", dur_ns="self_ns")[rows].with_columns(owner=rows)
    is_counted = mask_from_rows(len(spans), _counted_calls(profile)["id"])
    around = find_ancestor(spans["parent"], work["owner"], lambda reached, _: is_counted[reached])
    return work.with_columns(is_counted=around.is_not_null())


def why_partial(profile: Profile, runs: pl.DataFrame) -> str | None:
    """Say why these runs have no MFU, or one that covers only part of the matrix work."""
    if runs.is_empty() or profile.trace.metadata.is_excerpt:
        return None
    if profile.only_kernels:
        return "No MFU: this trace has only kernels, and no operators with shapes."
    if not has_values(profile.ops["shapes"]):
        return f"No MFU: {profile.lacking('shapes', 'the trace has no shapes')}."
    if profile.hides_gpu_work:
        return f"No MFU: {profile.lacking('work', 'the trace has no kernels')}."
    own = arithmetic_by_run(profile)[runs["run"]]
    matrix_ns, counted_ns = total(own["matrix_ns"]), total(own["counted_ns"])
    share = format_percent(counted_ns, matrix_ns)
    if not number(own["flops"].sum()):
        if counted_ns == matrix_ns:
            return "No MFU: no matrix products or convolutions were found."
        return f"No MFU: operations can be counted for {share} of the matrix work, {_uncounted(profile, runs)}."
    remarks = []
    if counted_ns < _NEARLY_ALL * matrix_ns:
        remarks.append(f"The rate counts only {share} of the matrix work, {_uncounted(profile, runs)}.")
    if not peaks_of(profile):
        remarks.append(f"No MFU: the peak of {unknown_device(profile)} is not known; give --peak.")
    elif not has_values(own["ideal_ns"]):
        remarks.append("No MFU: the device's peak for these data types is not known; give --peak.")
    return " ".join(remarks) or None


def _uncounted(profile: Profile, runs: pl.DataFrame) -> str:
    """Name what holds the most matrix work that could not be counted."""
    uncounted = _matrix_work(profile).filter(~pl.col("is_counted"), pl.col("run").is_in(runs["run"].implode()))
    owners = profile.ops.select("op_type", "role")[profile.spans["op"][uncounted["owner"]]]
    by_owner = uncounted.hstack(owners).group_by("op_type", "role").agg(pl.sum("dur_ns"))
    op_type, role, _ = by_owner.sort("dur_ns", "op_type").row(-1)
    return "since replayed graphs record no shapes" if role == Role.GRAPH_LAUNCH else f"and not for {op_type}"
