"""The critical path of a whole trace, as one table."""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.path.causes import with_causes
from proftui.analysis.core.path.graph import graphs
from proftui.analysis.core.path.lanes import Lane
from proftui.analysis.core.path.walk import walk
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Columns
from proftui.parsers.model.intervals import piece_at
from proftui.parsers.model.polars_utils import rows_where

PIECES: Columns = {
    "lane": pl.UInt32,
    "run": pl.UInt32,  # null in a trace with no runs
    "start_ns": pl.Int64,
    "dur_ns": pl.Int64,
    "part": pl.UInt8,  # a Part: what the time is in
    "cause": pl.UInt8,  # a Cause: why it was spent
    "work": pl.UInt32,  # the device work that runs, or that a delay comes just before
    "span": pl.UInt32,  # on the host, the operator or call; for untraced time, the annotation around it
    "frame": pl.UInt32,  # for untraced time, the op of its Python function
}


@once
def critical_path(profile: Profile) -> pl.DataFrame:
    """List the pieces of every lane's path. Those of one run add up to its length."""
    lanes = []
    for number, graph in enumerate(graphs(profile)):
        pieces = with_causes(profile, graph.lane, walk(profile, graph))
        lanes.append(_in_runs(graph.lane, pieces).with_columns(lane=pl.lit(number, pl.UInt32)))
    return pl.concat(lanes, rechunk=True).select(list(PIECES))


def _in_runs(lane: Lane, pieces: pl.DataFrame) -> pl.DataFrame:
    """Give each piece its run and its length, and drop those between runs."""
    runs = lane.stretches
    run = piece_at(runs["start_ns"], pieces["start_ns"])
    pieces = pieces.with_columns(run=runs["run"][run], dur_ns=pl.col("start_ns").diff().shift(-1))
    return pieces[rows_where((pieces["start_ns"] < runs["end_ns"][run]).fill_null(False))]
