"""A trace and its baseline as a subject."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from proftui.analysis.compare import coverage
from proftui.analysis.compare.changes import CHANGES
from proftui.analysis.compare.sides import Side, differences, sides_of
from proftui.analysis.compare.views import compared
from proftui.analysis.numbers import number
from proftui.analysis.overview import Breakdown, Overview, Part, facts_of
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.single import VIEWS
from proftui.analysis.view import Row, Subject, View
from proftui.parsers.frames import has_values

_KEYS = {
    "node": ["name", "op_type"],
    "type": ["op_type"],
    "kernel": ["name", "short_name", "group"],
    "group": ["group"],
    "provider": ["provider"],
}
_RELATED_SHARE = 0.1
_TOP = 12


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
        return {**VIEWS, **{name: compared(VIEWS[name]) for name in _KEYS}, "summary": CHANGES}

    @property
    def arguments(self) -> list[str]:
        return [self.paths[0], "--baseline", self.paths[1]]

    def source_of(self, view: View[Any]) -> "Pair | Profile":
        return self.profile if view is VIEWS[view.name] else self

    def footing(self, name: str, request: Request) -> Request:
        return self.sides(self.resolved(request))[1].request if name in _KEYS else request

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
        """Whether they have half their rows in common, or rows that matter on both sides."""
        base, new = self.sides(self.resolved(Request()))
        if coverage.coverage(base.selection, new.selection) is not None:
            return True
        for view in ("type", "group") if self._differ_in_origin and "group" in self.views else ("type",):
            table = differences(base, new, view, _KEYS[view])
            shared = table.filter(~pl.col("status").is_in(["new", "gone"]))
            times = [(number(shared[side].sum()), number(table[side].sum())) for side in ("base_us", "new_us")]
            if 2 * len(shared) >= len(table) or all(part > _RELATED_SHARE * whole for part, whole in times):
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
        has_shapes = all(not s.trace.about.is_graph and has_values(s.ops["shapes"]) for s in sides)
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
                rows = table.filter(pl.col("_change") > 0).head(_TOP).select(_KEYS[view][0], "delta_us").rows()
                parts = [Part(name, 1000 * delta, 100 * delta / whole) for name, delta in rows]
                tops.append(Breakdown(f"{title}: change, % of base", parts, is_change=True))
        return Overview(tops=tops)
