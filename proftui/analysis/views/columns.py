"""The columns that several views share."""

import polars as pl

from proftui.analysis.tables import Column, Look, Section, Unit, label_column, time_column
from proftui.formatting import brief_shapes
from proftui.parsers.names import short_provider

NAME = label_column("name")
OP_TYPE = label_column("op_type", "Type", repeats="name")
KIND = label_column("kind", look=Look.QUIET, hide_if_constant=True)
PROVIDER = label_column("provider", look=Look.QUIET, brief=short_provider, hide_if_constant=True)
SHAPES = label_column("shapes", look=Look.QUIET, brief=brief_shapes, plain=brief_shapes)
DEVICE = label_column("device", "Dev", Unit.ID, hide_if_constant=True)
RUN = label_column("run", unit=Unit.ID)
START = label_column("start_us", unit=Unit.START_US)
COUNT = label_column("count", "Calls", additive=True)
NOTE = Column("note", section=Section.DETAIL, look=Look.ALERT)
PERCENT = Column("percent", "% all", section=Section.RESULT, additive=True)

TOTAL = time_column("total_us", additive=True)
SELF = time_column("self_us", additive=True)
DEVICE_TIME = time_column("device_us", additive=True)
NESTED_TOTAL = time_column("total_us", repeats="self_us")
DEVICE_TOTAL = time_column("device_total_us", "Dev total")

_mean = pl.when(pl.col("_sum_ns").is_not_null().any()).then(pl.col("_sum_ns").sum() / pl.col("count").sum() / 1000)
DISTRIBUTION = tuple(
    Column(f"{name}_us", "", Unit.EVENT_US, Section.DETAIL, over_ranks=over_ranks)
    for name, over_ranks in (("mean", _mean.round(3)), ("p50", None), ("p95", None), ("max", pl.col("max_us").max()))
)

SPREAD = (
    Column("spread_percent", "Spread %"),
    Column("slowest_rank", "Slowest", Unit.ID),
    time_column("min_rank_us", "Least"),
    time_column("max_rank_us", "Most"),
)
"""What a job adds to an additive view."""
_STATUSES = {"same": "same: under 2%", "uncertain": "uncertain: within noise, or a trace lacks some of this time"}
CHANGE = (
    time_column("base_us", section=Section.RESULT, additive=True),
    time_column("new_us", section=Section.RESULT, additive=True),
    time_column("delta_us", "Change", section=Section.RESULT, additive=True, look=Look.CHANGE),
    Column("delta_percent", "Change %", section=Section.RESULT, look=Look.CHANGE),
    Column("base_count", "Base calls", additive=True, decimals=0),
    Column("new_count", "New calls", additive=True, decimals=0),
    Column("status", section=Section.RESULT, look=Look.CHANGE, glossary=_STATUSES),
)
"""What a comparison adds to an additive view."""
