"""Reduces one rank's trace to tables that are small enough to keep for every rank."""

import os
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.core import Options, Profile, number, open_profile, total
from proftui.analysis.core.path.causes import Cause, is_cause
from proftui.analysis.core.path.critical import critical_path
from proftui.analysis.core.path.parts import Part, is_part
from proftui.analysis.core.runs import EMPTY
from proftui.analysis.datasets.recording import Traits
from proftui.analysis.datasets.trace import VIEWS, TraceDataset
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.metrics.collectives import selected_collectives
from proftui.analysis.metrics.means import Means
from proftui.analysis.metrics.model_flops import ARITHMETIC, why_partial
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import Request, Selection
from proftui.analysis.query.keys import KEYS, Level
from proftui.analysis.tables import OverRanks, Rows
from proftui.analysis.views.devices import GPU
from proftui.analysis.views.headline import PeakMemory, peak_memory
from proftui.analysis.views.overview import runs_with_rates
from proftui.errors import InputError
from proftui.parsers.io.source import version_of
from proftui.parsers.model import Kind, TraceMetadata
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END
from proftui.parsers.names import ANY_STEP, ROLE_PATTERNS, Role

_ADDITIVE = {name: view.additive for name, view in VIEWS.items() if view.additive}
SUMMED = {name: additive for name, additive in _ADDITIVE.items() if additive.over_ranks is OverRanks.SUM}
_COMMUNICATES = pl.col("op_type").str.contains(ROLE_PATTERNS[Role.COMMUNICATION])


@dataclass(frozen=True)
class RankFile:
    path: str
    rank: int
    options: Options
    version: tuple[int, int] | None = None
    """That of the file when the job was opened. Figures of two recordings must never mix."""

    def open(self) -> Profile:
        self.check()
        profile = open_profile(self.path, self.options)
        self.check()
        if (metadata := profile.trace.metadata).rank is None:
            profile.trace = replace(profile.trace, metadata=replace(metadata, rank=self.rank))
        return profile

    def check(self) -> None:
        if self.version and not (os.path.exists(self.path) and version_of(os.stat(self.path)) == self.version):
            raise InputError(f"{self.path}: the file has changed since the job was read; open the job again")


@dataclass(frozen=True)
class RankSummary:
    file: RankFile
    metadata: TraceMetadata
    warnings: list[str]
    traits: Traits
    measures: tuple[str, ...]
    runs: pl.DataFrame
    """Some columns of `Profile.runs`, for those in scope, and their rates."""
    caveat: str | None
    """Why its MFU is missing or partial."""
    peak: PeakMemory | None
    wall_ns: int
    unavailable: dict[str, str | None]
    views: dict[str, pl.DataFrame]
    """The rows of `gpu` and of the summed views, where the rank can give them."""
    rows_are: dict[str, Rows]
    """What the rows of each of those stand for."""
    means: dict[tuple[str, tuple[str, ...]], Means]
    """By view and keys."""
    wholes_ns: dict[Rows, int]
    """What percentages divide by."""
    background_ns: int
    """The selected self time of collectives that run beside the rank's own thread, which is waiting meanwhile."""
    values: dict[str, pl.Series]
    """Completions, by query key."""
    used_group_rules: set[CustomRule]
    communication_groups: list[str]
    collectives: pl.DataFrame
    """The calls in scope, with `end_ns` by the wall clock, and `since_start_ns` from the recording's start to then."""
    selected: pl.Series
    """The `id` of those that the whole query selects."""

    @property
    def rank(self) -> int:
        return self.file.rank

    @property
    def iterations(self) -> int:
        return total(self.runs["note"].ne_missing(EMPTY))

    @property
    def operators_ns(self) -> float:
        """The self time of the operators that do not communicate."""
        types = self.views["type"].filter(~_COMMUNICATES, kind=Kind.OPERATOR.value)
        return 1000 * number(types["self_us"].sum())

    def computing_times(self, column: str) -> pl.DataFrame:
        """Each `op_type` with its `time_ns` a run, but for communication and runtime calls, which mostly wait."""
        is_waiting = _COMMUNICATES | (pl.col("kind") == "runtime")
        times = self.views["type"].filter(~is_waiting).group_by("op_type").agg(pl.col(column).cast(pl.Float64).sum())
        return times.select("op_type", time_ns=1000 * pl.col(column) / max(self.iterations, 1))


def wall_clock_ns(profile: Profile) -> int:
    """What to add to a trace's times to get the wall clock."""
    return profile.trace.metadata.clock_base_ns + profile.trace.metadata.first_ns


def reduce_rank(file: RankFile, request: Request, per_run: bool | None = None) -> RankSummary:
    """`per_run` says, for a comparison, whether its means are per run. It is None where no means are wanted."""
    profile = file.open()
    trace = TraceDataset(profile)
    selection = Selection(profile, request)
    unavailable = {name: trace.unavailable_reason(name) for name in VIEWS}
    views = [trace.views[name] for name in (*SUMMED, GPU.name) if not unavailable[name]]
    runs = runs_with_rates(selection)
    calls = selected_collectives(selection.scope).drop_nulls("start_ns")
    selected = selected_collectives(selection)
    on_host = profile.spans[selected["span"].drop_nulls()]
    began_ns = profile.runs["start_ns"][0] if len(profile.runs) else 0
    return RankSummary(
        file=replace(file, version=version_of(profile.trace.source.status)),
        metadata=profile.trace.metadata,
        warnings=trace.warnings,
        traits=trace.traits,
        measures=trace.measures,
        runs=runs.select("run", "name", "wall_ns", "note", "stage", "shapes", "tokens", "lacking_ns", *ARITHMETIC),
        caveat=why_partial(profile, runs),
        peak=peak_memory(selection),
        wall_ns=total(runs["wall_ns"]) if len(profile.runs) else profile.end_ns,
        unavailable=unavailable,
        views={view.name: view.build(selection) for view in views},
        rows_are={view.name: view.rows_are for view in views},
        means={} if per_run is None else _means(trace, request, per_run),
        wholes_ns={Rows.SPANS: selection.host_total_ns, Rows.WORK: selection.work_total_ns},
        background_ns=total(on_host.filter(pl.col("parent").is_null())["self_ns"]),
        values={name: trace.values(key) for name, key in KEYS.items() if key.columns or key.level is not Level.WORK},
        used_group_rules=trace.used_group_rules(),
        communication_groups=profile.groups_like("nccl"),
        collectives=calls.select(
            pl.exclude("work", "span", "calls", "start_ns", "device"),
            END + wall_clock_ns(profile),
            since_start_ns=END - began_ns,
            on_host=pl.col("work").is_null(),
        ),
        selected=selected["id"],
    )


def _means(trace: TraceDataset, request: Request, per_run: bool) -> dict[tuple[str, tuple[str, ...]], Means]:
    """Work out all the means that a comparison of jobs can ask for."""
    return {
        (name, keys): trace.means(name, keys, request, per_run)
        for name, additive in _ADDITIVE.items()
        if additive.over_ranks is not OverRanks.NEVER and not trace.unavailable_reason(name)
        for keys in {additive.keys, *additive.other_groupings}
    }


def activity(file: RankFile, stretches: pl.DataFrame) -> pl.DataFrame:
    """Sum by `name` what the rank's critical path holds in these stretches of the wall clock, the longest first."""
    profile = file.open()
    within = Coverage(stretches.with_columns(pl.col("start_ns") - wall_clock_ns(profile))).within
    pieces = critical_path(profile).filter(~is_cause(Cause.COMMUNICATION))
    sums = names_of(profile, pieces.with_columns(dur_ns=within(pieces)).filter(pl.col("dur_ns") > 0))
    is_bare = is_part(Part.UNTRACED) & (pl.col("kind").is_null() | (pl.col("name") == ANY_STEP))
    name = pl.when(is_bare).then(pl.lit("code outside any operator")).otherwise("name").alias("name")
    return sums.group_by(name).agg(pl.sum("dur_ns")).sort("dur_ns", "name", descending=True)
