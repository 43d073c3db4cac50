"""Decides whether a change is real. Tables, the summary and the gate all read this one answer.

docs/compare.md gives the rule in words.
"""

import math
from enum import StrEnum

import polars as pl

from proftui.analysis.core import us
from proftui.analysis.metrics.means import Means


class Status(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    UNCERTAIN = "uncertain"
    NEW = "new"
    GONE = "gone"


SIZE_OF_CHANGE = "_change"
"""A private column: the change without its sign."""
IS_NOISE = "_is_noise"
"""A private column: whether the runs scatter enough to explain the change."""

_SMALLEST_CHANGE = 0.02
_BEYOND_ANY_NOISE = 2  # times as slow, or as fast
_FEWEST_ORDERS = 50  # of the runs, of which only one puts a whole side above the other
_STUDENTS_T = {1: 31.82, 2: 6.96, 3: 4.54, 4: 3.75, 5: 3.36, 6: 3.14, 8: 2.90, 10: 2.76, 20: 2.53, 60: 2.39}
"""By degrees of freedom: how many standard errors of slowdown chance alone gives once in a hundred times."""


def degrees_of_freedom(means: Means) -> int:
    """Count the runs that show how much runs vary. The first of each kind does not."""
    return means.samples - len(means.kinds)


def subtract(base: Means, new: Means, *, is_partial: bool) -> pl.DataFrame:
    """Return a row for each key, with the columns of `columns.CHANGE`, SIZE_OF_CHANGE and IS_NOISE.

    Both sides must have the same kinds of run. `is_partial` says that a side lacks some of this time.
    """
    base_rows = _in_mix_of(new, base)
    new_rows = _in_mix_of(new, new)
    joined = base_rows.join(new_rows, base.keys, "full", suffix="_new", nulls_equal=True, coalesce=True)
    joined = joined.with_columns(
        is_new=pl.col("count").is_null(),
        is_gone=pl.col("count_new").is_null(),
    )
    joined = joined.with_columns(pl.exclude(*base.keys, "is_new", "is_gone").fill_null(0)).sort(base.keys)

    before = pl.col("mean_ns")
    after = pl.col("mean_ns_new")
    delta = after - before
    is_noise = _is_noise(base, new)
    # The first that holds gives the status.
    statuses = {
        Status.NEW: pl.col("is_new"),
        Status.GONE: pl.col("is_gone"),
        Status.SAME: (delta == 0) | (delta.abs() < _SMALLEST_CHANGE * before),
        Status.UNCERTAIN: is_noise,
        Status.SLOWER: delta > 0,
        Status.FASTER: delta < 0,
    }
    status = pl.coalesce(pl.when(condition).then(pl.lit(name.value)) for name, condition in statuses.items())
    return joined.select(
        *base.keys,
        delta.abs().alias(SIZE_OF_CHANGE),
        is_noise.alias(IS_NOISE),
        base_us=us(before),
        new_us=us(after),
        delta_us=us(delta),
        delta_percent=pl.when(before > 0).then(100 * delta / before),
        base_count=pl.col("count").round(9),
        new_count=pl.col("count_new").round(9),
        status=pl.lit(Status.UNCERTAIN.value) if is_partial else status,
    )


def _in_mix_of(new: Means, side: Means) -> pl.DataFrame:
    """Average a side over its kinds of run, each weighted by its share of the new side's runs.

    More big batches and fewer small ones then make no change. `variance` is that of the mean.
    """
    share = pl.col("share")
    rows = side.rows.with_columns(share=new.runs_of_kind / max(new.samples, 1), runs=side.runs_of_kind)
    return rows.group_by(side.keys).agg(
        (pl.col("mean_ns", "count", "least_ns", "most_ns") * share).sum(),
        variance=((share * pl.col("stdev_ns")) ** 2 / pl.col("runs")).sum(),
    )


def _is_noise(base: Means, new: Means) -> pl.Expr:
    """Test which changes the scatter of the runs could explain."""
    before = pl.col("mean_ns")
    after = pl.col("mean_ns_new")
    is_within_error = (after - before).abs() < _margin_of_error(base, new)
    # One very slow run makes a wide margin, and must not hide a change that is plain to see.
    is_large = (after > _BEYOND_ANY_NOISE * before) | (before > _BEYOND_ANY_NOISE * after)
    is_apart = (pl.col("least_ns_new") > pl.col("most_ns")) | (pl.col("most_ns_new") < pl.col("least_ns"))
    fewest = min(base.samples, new.samples, _FEWEST_ORDERS)
    has_enough_runs = math.comb(base.samples + new.samples, fewest) >= _FEWEST_ORDERS
    return is_within_error & ~is_large & ~(is_apart & has_enough_runs)


def _margin_of_error(base: Means, new: Means) -> pl.Expr:
    """Return the margin of Welch's t-test. It is 0 where neither side has two runs that are alike."""
    base_variance = pl.col("variance")
    new_variance = pl.col("variance_new")
    base_freedom = degrees_of_freedom(base)
    new_freedom = degrees_of_freedom(new)
    if base_freedom and new_freedom:
        variance = base_variance + new_variance
        freedom = variance**2 / (base_variance**2 / base_freedom + new_variance**2 / new_freedom)
    else:
        # A side with no scatter of its own is taken to vary as much as the other does.
        more_runs = max(base.samples, new.samples) / max(min(base.samples, new.samples), 1)
        variance = (base_variance + new_variance) * (1 + more_runs)
        freedom = pl.lit(float(base_freedom + new_freedom))
    limits = (pl.when(freedom.round(6) >= least).then(limit) for least, limit in reversed(_STUDENTS_T.items()))
    return pl.coalesce(*limits, 0.0) * variance.sqrt()
