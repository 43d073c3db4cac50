"""One run of a job on one clock: for each rank, when it computes, waits for the others and communicates."""

from collections.abc import Mapping

import polars as pl

from proftui.analysis.core.collectives import collectives
from proftui.analysis.datasets.job.pairing import clock_offsets
from proftui.analysis.datasets.job.rank_summary import RankFile, wall_clock_ns
from proftui.analysis.metrics.collectives import computing
from proftui.analysis.metrics.tracks import RankLanes
from proftui.errors import InputError
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END
from proftui.work_kinds import WorkKind

_LAYERS = {"communication": WorkKind.COMMUNICATION, "waiting": WorkKind.LOST, "compute": WorkKind.COMPUTE}
_TIMES = ("start_ns", "dur_ns")


def lanes_of_run(file: RankFile, run: int | None, name: str | None) -> pl.DataFrame:
    """The stretches of one run in which a rank computes, and its collectives, by the wall clock.

    Ranks may have begun recording at different steps, so the run is found by its name where names tell runs apart.
    """
    profile = file.open()
    if not profile.is_timed:
        raise InputError(f"No timeline: {profile.lacking('times', 'these files have totals, not times')}")
    compute, calls, runs = computing(profile, on_host=not profile.has_work), collectives(profile), profile.runs
    if run is not None:
        is_named = len(runs) and runs["name"].is_unique().all() and any(map(str.isdigit, name or ""))
        wanted = runs.filter(pl.col("name") == name if is_named else pl.col("run") == run)["run"].implode()
        compute, calls = (events.filter(pl.col("run").is_in(wanted)) for events in (compute, calls))
    parts = (Coverage(compute).intervals.with_columns(is_compute=True), calls.select(*_TIMES, is_compute=False))
    return pl.concat(parts).with_columns(pl.col("start_ns") + wall_clock_ns(profile))


def across_ranks(lanes: Mapping[int, pl.DataFrame], calls: pl.DataFrame, run: int | None) -> RankLanes:
    """Compute hides what runs beside it, so the waiting and communication that show are exposed."""
    offsets, parts = clock_offsets(calls), []
    waits = calls.drop_nulls("wait_ns").select("rank", start_ns=pl.col("end_ns") - pl.col("dur_ns"), dur_ns="wait_ns")
    for rank, lane in lanes.items():
        own = lane.filter(~pl.col("is_compute"))
        waiting = waits.filter(rank=rank).join(own, "start_ns", "semi")
        pieces = _pieces([own, waiting, lane.filter("is_compute")])
        parts.append(pieces.with_columns(pl.col("start_ns") - offsets.get(rank, 0), rank=rank))
    return RankLanes(pl.concat(parts), _LAYERS, run)


def _pieces(layers: list[pl.DataFrame]) -> pl.DataFrame:
    """Lay sets of intervals over one another. Each piece's `style` is the number of the topmost set that has it."""
    edges = pl.concat(layer.select(time) for layer in layers for time in ("start_ns", END.alias("start_ns")))
    edges = edges.unique().sort("start_ns")
    holders = (pl.when(Coverage(layer).holds(edges["start_ns"])).then(style) for style, layer in enumerate(layers))
    pieces = edges.with_columns(style=pl.max_horizontal(holders))
    pieces = pieces.filter(pl.col("style").ne_missing(pl.col("style").shift()))
    return pieces.with_columns(dur_ns=pl.col("start_ns").diff().shift(-1)).drop_nulls()
