"""What each device was doing: its busy time by kind of work, and the gaps between."""

import polars as pl

from proftui.analysis.core.gaps import all_gaps
from proftui.analysis.query import Selection, cached
from proftui.analysis.query.keys import Level, keys_of, mask_of
from proftui.analysis.query.masks import apply_mask
from proftui.parsers.model.intervals import union_length
from proftui.parsers.model.polars_utils import END


def _covered(where: pl.Expr) -> pl.Expr:
    return union_length(pl.col("start_ns").filter(where), END.filter(where))


@cached
def busy_times(selection: Selection) -> pl.DataFrame:
    """Sum, for each device, unions of the selected work, and the scope's `span_ns` and `idle_ns`.

    Work that the query leaves out still hides communication and copies, and still keeps a device from idling.
    """
    profile, scope = selection.profile, selection.scope
    work = profile.work.select(
        "device",
        "start_ns",
        "dur_ns",
        group=profile.kernels["builtin_group"].cast(pl.Categorical)[profile.work["kernel"]],
        in_scope=True if scope.work_mask is None else scope.work_mask,
        selected=True if selection.work_mask is None else selection.work_mask,
    )
    work = work.drop_nulls("start_ns").sort("start_ns", maintain_order=True)
    group, selected = pl.col("group"), pl.col("selected")
    is_copy, is_comm = group == "memcpy", group == "nccl"
    is_compute = ~is_copy & ~is_comm
    in_scope = apply_mask(work, None if scope.work_mask is None else work["in_scope"])
    unions = in_scope.group_by("device").agg(
        active_ns=_covered(pl.col("in_scope")),
        busy_ns=_covered(selected),
        compute_ns=_covered(selected & is_compute),
        comm_ns=_covered(selected & is_comm),
        memory_ns=_covered(selected & is_copy),
        mm_conv_ns=_covered(selected & ((group == "gemm") | (group == "conv"))),
        exposed_comm_ns=_covered(is_compute | (selected & is_comm)) - _covered(is_compute),
        exposed_memory_ns=_covered(~is_copy | selected) - _covered(~is_copy),
    )
    times = _spans(work).join(unions, "device", nulls_equal=True)
    return times.with_columns(idle_ns=pl.col("span_ns") - pl.col("active_ns")).sort("device")


def _spans(work: pl.DataFrame) -> pl.DataFrame:
    """From the first start to the last end, less any stretch in between that is out of scope."""
    stretches = (
        work.with_columns(stretch=(~pl.col("in_scope")).cum_sum().over("device"))
        .filter("in_scope")
        .group_by("device", "stretch")
        .agg(pl.col("start_ns").min(), dur_ns=END.max() - pl.col("start_ns").min())
    )
    return stretches.sort("start_ns").group_by("device").agg(span_ns=_covered(pl.col("dur_ns") > 0))


def gaps(selection: Selection) -> pl.DataFrame:
    """The idle stretches that end with selected work: device, start_ns, dur_ns, cause, host, and `next`."""
    found, query = all_gaps(selection.profile), selection.query
    # A gap has a start and a duration of its own; all else is asked of the work that ends it.
    own_keys = keys_of(Level.DURATION, Level.TIME)
    following = selection.of(query.without(*own_keys)).work_mask
    if following is not None:
        found = found.filter(following[found["next"]])
    in_runs = selection.of(query.only(*keys_of(Level.RUN))).work_mask
    if in_runs is not None:  # the time before a scope's first kernel is outside its span
        found = found.filter(in_runs[found["previous"]])
    return apply_mask(found, mask_of(query.only(*own_keys), found, selection.profile))
