"""Phrases and clauses about blamed events, which several checks use."""

import polars as pl

from proftui.analysis.core import Profile, total
from proftui.analysis.findings.check import Proof
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import Clause, equals
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import mask_from_rows


def costliest_ops(profile: Profile, blame: Blame) -> pl.DataFrame:
    """List the ops that own the blamed time, each with its `dur_ns`, the costliest first."""
    events = pl.concat(each.select("op", "dur_ns") for each in (blame.host, blame.work)).drop_nulls()
    sums = events.group_by("op").agg(pl.sum("dur_ns"))
    return sums.hstack(profile.ops[sums["op"]]).sort("dur_ns", "name", "op", descending=[True, False, False])


def costliest_types(profile: Profile, blame: Blame) -> list[str]:
    sums = costliest_ops(profile, blame).group_by("op_type").agg(pl.sum("dur_ns"))
    return sums.sort("dur_ns", "op_type", descending=[True, False])["op_type"].to_list()


def costliest_kernels(work: pl.DataFrame) -> pl.Series:
    """List the rows of the kernels in some work, the costliest first."""
    sums = work.group_by("kernel").agg(pl.sum("dur_ns"))
    return sums.sort("dur_ns", "kernel", descending=True)["kernel"]


def largest_item(profile: Profile, pieces: pl.DataFrame) -> str:
    """Name the row of the critical view that holds most of these pieces."""
    return str(names_of(profile, pieces).sort("dur_ns", "name")["name"][-1])


def calls_and_time(review: Review, blame: Blame) -> str:
    """Write "That is 17.4 ms per step, in 736 kernels per step; the largest is X."."""
    profile = review.profile
    if len(blame.work):
        calls = review.count(total(blame.work["calls"]), "kernel")
        largest = profile.kernels["short_name"][costliest_kernels(blame.work)[0]]
        return f"That is {review.each_run(blame.device_ns)}, with {calls}; the largest is {largest}."
    calls = review.count(total(profile.spans["calls"][blame.host["span"].unique()]), "call")
    largest = costliest_ops(profile, blame)["name"][0]
    return f"That is {review.each_run(blame.time_ns)}, with {calls}; the largest is {largest}."


def naming_kernels(profile: Profile, work: pl.DataFrame) -> Clause:
    """Select these kernels, by their short names where those are enough."""
    kernels = profile.kernels
    used = costliest_kernels(work)
    others = kernels["short_name"].filter(~mask_from_rows(len(kernels), used)).implode()
    names = kernels[used].select(pl.when(pl.col("short_name").is_in(others)).then("name").otherwise("short_name"))
    return equals("k", *names.to_series().unique(maintain_order=True))


def kernels_proof(profile: Profile, blame: Blame) -> Proof:
    return Proof("kernel", [naming_kernels(profile, blame.work)], "device")


def nodes_proof(profile: Profile, blame: Blame, *clauses: Clause | None) -> Proof:
    """Lead to the blamed nodes: those that the clauses select, or else those of the blamed types."""
    ops = costliest_ops(profile, blame)
    chosen = clauses or [equals("t", *ops["op_type"].unique().sort())]
    return Proof("node", chosen, "device" if len(blame.work) else "self", ops["name"][0])


def stacks_remark(profile: Profile) -> str:
    """Warn that host time is inflated, if Python stacks were recorded."""
    has_stacks = (profile.ops["kind"] == Kind.PYTHON.value).any() and not profile.trace.metadata.recorded
    return " Recording Python stacks slows the CPU, so confirm this without them." if has_stacks else ""
