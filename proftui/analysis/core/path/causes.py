"""Why each piece of the critical path was spent. One ordered table of rules decides this for every reader."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.calls import optimizer_steps
from proftui.analysis.core.path import purposes, stretches
from proftui.analysis.core.path.lanes import Lane
from proftui.analysis.core.path.parts import ON_DEVICE, ON_HOST, Part, is_part, parts_of_kernels
from proftui.analysis.core.profile import Profile
from proftui.parsers.model.intervals import Coverage, cut, piece_at
from proftui.parsers.model.polars_utils import END
from proftui.parsers.names import Role, short_provider
from proftui.work_kinds import WorkKind


class Cause(IntEnum):
    KERNELS = 0
    COMMUNICATION = auto()
    COPIES = auto()
    ACCELERATOR = auto()
    OPERATORS = auto()
    OUTSIDE_OPERATORS = auto()
    RECOMPUTATION = auto()
    OPTIMIZER = auto()
    DATA_LOADING = auto()
    SAVING = auto()
    GARBAGE_COLLECTION = auto()
    ANOMALY_DETECTION = auto()
    OTHER_CODE = auto()
    ALGORITHM_SEARCH = auto()
    COMPILING = auto()
    GRAPH_CAPTURE = auto()
    FIRST_CALLS = auto()
    ALLOCATING = auto()
    PROFILER = auto()
    OTHER_THREADS = auto()
    WAITING_FOR_RESULTS = auto()
    DELAYS = auto()
    UNEXPLAINED = auto()

    @property
    def code(self) -> pl.Expr:
        return pl.lit(self.value, pl.UInt8)


class Rule(NamedTuple):
    cause: Cause
    find: Callable[[Profile], pl.DataFrame]
    """Lists the stretches in which the cause holds: `thread`, `start_ns` and `dur_ns`."""
    parts: tuple[Part, ...] = ON_HOST
    """The pieces that it applies to. Kernels and copies go by the moment of their launch."""
    on_any_thread: bool = False
    """Whether a stretch counts for lanes that do not follow its thread."""


_WITH_WORK = (*ON_HOST, Part.KERNEL, Part.COPY)
_WHILE_IDLE = (Part.UNTRACED,)

RULES = (
    Rule(Cause.PROFILER, stretches.of_role(Role.PROFILER), (Part.HOST,), on_any_thread=True),
    Rule(Cause.COMPILING, stretches.of_role(Role.COMPILING), _WITH_WORK),
    Rule(Cause.GRAPH_CAPTURE, stretches.graph_captures),
    Rule(Cause.DATA_LOADING, stretches.of_role(Role.DATA_LOADING)),
    Rule(Cause.SAVING, stretches.of_role(Role.SAVING), _WITH_WORK),
    Rule(Cause.GARBAGE_COLLECTION, stretches.of_role(Role.GARBAGE_COLLECTION)),
    Rule(Cause.ANOMALY_DETECTION, purposes.anomaly_checks, _WITH_WORK),
    Rule(Cause.ALGORITHM_SEARCH, purposes.algorithm_searches, _WITH_WORK),
    Rule(Cause.ALLOCATING, stretches.recurring_allocations),
    Rule(Cause.FIRST_CALLS, stretches.slow_first_calls),
    Rule(Cause.ACCELERATOR, stretches.offloaded_nodes),
    Rule(Cause.COMMUNICATION, stretches.collectives_on_the_cpu),
    Rule(Cause.COMMUNICATION, stretches.collectives_on_the_cpu, _WHILE_IDLE, on_any_thread=True),
    Rule(Cause.UNEXPLAINED, stretches.waits_for_nothing_recorded),
    Rule(Cause.OTHER_THREADS, stretches.on_other_threads, _WHILE_IDLE, on_any_thread=True),
    Rule(Cause.WAITING_FOR_RESULTS, stretches.of_role(Role.AWAITING_RESULTS), _WHILE_IDLE, on_any_thread=True),
    Rule(Cause.RECOMPUTATION, purposes.recomputation, _WITH_WORK),
    Rule(Cause.OPTIMIZER, optimizer_steps, _WITH_WORK),
    Rule(Cause.OTHER_CODE, purposes.other_code, _WITH_WORK),
)
"""The first rule that applies to a piece gives its cause. If none does, its part decides."""

_BY_PART = {
    Part.HOST: Cause.OPERATORS,
    Part.UNTRACED: Cause.OUTSIDE_OPERATORS,
    Part.KERNEL: Cause.KERNELS,
    Part.COMM: Cause.COMMUNICATION,
    Part.COPY: Cause.COPIES,
    Part.LAUNCH_DELAY: Cause.DELAYS,
    Part.QUEUE_GAP: Cause.DELAYS,
    Part.UNEXPLAINED: Cause.UNEXPLAINED,
}
_CAUSE_OF_PART = pl.Series([_BY_PART[part].value for part in Part], dtype=pl.UInt8)
_KINDS = {
    **dict.fromkeys((Cause.KERNELS, Cause.ACCELERATOR, Cause.RECOMPUTATION, Cause.OPTIMIZER), WorkKind.COMPUTE),
    **dict.fromkeys((Cause.COPIES, Cause.DATA_LOADING, Cause.SAVING), WorkKind.DATA),
    Cause.COMMUNICATION: WorkKind.COMMUNICATION,
    Cause.OUTSIDE_OPERATORS: WorkKind.HOST,
}


def is_cause(*causes: Cause) -> pl.Expr:
    return pl.any_horizontal(pl.col("cause") == cause.value for cause in causes)


def kind_of_cause(cause: Cause, profile: Profile) -> WorkKind:
    if cause is Cause.OPERATORS:
        return WorkKind.HOST if profile.has_work or profile.hides_gpu_work else WorkKind.COMPUTE
    return _KINDS.get(cause, WorkKind.LOST)


def cause_names(profile: Profile) -> pl.Series:
    """Name each Cause, in the words of this trace's profiler."""
    operators = f"{profile.trace.metadata.operator_noun}s"
    names = {cause: cause.name.lower().replace("_", " ") for cause in Cause}
    names[Cause.OPERATORS] = f"host {operators}" if profile.has_work else operators
    names[Cause.OUTSIDE_OPERATORS] = f"outside {operators}"
    providers = profile.ops["provider"].filter(profile.ops["is_offloaded"]).unique().sort()
    names[Cause.ACCELERATOR] = f"{' and '.join(map(short_provider, providers))} {operators}"
    return pl.Series("cause", list(names.values()))


@once
def _found(profile: Profile) -> list[tuple[Rule, pl.DataFrame]]:
    """List the rules that find anything, each with its stretches."""
    found = ((rule, rule.find(profile).select("thread", "start_ns", "dur_ns").drop_nulls()) for rule in RULES)
    return [(rule, own) for rule, own in found if len(own)]


def stretches_of(profile: Profile, cause: Cause) -> pl.DataFrame:
    """List the stretches in which a cause holds, whether or not they are on the critical path."""
    found = (own for rule, own in _found(profile) if rule.cause is cause)
    return pl.concat([stretches.nothing(profile), *found])


@once
def causes_of_work(profile: Profile) -> pl.Series:
    """Give the Cause of each piece of device work, on the critical path or off it."""
    work = profile.work
    part = parts_of_kernels(profile)[work["kernel"]]
    launches = profile.spans.select("thread", "start_ns")[work["launch"]].with_columns(part=part)
    causes = []
    for rule, found in _found(profile) if profile.is_timed else ():
        if Part.KERNEL in rule.parts:
            for own in found.partition_by("thread"):
                is_inside = (launches["thread"] == own["thread"][0]) & Coverage(own).holds(launches["start_ns"])
                causes.append(pl.when(is_part(*rule.parts), is_inside).then(rule.cause.code))
    return launches.select(cause=pl.coalesce(*causes, _CAUSE_OF_PART[part])).to_series()


def with_causes(profile: Profile, lane: Lane, pieces: pl.DataFrame) -> pl.DataFrame:
    """Cut a lane's pieces where their cause changes, and add `cause`."""
    on_lane = pl.col("thread").is_in(lane.threads.implode())
    covered = [(rule, Coverage(own if rule.on_any_thread else own.filter(on_lane))) for rule, own in _found(profile)]
    covered = [(rule, coverage) for rule, coverage in covered if len(coverage.intervals)]
    if covered:
        pieces = _cut_host_at(pieces, pl.concat(coverage.intervals for _, coverage in covered))

    causes = []
    if profile.has_work:
        causes.append(pl.when(is_part(*ON_DEVICE)).then(causes_of_work(profile)[pieces["work"]]))
    for rule, coverage in covered:
        causes.append(pl.when(is_part(*rule.parts), coverage.holds(pieces["start_ns"])).then(rule.cause.code))
    return pieces.with_columns(cause=pl.coalesce(*causes, _CAUSE_OF_PART[pieces["part"]]))


def _cut_host_at(pieces: pl.DataFrame, intervals: pl.DataFrame) -> pl.DataFrame:
    """Cut the host's pieces at those edges of the intervals that lie inside one."""
    edges = pl.concat([intervals["start_ns"], intervals.select(END).to_series()]).sort()
    around = pieces[piece_at(pieces["start_ns"], edges)]
    edges = edges.filter(around.select(is_part(*ON_HOST) & (pl.col("start_ns") < edges)).to_series())
    return cut(pieces, edges) if len(edges) else pieces
