"""What changed, in a few sentences."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.compare.sides import Side, differences, footing_notes
from proftui.analysis.findings.finding import Finding
from proftui.analysis.numbers import say_count, say_share, say_time
from proftui.analysis.query import equals
from proftui.analysis.request import MEASURES, Request
from proftui.analysis.view import Row, View
from proftui.analysis.views.summary import summary_view

if TYPE_CHECKING:
    from proftui.analysis.compare.pair import Pair

_NOTABLE_SHARE = 0.01
_TYPES_TOLD = 5
_GROUPS_TOLD = 2


def _changes(pair: "Pair", request: Request) -> Iterator[Finding]:
    base, new = pair.sides(request)
    if not (overall := pair.total_change("type", request)):
        yield Finding("Nothing matches the query.", "No event is selected on either side.", None, "type")
        return
    unit = "in total" if base.runs is None else "a run"
    measure = MEASURES[base.selection.measure].capitalize()
    evidence = f"{_figures(overall, unit)}. {_footing(base, new, request)}"
    yield Finding(_headline(measure, overall), evidence, _stake(overall), "type")

    # A fix on the host leaves device time as it was, and the reverse; the clock sees both.
    if pair.run_count and base.runs and new.runs and not request.query.without("run"):
        clock = differences(base, new, "run", []).row(0, named=True)
        yield Finding(_headline("By the clock, a run", clock), f"{_figures(clock, unit)}.", _stake(clock), "run")

    for view, key, below, most in (("type", "t", "node", _TYPES_TOLD), ("group", "g", "kernel", _GROUPS_TOLD)):
        if view not in pair.views:
            continue
        (label,) = pair.keys(view)
        table = differences(base, new, view, [label])
        is_notable = pl.col("delta_us").abs() >= _NOTABLE_SHARE * pl.col("base_us").sum()
        table = table.filter(is_notable, pl.col("status") != "same", pl.col("_change") > 0)
        for row in table.sort("_change", descending=True, maintain_order=True).head(most).iter_rows(named=True):
            subject = row[label] if view == "type" else f"Kernel group {row[label]}"
            evidence = f"{_figures(row, unit)}{_calls(row)}."
            target = below if below in pair.views else view
            yield Finding(_headline(subject, row), evidence, _stake(row), target, equals(key, [row[label]]))


def _footing(base: Side, new: Side, request: Request) -> str:
    if base.runs is None:
        return "A side marks no runs, so these are totals."
    has_warm_up = any(side.selection.profile.has_warm_up for side in (base, new))
    without = ", without warm-up" if has_warm_up and not request.query.clauses("run") else ""
    return f"Means of {say_count(base.runs, 'run')} before and {new.runs} after{without}."


def _headline(subject: str, row: Row) -> str:
    if row["status"] == "same":
        return f"{subject} is the same, within noise."
    if row["status"] in ("new", "gone") or not row["base_us"]:
        return f"{subject} is {row['status']}."
    return f"{subject} is {say_share(abs(row['delta_us']), row['base_us'])} {row['status']}."


def _figures(row: Row, unit: str) -> str:
    return f"From {say_time(1000 * row['base_us'])} to {say_time(1000 * row['new_us'])} {unit}"


def _calls(row: Row) -> str:
    before, after = (f"{row[column]:,.2f}".rstrip("0").rstrip(".") for column in ("base_count", "new_count"))
    return "" if before == after else f"; calls go from {before} to {after}"


def _stake(row: Row) -> float | None:
    return 1000 * row["delta_us"] if row["status"] in ("slower", "new") else None


CHANGES: "View[Pair]" = replace(
    summary_view("what changed", _changes), notes=lambda pair, request: footing_notes(*pair.sides(request))
)
