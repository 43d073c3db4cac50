"""What the checks share: the runs under review, their critical path, and the time that no finding has claimed yet."""

import math
from functools import cached_property

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.path.graph import graphs
from proftui.analysis.core.path.intervals import Coverage
from proftui.analysis.core.path.replay import Change, predict
from proftui.analysis.core.path.walk import Part, cut_at, is_part
from proftui.analysis.core.runs import EMPTY, WARM_UP
from proftui.analysis.findings.finding import Finding
from proftui.analysis.metrics.path import doubtful_runs, selected_path
from proftui.analysis.query import WARM, Clause, Query, Selection, compare, equals
from proftui.formatting import format_duration, format_percent
from proftui.parsers.model.links import BEFORE_RECORDING
from proftui.parsers.model.polars_utils import has_values, mask_from_rows
from proftui.parsers.names import EARLY_WORK

_REPLAYED_WORK = 20_000
_NOTHING = 0.005


def reviewed_runs(selection: Selection) -> Query:
    """Return the clauses that narrow a selection to the runs that the summary speaks of.

    Warm-up has causes of its own, and is left out unless the query names runs. So are empty runs, and whatever lies
    outside the runs, such as work that was launched before recording began.
    """
    profile = selection.profile
    notes = selection.runs["note"]
    has_usual_runs = not notes.is_in([WARM_UP, EMPTY]).fill_null(False).all()
    if not has_usual_runs:
        return Query()
    clauses = []
    if (notes == WARM_UP).any() and not selection.query.clauses("run"):
        clauses.append(equals("run", WARM))
    elif profile.spans["run"].has_nulls() or profile.work["run"].has_nulls():
        clauses.append(compare("run", ">=", 0))
    if len(empty_runs := selection.runs.filter(note=EMPTY)["run"]):
        clauses.append(~equals("run", *empty_runs))
    return Query.of(*clauses)


class Review:
    """One cause is one finding: a check claims the work or host time that it explains, and later ones see the rest."""

    def __init__(self, asked: Selection) -> None:
        self.profile, self.asked, self._warm = asked.profile, asked, reviewed_runs(asked)
        self.selection = selection = asked.of(asked.query & self._warm)
        self.runs = selection.runs.filter(pl.col("note").ne_missing(EMPTY))
        self.gpu, self.is_graph = self.profile.trace.metadata.accelerator, self.profile.trace.metadata.is_graph
        self.is_torch = self.profile.trace.metadata.profiler.startswith("PyTorch")
        self.lacks_replays = self.profile.lacks_kernels or self.profile.lacks_launches
        """Whether kernels or launches are missing, so that nothing tells what the device waits for."""
        is_recorded = pl.col("issued_ns").ne_missing(BEFORE_RECORDING) | self.profile.runs.is_empty()
        self.work = selection.work.filter(is_recorded)
        """The selected work that is still unclaimed."""
        self._not_early = ~equals("t", EARLY_WORK) if len(self.work) < len(selection.work) else None
        self.work_ns = total(selection.scope.work.filter(is_recorded)["dur_ns"])
        self.whole_ns = self.work_ns or selection.host_total_ns
        if self.profile.is_timed:
            self.path = selected_path(selection)
            self.whole_ns = total(selected_path(selection.scope)["dur_ns"])
            self.host = self.path.filter(is_part(Part.HOST, Part.UNTRACED))
            """The host's pieces of the path that are still unclaimed."""

    def share(self, time_ns: float) -> str:
        return f"{format_percent(time_ns, self.whole_ns)} of {'a run' if len(self.runs) else 'the time'}"

    def each_run(self, time_ns: float) -> str:
        return format_duration(time_ns / max(len(self.runs), 1)) + " a run" * (len(self.runs) > 1)

    def reaches(self, time_ns: float, share: float) -> bool:
        return time_ns > 0 and time_ns >= share * self.whole_ns

    def query(self, *clauses: Clause | None) -> Query:
        return Query.of(*clauses, *self._warm.clauses())

    @cached_property
    def work_on_path(self) -> pl.DataFrame:
        return self.path.filter(is_part(Part.KERNEL, Part.COMM, Part.COPY))

    def time_of(self, *parts: Part) -> int:
        return total(self.path["dur_ns"].filter(self.path.select(is_part(*parts)).to_series()))

    def idle_during(self, pieces: pl.DataFrame) -> int:
        return total(pieces["dur_ns"]) - total(self.busy.within(pieces))

    @cached_property
    def busy(self) -> Coverage:
        return Coverage(self.profile.work)

    def and_waits(self, pieces: pl.DataFrame) -> str:
        """A clause to say that the device idles meanwhile, if it mostly does."""
        is_known = self.profile.has_work and not self.lacks_replays
        is_idle = is_known and 2 * self.idle_during(pieces) > total(pieces["dur_ns"])
        return f", and the {self.gpu} waits for it" * is_idle

    # Stakes

    def stake(self, pieces: pl.DataFrame, change: Change) -> float:
        """What a change would win, given the pieces of the path that it shortens. It can win no more than those.

        A long trace is replayed only in part, and what that shows of how much can be won is taken for the whole.
        """
        most = total(pieces["dur_ns"]) * (1 - 1 / change.factor)
        if not most or not self.profile.has_work:
            return most
        if change.host is None and not has_values(self.profile.work["launch"]):
            return most  # nothing ties the work to the host, whose pace a replay would keep
        gained, part = self.replay(pieces, change)
        return most * min(gained / (part * (1 - 1 / change.factor)), 1) if part else most

    def replay(self, pieces: pl.DataFrame, change: Change) -> tuple[float, int]:
        """Replay the runs around a typical one with these pieces. Return the gain, and the pieces' time there."""
        sums = pieces.group_by("lane", "run").agg(pl.sum("dur_ns")).sort("dur_ns", "lane", "run")
        sums = sums.filter(~pl.col("run").is_in(doubtful_runs(self.profile).implode(), nulls_equal=True))
        if sums.is_empty():
            return 0, 0
        lane, run, _ = sums.row(len(sums) // 2 if len(sums) > 2 else -1)
        graph, sums = graphs(self.profile)[lane], sums.filter(lane=lane)
        runs = graph.lane.runs
        count = max(_REPLAYED_WORK * len(runs) // max(len(graph.work), 1), 1)
        first = min((runs["run"].eq_missing(run).arg_max() or 0) - count // 2, len(runs) - count)
        runs = runs.slice(max(first, 0), count)
        gains = runs.select("run", gain=runs["wall_ns"] - predict(graph, runs, change))
        gains = gains.join(sums, "run", nulls_equal=True)
        return float(gains["gain"].sum()), total(gains["dur_ns"])

    def host_inside(self, spans: pl.DataFrame) -> tuple[pl.Series, int]:
        """Which of the unclaimed host pieces lie in these spans of their lane, and their time."""
        found = pl.repeat(False, len(self.host), eager=True)
        for lane, graph in enumerate(graphs(self.profile)):
            if len(own := spans.filter(pl.col("thread").is_in(graph.lane.threads.implode()))):
                found |= (self.host["lane"] == lane) & Coverage(own).holds(self.host["start_ns"])
        return found, total(self.host["dur_ns"].filter(found))

    def cut_host_at(self, spans: pl.DataFrame) -> None:
        """Cut `host` at the edges of spans that the path does not name, such as a runtime call in an operator."""
        self.host = cut_at(self.host, spans)

    def claim_host(self, is_cause: pl.Series, spans: pl.DataFrame | None = None, factor: float = math.inf) -> float:
        """Claim some of `host`, and return the stake if that time, or all of these `spans`, passed faster."""
        pieces, self.host = self.host.filter(is_cause), self.host.filter(~is_cause)
        covered = Coverage(pieces if spans is None else spans) if self.profile.has_work else None
        return self.stake(pieces, Change(factor, host=covered))

    def claim_work(self, work: pl.DataFrame, factor: float) -> float:
        """Claim some of `work`, and return the stake if it were `factor` times as fast."""
        chosen = mask_from_rows(len(self.profile.work), work["id"])
        self.work = self.work.filter(~chosen[self.work["id"]])
        if not self.profile.is_timed:
            return total(work["dur_ns"]) * (1 - 1 / factor)
        return self.stake(self.work_on_path.filter(chosen[self.work_on_path["work"]]), Change(factor, work=chosen))

    def about_work(
        self, work: pl.DataFrame, factor: float, sentence: str, evidence: str, advice: str, *clauses: Clause | None
    ) -> Finding:
        stake, query = self.claim_work(work, factor), self.query(*clauses, self._not_early)
        if not self.reaches(stake, _NOTHING):
            stake, evidence = 0, f"{evidence} {self._why_nothing_is_won(work)}, so fixing it wins nothing yet."
        return Finding(sentence, evidence, stake, "kernel", query, advice, "device")

    def _why_nothing_is_won(self, work: pl.DataFrame) -> str:
        if not self.profile.is_timed:
            return "It is a tiny part of the time"
        time = total(self.work_on_path.filter(pl.col("work").is_in(work["id"].implode()))["dur_ns"])
        if 2 * time > total(work["dur_ns"]):
            return "Something else would set the same pace"
        return f"It is {'mostly ' * (time > 0)}off the critical path"

    # Work

    def work_of(self, kernels: pl.Series) -> pl.DataFrame:
        return self.work.filter(kernels[self.work["kernel"]])

    def weighs(self, work: pl.DataFrame, share: float) -> bool:
        """Whether the work is this share of device time, on a device that is not all but unused."""
        time = total(work["dur_ns"])
        return time > 0 and time >= share * self.work_ns and self.reaches(time, _NOTHING)

    def device_share(self, work: pl.DataFrame) -> str:
        return f"{format_percent(total(work['dur_ns']), self.work_ns)} of device time"

    def naming(self, work: pl.DataFrame) -> Clause:
        """Select these kernels, by their short names where those are enough."""
        kernels = self.profile.kernels
        used = work.group_by("kernel").agg(pl.sum("dur_ns")).sort("dur_ns", "kernel", descending=True)["kernel"]
        others = kernels["short_name"].filter(~mask_from_rows(len(kernels), used)).implode()
        names = kernels[used].select(pl.when(pl.col("short_name").is_in(others)).then("name").otherwise("short_name"))
        return equals("k", *names.to_series().unique(maintain_order=True))

    def largest(self, work: pl.DataFrame) -> str:
        sums = work.group_by("kernel").agg(pl.sum("dur_ns")).sort("dur_ns", "kernel")
        return str(self.profile.kernels["short_name"][sums["kernel"][-1]])
