"""A trace and its baseline as a subject."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from proftui.analysis.compare import coverage
from proftui.analysis.compare.sides import Side, differences, sides_of
from proftui.analysis.findings.finding import Finding, as_rows
from proftui.analysis.numbers import say_count, say_share, say_time
from proftui.analysis.overview import Breakdown, Overview, Part, facts_of
from proftui.analysis.profile import Profile
from proftui.analysis.query import WARM, equals
from proftui.analysis.request import MEASURES, Request
from proftui.analysis.single import VIEWS
from proftui.analysis.view import Drill, Row, Subject, View

_KEYS = {
    "node": ["name", "op_type"],
    "type": ["op_type"],
    "kernel": ["name", "short_name", "group"],
    "group": ["group"],
    "provider": ["provider"],
}
_SCREEN = ("delta_us", "status", "delta_percent", "base_us", "new_us")
_RELATED_SHARE = 0.1
_CHANGES_TOLD = 5


class Pair(Subject):
    """Views that are not compared show the new trace."""

    profile: Profile

    def __init__(self, base: Profile, new: Profile) -> None:
        self.base, self.profile = base, new
        old_name, new_name = (Path(side.trace.source.name) for side in (base, new))
        depth = 2 if old_name.name == new_name.name else 1
        self._names = ["/".join(name.parts[-depth:]) for name in (old_name, new_name)]
        self.title = f"{self._names[1]} vs {self._names[0]}"
        self.paths = tuple(side.trace.source.path or "-" for side in (new, base))

    @cached_property
    def catalogue(self) -> Mapping[str, View[Any]]:
        compared = {name: _compared(VIEWS[name]) for name in _KEYS}
        summary = replace(VIEWS["summary"], about="what changed", build=_changes, notes=_footing)  # type: ignore[arg-type]
        return {**VIEWS, **compared, "summary": summary}

    @property
    def arguments(self) -> list[str]:
        return [self.paths[0], "--baseline", self.paths[1]]

    def source_of(self, view: View[Any]) -> "Pair | Profile":
        return self.profile if view is VIEWS[view.name] else self

    @property
    def measures(self) -> tuple[str, ...]:
        shared = [measure for measure in self.profile.measures if measure in self.base.measures]
        if "device" in shared and self.base.measures[0] == "device":
            return "device", "self", "total"
        return tuple(shared)

    @cached_property
    def facts(self) -> list[str]:
        new, old = (facts_of(side)[:2] for side in (self.profile, self.base))
        return [ours if ours == theirs else f"{ours} vs {theirs}" for ours, theirs in zip(new, old, strict=True)]

    @property
    def run_count(self) -> int:
        return min(len(self.base.trace.runs), len(self.profile.trace.runs))

    @cached_property
    def warnings(self) -> list[str]:
        sides = zip(self._names, (self.base, self.profile), strict=True)
        found = [f"{name}: {notice}" for name, side in sides for notice in side.trace.notices]
        old, new = self.base.trace, self.profile.trace
        if old.spans.equals(new.spans) and old.work.equals(new.work) and old.ops.equals(new.ops):
            found.append("the baseline is the same file, or a copy of it, so nothing can differ")
        elif not self._are_related():
            found.append("the two traces look unrelated: they share hardly any operator types or kernel groups")
        return found

    def _are_related(self) -> bool:
        base, new = self.sides(self.resolved(Request()))
        if coverage.coverage(base.selection, new.selection) is not None:
            return True
        for view in ("type", "group") if self._differ_in_origin and "group" in self.views else ("type",):
            table = differences(base, new, view, _KEYS[view])
            shared = table.filter(~pl.col("status").is_in(["new", "gone"]))
            if any(shared[c].sum() >= _RELATED_SHARE * float(table[c].sum()) for c in ("base_us", "new_us")):
                return True
        return False

    @cached_property
    def _differ_in_origin(self) -> bool:
        def origin(side: Profile) -> tuple[str, bool]:
            about = side.trace.about
            return about.profiler, any("AMD" in device.name for device in about.devices)

        return origin(self.base) != origin(self.profile)

    def sides(self, request: Request) -> tuple[Side, Side]:
        return sides_of(self.base, self.profile, request)

    def keys(self, view: str) -> list[str]:
        """Shapes are part of a PyTorch node, unless one side did not record them."""
        sides = (self.base, self.profile)
        has_shapes = all(not s.trace.about.is_graph and s.ops["shapes"].null_count() < len(s.ops) for s in sides)
        return [*_KEYS[view], "shapes"] if view == "node" and has_shapes else _KEYS[view]

    def why_not(self, view: str) -> str | None:
        for name, side in zip(self._names, (self.base, self.profile), strict=True):
            if reason := VIEWS[view].lacks(side):
                return f"{name}: {reason}"
        if view in ("node", "kernel") and self._differ_in_origin:
            old, new = (s.ops["name"] if view == "node" else s.trace.kernels["name"] for s in (self.base, self.profile))
            if not old.is_in(new.implode()).any():
                return "different profilers or vendors share no names; compare by type or group"
        return None

    def total_change(self, view: str, request: Request) -> Row:
        """The comparison's columns for all that the request selects."""
        table = differences(*self.sides(self.resolved(request)), view, [])
        return table.row(0, named=True) if len(table) else {}

    def overview(self, request: Request) -> Overview:
        base, new = self.sides(self.resolved(request))
        tops = []
        for view, title in (("type", "Operators"), ("group", "Kernel groups")):
            if view in self.views:
                table = differences(base, new, view, _KEYS[view]).sort("_change", descending=True, maintain_order=True)
                whole = table["base_us"].sum() or 1
                rows = table.filter(pl.col("_change") > 0).head(12).select(_KEYS[view][0], "delta_us").rows()
                parts = [Part(name, 1000 * delta, 100 * delta / whole) for name, delta in rows]
                tops.append(Breakdown(f"{title}: change, % of the base's total", parts, is_change=True))
        return Overview(tops=tops)


def _compared(view: View[Profile]) -> View[Pair]:
    label, more = view.screen[0], ("shapes", "op_type") if view.name == "node" else ()
    coverage_columns = ("coverage_percent", "absorbed_nodes", "nodes") if view.name == "provider" else ()
    return View(
        view.name,
        view.about,
        partial(_comparison, view),
        screen=(
            label,
            *_SCREEN[:3],
            *coverage_columns[:1],
            *_SCREEN[3:],
            *more,
            "base_count",
            "new_count",
            *coverage_columns[1:],
        ),
        order="_change",
        summed=("base_us", "new_us", "delta_us", "base_count", "new_count"),
        lacks=lambda pair: pair.why_not(view.name),
        drill=partial(_drill, view),
        notes=partial(_notes, view.name),
        uses_measure=view.uses_measure,
    )


def _comparison(view: View[Profile], pair: Pair, request: Request) -> pl.DataFrame:
    (base, new), keys = pair.sides(request), pair.keys(view.name)
    changes, ordinary = differences(base, new, view.name, keys), view.build(pair.profile, new.request)
    # Where several of the new trace's rows make one compared row, no one of them may stand for it.
    table = changes.join(ordinary.unique(keys, keep="none"), keys, "left", nulls_equal=True, maintain_order="left")
    table = table.select(*ordinary.columns, *(column for column in changes.columns if column not in keys))
    if view.name == "provider" and (covered := coverage.coverage(base.selection, new.selection)) is not None:
        table = table.join(covered, "provider", "left", maintain_order="left")
    return table


def _drill(view: View[Profile], pair: Pair, row: Row) -> Drill | None:
    if view.name == "kernel":
        return Drill("node" if "node" in pair.views else "type", equals("k", [row["name"]]), row["short_name"])
    return None if view.name == "node" and row["status"] == "gone" else view.drill(pair.profile, row)


def _footing(pair: Pair, request: Request) -> list[str]:
    base, new = pair.sides(request)
    if base.runs is None:
        return ["comparing totals, not means per run, because a side marks no runs"]
    if not base.runs or not new.runs:
        return [f"the query selects no run of the {'new trace' if base.runs else 'baseline'}"]
    return []


def _notes(view: str, pair: Pair, request: Request) -> list[str]:
    base, new = pair.sides(request)
    has_coverage = view == "provider" and coverage.coverage(base.selection, new.selection) is not None
    return [*_footing(pair, request), *([coverage.NOTE] if has_coverage else [])]


def _changes(pair: Pair, request: Request) -> pl.DataFrame:
    base, new = pair.sides(request)
    if not (overall := pair.total_change("type", request)):
        return as_rows([Finding("Nothing matches the query.", "No event is selected on either side.", None, "type")])
    unit = "in total" if base.runs is None else "a run"
    footing = "A side marks no runs, so these are totals."
    if base.runs is not None:
        footing = f"Means of {say_count(base.runs, 'run')} before and {new.runs} after"
        footing += "." if request.query.clauses("run") or not _drops_warm_up(base, new) else ", without warm-up."
    subject = MEASURES[base.selection.measure].capitalize()
    findings = [Finding(_headline(subject, overall), f"{_figures(overall, unit)} {footing}", _stake(overall), "type")]
    for view, key, count in (("type", "t", _CHANGES_TOLD), ("group", "g", 2)):
        if view in pair.views:
            table = differences(base, new, view, _KEYS[view]).filter(pl.col("status") != "same")
            notable = table.filter(pl.col("_change") >= 10 * overall["base_us"])  # 1%, from us to ns
            for row in notable.sort("_change", descending=True).head(count).iter_rows(named=True):
                name = row[_KEYS[view][0]]
                headline = _headline(name if view == "type" else f"Kernel group {name}", row)
                below = "node" if view == "type" else "kernel"
                target = below if below in pair.views else view
                findings.append(
                    Finding(headline, _figures(row, unit, calls=True), _stake(row), target, equals(key, [name]))
                )
    return as_rows(findings)


def _drops_warm_up(*sides: Side) -> bool:
    return any(
        (side.selection.profile.runs["note"] == "warm-up").any() for side in sides if WARM in str(side.selection.query)
    )


def _headline(subject: str, row: Row) -> str:
    if row["status"] in ("new", "gone"):
        return f"{subject} is {row['status']}."
    if row["status"] == "same":
        return f"{subject} is the same, within noise."
    if not row["base_us"]:
        return f"{subject} is slower."
    return f"{subject} is {say_share(abs(row['delta_us']), row['base_us'])} {row['status']}."


def _figures(row: Row, unit: str, calls: bool = False) -> str:
    counts = f"; calls go from {row['base_count']:,.6g} to {row['new_count']:,.6g}"
    differ = calls and row["base_count"] != row["new_count"]
    return (
        f"From {say_time(1000 * row['base_us'])} to {say_time(1000 * row['new_us'])} {unit}{counts if differ else ''}."
    )


def _stake(row: Row) -> float | None:
    return 1000 * row["delta_us"] if row["status"] in ("slower", "new") else None
