"""Which layer of the model each span and each piece of work belongs to.

An instance is one module or one scope of a graph, such as `Conv2d_3`. A layer is all its repeats: `Conv2d`.
"""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import STAND_IN, Kind
from proftui.parsers.model.links import find_modules
from proftui.parsers.model.polars_utils import as_of, factorize_rows, has_values, nulls, rows_where
from proftui.parsers.model.tree import inherit
from proftui.parsers.names import Role

OUTSIDE = "(outside modules)"


class Layers(NamedTuple):
    names: pl.DataFrame
    """`instance` and `layer`."""
    spans: pl.Series
    """Rows of `names`. Work has its owner's."""


def has_layers(profile: Profile) -> bool:
    ops = profile.ops
    return has_values(ops["module"]) or has_values(ops["in_module"]) or (ops["scope"].str.len_bytes() > 1).any()


@once
def layers(profile: Profile) -> Layers:
    ops, spans, name = profile.ops, profile.spans, pl.col("name")
    if profile.trace.metadata.has_named_nodes:
        # The optimizer names a fused node after a node that it replaced, with the fusion's name as a further scope.
        scope = pl.col("scope").str.replace(r"/[^/]+/\w*Fusion\w*/$", "").str.strip_suffix("/").replace("", None)
        has_scope = scope.is_not_null()
        folded = scope.str.replace_all(r"([._/])\d+(\b|_)", "${1}*${2}")
        unscoped = pl.when(pl.col("kind") == STAND_IN).then(name).otherwise(pl.format("({})", "op_type"))
        named = ops.select(instance=pl.coalesce(scope, name), layer=pl.when(has_scope).then(folded).otherwise(unscoped))
        numbers, names = factorize_rows(named)
        return Layers(names, numbers[spans["op"]])
    instance = pl.coalesce("module", "in_module", pl.when(pl.col("kind") == STAND_IN).then(name), pl.lit(OUTSIDE))
    named = ops.select(instance=instance).with_columns(layer=pl.col("instance").str.replace(r"_\d+$", ""))
    numbers, names = factorize_rows(named)
    modules = find_modules(profile.trace)
    if has_values(modules):
        modules = _with_backward(profile, modules)
    modules = modules.append(nulls(len(spans) - len(modules)))
    if "around" in spans.columns:
        modules = modules.fill_null(modules[spans["around"]].set(ops["in_module"].is_not_null()[spans["op"]], None))
    return Layers(names, numbers[modules.fill_null(spans["op"])])


def _with_backward(profile: Profile, modules: pl.Series) -> pl.Series:
    """A backward node belongs to the module of the last forward operator before it with its sequence number."""
    spans = profile.trace.spans
    is_node = profile.ops["role"].eq_missing(Role.BACKWARD)[spans["op"]]
    is_numbered = spans["sequence"].is_not_null() & (profile.ops["kind"] == Kind.OPERATOR.value)[spans["op"]]
    if (nodes := rows_where(is_node & is_numbered)).is_empty():
        return modules
    is_inside = inherit(spans["parent"], is_node.replace(False, None)).fill_null(False)
    forward = rows_where(is_numbered & ~is_node & (~is_inside | modules.is_not_null()))
    moments = spans.select("sequence", "start_ns")
    forward = forward[moments["start_ns"][forward].arg_sort()]
    made_in = modules[forward[as_of(moments[nodes], moments[forward], "sequence")]]
    # A module that began inside the node, as in recomputation, is nearer.
    around = nulls(len(spans)).scatter(nodes, nodes)
    node = inherit(spans["parent"], around)
    is_nearer = modules.ne_missing(modules[node]) | node.is_null()
    return modules.zip_with(is_nearer, nulls(len(spans)).scatter(nodes, made_in)[node])
