"""Node time by execution provider."""

import polars as pl

from proftui.analysis.numbers import percent, us
from proftui.analysis.profile import Profile
from proftui.analysis.query import equals
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.statistics import COUNT
from proftui.analysis.view import BY_MEASURE, Drill, Row, View
from proftui.parsers.frames import has_values
from proftui.parsers.trace import PROVIDER_SUFFIX

CPU = "CPUExecutionProvider"
MEMCPY_TYPES = ["MemcpyFromHost", "MemcpyToHost"]


def short_provider(provider: str | None) -> str:
    return (provider or "").removesuffix(PROVIDER_SUFFIX)


def nodes_by_provider(selection: Selection) -> pl.DataFrame:
    """One row per selected node: provider, name, is_memcpy, count, self_ns, device_ns."""
    ops = selection.profile.ops
    used = selection.calls("op", "calls", "self_ns", "device_ns").group_by("op").agg(COUNT, pl.col("^.*_ns$").sum())
    used = used.hstack(
        ops.select("node", "name", "kind", "provider", is_memcpy=pl.col("op_type").is_in(MEMCPY_TYPES))[used["op"]]
    )
    return (
        used.filter(kind="operator")
        .group_by("node")
        .agg(pl.col("provider", "name", "is_memcpy").first(), pl.col("count", "self_ns", "device_ns").sum())
    )


def has_fallback(profile: Profile) -> bool:
    """Whether the CPU runs only what another provider left."""
    providers = set(profile.ops["provider"].drop_nulls().unique())
    return CPU in providers and len(providers) > 1


def _providers(profile: Profile, request: Request) -> pl.DataFrame:
    selection, is_memcpy = Selection(profile, request), pl.col("is_memcpy")
    nodes = nodes_by_provider(selection)
    table = nodes.group_by("provider").agg(
        pl.len().alias("nodes"),
        pl.col("count", "self_ns", "device_ns").sum(),
        memcpy_nodes=is_memcpy.sum(),
        memcpy_ns=pl.col("self_ns").filter(is_memcpy).sum(),
    )
    fallback = pl.when((pl.col("provider") == CPU) & has_fallback(profile)).then(pl.lit("CPU fallback"))
    note = fallback.when(pl.col("memcpy_nodes") > 0).then(pl.format("{} inserted Memcpy", "memcpy_nodes"))
    in_scope = nodes if selection.scope is selection else nodes_by_provider(selection.scope)
    return table.sort("self_ns", "provider", descending=[True, False]).select(
        "provider",
        "nodes",
        percent("nodes", len(in_scope)).alias("node_percent"),
        "count",
        us("self_ns").alias("self_us"),
        percent("device_ns" if selection.measure == "device" else "self_ns", selection.host_total_ns),
        pl.when(profile.has_device_time).then(us("device_ns")).alias("device_us"),
        "memcpy_nodes",
        us("memcpy_ns").alias("memcpy_us"),
        note.alias("note"),
    )


def _lacks_providers(profile: Profile) -> str | None:
    if has_values(profile.ops["provider"]):
        return None
    return "this trace names no execution providers; ONNX Runtime's profiles do (enable_profiling)"


def _provider_to_nodes(_: Profile, row: Row) -> Drill:
    name = short_provider(row["provider"])
    return Drill("node", equals("p", [name]), name)


PROVIDER = View(
    "provider",
    "execution providers, CPU fallback and inserted copies",
    _providers,
    screen=(
        "provider",
        BY_MEASURE,
        "percent",
        "self_us",
        "note",
        "nodes",
        "node_percent",
        "device_us",
        "count",
        "memcpy_us",
    ),
    order="percent",
    summed=("nodes", "node_percent", "count", "self_us", "percent", "device_us", "memcpy_nodes", "memcpy_us"),
    lacks=_lacks_providers,
    drill=_provider_to_nodes,
    uses_measure=True,
)
