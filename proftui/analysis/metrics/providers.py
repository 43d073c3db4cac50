"""The selected nodes, with their execution providers."""

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.metrics.statistics import COUNT
from proftui.analysis.query import Selection
from proftui.parsers.model import Kind
from proftui.parsers.names import COMPILING_PROVIDERS, CPU_PROVIDER, Role


def nodes_by_provider(selection: Selection) -> pl.DataFrame:
    """Give a row for each selected node: provider, name, is_memcpy, count, self_ns, device_ns.

    The copies of a run's inputs and outputs have a row too, whose `is_node` is false.
    """
    ops = selection.profile.ops
    used = selection.calls("op", "calls", "self_ns", "device_ns").group_by("op").agg(COUNT, pl.col("^.*_ns$").sum())
    labels = ops.select("node", "name", "kind", "provider", is_memcpy=pl.col("role").eq_missing(Role.PROVIDER_COPY))
    used = used.hstack(labels[used["op"]])
    return (
        used.filter((pl.col("kind") == Kind.OPERATOR.value) | pl.col("provider").is_not_null())
        .group_by("node")
        .agg(
            pl.col("provider", "name", "is_memcpy").first(),
            pl.col("count", "self_ns", "device_ns").sum(),
            is_node=pl.first("kind") == Kind.OPERATOR.value,
        )
    )


def has_fallback(profile: Profile) -> bool:
    """Whether the CPU runs only what another provider left."""
    providers = set(profile.ops["provider"].drop_nulls().unique())
    return CPU_PROVIDER in providers and len(providers) > 1


def is_partition(ops: pl.DataFrame) -> pl.Series:
    """Mark the nodes that each stand for a subgraph which their provider compiled."""
    is_named_so = ops.select(pl.col("name").str.starts_with(pl.col("provider") + "_")).to_series()
    is_compiled = ops["provider"].str.contains(COMPILING_PROVIDERS) & ops["role"].ne_missing(Role.PROVIDER_COPY)
    return ((is_named_so | is_compiled) & (ops["kind"] == Kind.OPERATOR.value)).fill_null(False)
