"""The call tree, top down."""

from dataclasses import dataclass, field, replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.call_paths import call_paths
from proftui.analysis.query import Selection, equals
from proftui.analysis.tables import BY_MEASURE, IS_KERNEL, Column, Display, Drill, Row, TraceView, Unit, time_column
from proftui.analysis.views import columns as c
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.model import FRAME_KINDS, STAND_IN
from proftui.parsers.names import EARLY_WORK, RUN_COPIES

SCOPE = "scope"
SEPARATOR = " > "
PARENT = "_parent"
"""A private column: the row of each branch's caller, which comes just before its descendants."""
OWN_SOURCE = "_source"
"""A private column: the place of a frame in the user's own code."""
_SCHEMA = pl.Schema(
    {"path": pl.String, "name": pl.String, "depth": pl.Int64, "count": pl.Int64}
    | dict.fromkeys(("total_ns", "self_ns", "device_total_ns"), pl.Int64)
    | {"kind": pl.String, "_full_name": pl.String, PARENT: pl.Int64, "_children": pl.Int64, "_idle": pl.Boolean}
)


@dataclass
class _Branch:
    name: str
    kind: str
    full_name: str
    count: int | None = None
    total_ns: int | None = 0
    self_ns: int | None = 0
    device_total_ns: int = 0
    is_idle: bool = False
    children: list["_Branch"] = field(default_factory=list)
    scopes: dict[str, "_Branch"] = field(default_factory=dict)


def _tree(selection: Selection) -> pl.DataFrame:
    profile, request = selection.profile, selection.request
    root = _grow(call_paths(selection), profile.trace.metadata.has_named_nodes)
    weight = TREE.measures[selection.measure].replace("_us", "_ns")
    sort = (request.sort or weight).replace("_us", "_ns").replace("path", "name")
    sort = sort if hasattr(root, sort) else weight
    is_text = isinstance(getattr(root, sort), str)

    def key(branch: _Branch) -> tuple[object, int]:
        return getattr(branch, sort) or ("" if is_text else 0), branch.total_ns or 0

    rows: list[tuple[object, ...]] = []
    stack: list[tuple[_Branch, str, int, int | None]] = [(root, "", -1, None)]
    while stack:
        checkpoint()
        branch, path, depth, parent = stack.pop()
        if branch is not root:
            path = path + SEPARATOR + branch.name if depth else branch.name
            figures = branch.count, branch.total_ns, branch.self_ns, branch.device_total_ns
            links = branch.full_name, parent, len(branch.children), branch.is_idle
            rows.append((path, branch.name, depth, *figures, branch.kind, *links))
            parent = len(rows) - 1
        ordered = sorted(branch.children, key=key, reverse=is_text == request.reverse)
        ordered.sort(key=lambda child: child.is_idle)
        stack += [(child, path, depth + 1, parent) for child in reversed(ordered)]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    if selection.scope is selection:
        whole = total(table[weight].filter((table["depth"] == 0) & ~table["_idle"]))
    else:
        whole = total(call_paths(selection.scope).filter(depth=0, is_idle=False)[weight])
    own = profile.ops.drop_nulls("source").unique("name")
    return table.select(
        pl.col("_full_name").replace_strict(own["name"], own["source"], default=None).alias(OWN_SOURCE),
        "path",
        "name",
        "depth",
        "count",
        us("total_ns").alias("total_us"),
        us("self_ns").alias("self_us"),
        pl.when(profile.has_device_time).then(us("device_total_ns")).alias("device_total_us"),
        pl.when(~pl.col("_idle")).then(percent(weight, whole)).alias("percent"),
        "kind",
        pl.col("^_.*$"),
        ((pl.col("kind") == STAND_IN) & (pl.col("_children") == 0)).alias(IS_KERNEL),
    )


def _grow(paths: pl.DataFrame, has_scopes: bool) -> _Branch:
    """Link the paths. In a graph, a node called /a/b/Add goes below the scopes `a` and `b`."""
    root = _Branch("", SCOPE, "")
    branches = {None: root}
    for path, above, _, name, kind, *figures in paths.reverse().iter_rows():
        parent = branches[above]
        branch = branches[path] = _Branch(name, kind, name, *figures)
        branch.count = branch.count or None  # a branch that only leads to selected events
        if has_scopes and kind != STAND_IN:
            *scopes, leaf = [part for part in name.split("/") if part] or [name]
            branch.name, prefix = leaf, ""
            for scope in scopes:
                prefix += f"/{scope}"
                if scope not in parent.scopes:
                    parent.scopes[scope] = _Branch(scope, SCOPE, prefix)
                    parent.children.append(parent.scopes[scope])
                parent = parent.scopes[scope]
                parent.total_ns = (parent.total_ns or 0) + (branch.total_ns or 0)
                parent.device_total_ns += branch.device_total_ns
        parent.children.append(branch)
    return root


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
    "call paths through annotations, modules, Python frames, operators and kernels",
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
