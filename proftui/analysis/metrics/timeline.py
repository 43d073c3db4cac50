"""A trace's timeline: its runs, a track for each stream, and one for each thread and depth."""

import re
from enum import IntEnum, auto

import polars as pl

from proftui.analysis.core import Profile, number, once
from proftui.analysis.core.kinds import kinds_of_kernels, kinds_of_ops
from proftui.analysis.metrics.tracks import Slice, Source, Tracks
from proftui.analysis.query import Selection
from proftui.parsers.model.polars_utils import nulls, row_numbers, rows_where
from proftui.parsers.model.tree import sum_over_ancestors
from proftui.work_kinds import WorkKind


class Place(IntEnum):
    """The tracks from top to bottom."""

    RUNS = auto()
    MAIN_THREAD = auto()
    DEVICES = auto()
    OTHER_THREADS = auto()


class Timeline(Tracks):
    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self.profile = profile
        self._index([self._runs(), self._streams(), self._threads()], profile.end_ns)

    def _runs(self) -> pl.DataFrame:
        runs = self.profile.runs
        name = pl.format("run {}", "run") + (" " + pl.col("note")).fill_null("")
        styles = runs.select(name=name, kind=pl.lit(WorkKind.HOST.value))
        events, tracks = self._add(runs.with_columns(row="run", style="run", all=0), styles, "all")
        for _, size in tracks:
            self._open_track("runs", "run", size, Place.RUNS)
        return events

    def _streams(self) -> pl.DataFrame:
        work = self.profile.work.with_row_index("row").with_columns(style="kernel")
        styles = self.profile.kernels.select(name="short_name", kind=kinds_of_kernels(self.profile))
        events, tracks = self._add(work, styles, "device", "stream")
        accelerator = self.profile.trace.metadata.accelerator.lower()
        for device, stream, size in tracks:
            label = f"{accelerator}{'' if device is None else device}{'' if stream is None else f' s{stream}'}"
            self._open_track(label, "work", size, Place.DEVICES)
        return events

    def _threads(self) -> pl.DataFrame:
        profile = self.profile
        spans = profile.trace.spans.with_row_index("row")
        depth = sum_over_ancestors(spans["parent"], pl.ones(len(spans), pl.UInt32, eager=True))
        spans = spans.select("row", "thread", "start_ns", "dur_ns", depth=depth, style="op").filter(spans["calls"] > 0)
        styles = profile.ops.select("name", kind=kinds_of_ops(profile))
        events, tracks = self._add(spans, styles, "thread", "depth", in_order=True)
        main = self._main_thread()
        for thread, depth, size in tracks:
            place = Place.MAIN_THREAD if thread == main else Place.OTHER_THREADS
            self._open_track(self._thread_label(thread, main), "span", size, place, depth)
        return events

    def _main_thread(self) -> int | None:
        """Find the thread that marks the runs, or else the one with the most events."""
        threads = self.profile.runs["thread"].drop_nulls()
        threads = threads if len(threads) else self.profile.trace.spans["thread"]
        return None if threads.is_empty() else int(number(threads.mode().min()))

    def _thread_label(self, thread: int, main: int | None) -> str:
        """A thread goes by its name. Where that only says Python, or is missing, it goes by what it does."""
        profile = self.profile
        pid, tid, written = profile.trace.threads.row(thread)
        named = re.fullmatch(rf"thread {re.escape(tid or '')}(?: \((.+)\))?", written or "")
        if written and not named:
            return str(written)
        name = named and named[1]
        if not name or re.fullmatch(r"python[\d.]*|pt_main_thread", name):
            if thread in profile.helpers.filter("is_autograd")["thread"]:
                name = "autograd"
            elif thread == main or thread in profile.runs["thread"] or thread in profile.helpers["main"] or pid == tid:
                name = "main"
        return f"{name or (pid if pid and not pid.lstrip('-').isdigit() else 'thread')} {tid or ''}"

    def matching(self, selection: Selection) -> pl.Series | None:
        """The indices of the selected events, in order; None if all are."""
        if not selection.query:
            return None
        masks = {"run": selection.in_scope(self.profile.runs), "work": selection.work_mask, "span": selection.span_mask}
        indices = [nulls(0)]
        for source, mask in masks.items():
            if tracks := [track for track in self.tracks if track.source == source]:
                first, stop = tracks[0].first, tracks[-1].stop
                own = row_numbers(stop - first) + first
                if mask is not None:
                    indices.append(own.filter(mask[self._events["row"][first:stop]]))
                elif source != "run":
                    indices.append(own)
        return pl.concat(indices, rechunk=True)

    def run_of(self, event: Slice) -> tuple[int, int] | None:
        """Give the start and the end of an event's run, which lasts until the work that it launched is done."""
        source = self.tracks[event.track].source
        events = {"run": self.profile.runs, "work": self.profile.work, "span": self.profile.spans}[source]
        if (number := events["run"][event.row]) is None:
            return None
        run = self.profile.runs.row(number, named=True)
        return run["start_ns"], max(run["start_ns"] + run["dur_ns"], run["begun_ns"] + run["wall_ns"])

    def linked(self, event: Slice) -> Slice | None:
        """A kernel's launch; or the first kernel that a span, or anything inside it, launched."""
        work, spans = self.profile.work, self.profile.spans
        if self.tracks[event.track].source == "work":
            launch = work["launch"][event.row]
            return None if launch is None else self._find("span", launch)
        if self.tracks[event.track].source == "run":
            rows = rows_where(work["run"] == event.row)
        else:
            launches = spans.select("thread", "start_ns")[work["launch"]]
            inside = launches["start_ns"].is_between(event.start_ns, event.end_ns, "left")
            inside |= work["launch"] == event.row
            rows = rows_where(inside & (launches["thread"] == spans["thread"][event.row]))
        return self._find("work", rows[work["start_ns"][rows].arg_min() or 0]) if len(rows) else None

    def _find(self, source: Source, row: int) -> Slice | None:
        indices = rows_where(self._events["row"] == row)
        return next((m for m in map(self.slice_at, indices) if self.tracks[m.track].source == source), None)


@once
def timeline_of(profile: Profile) -> Timeline:
    return Timeline(profile)
