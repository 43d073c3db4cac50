"""A recording and its baseline as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.datasets.comparison import coverage
from proftui.analysis.datasets.comparison.changes import Changes
from proftui.analysis.datasets.comparison.doubts import doubt_about_files
from proftui.analysis.datasets.comparison.sides import Doubt, Sides, of_the_new_side
from proftui.analysis.datasets.comparison.status import SIZE_OF_CHANGE, Status
from proftui.analysis.datasets.comparison.verdict import Verdict, verdict_on
from proftui.analysis.datasets.dataset import EVERYTHING, Dataset
from proftui.analysis.datasets.recording import Recording, TimedDataset
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.memory.moments import Moment
from proftui.analysis.metrics.tracks import RankLanes
from proftui.analysis.query import Query, Request
from proftui.analysis.query.keys import SCOPE_KEYS, Key
from proftui.analysis.tables import Additive, Drill, OverRanks, Row, Rows, Table, TraceView, View
from proftui.analysis.tables.overview import Breakdown, Overview, Share
from proftui.analysis.views.columns import CHANGE
from proftui.analysis.views.kernels import GROUP
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.run_words import describe_lengths
from proftui.analysis.views.runs import RUN
from proftui.analysis.views.summary import SUMMARY, as_rows

_SCREEN = ("delta_us", "status", "delta_percent", "coverage_percent", "base_us", "new_us")
_ON_NEW_SIDE = "_on_new_side"  # a private column, true where the new side has exactly one such row
_TOP = 12
_MUCH_LONGER = 1.25


class Comparison(TimedDataset):
    """The additive views that both sides have are compared. The others show the new side."""

    has_baseline = True

    def __init__(self, base: Recording, new: Recording) -> None:
        self.sides = Sides(base, new)
        self.profile = new.profile
        self.options = new.options
        depth = 2 if Path(base.name).name == Path(new.name).name else 1
        self._names = ["/".join(Path(side.name).parts[-depth:]) for side in (base, new)]
        self.title = f"{self._names[1]} vs {self._names[0]}"
        self.paths = new.paths + base.paths
        self.arguments = [*new.arguments, "--baseline", *base.arguments]
        self.facts = [a if a == b else f"{a} vs {b}" for a, b in zip(new.facts[:2], base.facts[:2], strict=True)]
        self.run_count = min(base.run_count, new.run_count)
        shared = tuple(measure for measure in new.measures if measure in base.measures)
        self.measures = base.measures if "device" in shared and base.measures[0] == "device" else shared

        are_traces = base.profile is not None and new.profile is not None
        self._paired = {
            name: view
            for name, view in new.views.items()
            if isinstance(view, TraceView)
            and view.additive
            and view.additive.keys
            and (are_traces or view.additive.over_ranks is OverRanks.SUM)
        }
        compared = {name: _with_change_first(view, self._keys(name)) for name, view in self._paired.items()}
        of_one_side = {name: of_the_new_side(view) for name, view in new.views.items()}
        self.views = {**of_one_side, **compared, SUMMARY.name: replace(SUMMARY, description="the verdict on a change")}
        self._reasons = {name: self._why_not_compared(name) for name in self._paired}
        groups = None if self._reasons[GROUP.name] else self._paired[GROUP.name]
        self._doubt = doubt_about_files(self.sides, groups, self.measures[0])

    def _additive(self, name: str) -> Additive:
        additive = self._paired[name].additive
        assert additive is not None
        return additive

    def _keys(self, name: str) -> list[str]:
        """List the columns that pair a view's rows. Shapes count only where both sides recorded them."""
        has_shapes = all(traits.has_shapes for traits in self.sides.traits)
        return [key for key in self._additive(name).keys if has_shapes or key != "shapes"]

    def _why_not_compared(self, name: str) -> str | None:
        sides = self.sides.base, self.sides.new
        for side_name, side in zip(self._names, sides, strict=True):
            if reason := side.unavailable_reason(name):
                return f"{side_name}: {reason}"
        if sides[0].views[name].rows_are is not sides[1].views[name].rows_are:
            return "one side's groups are of kernels, and the other's of operators; compare by type"
        additive = self._additive(name)
        if not additive.is_portable and self.sides.traits[0].origin != self.sides.traits[1].origin:
            old, new = (side.table(name, Request()).column(additive.keys[0]) for side in sides)
            if not old.is_in(new.implode()).any():
                return "different profilers or vendors share no names; compare by type or group"
        return None

    def verdict(self, request: Request, view: str = TYPE.name) -> Verdict:
        """Compare the runs by the clock; or else the selection, if that is what was asked for or all there is.

        A measure in the request, a query that picks part of a run, or a `view` of kernels asks for the selection.
        """
        sides = self.sides
        is_by_default = request.measure is None
        request = self.resolved(request)
        tested = self._paired.get(view)
        if tested and not self._reasons[view] and _has_own_measure(tested):
            return verdict_on(sides, tested, request, self._doubt)
        if is_by_default and sides.has_clock(request):
            return verdict_on(sides, RUN, request, self._doubt)
        verdict = verdict_on(sides, TYPE, request, self._doubt)
        if is_by_default and not verdict.doubt:
            return replace(verdict, doubt=self._doubt_about_stand_in(request, verdict))
        return verdict

    def _doubt_about_stand_in(self, request: Request, verdict: Verdict) -> Doubt | None:
        """Find out whether the default measure fails to show what the clock would, where that cannot be compared."""
        base, new = self.sides.traits
        if request.measure != "device" and (base.times_only_launches or new.times_only_launches):
            return Doubt(
                "operators' times are only those of their launches",
                "compare whole runs, record the kernels, or give --measure self",
            )
        if request.query or not base.length_ns or not new.length_ns or not verdict.change["base_us"]:
            return None
        growth = new.length_ns / base.length_ns
        if growth > _MUCH_LONGER and verdict.change["status"] not in (Status.SLOWER, Status.NEW):
            return Doubt(
                f"the new recording is {growth:.1f}x as long, which its {verdict.subject} does not show",
                f"mark the steps or name them with --runs, or give --measure {request.measure}",
            )
        return None

    @property
    def warnings(self) -> list[str]:
        sides = zip(self._names, (self.sides.base, self.sides.new), strict=True)
        found = [f"{name}: {warning}" for name, side in sides for warning in side.warnings]
        return [*found, self._doubt.cause] if self._doubt else found

    @property
    def has_warm_up(self) -> bool:
        return self.sides.per_run and any(traits.has_warm_up for traits in self.sides.traits)

    def used_group_rules(self) -> set[CustomRule]:
        return self.sides.base.used_group_rules() | self.sides.new.used_group_rules()

    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        return self._reasons[name] if name in self._paired else self.sides.new.unavailable_reason(name, query)

    def part_for(self, name: str, query: Query) -> Dataset:
        part = self.sides.new.part_for(name, query)
        return self if part is self.sides.new else part

    def open_rank(self, rank: int) -> Dataset:
        return self.sides.new.open_rank(rank)

    def timeline_across_ranks(self, query: Query) -> RankLanes | None:
        return self.sides.new.timeline_across_ranks(query)

    def effective_request(self, name: str, request: Request) -> Request:
        return self.sides.requests(self.resolved(request))[1] if name in self._paired else request

    def moment(self, query: Query) -> Moment | None:
        return self.sides.new.moment(query)

    def values(self, key: Key) -> pl.Series:
        return self.sides.new.values(key)

    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        if name == SUMMARY.name:
            # The table's request always has a measure. The default one does not ask for the selection.
            is_default = request.measure == self.measures[0]
            verdict = self.verdict(replace(request, measure=None) if is_default else request)
            findings = Changes(self.sides, self.available_views(), request, verdict).findings()
            return as_rows(findings), verdict.differences.warnings
        if name not in self._paired:
            return self.sides.new.rows(name, request)
        keys = self._keys(name)
        changes = self.sides.differences(self._paired[name], keys, request)
        # Where several of the new side's rows make one compared row, no one of them may stand for it.
        own = self.sides.new.rows(name, self.effective_request(name, request))[0].unique(keys, keep="none")
        own = own.with_columns(pl.lit(True).alias(_ON_NEW_SIDE))
        rows = changes.rows.join(own, keys, "left", nulls_equal=True, maintain_order="left")
        rows = self._additive(name).relabel(rows)
        if keys == ["provider"] and (covered := coverage.coverage(self.sides, request)) is not None:
            return rows.join(covered, "provider", "left", maintain_order="left"), [*changes.warnings, coverage.WARNING]
        return rows, changes.warnings

    def describe_total(self, table: Table) -> str:
        view = self._paired.get(table.view.name)
        if view and len(table):
            return str(verdict_on(self.sides, view, table.request))
        return super().describe_total(table)

    def note(self, table: Table) -> str | None:
        return self.sides.new.note(table)

    def warm_up_share(self, table: Table) -> float | None:
        return None if table.view.name in self._paired else super().warm_up_share(table)

    def drill(self, name: str, row: Row) -> Drill | None:
        drill = self.sides.new.drill(name, row)
        if not drill or name not in self._paired:
            return drill
        is_work = self.views[name].rows_are is Rows.WORK
        is_on_new_side = row[_ON_NEW_SIDE]
        # The new side's own way to select the row may not suit the baseline.
        if is_work or not is_on_new_side:
            clauses = self._additive(name).select(row)
            if clauses is None:
                return None
            drill = replace(drill, clauses=clauses)
        if is_work:
            compared = (below for below in (drill.view, "node", "type") if self._reasons.get(below or "", "") is None)
            return replace(drill, view=next(compared))
        return None if row["status"] == Status.GONE and drill.view not in self._paired else drill

    def with_runs(self, choice: str) -> "Comparison":
        return Comparison(self.sides.base.with_runs(choice), self.sides.new.with_runs(choice))

    def overview(self, request: Request) -> Overview:
        request = self.resolved(request)
        titles = {TYPE.name: "Operators", GROUP.name: "Kernel groups" if self.sides.traits[1].has_work else "Groups"}
        rankings = []
        for name, title in titles.items():
            if not self._reasons[name] and not self.sides.missing_records(self._paired[name], request):
                changes = self.sides.differences(self._paired[name], self._keys(name), request).rows
                rankings.append(_ranking(title, changes, self._keys(name)[0]))
        if (causes := self.sides.path_changes(request)) is not None:
            whole = number(self.sides.differences(RUN, (), request).rows["base_us"].sum())
            rankings[1:] = [_ranking("Critical path", causes, "cause", whole)]
        scope = Request(request.query.only(*SCOPE_KEYS))
        before = describe_lengths(self.sides.base.runs(scope), "Before")
        after = describe_lengths(self.sides.new.runs(scope), "After")
        return Overview(rankings=rankings, lengths=before + after)


def _has_own_measure(view: TraceView) -> bool:
    """Tell whether a view's times are of kernels or groups, whatever measure is asked for."""
    return view.rows_are is Rows.WORK or view.name == GROUP.name


def _with_change_first(view: View, keys: Sequence[str]) -> View:
    """Put the change first on the screen, and in the total line. The new side's own figures go to the details."""
    columns = [each if each in CHANGE else replace(each, additive=False, details_only=True) for each in view.columns]
    screen = (view.screen[0], *_SCREEN, *(name for name in view.screen if name in keys))
    return replace(view, columns=columns, screen=screen, essential=4, order=SIZE_OF_CHANGE, bar=SIZE_OF_CHANGE)


def _ranking(title: str, changes: pl.DataFrame, key: str, whole_us: float | None = None) -> Breakdown:
    whole = whole_us or number(changes["base_us"].sum()) or 1
    largest = changes.filter(pl.col(SIZE_OF_CHANGE) > 0).sort(SIZE_OF_CHANGE, descending=True, maintain_order=True)
    parts = [
        Share(label, 1000 * delta, 100 * delta / whole) for label, delta in largest.head(_TOP)[key, "delta_us"].rows()
    ]
    return Breakdown(f"{title}: change, % of base", parts, is_change=True)
