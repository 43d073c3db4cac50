"""A view of one trace, with the columns that compare it with the baseline."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.compare import coverage
from proftui.analysis.compare.sides import differences, footing_notes
from proftui.analysis.profile import Profile
from proftui.analysis.query import equals
from proftui.analysis.request import Request
from proftui.analysis.view import Drill, Row, View

if TYPE_CHECKING:
    from proftui.analysis.compare.pair import Pair

_CHANGE = ("delta_us", "status", "delta_percent")
_TIMES = ("base_us", "new_us")
_COUNTS = ("base_count", "new_count")
_SCREENS = {
    "node": ("name", *_CHANGE, *_TIMES, "shapes", "op_type", *_COUNTS),
    "provider": ("provider", *_CHANGE, "coverage_percent", *_TIMES, *_COUNTS, "absorbed_nodes", "nodes"),
}


def compared(view: View[Profile]) -> "View[Pair]":
    return View(
        view.name,
        view.about,
        partial(_rows, view),
        screen=_SCREENS.get(view.name, (view.screen[0], *_CHANGE, *_TIMES, *_COUNTS)),
        order="_change",
        summed=(*_TIMES, "delta_us", *_COUNTS),
        lacks=lambda pair: pair.why_not(view.name),
        drill=partial(_drill, view),
        notes=partial(_notes, view.name),
        uses_measure=view.uses_measure,
    )


def _rows(view: View[Profile], pair: "Pair", request: Request) -> pl.DataFrame:
    (base, new), keys = pair.sides(request), pair.keys(view.name)
    changes, ordinary = differences(base, new, view.name, keys), view.build(pair.profile, new.request)
    # Where several of the new trace's rows make one compared row, no one of them may stand for it.
    table = changes.join(ordinary.unique(keys, keep="none"), keys, "left", nulls_equal=True, maintain_order="left")
    table = table.select(*ordinary.columns, *(column for column in changes.columns if column not in keys))
    if view.name == "provider" and (covered := coverage.coverage(base.selection, new.selection)) is not None:
        table = table.join(covered, "provider", "left", maintain_order="left")
    return table


def _drill(view: View[Profile], pair: "Pair", row: Row) -> Drill | None:
    drill: Drill | None
    if view.name == "kernel":
        drill = Drill("node" if "node" in pair.views else "type", equals("k", [row["name"]]), row["short_name"])
    elif view.name == "node" and row["status"] == "gone":
        return None  # steps are the new trace's
    elif view.name == "node" and row["count"] is None:  # several of the new trace's nodes
        drill = Drill("step", equals("n", [row["name"]]), row["name"])
    else:
        drill = view.drill(pair.profile, row)
    return drill if drill and drill.view in pair.views else None


def _notes(view: str, pair: "Pair", request: Request) -> list[str]:
    base, new = pair.sides(request)
    has_coverage = view == "provider" and coverage.coverage(base.selection, new.selection) is not None
    return footing_notes(base, new) + ([coverage.NOTE] if has_coverage else [])
