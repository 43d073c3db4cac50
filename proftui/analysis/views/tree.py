"""The call tree, top down."""

from dataclasses import replace
from typing import Any

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.call_paths import call_paths, rows_of_callers
from proftui.analysis.query import Request, Selection, equals
from proftui.analysis.tables import BY_MEASURE, IS_KERNEL, Column, Display, Drill, Row, TraceView, Unit, time_column
from proftui.analysis.views import columns as c
from proftui.parsers.model import FRAME_KINDS, STAND_IN
from proftui.parsers.model.polars_utils import has_values, scatter_sum, zeros
from proftui.parsers.model.tree import sum_over_ancestors
from proftui.parsers.names import EARLY_WORK, RUN_COPIES

SCOPE = "scope"
SEPARATOR = " > "
PARENT = "_parent"
"""A private column: the row of each branch's caller, which comes just before its descendants."""
OWN_SOURCE = "_source"
"""A private column: the place of a frame in the user's own code."""
_FIGURES = ("count", "total_ns", "self_ns", "device_total_ns")
_DOUBLINGS = 8  # so a path names at most 256 calls; whole paths would grow as the square of the depth


def _tree(selection: Selection) -> pl.DataFrame:
    profile = selection.profile
    branches = _branches(call_paths(selection))
    if profile.trace.metadata.has_named_nodes:
        branches = _with_scopes(branches)
    weight = TREE.measures[selection.measure].replace("_us", "_ns")
    table = _in_order(branches, weight, selection.request)
    if selection.scope is selection:
        whole = total(table[weight].filter(table[PARENT].is_null() & ~table["is_idle"]))
    else:
        whole = total(call_paths(selection.scope).filter(depth=0, is_idle=False)[weight])
    parents = table[PARENT]
    ones = pl.ones(len(table), pl.Int64, eager=True)
    children = scatter_sum(len(table), parents, ones)
    own = profile.ops.select("name", "source").drop_nulls().unique("name")
    return table.select(
        _paths(table["name"], parents).alias("path"),
        "name",
        (sum_over_ancestors(parents, ones) - 1).alias("depth"),
        pl.when(pl.col("count") > 0).then("count"),  # a branch that only leads to selected events has none
        us("total_ns").alias("total_us"),
        us("self_ns").alias("self_us"),
        pl.when(profile.has_device_time).then(us("device_total_ns")).alias("device_total_us"),
        pl.when(~pl.col("is_idle")).then(percent(weight, whole)).alias("percent"),
        "kind",
        "_full_name",
        PARENT,
        children.alias("_children"),
        pl.col("_full_name").replace_strict(own["name"], own["source"], default=None).alias(OWN_SOURCE),
        ((pl.col("kind") == STAND_IN) & (children == 0)).alias(IS_KERNEL),
    )


def _branches(paths: pl.DataFrame) -> pl.DataFrame:
    """Give each path the row of its caller. Callers come first."""
    paths = paths.reverse()
    parents = rows_of_callers(paths)
    return paths.select("name", "kind", *_FIGURES, "is_idle", parents.alias(PARENT), _full_name="name")


def _with_scopes(branches: pl.DataFrame) -> pl.DataFrame:
    """Put a graph's node called /a/b/Add below the scopes `a` and `b`."""
    rows: list[dict[str, Any]] = []
    new_rows: list[int] = []
    scopes: dict[tuple[int | None, str], int] = {}
    for branch in branches.iter_rows(named=True):
        parent = None if branch[PARENT] is None else new_rows[branch[PARENT]]
        parts = [] if branch["kind"] == STAND_IN else [part for part in branch["name"].split("/") if part]
        prefix = ""
        for name in parts[:-1]:
            prefix += f"/{name}"
            if (parent, name) not in scopes:
                scopes[parent, name] = len(rows)
                scope = {"name": name, "kind": SCOPE, "is_idle": False, PARENT: parent, "_full_name": prefix}
                rows.append(scope | dict.fromkeys(_FIGURES, 0))
            parent = scopes[parent, name]
            rows[parent]["total_ns"] += branch["total_ns"] or 0
            rows[parent]["device_total_ns"] += branch["device_total_ns"]
        new_rows.append(len(rows))
        rows.append(branch | {"name": parts[-1] if parts else branch["name"], PARENT: parent})
    return pl.DataFrame(rows, branches.schema)


def _in_order(branches: pl.DataFrame, weight: str, request: Request) -> pl.DataFrame:
    """Sort the siblings, and put each branch just before its descendants."""
    sort = (request.sort or weight).replace("_us", "_ns").replace("path", "name")
    sort = sort if sort in ("name", "kind", *_FIGURES) else weight
    is_text = sort not in _FIGURES
    is_descending = is_text == request.reverse
    parents = branches[PARENT]
    sizes = [1] * len(branches)
    for row, parent in zip(range(len(sizes) - 1, -1, -1), parents.reverse().to_list(), strict=True):
        if parent is not None:
            sizes[parent] += sizes[row]

    siblings = branches.with_row_index("row").with_columns(size=pl.Series(sizes, dtype=pl.UInt32))
    keys = (pl.col(sort).fill_null("" if is_text else 0), pl.col("total_ns").fill_null(0))
    siblings = siblings.sort("is_idle", *keys, descending=[False, is_descending, is_descending], maintain_order=True)
    # A branch follows its caller by one row, and by those of all its earlier siblings.
    steps = siblings.select(pl.col("size").cum_sum().over(PARENT) - pl.col("size") + 1).to_series()
    places = sum_over_ancestors(parents, zeros(len(sizes)).scatter(siblings["row"], steps)) - 1
    return branches.with_columns(places[parents].alias(PARENT))[places.arg_sort()]


def _paths(names: pl.Series, parents: pl.Series) -> pl.Series:
    """Join the names from the root to each branch."""
    for _ in range(_DOUBLINGS):
        if not has_values(parents):
            return names
        names = (names[parents] + SEPARATOR + names).fill_null(names)
        parents = parents[parents]
    return (f"...{SEPARATOR}" + names).zip_with(parents.is_not_null(), names)


def _branch_to_rows(profile: Profile, row: Row) -> Drill:
    name = row["_full_name"]
    if row[IS_KERNEL] and name not in (EARLY_WORK, RUN_COPIES):
        return Drill("kernel", equals("k", name), row["name"])
    if row["kind"] in (SCOPE, *FRAME_KINDS) or (row["kind"] == "annotation" and row["_children"]):
        return Drill("type", equals("in", name), row["name"])
    return Drill("node", equals("n", name), row["name"])


def _lacks_calls(profile: Profile) -> str | None:
    has_calls = not (profile.only_kernels and profile.has_work)
    return None if has_calls else "this file has only kernels, and no calls that launched them"


TREE: TraceView = TraceView(
    "tree",
    "call paths, from Python to kernels",
    (
        *(Column("path", details_only=True), c.NAME, Column("depth", unit=Unit.ID, details_only=True)),
        *(replace(c.COUNT, additive=False), time_column("total_us"), c.SELF, c.DEVICE_TOTAL),
        *(replace(c.PERCENT, additive=False), c.KIND),
    ),
    screen=("name", BY_MEASURE, "percent", "total_us", "device_total_us", "count", "self_us", "kind"),
    measures={"self": "total_us", "total": "total_us", "device": "device_total_us"},  # a branch counts its children
    display=Display.TREE,
    has_events=True,
    build=_tree,
    unavailable=_lacks_calls,
    drill=_branch_to_rows,
)
