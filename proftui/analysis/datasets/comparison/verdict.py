"""The one verdict of a comparison, which the summary leads with and the gate holds to a limit."""

from dataclasses import dataclass

from proftui.analysis.datasets.comparison.sides import Differences, Doubt, Sides
from proftui.analysis.datasets.comparison.status import Status
from proftui.analysis.query import MEASURES, Request
from proftui.analysis.tables import Row, TraceView
from proftui.formatting import format_duration


@dataclass(frozen=True)
class Verdict:
    measure: str | None
    """What was compared, or None for the clock."""
    unit: str
    """What the times are of, such as "a run"."""
    differences: Differences
    doubt: Doubt | None
    """Why the figures settle nothing, if they do not."""

    @property
    def subject(self) -> str:
        return MEASURES[self.measure] if self.measure else "the clock"

    @property
    def change(self) -> Row:
        """The one row of the differences. There is always one where there is no doubt."""
        return self.differences.rows.row(0, named=True)

    def __str__(self) -> str:
        if self.doubt:
            return f"cannot tell: {self.doubt.cause}"
        return f"{describe_times(self.change)} {self.unit}, {describe_change(self.change)}"


def verdict_on(sides: Sides, view: TraceView, request: Request, doubt: Doubt | None = None) -> Verdict:
    """Compare the totals of an additive view. `doubt` is one that is known beforehand."""
    differences = sides.differences(view, (), request)
    unit = "a run" if sides.per_run else "in total"
    return Verdict(
        measure=sides.measure_of(view, request),
        unit=f"{unit} with no profiler" if sides.goes_by_true_times(view, request) else unit,
        differences=differences,
        doubt=doubt or sides.missing_records(view, request) or _doubt_about_selection(differences),
    )


def describe_times(change: Row) -> str:
    """Write "95.6 to 86.3 ms"."""
    before = format_duration(1000 * change["base_us"])
    after = format_duration(1000 * change["new_us"])
    unit = after.partition(" ")[2]
    return f"{before.removesuffix(f' {unit}')} to {after}"


def describe_change(change: Row) -> str:
    """Write "1.1x as fast, within noise", or "the same"."""
    before = change["base_us"]
    after = change["new_us"]
    if change["status"] == Status.SAME:
        return "the same"
    if not before or not after:
        return Status.NEW if after else Status.GONE
    ratio = max(before, after) / min(before, after)
    decimals = 2 if ratio < 1.095 else 1 if ratio < 9.95 else 0
    words = f"{ratio:,.{decimals}f}x as {'slow' if after > before else 'fast'}"
    return f"{words}, within noise" if change["status"] == Status.UNCERTAIN else words


def _doubt_about_selection(differences: Differences) -> Doubt | None:
    if differences.base_runs == 0 or differences.new_runs == 0:
        return Doubt("the query selects no run of one side", "name runs that both have")
    if differences.rows.is_empty():
        return Doubt("the query selects nothing on either side", "check it with --view type")
    return None
