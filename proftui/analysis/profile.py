"""One trace, with what every view needs worked out once and on first use."""

from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.memo import Memo
from proftui.analysis.numbers import total
from proftui.parsers import trace as model
from proftui.parsers.frames import conform, has_values, nulls, number_rows, row_numbers, rows_where, spread
from proftui.parsers.nesting import climb
from proftui.parsers.trace import Kind, Trace

if TYPE_CHECKING:
    from proftui.analysis.kernels.groups import Groups

UNATTRIBUTED = "(unattributed)"
KERNEL = "kernel"
"""The kind of a span that stands in for device work with no launch."""
_REMEMBERED = 48
_WARM_UP = 1.25
_SIGNS_OF_A_GPU = r"^(cu|cuda|hip)\w*Launch|^aten::(cudnn|miopen)_(conv|batch)|^aten::_(flash|efficient)_attention"


class Profile:
    def __init__(self, trace: Trace, groups: "Groups | None" = None) -> None:
        self.trace, self.groups = trace, groups
        self.only_kernels = trace.spans.is_empty()
        self.has_work = not trace.work.is_empty()
        self.has_device_time = self.has_work or not trace.timings.is_empty()
        self.is_timed = any(has_values(f["start_ns"]) for f in (trace.spans, trace.work, trace.frames))
        self.ops, self.spans, self.work = self._with_stand_ins()
        self.memo = Memo(_REMEMBERED)

    def _with_stand_ins(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Give all work an owner, so that no view needs a special case for work that has none.

        In a file of kernels only, the stand-in is the kernel itself. Elsewhere it has no host time.
        """
        ops, spans, work = self.trace.ops, self.trace.spans, self.trace.work
        if work["owner"].has_nulls():
            orphaned = work["owner"].is_null()
            stand_ins = work.filter(orphaned).select("kernel", "start_ns", "dur_ns", "calls", "run", "offset")
            if self.only_kernels:
                new_ops = self.kernels.select("name", op_type="short_name")
                stand_ins = stand_ins.with_columns(op=pl.col("kernel") + len(ops), self_ns="dur_ns")
            else:
                new_ops = pl.DataFrame({"name": [UNATTRIBUTED], "op_type": [UNATTRIBUTED]})
                stand_ins = stand_ins.drop("dur_ns").with_columns(op=len(ops))
            owners = work["owner"].clone().scatter(rows_where(orphaned), row_numbers(len(stand_ins)) + len(spans))
            work = work.with_columns(owners)
            ops = pl.concat([ops, conform(new_ops.with_columns(kind=pl.lit(KERNEL)), model.OPS)], rechunk=True)
            spans = pl.concat([spans, conform(stand_ins, model.SPANS)], rechunk=True)
        identity = ["kind", "name", "op_type", "provider", *([] if self.trace.about.is_graph else ["shapes"])]
        types, nodes = number_rows(ops.select("op_type", "kind"))[0], number_rows(ops.select(identity))[0]
        return ops.hstack([types.alias("type"), nodes.alias("node")]), spans, work

    @property
    def measures(self) -> tuple[str, ...]:
        """The default first."""
        if not self.has_device_time:
            return "self", "total"
        return ("self", "total", "device") if self.only_kernels else ("device", "self", "total")

    @cached_property
    def kernels(self) -> pl.DataFrame:
        """`Trace.kernels` with `short_name`, `label`, `group` and `nature`, its group by the built-in rules."""
        from proftui.analysis.kernels.groups import Groups  # the rules take 20 ms, which `type` need not pay
        from proftui.analysis.kernels.labels import labels
        from proftui.analysis.kernels.names import short_name

        rules, groups, names = Groups(), self.groups, self.trace.kernels["name"].to_list()
        built_in = pl.Series([rules.of(name) for name in names], dtype=pl.String)
        # A user's groups rename rows; they do not turn communication into compute.
        nature = pl.when("is_memory").then(pl.lit("memcpy")).otherwise(built_in)
        chosen = pl.Series([groups.of(name) for name in names], dtype=pl.String) if groups else built_in
        short_names = [short_name(name) for name in names]
        return self.trace.kernels.with_columns(
            short_name=pl.Series(short_names, dtype=pl.String),
            label=pl.Series(labels(names, short_names), dtype=pl.String),
            group=pl.when(chosen != built_in).then(chosen).otherwise(nature),
            nature=nature,
        )

    @cached_property
    def span_ids(self) -> pl.Series:
        return row_numbers(len(self.spans)).alias("id")

    @cached_property
    def listed(self) -> pl.Series:
        """The spans that count as executions."""
        return (self.spans["calls"] > 0) & (self.ops["kind"] != Kind.TIMER.value)[self.spans["op"]]

    @cached_property
    def device_times(self) -> tuple[pl.Series, pl.Series]:
        return self.device_times_of(self.work if self.has_work else self.trace.timings)

    def device_times_of(self, work: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Each span's share of `work`: its own, and with its descendants'."""
        count, parents = len(self.spans), self.spans["parent"]
        if not self.has_device_time:
            return nulls(count, pl.Int64), nulls(count, pl.Int64)
        levels = [work.select("owner", "dur_ns")]
        while len(levels[-1]):
            above = levels[-1].with_columns(owner=parents[levels[-1]["owner"]])
            levels.append(above.drop_nulls().group_by("owner").agg(pl.col("dur_ns").sum()))
        stacked = pl.concat(levels)
        return spread(count, work["owner"], work["dur_ns"]), spread(count, stacked["owner"], stacked["dur_ns"])

    @cached_property
    def recursive(self) -> pl.Series:
        """The rows of spans that lie inside another of their own type."""
        parents = self.spans["parent"]
        if not has_values(parents):
            return nulls(0)
        types = self.ops["type"][self.spans["op"]]
        enclosing = types[parents].drop_nulls().unique().implode()
        rows = rows_where(types.is_in(enclosing) & self.listed)
        own = types[rows]
        found = climb(parents, parents[rows], lambda above, places: types[above] == own[places])
        return rows.filter(found.is_not_null())

    @cached_property
    def runs(self) -> pl.DataFrame:
        """`Trace.runs` with `run` and `note`: warm-up, an outlier, or empty."""
        runs = self.trace.runs.with_row_index("run")
        # A profiler that stops just after a step leaves the stub of one more, which is no iteration.
        is_operator = (self.ops["kind"] != Kind.ANNOTATION.value) & (self.ops["kind"] != Kind.RUNTIME.value)
        active = pl.concat([self.spans["run"].filter(is_operator[self.spans["op"]]), self.work["run"]])
        active = active.drop_nulls().unique()
        dur = pl.col("dur_ns")
        is_real = pl.col("run").is_in(active.implode()) | active.is_empty()
        is_first = is_real & (is_real.cum_sum() == 1)
        warm_up = (is_first & (dur > _WARM_UP * dur.filter(is_real & ~is_first).median())).fill_null(False)
        usual = dur.filter(is_real & ~warm_up)
        # Far by both measures: in ratio, and against the scatter of the runs (3 sigma, from their MAD).
        far = (usual.len() >= 3) & ((dur - usual.median()).abs() > 4.45 * (usual - usual.median()).abs().median())
        note = (
            pl.when(~is_real)
            .then(pl.lit("empty"))
            .when(warm_up)
            .then(pl.lit("warm-up"))
            .when(far & (dur > _WARM_UP * usual.median()))
            .then(pl.lit("slow outlier"))
            .when(far & (dur < usual.median() / 2))
            .then(pl.lit("short outlier"))
        )
        return runs.with_columns(note=note)

    @property
    def has_warm_up(self) -> bool:
        return (self.runs["note"] == "warm-up").any()

    @cached_property
    def end_ns(self) -> int:
        ends = [(frame["start_ns"] + frame["dur_ns"]).max() for frame in (self.spans, self.work, self.trace.runs)]
        return max((end for end in ends if isinstance(end, int)), default=0)

    @property
    def event_count(self) -> int:
        trace = self.trace
        return (
            len(trace.frames)
            + total(trace.spans["calls"].clip(1).cast(pl.Int64))
            + total(trace.work["calls"].cast(pl.Int64))
        )

    @cached_property
    def hides_gpu_work(self) -> bool:
        """Whether operators show signs of a GPU whose kernels were not recorded."""
        return not self.has_work and self.ops["op_type"].str.contains(_SIGNS_OF_A_GPU).any()

    def stack(self, span: int | None) -> list[str]:
        """The names of a span and of those around it, outermost first."""
        names = []
        while span is not None:
            names.append(self.ops["name"][self.spans["op"][span]])
            span = self.spans["parent"][span]
        return names[::-1]

    def lacking(self, what: str, cause: str) -> str:
        """A cause, with this profiler's remedy for it."""
        about = self.trace.about
        return f"{cause}; {about.advice.get(what) or f'this kind of {about.profiler} file does not record that'}"
