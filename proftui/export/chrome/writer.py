"""Writes the selected events as a Chrome trace. It works from the model, and so for any format."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Request, Selection
from proftui.analysis.views.operators import STEP
from proftui.errors import InputError, UsageError
from proftui.export.chrome.event_text import as_json, event, head_of, lines, members_of, microseconds, numbers
from proftui.export.chrome.excerpt import excerpt
from proftui.parsers.model import Kind, Trace
from proftui.parsers.model import exported as names
from proftui.parsers.model.intervals import piece_at
from proftui.parsers.model.polars_utils import nulls

_SPAN_NUMBERS = ("thread", "correlation", "sequence", "bytes", "allocated")
_SIZES = ("graph_index", "parameter_size", "activation_size", "output_size")
_RUNS_PID = 0
_FIRST_DEVICE_PID = 1_000_000
_ASYNC_TIDS = 1_000_000  # ranges that need not nest get a track beside their thread's


def chrome_trace(dataset: Dataset, request: Request) -> Iterator[str]:
    """Check that the request names timed events of one trace, and return the file's pieces."""
    if not dataset.measures:
        raise InputError(f"{dataset.title}: --format chrome needs timed events, and a snapshot has none")
    if dataset.has_baseline:
        raise UsageError("--format chrome writes one trace, so name only one")
    try:
        profile = dataset.part_for(STEP.name, request.query).profile
    except UsageError:
        profile = None
    if profile is None:
        raise UsageError("--format chrome writes one rank of a job; add rank=0 to the query")
    if not profile.is_timed:
        raise InputError(f"{dataset.title}: --format chrome needs times, and this file has only totals")
    trace = excerpt(Selection(profile, dataset.resolved(request)))
    if trace.spans.is_empty() and trace.device_events.is_empty() and trace.stack_frames.is_empty():
        raise InputError(f"{dataset.title}: the query selects no events; widen it")
    return _Writer(profile, trace).pieces(is_whole=not request.query)


class _Writer:
    def __init__(self, profile: Profile, trace: Trace) -> None:
        self._profile = profile
        self._trace = trace
        self._pids = trace.threads["pid"].fill_null("").rank("dense").alias("pid")
        self._calls = self._numbered_calls()
        evens = 2 * pl.int_range(1, len(self._calls) + 1, eager=True)
        self._correlations = nulls(len(profile.trace.spans), pl.Int64).scatter(self._calls["id"], evens)

    def pieces(self, is_whole: bool) -> Iterator[str]:
        trace = self._trace
        cut_short = [warning.message for warning in trace.warnings if warning.is_cut_short]
        header = {
            "version": names.VERSION,
            "metadata": asdict(trace.metadata),
            "cut_short": cut_short,
            "is_whole": is_whole,
        }
        yield f'{{"{names.HEADER_KEY}":{as_json(header)},\n"traceEvents":[\n'
        yield as_json({"ph": "M", "name": "process_name", "pid": _RUNS_PID, "tid": 0, "args": {"name": "runs"}})
        yield from (f",\n{as_json(each)}" for each in self._track_names())
        yield from self._runs()
        yield from self._spans()
        yield from self._work()
        yield from self._moments()
        yield "\n]}\n"

    def _track_names(self) -> Iterator[dict[str, Any]]:
        def named(what: str, pid: int, tid: int, name: str, **more: object) -> dict[str, Any]:
            return {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name, **more}}

        for thread, (pid, tid, label) in enumerate(self._trace.threads.iter_rows()):
            own = self._pids[thread]
            yield named("process", own, thread + 1, f"process {pid}")
            written = {"thread": thread, "written_pid": pid, "written_tid": tid, "written_name": label}
            yield named("thread", own, thread + 1, label or f"thread {tid}", **written)
        streams = self._placed_work().select("device", "stream", "pid", "tid").unique().sort("pid", "tid")
        for device, stream, pid, tid in streams.rows():
            yield named("process", pid, tid, f"{self._trace.metadata.accelerator} {device or 0}")
            yield named("thread", pid, tid, f"stream {stream or 0}")

    def _on_threads(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.with_columns(self._pids[events["thread"]].fill_null(1), tid=pl.col("thread").fill_null(0) + 1)

    def _runs(self) -> Iterator[str]:
        runs = self._trace.runs.with_columns(pid=_RUNS_PID, tid=pl.col("thread").fill_null(0) + 1)
        runs = runs.with_columns(
            head=pl.Series([head_of("X", names.RUN, name) for name in runs["name"]], dtype=pl.String),
            stage=pl.Series([members_of({"stage": stage}) for stage in runs["stage"]], dtype=pl.String),
        )
        return lines(
            runs,
            event(pl.col("head"), numbers("thread", "held_ns", "marked_ns", "batch_size", "tokens"), pl.col("stage")),
        )

    def _numbered_calls(self) -> pl.DataFrame:
        """List the spans that get a correlation, in the order of their starts. Their numbers are even."""
        trace = self._trace
        is_call = (trace.ops["kind"] == Kind.RUNTIME.value)[trace.spans["op"]]
        is_launch = pl.col("id").is_in(trace.device_events["launch"].drop_nulls().implode())
        is_timed = pl.col("id").is_in(trace.op_device_times["owner"].implode())
        return trace.spans.filter(is_call | is_launch | is_timed).sort("start_ns", maintain_order=True)

    def _timer_correlations(self) -> pl.Series:
        """Give each timer the correlation of the operator that it timed."""
        whole = self._profile.trace
        timers = whole.spans.with_row_index("id").filter((whole.ops["kind"] == Kind.TIMER.value)[whole.spans["op"]])
        nth = pl.int_range(pl.len()).over("dur_ns").alias("nth")
        timers = timers.select("id", dur_ns="self_ns").with_columns(nth)
        pairs = timers.join(whole.op_device_times.with_columns(nth), ["dur_ns", "nth"])
        return self._correlations.clone().scatter(pairs["id"], self._correlations[pairs["owner"]])

    def _spans(self) -> Iterator[str]:
        trace = self._trace
        spans = trace.spans.with_columns(
            correlation=self._timer_correlations()[trace.spans["id"]],
            collective=self._collectives(trace.spans["offset"], self._is_collective_span()),
        )
        if trace.metadata.has_output_sizes and trace.read_memory:
            sizes = trace.read_memory(self._profile.trace).select("bytes", "allocated", id="owner")
            spans = spans.join(sizes, "id", "left", maintain_order="left")
        # Events that begin and end together are nested by their order in the file.
        events = pl.concat([spans, trace.stack_frames], how="diagonal").sort("offset", maintain_order=True)
        events = self._on_threads(events)
        is_async = (trace.ops["kind"] == Kind.ASYNC.value)[events["op"]]
        heads, args = self._op_texts(events)
        events = events.with_columns(pl.col("tid") + is_async.cast(pl.UInt32) * _ASYNC_TIDS)
        text = event(
            pl.lit(heads).gather("op"),
            numbers(*(name for name in _SPAN_NUMBERS if name in events.columns)),
            pl.lit(args).gather("op"),
            pl.col("collective"),
        )
        return lines(events, text)

    def _op_texts(self, events: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Write each used op's head and arguments. What only the file has is read from the op's first event."""
        ops = self._trace.ops
        heads: list[str | None] = [None] * len(ops)
        args: list[str | None] = [None] * len(ops)
        firsts = events.group_by("op").agg(pl.min("offset")).drop_nulls("op").sort("offset")
        for row in firsts.hstack(ops[firsts["op"]]).iter_rows(named=True):
            values = {name: row[name] for name in (*names.OP_ARGS, *names.OP_FLAGS)}
            if row["op_type"] == row["name"]:
                del values["op_type"]
            if row["shapes"] or row["provider"]:
                in_file = self._trace.args(row["offset"])
                values |= {"output_shape": in_file.output_shape, "strides": in_file.strides, "cores": in_file.cores}
                values["sizes"] = {name: in_file.sizes[name] for name in _SIZES if name in in_file.sizes}
            heads[row["op"]] = head_of("X", row["kind"], row["name"])
            args[row["op"]] = members_of(values)
        return pl.Series(heads, dtype=pl.String), pl.Series(args, dtype=pl.String)

    def _is_collective_work(self) -> pl.Series:
        return (self._profile.kernels["builtin_group"] == "nccl")[self._trace.device_events["kernel"]]

    def _is_collective_span(self) -> pl.Series:
        owners = self._trace.device_events["owner"].filter(self._is_collective_work())
        return self._trace.spans["id"].is_in(owners.drop_nulls().implode())

    def _collectives(self, offsets: pl.Series, is_collective: pl.Series) -> pl.Series:
        """Read from the file what it says of each collective."""
        rows = is_collective.arg_true()
        found = (self._trace.args(offset).collective for offset in offsets[rows])
        texts = [members_of({"collective": list(each) if each else None}) for each in found]
        return nulls(len(offsets), pl.String).scatter(rows, pl.Series(texts, dtype=pl.String))

    def _placed_work(self) -> pl.DataFrame:
        """Give the work its tracks. Viewers want small numbers for them."""
        device, stream = (pl.col(name).fill_null(0).rank("dense") for name in ("device", "stream"))
        return self._trace.device_events.with_columns(pid=_FIRST_DEVICE_PID + device, tid=stream)

    def _work(self) -> Iterator[str]:
        trace = self._trace
        work = self._placed_work()
        # Work with no launch gets the odd number after the call that it was issued with.
        earlier_calls = piece_at(self._calls["start_ns"], work["issued_ns"]).cast(pl.Int64).fill_null(-1) + 1
        unlaunched = pl.when(pl.col("issued_ns").is_not_null()).then(2 * earlier_calls + 1)
        kept_runs = self._profile.runs.join(trace.runs, ["start_ns", "name"], "semi", nulls_equal=True)["run"]
        new_run = pl.col("run").replace_strict(kept_runs, range(len(kept_runs)), default=None, return_dtype=pl.Int64)
        work = work.with_columns(
            correlation=pl.coalesce(self._correlations[work["launch"]], unlaunched),
            collective=self._collectives(work["offset"], self._is_collective_work()),
            run=pl.when(pl.col("launch").is_null()).then(new_run),
            is_pageable=pl.when("is_pageable").then(1),
        )
        kernels = trace.kernels.select("name", "is_memory").rows()
        heads = pl.Series(
            [head_of("X", names.COPY if is_copy else names.KERNEL, name) for name, is_copy in kernels], dtype=pl.String
        )
        op_args = self._op_texts(work)[1]
        used = op_args.is_not_null().arg_true()
        op_names = [
            members_of({"op_kind": kind, "op_name": name}) for kind, name in trace.ops[used]["kind", "name"].rows()
        ]
        op_args = op_args.scatter(used, pl.Series(op_names, dtype=pl.String) + op_args[used])
        figures = numbers("device", "stream", "correlation", "bytes", "run", "is_pageable")
        yield from lines(
            work, event(pl.lit(heads).gather("kernel"), figures, pl.lit(op_args).gather("op"), pl.col("collective"))
        )
        yield from self._flows(work)

    def _flows(self, work: pl.DataFrame) -> Iterator[str]:
        """Draw an arrow from each launch to its work."""
        work = work.drop_nulls(["launch", "start_ns"]).with_row_index("id", 1)
        launches = self._on_threads(self._profile.trace.spans[work["launch"]]).with_columns(work["id"])
        for events, head in ((launches, '{"ph":"s"'), (work, '{"ph":"f","bp":"e"')):
            place = numbers("id", "pid", "tid") + ',"ts":' + microseconds("start_ns")
            yield from lines(events, f'{head},"cat":"launch","name":"launch"' + place + "}")

    def _moments(self) -> Iterator[str]:
        trace = self._trace
        for category, events in ((names.MEMORY, trace.memory), (names.FAILED_ALLOCATION, trace.failed_allocations)):
            devices = events["device"].cast(pl.String)
            heads = {name: head_of("i", category, name) for name in devices.unique()}
            events = self._on_threads(events).with_columns(head=devices.replace_strict(heads, return_dtype=pl.String))
            figures = numbers("thread", "bytes", "allocated", "reserved", "address")
            yield from lines(events, event(pl.col("head"), figures, is_instant=True))

        calls = self._profile.trace.spans.select("thread", "start_ns")[trace.syncs["call"]]
        syncs = self._on_threads(trace.syncs.hstack(calls)).with_columns(
            correlation=self._correlations[trace.syncs["call"]],
            recording_call=self._correlations[trace.syncs["recording_call"]],
        )
        figures = numbers("correlation", "recording_call", "device", "stream", "recorded_stream")
        head = pl.lit(head_of("i", names.SYNC, "waits for"))
        yield from lines(syncs.drop_nulls("correlation"), event(head, figures, is_instant=True))
