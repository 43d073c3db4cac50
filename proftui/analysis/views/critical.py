"""What the runs were waiting for."""

from collections.abc import Sequence

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.core.path.graph import graphs
from proftui.analysis.core.path.intervals import Coverage
from proftui.analysis.core.path.walk import Part, is_part
from proftui.analysis.metrics.events import Events, factorize_keys
from proftui.analysis.metrics.path import names_of, part_names, selected_path, with_communication
from proftui.analysis.query import Query, Selection, equals
from proftui.analysis.tables import IS_KERNEL, Additive, Drill, OverRanks, Row, Rows, TraceView, label_column
from proftui.analysis.views import columns as c
from proftui.analysis.views.operators import lacks_times
from proftui.parsers.model import Kind
from proftui.parsers.names import Role

_GLOSSARY = {
    "untraced": "untraced: the host, outside any operator",
    "launch delay": "launch delay: from the launch to this kernel's start",
    "queue gap": "queue gap: from the work before to this kernel's start",
    "unexplained": "unexplained: waiting for something that the trace lacks",
}


BY_PART = ("cause",)
"""The key by which a comparison's summary splits the path: its parts, with some host time set apart by its role."""
DATA_LOADER = "the DataLoader"
_ROLES = {Role.DATA_LOADING: DATA_LOADER, Role.COMPILING: "compiling"}
_CHANGE = [column for column in c.CHANGE if not column.name.endswith("_count")]
_KINDS = pl.Series([part.label for part in Part])


def _critical(selection: Selection) -> pl.DataFrame:
    sums = names_of(selection.profile, selected_path(selection))
    return sums.select(
        "name",
        percent("dur_ns", total(selected_path(selection.scope)["dur_ns"])),
        pl.col("is_work").alias(IS_KERNEL),
        kind=_KINDS[sums["part"]],
        total_us=us("dur_ns"),
        _owner="kind",
        _measure=pl.when("is_work").then(pl.lit("device")).otherwise(pl.lit("self")),
    )


def _events(selection: Selection, keys: Sequence[str]) -> Events:
    profile, pieces = selection.profile, selected_path(selection)
    if "cause" in keys:
        pieces = with_communication(profile, pieces)
    cause = pl.col("part").replace_strict({part.value: name for part, name in part_names(profile).items()})
    is_on_a_lane = pl.col("thread").is_in(pl.concat(graph.lane.threads for graph in graphs(profile)).implode())
    for role, name in _ROLES.items():
        is_inside = Coverage(profile.spans_with(role).filter(is_on_a_lane)).holds(pieces["start_ns"])
        cause = pl.when(is_part(Part.HOST, Part.UNTRACED), is_inside).then(pl.lit(name)).otherwise(cause)
    sums = names_of(profile, pieces.with_columns(cause=cause.cast(pl.String)), "run", "cause")
    key, distinct = factorize_keys(sums.with_columns(kind=_KINDS[sums["part"]]), keys)
    return Events(sums.select("run", calls=1, key=key, value_ns="dur_ns"), distinct)


def _to_rows(profile: Profile, row: Row) -> Drill:
    name = row["name"]
    if row[IS_KERNEL]:
        is_gap = row["kind"] == Part.UNEXPLAINED.label
        return Drill("gap" if is_gap else "kernel", equals("k", name), name)
    if row["_owner"] is None:
        return Drill(None, None, name, selects_events=False)
    if row["_owner"] == Kind.PYTHON:
        return Drill("tree", equals("n", name), name, measure="total", focus=name)
    return Drill("step", Query.of(equals("n", name)), name, measure="self")


CRITICAL = TraceView(
    "critical",
    "the critical path: what every moment of a run was waiting for",
    (label_column("kind", glossary=_GLOSSARY), c.NAME, c.TOTAL, c.PERCENT, *_CHANGE),
    screen=("name", "total_us", "percent", "kind"),
    order="total_us",
    rows_are=Rows.SPANS,
    bytes_per_event=140,
    build=_critical,
    unavailable=lacks_times,
    drill=_to_rows,
    additive=Additive(
        ("name", "kind"), _events, over_ranks=OverRanks.MEAN, other_groupings=((), BY_PART, (*BY_PART, "name"))
    ),
)
