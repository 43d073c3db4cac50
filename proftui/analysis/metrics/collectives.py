"""The selected collectives, their bandwidth, and how much of them is exposed."""

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.collectives import collectives
from proftui.analysis.query import Selection
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.names import Role

_PLAIN_NAME = pl.col("collective").str.to_lowercase().str.replace_all("[^a-z]", "")
_OTHERS = (pl.col("ranks") - 1) / pl.col("ranks")
BUS_BYTES = pl.when(pl.col("ranks") > 1, pl.col("bytes") > 0, pl.col("dur_ns") > 0).then(
    pl.col("bytes")
    * pl.when(_PLAIN_NAME.str.contains("allreduce"))
    .then(2 * _OTHERS)
    .when(_PLAIN_NAME.str.contains("gather|scatter|alltoall"))
    .then(_OTHERS)
    .otherwise(1)
)
"""What each link carries for one call, as nccl-tests defines it."""


def selected_collectives(selection: Selection) -> pl.DataFrame:
    calls, mask = collectives(selection.profile), selection.work_mask
    of_work = calls["work"].is_not_null() if mask is None else mask[calls["work"]].fill_null(False)
    if calls["span"].null_count() == len(calls):
        return calls.filter(of_work)
    return calls.filter(of_work | selection.executions[calls["span"]].fill_null(False))


def computing(profile: Profile, on_host: bool) -> pl.DataFrame:
    """What can hide a collective: the other kernels, or on the host the other operators."""
    if not on_host:
        return profile.work.filter(~profile.kernels["builtin_group"].is_in(["nccl", "memcpy"])[profile.work["kernel"]])
    is_compute = (profile.ops["kind"] == Kind.OPERATOR.value) & profile.ops["role"].ne_missing(Role.COMMUNICATION)
    return profile.spans.filter(is_compute[profile.spans["op"]])


def with_exposure(profile: Profile, calls: pl.DataFrame) -> pl.DataFrame:
    """Add `exposed_ns`: each call's time with no compute beside it."""
    parts = [calls.clear().with_columns(exposed_ns=pl.lit(None, pl.Int64))]
    for own in calls.with_columns(on_host=pl.col("work").is_null()).partition_by("on_host", "device"):
        beside = computing(profile, on_host := own["on_host"][0])
        beside = beside if on_host else beside.filter(pl.col("device").eq_missing(own["device"][0]))
        exposed = pl.when(pl.col("start_ns").is_not_null()).then(pl.col("dur_ns") - Coverage(beside).within(own))
        parts.append(own.drop("on_host").with_columns(exposed_ns=exposed))
    return pl.concat(parts)
