"""Holds a comparison's verdict to the limit of `--fail-above`."""

from enum import Enum
from typing import NamedTuple

from proftui.analysis.core import total
from proftui.analysis.datasets.comparison.comparison import Comparison
from proftui.analysis.datasets.comparison.snapshots import SnapshotComparison, describe_peaks
from proftui.analysis.datasets.comparison.status import IS_NOISE
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Request
from proftui.errors import UsageError


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "failed"
    CANNOT_TELL = "cannot tell"


class Ruling(NamedTuple):
    outcome: Outcome
    reason: str

    def __str__(self) -> str:
        return f"{self.outcome.value}: {self.reason}"


def judge(comparison: Dataset, view: str, request: Request, allowed_percent: float, beyond_noise: bool) -> Ruling:
    """Decide whether the new side is more than `allowed_percent` slower than the baseline."""
    if isinstance(comparison, SnapshotComparison):
        return _judge_peaks(comparison, request, allowed_percent)
    if not isinstance(comparison, Comparison):
        raise UsageError("the gate needs a baseline")
    verdict = comparison.verdict(request, view)
    if verdict.doubt:
        return Ruling(Outcome.CANNOT_TELL, f"{verdict.doubt.cause}; {verdict.doubt.remedy}")

    change = verdict.change
    percent = "" if change["delta_percent"] is None else f"{change['delta_percent']:+.1f}% "
    reason = f"{verdict} ({percent}by {verdict.subject}; the limit is {allowed_percent:g}%)"
    if change["new_us"] <= change["base_us"] * (1 + allowed_percent / 100):
        return Ruling(Outcome.PASSED, reason)
    if change[IS_NOISE] and beyond_noise:
        return Ruling(Outcome.PASSED, reason)
    if change[IS_NOISE]:
        return Ruling(Outcome.CANNOT_TELL, f"{reason}; record more runs on a quiet machine, or give --beyond-noise")
    if not verdict.differences.has_scatter:
        return Ruling(Outcome.FAILED, f"{reason}; the noise is unknown, with no repeated runs")
    return Ruling(Outcome.FAILED, reason)


def _judge_peaks(comparison: SnapshotComparison, request: Request, allowed_percent: float) -> Ruling:
    query = comparison.resolved(request).query
    base, new = comparison.base.snapshot, comparison.new.snapshot
    changes = comparison.changes(query)
    moment = comparison.moment(query)
    if base.history.equals(new.history) and base.final_blocks.equals(new.final_blocks):
        return Ruling(Outcome.CANNOT_TELL, "the baseline is the same file, or a copy; give one from before the change")
    if changes.is_empty():
        return Ruling(Outcome.CANNOT_TELL, "the query selects nothing on either side; check it with --view alive")
    if base.history.is_empty() != new.history.is_empty():
        return Ruling(Outcome.CANNOT_TELL, "one side has no history, and so no peak; record both with one")
    reason = f"peak memory went from {describe_peaks(changes)}; the limit is {allowed_percent:g}%"
    if moment and moment.ledger.failures:
        return Ruling(Outcome.FAILED, f"the new side ran out of memory; {reason}")
    is_over = total(changes["new_bytes"]) > total(changes["base_bytes"]) * (1 + allowed_percent / 100)
    return Ruling(Outcome.FAILED if is_over else Outcome.PASSED, reason)
