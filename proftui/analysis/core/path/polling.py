"""Finds where the host waits for the device without a call that blocks.

Each function lists `span` (null where there is no call), `start_ns` and `end_ns`.
"""

import polars as pl

from proftui.analysis.core.path.lanes import Lane
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END
from proftui.parsers.names import COPY_TO_HOST_NODE, Role

_FEWEST_POLLS = 3
_SHORTEST_POLLING_NS = 50_000
_SHORTEST_SPIN_NS = 1_000_000
_PROMPT_NS = 100_000


def polling(profile: Profile, lane: Lane) -> pl.DataFrame:
    """Find the series of queries of an event or a stream, with no other call between them."""
    polls = profile.spans_with(Role.POLL).filter(pl.col("thread").is_in(lane.threads.implode()))
    series = polls.group_by("thread", series=pl.col("id") - pl.int_range(pl.len())).agg(
        pl.len(), pl.min("start_ns"), END.max(), span=pl.max("id")
    )
    is_long = pl.col("end_ns") - pl.col("start_ns") >= _SHORTEST_POLLING_NS
    return series.filter(pl.col("len") >= _FEWEST_POLLS, is_long).select("span", "start_ns", "end_ns")


def spinning(profile: Profile, lane: Lane, work_ends: pl.Series) -> pl.DataFrame:
    """Find the long stretches with no call that end just as the device finishes all its work."""
    spans = profile.trace.spans.select("op", "thread", "start_ns", "dur_ns")
    is_call = profile.ops["kind"].is_in([Kind.OPERATOR.value, Kind.RUNTIME.value])[spans["op"]]
    calls = spans.filter(is_call, pl.col("thread").is_in(lane.threads.implode()))
    last_ns = lane.runs.select(END.max()).item()
    # No call is open from the n-th end to the start that follows the n-th, so each column can be sorted by itself.
    gaps = calls.select(start_ns=END.sort(), end_ns=pl.col("start_ns").sort().shift(-1, fill_value=last_ns))
    gaps = gaps.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns")).filter(pl.col("dur_ns") >= _SHORTEST_SPIN_NS)
    ends = work_ends.sort()
    gaps = gaps.filter(ends.search_sorted(gaps["end_ns"] + 1) > ends.search_sorted(gaps["end_ns"] - _PROMPT_NS))
    if len(gaps):
        busy = Coverage(profile.work)
        is_busy_until_then = (busy.within(gaps) >= gaps["dur_ns"] - 2 * _PROMPT_NS) & ~busy.holds(gaps["end_ns"])
        is_loading = Coverage(profile.spans_with(Role.DATA_LOADING)).within(gaps) > 0
        gaps = gaps.filter(is_busy_until_then & ~is_loading)
    return gaps.select("start_ns", "end_ns").with_columns(span=pl.lit(None, pl.UInt32))


def blocking_nodes(profile: Profile, lane: Lane) -> pl.DataFrame:
    """Find the nodes that return only when the device is done: copies to the host, and an engine's subgraphs."""
    blocks = profile.ops["is_offloaded"] | (profile.ops["op_type"] == COPY_TO_HOST_NODE)
    spans = profile.trace.spans.select("op", "thread", "start_ns", "dur_ns").with_row_index("span")
    spans = spans.filter(blocks[spans["op"]]) if blocks.any() else spans.clear()
    return spans.filter(pl.col("thread").is_in(lane.threads.implode())).select("span", "start_ns", END)
