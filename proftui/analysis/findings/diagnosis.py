"""Runs every check, prices what each one blames, and ranks the findings."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from enum import IntEnum, auto
from typing import NamedTuple

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.path.causes import causes_of_work
from proftui.analysis.core.path.graph import busy_by_device
from proftui.analysis.core.phases import phases
from proftui.analysis.findings.bottleneck import describe_bottleneck
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check
from proftui.analysis.findings.checks import CHECKS
from proftui.analysis.findings.finding import Finding
from proftui.analysis.findings.memory import explain_failure
from proftui.analysis.findings.overhead import Overhead, overhead_in
from proftui.analysis.findings.review import Blame, Review, under_review
from proftui.analysis.findings.source import source_of
from proftui.analysis.memory.moments import on_devices
from proftui.analysis.memory.of_trace import ledgers_of_trace
from proftui.analysis.metrics.model_flops import arithmetic_by_run
from proftui.analysis.metrics.statistics import statistics
from proftui.analysis.metrics.throughput import op_costs
from proftui.analysis.query import Query, Selection
from proftui.formatting import format_duration

_NEGLIGIBLE = 0.005  # of a run
_IN_ONE_RUN = 0.9  # of the blamed time
_EXCERPT = Finding(
    id="excerpt",
    finding="This file holds only the events that a query selected, so nothing was checked.",
    evidence="The time between them would look idle.",
    advice="Open the original, or export whole runs with -q run=N.",
    is_context=True,
    view="type",
)


class Tier(IntEnum):
    """Findings are ranked by this, and then by their size."""

    RECURRING = auto()
    ONE_OFF = auto()
    WINS_NOTHING = auto()
    CONTEXT = auto()


class _Ranked(NamedTuple):
    tier: Tier
    size_ns: float
    """Its saving over all the runs; or, if that is not known, the time that it blames."""
    finding: Finding


def diagnose(selection: Selection) -> list[Finding]:
    """Return the findings, best first, and then the lines of context."""
    if selection.profile.trace.metadata.is_excerpt:
        return [_EXCERPT]
    whole = review = _review(selection)
    overhead = overhead_in(whole)
    ranked = []
    for kind in CHECKS:
        if not all(need(review.profile) for need in kind.needs):
            continue
        for _ in range(kind.most):
            check = kind(review)
            blame = check.blame()
            if blame is None or not _reaches_threshold(check, blame):
                break
            ranked.append(_report(check, blame, overhead))
            review = review.without(blame)

    ranked.sort(key=lambda each: (each.tier, -each.size_ns))
    large = [each.finding for each in ranked if whole.reaches(each.size_ns, LARGE)]
    # The bottleneck closes the list. Only remarks that take no time, such as that on warm-up, follow it.
    place = sum(each.tier is not Tier.CONTEXT or each.size_ns > 0 for each in ranked)
    findings = [each.finding for each in ranked]
    findings[place:place] = describe_bottleneck(whole, is_well_tuned=not large)
    if overhead:
        findings.append(_describe_overhead(whole, overhead))
    return [*_failures(selection), *findings]


def _review(selection: Selection) -> Review:
    """Follow the critical path. That keeps only one core busy, so another works out what a summary needs next."""
    with ThreadPoolExecutor(1, "proftui-ahead") as pool:
        if pl.thread_pool_size() > 1:
            pool.submit(copy_context().run, _work_ahead, selection)
        return Review.of(selection)


def _work_ahead(selection: Selection) -> None:
    """Fill the caches. An error here is ignored, since whoever needs the result meets it again."""
    for prepare in (causes_of_work, op_costs, busy_by_device, phases, arithmetic_by_run):
        prepare(selection.profile)
    statistics(under_review(selection), "type")


def _failures(selection: Selection) -> list[Finding]:
    """Explain any request for memory that failed. That matters more than all time."""
    if selection.profile.trace.failed_allocations.is_empty():
        return []
    ledgers = on_devices(ledgers_of_trace(selection.profile), selection.query)
    return [finding for ledger in ledgers for finding in explain_failure(ledger)]


def _describe_overhead(review: Review, overhead: Overhead) -> Finding:
    ratio = overhead.traced_ns / overhead.true_ns
    if ratio > 1:
        sentence = f"The profiler makes a {review.step} {ratio:.1f}x as long."
    else:
        sentence = f"The recorded {review.step}s were faster than those timed without the profiler."
    return Finding(
        id="profiler-cost",
        finding=sentence,
        evidence=f"A {review.step} takes {format_duration(overhead.true_ns)} without it, and "
        f"{format_duration(overhead.traced_ns)} in this trace. Savings are of the first, all else of the second.",
        is_context=True,
        view="run",
    )


def _reaches_threshold(check: Check, blame: Blame) -> bool:
    review = check.review
    if check.by_device_time and len(blame.work):
        # A device that is all but unused has nothing worth fixing.
        return blame.device_ns >= check.threshold * review.device_ns and review.reaches(blame.device_ns, _NEGLIGIBLE)
    return check.threshold == 0 or review.reaches(blame.time_ns, check.threshold)


def _report(check: Check, blame: Blame, overhead: Overhead | None) -> _Ranked:
    review = check.review
    words = check.describe(blame)
    saving = check.saving(blame)
    saved_ns = None
    evidence = words.evidence
    if saving:
        saved_ns = saving.time_ns
        if overhead:
            saved_ns = overhead.true_saving(saved_ns / review.run_count, blame) * review.run_count
        saved_ns = saved_ns if review.reaches(saved_ns, _NEGLIGIBLE) else 0
        evidence = f"{evidence} {saving.limit}" if saving.limit else evidence
    advice = words.advice
    if isinstance(advice, Mapping):
        advice = advice.get(review.profile.trace.metadata.framework or OTHERWISE) or advice.get(OTHERWISE)
    has_events = len(blame.host) > 0 or len(blame.work) > 0
    clauses = Query.of(*words.proof.clauses)
    finding = Finding(
        id=check.id,
        finding=words.finding,
        evidence=evidence,
        advice=advice,
        stake_ns=None if saved_ns is None else saved_ns / review.run_count,
        run_ns=overhead.true_ns if overhead else review.whole_ns / review.run_count,
        source=source_of(review.profile, blame) if has_events and not check.is_context else None,
        is_context=check.is_context,
        view=words.proof.view,
        query=clauses if clauses.clauses("run") else Query.of(*clauses.clauses(), *review.narrowing.clauses()),
        measure=words.proof.measure,
        focus=words.proof.focus,
    )
    return _Ranked(_tier(check, blame, saved_ns), blame.time_ns if saved_ns is None else saved_ns, finding)


def _tier(check: Check, blame: Blame, saved_ns: float | None) -> Tier:
    if check.is_context:
        return Tier.CONTEXT
    if saved_ns == 0:
        return Tier.WINS_NOTHING
    by_run = blame.pieces.group_by("run").agg(pl.sum("dur_ns"))["dur_ns"]
    is_in_one_run = len(check.review.runs) > 1 and (by_run > _IN_ONE_RUN * total(by_run)).any()
    return Tier.ONE_OFF if is_in_one_run or check.is_one_off else Tier.RECURRING
