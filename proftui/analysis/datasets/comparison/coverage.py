"""How much of a model a compiling provider, such as TensorRT, absorbed."""

import polars as pl

from proftui.analysis.datasets.comparison.sides import Sides
from proftui.analysis.metrics.providers import nodes_by_provider
from proftui.analysis.query import Request, Selection
from proftui.analysis.views.providers import COVERAGE
from proftui.parsers.names import COMPILING_PROVIDERS

WARNING = "coverage is an estimate: the baseline's nodes, less those left on other providers, Memcpy nodes aside"


def coverage(sides: Sides, request: Request) -> pl.DataFrame | None:
    """Give one row for the compiling provider, if the baseline was profiled without it."""
    if not sides.base.profile or not sides.new.profile:
        return None
    selections = map(Selection, (sides.base.profile, sides.new.profile), sides.requests(request))
    before, after = (nodes_by_provider(side.scope).filter("is_node", ~pl.col("is_memcpy")) for side in selections)
    provider = pl.col("provider")
    is_fused = pl.col("name").str.starts_with(provider + "_") | provider.str.contains(COMPILING_PROVIDERS)
    fused = after.filter(is_fused, ~provider.is_in(before["provider"].drop_nulls().unique().implode()))
    if fused.is_empty() or before.is_empty():
        return None
    compiler = fused.sort("self_ns")["provider"][-1]
    absorbed = max(0, len(before) - len(after.filter(provider.ne_missing(compiler))))
    row = (compiler, absorbed, len(before), 100 * absorbed / len(before))
    return pl.DataFrame([row], ["provider", *(column.name for column in COVERAGE)], orient="row")
