"""Sums an additive view over the ranks, with the spread between them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from proftui.analysis.core import percent
from proftui.analysis.datasets.job.rank_summary import SUMMED, RankSummary
from proftui.analysis.query import Query
from proftui.analysis.query.keys import KEYS, Level, adds
from proftui.analysis.tables import Column, Rows, Unit, View
from proftui.analysis.views.columns import SPREAD


def summed_view(view: View) -> View:
    """Put the spread between the ranks near the front of the screen, if the view has it."""
    spread = ("spread_percent", "slowest_rank", "count", "min_rank_us", "max_rank_us")
    if not set(SPREAD) <= set(view.columns):
        return view
    return replace(view, screen=(*view.screen[:3], *spread, *view.screen))


def stack(ranks: Sequence[RankSummary], view: View) -> list[pl.DataFrame]:
    """List these ranks' rows of one view, each with its `rank`. A rank whose rows are of other events has none."""
    alike = (rank for rank in ranks if rank.rows_are.get(view.name) is view.rows_are)
    return [rank.views[view.name].with_columns(rank=pl.lit(rank.rank, pl.Int64)) for rank in alike]


def over_ranks(column: Column) -> pl.Expr:
    """Aggregate a column. A sum stays null where no rank has a value."""
    values, is_sum = pl.col(column.name), column.additive or column.unit is Unit.SUM_US
    summed = pl.when(is_sum & values.is_not_null().any()).then(values.sum().round(3) if is_sum else values.first())
    return (summed if column.over_ranks is None else column.over_ranks).alias(column.name)


def answered_by_rows(view: View, query: Query) -> Query:
    """Pick the clauses that test only the view's own keys. They filter its rows, and no rank is read again."""
    additive, level = SUMMED[view.name], Level.OP if view.rows_are is Rows.SPANS else Level.KERNEL
    columns = {*additive.keys, *additive.finer_keys}
    own = [k.name for k in KEYS.values() if k.level is level and not k.match and set(k.columns) <= columns]
    if any(map(adds, query.without(*own).clauses())):  # inclusions that add up must be applied together
        own = [name for name in own if not KEYS[name].adds]
    return query.only(*own)


def sum_rows(view: View, rows: pl.DataFrame, ranks: Sequence[RankSummary], measure: str | None) -> pl.DataFrame:
    """Turn the stacked `rows` of these `ranks` into the job's."""
    additive, time = SUMMED[view.name], view.resolve(view.order or "", measure)
    keys, value = [*additive.keys, *additive.finer_keys], pl.col(time)
    table = rows.group_by(keys, maintain_order=True).agg(
        *(over_ranks(column) for column in view.columns if column.name in rows.columns and column.name not in keys),
        min_rank_us=pl.when(pl.len() < len(ranks), value.is_not_null().any()).then(0.0).otherwise(value.min()),
        max_rank_us=value.max(),
        slowest_rank=pl.col("rank").filter(value == value.max(), value > 0).min(),
    )
    spread = 100 * (pl.col("max_rank_us") - pl.col("min_rank_us")) * len(ranks) / value
    share = percent(time, sum(each.wholes_ns[view.rows_are] for each in ranks) / 1000)
    return additive.relabel(table.with_columns(share, spread_percent=pl.when(value > 0).then(spread)))
