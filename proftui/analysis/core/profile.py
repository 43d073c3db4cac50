"""A trace with what every view needs, each computed once and on first use."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core.cache import Cache, once
from proftui.analysis.core.helper_threads import adopt, find_helpers
from proftui.analysis.core.numbers import total
from proftui.analysis.core.options import Options
from proftui.analysis.core.runs import WARM_UP, describe_runs
from proftui.analysis.core.synthetic import with_synthetic_spans
from proftui.analysis.kernels.groups import Groups
from proftui.analysis.kernels.labels import labels
from proftui.analysis.kernels.names import short_name
from proftui.parsers.io.source import Progress, Source
from proftui.parsers.load import load_trace, with_runs
from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.missing import find_launch_calls, find_lost_launches, lacks_launches
from proftui.parsers.model.polars_utils import (
    factorize_rows,
    has_values,
    mask_from_rows,
    nulls,
    row_numbers,
    rows_where,
    scatter_sum,
)
from proftui.parsers.model.tree import find_ancestor
from proftui.parsers.names import GPU_MEMORY, Role

_REMEMBERED = 48
_MANY_LOST = 0.01  # of all launches


class Profile:
    """`ops`, `spans` and `work` are the trace's, with synthetic spans added."""

    def __init__(self, trace: Trace, options: Options) -> None:
        self.trace = trace
        self.options = options
        self.cache = Cache(_REMEMBERED)
        self.only_kernels = trace.spans.is_empty() and not has_values(trace.device_events["op"])
        self.has_work = not trace.device_events.is_empty()
        self.has_device_time = self.has_work or not trace.op_device_times.is_empty()
        events = (trace.spans, trace.device_events, trace.stack_frames)
        self.is_timed = any(has_values(table["start_ns"]) for table in events)
        kernel_ops = self.kernels.select("name", op_type="short_name") if self.only_kernels else None
        ops, self.spans, self.work = with_synthetic_spans(trace, kernel_ops)

        identity = ["kind", "name", "op_type", "provider"]
        if not trace.metadata.has_named_nodes:
            identity.append("shapes")
        types, _ = factorize_rows(ops.select("op_type", "kind"))
        nodes, _ = factorize_rows(ops.select(identity))
        self.ops = ops.hstack([types.alias("type"), nodes.alias("node")])

    @property
    def measures(self) -> tuple[str, ...]:
        """The default first."""
        if not self.has_device_time:
            return "self", "total"
        return ("self", "total", "device") if self.only_kernels else ("device", "self", "total")

    @property
    @once
    def kernels(self) -> pl.DataFrame:
        """`Trace.kernels` with `short_name`, `label`, `group` and `builtin_group`."""
        rules, groups, names = Groups(), self.options.groups, self.trace.kernels["name"].to_list()
        built_in = pl.Series([rules.of(name) for name in names], dtype=pl.String)
        chosen = pl.Series([groups.of(name) for name in names], dtype=pl.String) if groups.custom else built_in
        # A user's groups rename rows. Only a rule that says so changes what is communication.
        stated = pl.Series([groups.is_communication(name) for name in names], dtype=pl.Boolean)
        overruled = pl.when(stated).then(pl.lit("nccl")).when("is_memory").then(pl.lit("memcpy"))
        builtin_group = overruled.when(~stated & (built_in == "nccl")).then(pl.lit("misc")).otherwise(built_in)
        short_names = [short_name(name) for name in names]
        return self.trace.kernels.with_columns(
            short_name=pl.Series(short_names, dtype=pl.String),
            label=pl.Series(labels(names, short_names), dtype=pl.String),
            group=pl.when((chosen != built_in) | stated.is_not_null()).then(chosen).otherwise(builtin_group),
            builtin_group=builtin_group,
        )

    @property
    @once
    def op_groups(self) -> pl.Series:
        """Each operator's group, by its type. These stand in for kernel groups where there are no kernels."""
        # PyTorch writes the collectives that gloo runs as annotations.
        does_work = (pl.col("kind") == Kind.OPERATOR.value) | (pl.col("role") == Role.COMMUNICATION.value)
        types = self.ops.select(pl.when(does_work).then("op_type")).to_series()
        return self.options.groups.of_operators(types).alias("group")

    @property
    @once
    def span_ids(self) -> pl.Series:
        return row_numbers(len(self.spans)).alias("id")

    @property
    @once
    def is_execution(self) -> pl.Series:
        """Which spans count as executions: all but timers, and those merged into their parents."""
        return (self.spans["calls"] > 0) & (self.ops["kind"] != Kind.TIMER.value)[self.spans["op"]]

    def spans_with(self, *roles: Role) -> pl.DataFrame:
        """The recorded spans of these roles, each with its `id`."""
        spans, wanted = self.trace.spans, self.ops["role"].is_in(roles).fill_null(False)
        rows = rows_where(wanted[spans["op"]]) if wanted.any() else nulls(0)
        return spans[rows].with_columns(id=rows)

    def frames_with(self, *roles: Role) -> pl.DataFrame:
        """The frames of these roles. A module's name is the user's own, and gives it no role."""
        frames = self.trace.stack_frames
        wanted = self.ops["role"].is_in(roles).fill_null(False) & (self.ops["kind"] != Kind.MODULE.value)
        return frames.filter(wanted[frames["op"]]) if wanted.any() else frames.clear()

    @property
    @once
    def helpers(self) -> pl.DataFrame:
        return find_helpers(self.trace)

    @property
    @once
    def adopters(self) -> pl.Series | None:
        """For each span of a helper thread, and each synthetic one, the span of another thread that takes it in."""
        spans, synthetic = self.trace.spans, self.spans[len(self.trace.spans) :]
        around = synthetic.get_column("around", default=nulls(0))
        if self.helpers.is_empty() and not has_values(around):
            return None
        roots = pl.select(pl.when(spans["parent"].is_null()).then(row_numbers(len(spans))).forward_fill()).to_series()
        return adopt(spans, self.ops, self.helpers)[roots].append(around).rechunk()

    @property
    @once
    def callers(self) -> pl.Series:
        """Each span's parent, or else its adopter. Device time adds up along these, and host time along parents."""
        return self.spans["parent"] if self.adopters is None else self.spans["parent"].fill_null(self.adopters)

    @property
    @once
    def lost_launches(self) -> pl.Series:
        """The spans of launches whose kernels the trace lacks."""
        return find_lost_launches(self.trace.spans, self.trace.ops, self.trace.device_events)

    @property
    @once
    def lacks_kernels(self) -> bool:
        """Whether so many kernels are missing that device time, and a device that looks idle, say nothing."""
        lost = self.lost_launches
        if lost.is_empty():
            return False
        has_lost_graph = self.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[self.spans["op"][lost]].any()
        launches = find_launch_calls(self.trace.spans, self.trace.ops)
        return has_lost_graph or len(lost) >= _MANY_LOST * len(launches)

    @property
    def lacks_launches(self) -> bool:
        """Whether there are operators and kernels, but no calls that tie the two together."""
        return lacks_launches(self.trace)

    @property
    @once
    def device_times(self) -> tuple[pl.Series, pl.Series]:
        return self.device_times_of(self.work if self.has_work else self.trace.op_device_times)

    def device_times_of(self, work: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Sum `work` for each span: the time that it owns, and that time with its descendants'."""
        count = len(self.spans)
        if not self.has_device_time:
            return nulls(count, pl.Int64), nulls(count, pl.Int64)
        parents, levels = self.callers, [work.select("owner", "dur_ns")]
        while len(levels[-1]):
            above = levels[-1].with_columns(owner=parents[levels[-1]["owner"]])
            levels.append(above.drop_nulls().group_by("owner").agg(pl.col("dur_ns").sum()))
        stacked = pl.concat(levels)
        own, with_descendants = (scatter_sum(count, each["owner"], each["dur_ns"]) for each in (work, stacked))
        return own, with_descendants

    @property
    @once
    def recursive(self) -> pl.Series:
        """The rows of spans that lie inside another of their own type."""
        parents = self.callers if self.has_device_time else self.spans["parent"]
        if not has_values(parents):
            return nulls(0)
        types = self.ops["type"][self.spans["op"]]
        encloses = mask_from_rows(len(self.ops), types[parents.drop_nulls()])
        rows = rows_where(encloses[types] & self.is_execution)
        own = types[rows]
        found = find_ancestor(parents, parents[rows], lambda above, places: types[above] == own[places])
        return rows.filter(found.is_not_null())

    @property
    @once
    def runs(self) -> pl.DataFrame:
        return describe_runs(self.trace)

    def with_runs(self, choice: str) -> "Profile":
        return Profile(with_runs(self.trace, choice), replace(self.options, runs=choice))

    @property
    def has_warm_up(self) -> bool:
        return (self.runs["note"] == WARM_UP).any()

    @property
    @once
    def end_ns(self) -> int:
        ends = [(frame["start_ns"] + frame["dur_ns"]).max() for frame in (self.spans, self.work, self.trace.runs)]
        return max((end for end in ends if isinstance(end, int)), default=0)

    @property
    @once
    def event_count(self) -> int:
        trace = self.trace
        return (
            len(trace.stack_frames)
            + total(trace.spans["calls"].clip(1).cast(pl.Int64))
            + total(trace.device_events["calls"].cast(pl.Int64))
        )

    @property
    @once
    def hides_gpu_work(self) -> bool:
        """Whether operators show signs of a GPU whose kernels were not recorded."""
        if self.has_work:
            return False
        if self.trace.metadata.recorded and self.trace.metadata.recorded.uses_gpu:
            return True
        has_gpu_calls = self.ops["role"].is_in([Role.LAUNCH, Role.GRAPH_LAUNCH, Role.GPU_OPERATOR]).any()
        return has_gpu_calls or self.trace.memory["device"].unique().cast(pl.String).str.contains(GPU_MEMORY).any()

    def groups_like(self, builtin_group: str) -> list[str]:
        """The groups that hold a built-in group's kernels, which a user's rules may have renamed."""
        return self.kernels.filter(builtin_group=builtin_group)["group"].unique().sort().to_list()

    def stack(self, span: int | None, kind: Kind | None = None) -> list[str]:
        """The names of a span and of those around it, outermost first; perhaps only those of one kind."""
        names = []
        while span is not None:
            if kind in (None, self.ops["kind"][op := self.spans["op"][span]]):
                names.append(self.ops["name"][op])
            span = self.callers[span]
        return names[::-1]

    def lacking(self, what: str, cause: str) -> str:
        """Add this profiler's remedy to the `cause`: how to record `what`."""
        metadata = self.trace.metadata
        return f"{cause}; {metadata.advice.get(what) or f'this kind of {metadata.profiler} file does not record that'}"


def open_profile(path: str | int | Source, options: Options, progress: Progress | None = None) -> Profile:
    trace = load_trace(
        path, jobs=options.jobs, use_cache=options.cache, progress=progress, runs=options.runs, capture=options.capture
    )
    return Profile(trace, options)
