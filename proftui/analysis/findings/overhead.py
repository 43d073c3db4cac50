"""Takes the profiler's own cost out of a saving, where a run was also timed without it."""

from dataclasses import dataclass

from proftui.analysis.core import total
from proftui.analysis.core.runs import unprofiled_ns
from proftui.analysis.findings.review import Blame, Review
from proftui.parsers.model.intervals import Coverage

_NOTABLE = 1.1
_MOST_NS_A_CALL = 10_000  # any more is not the profiler's cost for a call, but a machine that was slower


@dataclass(frozen=True)
class Overhead:
    """The profiler costs about the same for each call on the host."""

    traced_ns: float
    true_ns: float
    """Both are of one run."""
    call_ns: float
    scale: float
    """What is left once the calls' cost is taken off, times this, is the true time."""
    idle_ns: float
    """How long the device idles in a true run. A faster host can win no more."""

    def true_saving(self, saved_ns: float, blame: Blame) -> float:
        """Correct what a fix wins in one run."""
        real_share = max(1 - self.call_ns * blame.host["span"].n_unique() / blame.time_ns, 0) if blame.time_ns else 1
        saved_ns *= real_share * self.scale
        return min(saved_ns, self.true_ns if len(blame.work) else self.idle_ns)


def overhead_in(review: Review) -> Overhead | None:
    """Work out the profiler's cost, if the traced and the true run differ by over 10%."""
    true_ns = unprofiled_ns(review.profile.trace)
    # The timed runs are like the usual ones, and say nothing of a prefill.
    usual = review.runs.filter(review.runs["stage"].ne_missing("prefill"))
    if not true_ns or usual.is_empty() or review.selection.scope is not review.selection:
        return None
    usual_ns = total(usual["wall_ns"]) / len(usual)
    if max(usual_ns / true_ns, true_ns / usual_ns) <= _NOTABLE:
        return None
    traced_ns = review.whole_ns / review.run_count
    cost_ns = usual_ns - true_ns
    true_ns = traced_ns - cost_ns
    if true_ns <= 0:
        return None
    calls = max(review.host["span"].n_unique() / review.run_count, 1)
    call_ns = min(max(cost_ns, 0) / calls, _MOST_NS_A_CALL)
    busy_ns = total(Coverage(review.work).intervals["dur_ns"]) / review.run_count
    return Overhead(traced_ns, true_ns, call_ns, true_ns / (traced_ns - call_ns * calls), max(true_ns - busy_ns, 0))
