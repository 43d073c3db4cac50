"""Reasons why two recordings cannot be compared at all."""

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.datasets.comparison import coverage
from proftui.analysis.datasets.comparison.sides import Doubt, Sides
from proftui.analysis.query import Request
from proftui.analysis.tables import TraceView
from proftui.analysis.views.operators import TYPE

_RELATED_SHARE = 0.1


def doubt_about_files(sides: Sides, groups: TraceView | None, measure: str) -> Doubt | None:
    """Find out whether the sides are the same recording, or of unrelated programs.

    `groups` is the view of groups, if it can be compared.
    """
    if sides.new.is_copy_of(sides.base):
        return Doubt("the baseline is the same file, or a copy of it", "give a recording from before the change")
    # A compiled or replayed graph has none of the nodes that it was made of.
    if any(traits.lacks_nodes for traits in sides.traits) or coverage.coverage(sides, Request()) is not None:
        return None
    if any(traits.lacks_kernels or traits.lacks_launches for traits in sides.traits):
        measure = "self"
    if _share_rows(sides.differences(TYPE, ("op_type",), Request(measure=measure)).rows):
        return None
    if groups and _share_groups(sides, sides.differences(groups, ("group",), Request(measure=measure)).rows):
        return None
    return Doubt(
        "the two traces look unrelated: they share hardly any operator types", "give two recordings of one program"
    )


def _share_rows(changes: pl.DataFrame) -> bool:
    """Tell whether the sides share half their rows, rows that matter on both, or nearly all of one side's time."""
    shared = changes.filter(pl.col("base_count") > 0, pl.col("new_count") > 0)
    least, most = sorted(_shares_of_time(shared, changes))
    return 2 * len(shared) >= len(changes) or least > _RELATED_SHARE or most > 1 - _RELATED_SHARE


def _share_groups(sides: Sides, groups: pl.DataFrame) -> bool:
    """Tell whether the sides are one model under two profilers, or in two forms, as when it is quantised."""
    base, new = sides.traits
    if base.origin != new.origin:
        return _share_rows(groups)
    # Any two models share some groups. One model in two forms calls them as often.
    as_often = groups.filter(pl.col("base_count") == pl.col("new_count"))
    return min(_shares_of_time(as_often, groups)) > 0.5


def _shares_of_time(rows: pl.DataFrame, changes: pl.DataFrame) -> list[float]:
    return [number(rows[side].sum()) / (number(changes[side].sum()) or 1) for side in ("base_us", "new_us")]
