"""How much of a model a compiling provider, such as TensorRT, absorbed."""

import polars as pl

from proftui.analysis.selection import Selection
from proftui.analysis.views.providers import nodes_by_provider

COLUMNS = ("absorbed_nodes", "baseline_nodes", "coverage_percent")
NOTE = "coverage is an estimate: the baseline's nodes, less those left on other providers, Memcpy nodes aside"
_COMPILING = "(?i)^(Tensorrt|NvTensorRT|MIGraphX|OpenVINO|CoreML|QNN|Nnapi|Vitis)"


def coverage(base: Selection, new: Selection) -> pl.DataFrame | None:
    """One row for the compiling provider, if the baseline was profiled without it."""
    before, after = (nodes_by_provider(side.scope).filter(~pl.col("is_memcpy")) for side in (base, new))
    provider = pl.col("provider")
    is_fused = pl.col("name").str.starts_with(provider + "_") | provider.str.contains(_COMPILING)
    fused = after.filter(is_fused, ~provider.is_in(before["provider"].drop_nulls().unique().implode()))
    if fused.is_empty() or before.is_empty():
        return None
    compiler = fused.sort("self_ns")["provider"][-1]
    absorbed = max(0, len(before) - len(after.filter(provider.ne_missing(compiler))))
    row = (compiler, absorbed, len(before), 100 * absorbed / len(before))
    return pl.DataFrame([row], ["provider", *COLUMNS], orient="row")
