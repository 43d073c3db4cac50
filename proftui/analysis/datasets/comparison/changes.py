"""The summary of a comparison: its verdict, and the changes that explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.core.path.causes import Cause
from proftui.analysis.datasets.comparison.sides import Sides
from proftui.analysis.datasets.comparison.status import SIZE_OF_CHANGE, Status
from proftui.analysis.datasets.comparison.verdict import Verdict, describe_change, describe_times, verdict_on
from proftui.analysis.findings.finding import Finding
from proftui.analysis.kernels.rules import MISC
from proftui.analysis.query import Request, equals
from proftui.analysis.tables import Row, TraceView
from proftui.analysis.views.critical import CRITICAL
from proftui.analysis.views.kernels import GROUP
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.runs import RUN
from proftui.formatting import capitalized, format_duration, join_words, pluralize
from proftui.parsers.names import ANY_STEP

_NOTABLE_SHARE = 0.01
_MOSTLY = 0.75
_TOLD_CAUSES = 4
_TOLD_TYPES = 5
_TOLD_GROUPS = 2
_IS_REAL = ~pl.col("status").is_in([Status.SAME, Status.UNCERTAIN])


class Changes:
    """`views` names those that the comparison can give."""

    def __init__(self, sides: Sides, views: Sequence[str], request: Request, verdict: Verdict) -> None:
        self._sides = sides
        self._views = views
        self._request = request
        self._verdict = verdict

    def findings(self) -> Iterator[Finding]:
        """Give the verdict, and then the largest changes that are beyond noise."""
        if doubt := self._verdict.doubt:
            sentence = f"{capitalized(str(self._verdict))}."
            yield Finding(id="cannot-tell", finding=sentence, evidence=f"To settle it, {doubt.remedy}.", view=TYPE.name)
            return
        found = [self._headline(), *self._on_the_path(), *self._sides.new.stragglers(self._request)]
        if self._operators_tell_cost:
            found += self._by_type()
        if GROUP.name in self._views and self._sides.traits[1].has_work:
            found += self._by_kernel_group()
        run_ns = 1000 * self._verdict.change["new_us"] if self._is_by_clock else None
        yield from (replace(finding, run_ns=run_ns) for finding in found)

    @property
    def _is_by_clock(self) -> bool:
        return self._verdict.measure is None

    @property
    def _operators_tell_cost(self) -> bool:
        """Whether operators' times are what they cost, and not only what their launches did."""
        is_host_time = self._request.measure != "device"
        return not any(each.lacks_nodes or (each.times_only_launches and is_host_time) for each in self._sides.traits)

    def _headline(self) -> Finding:
        verdict = self._verdict
        sentence = f"{verdict}." if self._is_by_clock else f"{capitalized(verdict.subject)}: {verdict}."
        evidence = self._basis()
        change = verdict.change
        if self._is_by_clock and change["status"] in (Status.SLOWER, Status.FASTER):
            evidence = f"A run is {format_duration(1000 * abs(change['delta_us']))} {change['status']}. {evidence}"
        if self._is_by_clock and self._operators_tell_cost and self._request.measure == "device":
            on_device = verdict_on(self._sides, TYPE, self._request)
            evidence += f" Device time: {on_device}{self._over_ranks}."
        return Finding(
            id="verdict",
            finding=sentence,
            evidence=evidence,
            stake_ns=self._stake(change, of_ranks=not self._is_by_clock),
            view="run" if self._is_by_clock else TYPE.name,
        )

    def _basis(self) -> str:
        """Say which runs were compared."""
        differences = self._verdict.differences
        if differences.base_runs is None:
            return "These are totals, since the traces have no runs."
        words = f"Means of {pluralize(differences.base_runs, 'run')} before and {differences.new_runs} after"
        has_warm_up = any(traits.has_warm_up for traits in self._sides.traits)
        if has_warm_up and not self._request.query.clauses("run"):
            words += ", without warm-up"
        return f"{words}."

    def _on_the_path(self) -> Iterator[Finding]:
        """Explain a change of the clock with the parts of the two critical paths."""
        clock = self._verdict.change
        if not self._is_by_clock or clock["status"] in (Status.SAME, Status.UNCERTAIN):
            return
        causes = self._sides.path_changes(self._request)
        items = self._sides.path_changes(self._request, "name")
        if causes is None or items is None:
            return
        told = causes.filter(pl.col("delta_us").abs() >= _NOTABLE_SHARE * clock["base_us"]).head(_TOLD_CAUSES)
        if told.filter(_IS_REAL).is_empty():
            return
        largest = told.filter(_IS_REAL).row(0, named=True)
        cause = largest["cause"]
        is_most = abs(largest["delta_us"]) >= _MOSTLY * number(told["delta_us"].abs().sum())
        if cause in ("nodes", "operators") and is_most:
            return  # the changes by type say the same, and more

        words = [f"{name} {_signed(delta)}" for name, delta in told["cause", "delta_us"].rows()]
        is_traced = self._sides.goes_by_true_times(RUN, self._request)
        whole_us = number(causes["delta_us"].sum()) if is_traced else clock["delta_us"]
        if len(told) < len(causes):
            words.append(f"all else {_signed(whole_us - number(told['delta_us'].sum()))}")
        unit = "a run under the profiler" if is_traced else "a run"
        evidence = f"These add up to {_signed(whole_us)} {unit}: {', '.join(words)}."
        item = items.filter(pl.col("cause") == cause, pl.col("delta_us") * largest["delta_us"] > 0).head(1)
        if cause == Cause.UNEXPLAINED.name.lower():
            evidence += " That is waiting for something that a trace lacks, so the program itself may be no different."
        elif len(item) and item["name"][0] not in (ANY_STEP, f"({cause})"):
            evidence += f" {item['name'][0]} alone is {_signed(item['delta_us'][0])}."
        sentence = f"On the critical path, the clearest change is {cause}: {_signed(largest['delta_us'])} a run."
        view = CRITICAL.name if CRITICAL.name in self._views else "run"
        stake_ns = self._stake(largest, of_ranks=False)
        yield Finding(id="changed-cause", finding=sentence, evidence=evidence, stake_ns=stake_ns, view=view)

    def _by_type(self) -> Iterator[Finding]:
        """Tell the largest changes of operator types. Types that replaced one another are told as one group."""
        if self._sides.missing_records(TYPE, self._request):
            return
        rows = self._sides.differences(TYPE, ("op_type",), self._request).rows
        groups = self._sides.new.options.groups.of_operators(rows["op_type"]).to_list()
        rows = rows.with_columns(group=pl.Series(groups, dtype=pl.String))
        notable = _notable(rows)
        told_groups = set()
        for row in notable.filter(_IS_REAL).head(_TOLD_TYPES).iter_rows(named=True):
            group = row["group"]
            fewer = notable.filter(pl.col("new_count") < pl.col("base_count"), pl.col("delta_us") < 0, group=group)
            more = notable.filter(pl.col("new_count") > pl.col("base_count"), pl.col("delta_us") > 0, group=group)
            if row["op_type"] == ANY_STEP:  # its own time is all that lies outside the operators
                yield self._about_row("The time outside operators", row, TYPE, "node")
            elif group == MISC or fewer.is_empty() or more.is_empty():
                yield self._about_row(row["op_type"], row, TYPE, "node")
            elif group not in told_groups:
                told_groups.add(group)
                yield self._about_replacement(group, rows.filter(group=group), fewer, more)

    def _about_replacement(self, group: str, types: pl.DataFrame, fewer: pl.DataFrame, more: pl.DataFrame) -> Finding:
        clause = equals("t", *types["op_type"])
        change = self._sides.differences(TYPE, (), self._request.narrowed(clause)).rows.row(0, named=True)
        verb = "was" if len(fewer) == 1 else "were"
        if (fewer["new_count"] > 0).any():
            verb += " partly"
        old = join_words(fewer["op_type"].to_list())
        new = join_words(more["op_type"].to_list())
        return Finding(
            id="replaced-operators",
            finding=f"{old} {verb} replaced by {new}: the {group} group is {describe_change(change)}.",
            evidence=f"The group goes from {describe_times(change)} {self._unit}.",
            stake_ns=self._stake(change),
            view=TYPE.name,
            query=clause,
        )

    def _by_kernel_group(self) -> Iterator[Finding]:
        rows = _notable(self._sides.differences(GROUP, ("group",), self._request).rows)
        for row in rows.filter(_IS_REAL).head(_TOLD_GROUPS).iter_rows(named=True):
            yield self._about_row(f"Kernel group {row['group']}", row, GROUP, "kernel")

    def _about_row(self, subject: str, row: Row, view: TraceView, below: str) -> Finding:
        """Tell the change of one row. It leads to the view `below`, if both sides have that."""
        assert view.additive is not None
        evidence = f"From {describe_times(row)} {self._unit}"
        before, after = (f"{row[column]:,.2f}".rstrip("0").rstrip(".") for column in ("base_count", "new_count"))
        if before != after:
            evidence += f"; calls go from {before} to {after}"
        return Finding(
            id=f"changed-{view.name}",
            finding=f"{subject} is {describe_change(row)}.",
            evidence=f"{evidence}.",
            stake_ns=self._stake(row),
            view=below if below in self._views else view.name,
            query=view.additive.select(row),
        )

    @property
    def _summed_ranks(self) -> int:
        return 1 if self._sides.per_rank else self._sides.traits[1].ranks

    @property
    def _over_ranks(self) -> str:
        """Words that say how a job's ranks were combined."""
        if self._sides.per_rank:
            return ", on the mean rank"
        return ", summed over the ranks" if self._summed_ranks > 1 else ""

    @property
    def _unit(self) -> str:
        return ("a run" if self._sides.per_run else "in total") + self._over_ranks

    def _stake(self, change: Row, of_ranks: bool = True) -> float | None:
        """Return the time that a run has lost, if it has. `of_ranks` says that a job's change is a sum over them."""
        if change["status"] not in (Status.SLOWER, Status.NEW):
            return None
        lost_ns: float = 1000 * change["delta_us"]
        if not of_ranks or self._summed_ranks == 1:
            return lost_ns
        # Ranks run side by side, so a job loses less than their sum, and no more than the clock shows.
        by_clock = self._stake(self._verdict.change, of_ranks=False) if self._is_by_clock else None
        return min(lost_ns / self._summed_ranks, by_clock or lost_ns)


def _notable(changes: pl.DataFrame) -> pl.DataFrame:
    """Keep the changes of at least 1% of the baseline's total, largest first."""
    is_notable = pl.col("delta_us").abs() >= _NOTABLE_SHARE * pl.col("base_us").sum()
    notable = changes.filter(is_notable, pl.col(SIZE_OF_CHANGE) > 0)
    return notable.sort(SIZE_OF_CHANGE, descending=True, maintain_order=True)


def _signed(time_us: float) -> str:
    sign = "+" if time_us > 0 else ""
    return sign + format_duration(1000 * time_us)
