"""A lane is one host clock: the thread that marks the runs, and the threads that it waits for."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END


@dataclass(frozen=True, eq=False)
class Lane:
    threads: pl.Series
    process: str | None
    runs: pl.DataFrame
    """Rows of `Profile.runs`. A trace with none has one, numbered null, which is all of it."""

    @property
    def stretches(self) -> pl.DataFrame:
        """The `run`, `start_ns` and `end_ns` of each run that takes any of the path's time."""
        lasting = self.runs.filter(pl.col("wall_ns") > 0)
        return lasting.select("run", start_ns="begun_ns", end_ns=pl.col("begun_ns") + pl.col("wall_ns"))


def find_lanes(profile: Profile) -> list[Lane]:
    runs = profile.runs.select("run", "thread", "start_ns", "dur_ns", "held_ns", "begun_ns", "wall_ns")
    if runs.is_empty():
        issued = pl.coalesce("issued_ns", "start_ns") + 1
        ends = profile.trace.spans.select(END.max()).item(), profile.work.select(issued.max()).item()
        last_ns = max(filter(None, ends), default=0) if profile.has_work else profile.end_ns
        whole = {"start_ns": 0, "dur_ns": min(last_ns, profile.end_ns), "begun_ns": 0, "wall_ns": profile.end_ns}
        runs = pl.DataFrame([{"run": None, "thread": _busiest_thread(profile), **whole}], runs.schema)
    lanes = []
    for own in runs.partition_by("thread"):
        main = own["thread"][0]
        process = None if main is None else profile.trace.threads["pid"][main]
        threads = pl.Series([main], dtype=pl.UInt32).append(_helpers(profile, main, process)).drop_nulls().unique()
        # Runs that overlap on one thread are damage, but each must still be accounted for.
        apart = (pl.col("start_ns") >= END.cum_max().shift()).fill_null(True)
        lanes.append(Lane(threads, process, own.filter(apart)))
        lanes += [Lane(threads, process, run) for run in own.filter(~apart).iter_slices(1)]
    return lanes


def _busiest_thread(profile: Profile) -> int | None:
    """The thread with the most spans, or the main one if that is an autograd thread."""
    spans = profile.trace.spans
    launching = spans["thread"][profile.trace.device_events["launch"]].drop_nulls()
    busiest = (launching if len(launching) else spans["thread"].drop_nulls()).mode().sort().head(1)
    helpers = profile.helpers.filter("is_autograd")
    return next(iter(busiest.replace(helpers["thread"], helpers["main"])), None)


def _helpers(profile: Profile, main: int | None, process: str | None) -> pl.Series:
    """Autograd threads; or, for a graph, the pool of threads that its executor runs the nodes on."""
    trace = profile.trace
    if not trace.metadata.has_thread_pool:
        return profile.helpers.filter("is_autograd", pl.col("main").eq_missing(main))["thread"]
    threads = trace.spans["thread"].filter((trace.ops["kind"] == Kind.OPERATOR.value)[trace.spans["op"]]).unique()
    is_own = trace.threads["pid"][threads].eq_missing(process) | trace.runs.is_empty()
    return threads.filter(is_own & ~threads.is_in(trace.runs["thread"].implode()))
