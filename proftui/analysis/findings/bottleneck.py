"""The last line of a summary: what takes most of a run, and what could not be checked."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.core.path.causes import Cause, cause_names
from proftui.analysis.findings.check import has_all_records, runs_on_the_cpu
from proftui.analysis.findings.finding import Finding
from proftui.analysis.findings.review import Review
from proftui.analysis.metrics.path import names_of
from proftui.analysis.metrics.peaks import peaks_of
from proftui.analysis.metrics.throughput import node_inputs
from proftui.formatting import format_percent
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import has_values

_ID = "bottleneck"


def describe_bottleneck(review: Review, is_well_tuned: bool) -> Iterator[Finding]:
    """Say what takes most of a run, unless the trace lacks the records to tell."""
    profile = review.profile
    if review.path.is_empty():
        yield _nothing_selected(review)
        return
    if not has_all_records(profile):
        return
    by_cause = review.path.group_by("cause").agg(pl.sum("dur_ns")).sort("dur_ns", "cause")
    cause, time_ns = by_cause.row(-1)
    items = names_of(profile, review.path.filter(cause=cause)).sort("dur_ns", "name")
    name, kind, item_ns = items.select("name", "kind", "dur_ns").row(-1)
    item = f"Python's own time in {name}" if kind == Kind.PYTHON else name

    if review.selection.scope is not review.selection:
        sentence = f"What the query selects is on the critical path for {review.share(total(review.path['dur_ns']))}."
    elif profile.is_timed:
        sentence = f"The bottleneck is {cause_in_words(profile, Cause(cause))}, with {review.share(time_ns)}."
    else:
        sentence = "This file has only totals, and cannot show the bottleneck."
    evidence = f"The largest item is {item}, with {review.share(item_ns)}."
    advice = None
    if is_well_tuned:
        sentence = f"Nothing large to fix was found. {sentence}"
        evidence = f"{_main_work(review, Cause(cause))}{evidence}"
        if unchecked := list(_unchecked(profile)):
            advice = f"Not checked: {'; '.join(unchecked)}."
    view = "critical" if profile.is_timed else "kernel" if profile.has_work else "node"
    yield Finding(
        id=_ID,
        finding=sentence,
        evidence=evidence,
        advice=advice,
        is_context=True,
        view=view,
        query=review.narrowing,
        focus=name,
    )


def _nothing_selected(review: Review) -> Finding:
    if review.selection.executions.any():
        sentence = "Nothing that the query selects is on the critical path."
        evidence = f"Making it faster would not shorten a {review.step}."
    else:
        sentence = "Nothing matches the query."
        evidence = "No event is selected, so nothing was checked."
    return Finding(id=_ID, finding=sentence, evidence=evidence, is_context=True, view="type")


def cause_in_words(profile: Profile, cause: Cause) -> str:
    metadata = profile.trace.metadata
    operators = f"{metadata.operator_noun}s"
    words = {
        Cause.KERNELS: f"{metadata.accelerator} kernels",
        Cause.OPERATORS: f"{operators} on the CPU" if runs_on_the_cpu(profile) else f"the CPU's time in {operators}",
        Cause.OUTSIDE_OPERATORS: f"time outside {operators}",
        Cause.DELAYS: "delays before kernels",
        Cause.UNEXPLAINED: "waiting that the trace does not explain",
    }
    return words.get(cause) or str(cause_names(profile)[cause])


def _main_work(review: Review, cause: Cause) -> str:
    """Name the costliest operator type, and say how near its roof it runs, if that is known."""
    profile = review.profile
    is_operators_work = cause is Cause.KERNELS or (cause is Cause.OPERATORS and runs_on_the_cpu(profile))
    if not is_operators_work or profile.only_kernels or review.cost_by_op.is_empty():
        return ""
    costs = review.cost_by_op.hstack(profile.ops.select("op_type", "node")[review.cost_by_op["op"]])
    op_type, time_ns = costs.group_by("op_type").agg(pl.sum("dur_ns")).sort("dur_ns", "op_type").row(-1)
    whole = f"{review.gpu} time" if profile.has_work else f"{profile.trace.metadata.operator_noun} time"
    words = f"The main work is {op_type}, with {format_percent(time_ns, total(costs['dur_ns']))} of {whole}"
    if peaks_of(profile):
        nodes = costs.filter(op_type=op_type).join(node_inputs(review.selection.scope), "node")
        nodes = nodes.drop_nulls("roof_percent")
        if 2 * total(nodes["dur_ns"]) > time_ns:
            roof = number(nodes["roof_percent"].dot(nodes["dur_ns"])) / total(nodes["dur_ns"])
            words += f", at {roof:.0f}% of the hardware's peak"
    return f"{words}. "


def _unchecked(profile: Profile) -> Iterator[str]:
    """List what this trace cannot show, each with the way to record it."""
    advice = profile.trace.metadata.advice
    if not profile.is_timed:
        yield "idle time, which a file of totals cannot show"
    if not profile.has_work and not runs_on_the_cpu(profile):
        yield f"the device, whose kernels were not recorded ({advice.get('work', 'record them')})"
    elif not has_values(profile.ops["shapes"]):
        how = f" ({advice['shapes']})" if "shapes" in advice else ""
        yield f"how efficient each operator is, which needs shapes{how}"
    elif not peaks_of(profile):
        yield "how near each operator is to the hardware's peak (give --peak)"
    can_record_memory = "memory" in advice and not profile.trace.metadata.has_output_sizes
    if can_record_memory and profile.trace.memory.is_empty():
        yield f"memory ({advice['memory']})"
    if profile.trace.warnings:
        yield "whatever the warnings say is missing"
