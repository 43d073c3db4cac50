"""One trace as a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.runs import EMPTY, unprofiled_times
from proftui.analysis.datasets.dataset import EVERYTHING
from proftui.analysis.datasets.recording import Recording, Traits
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.metrics.events import Events
from proftui.analysis.metrics.means import Means, iterations, means_of
from proftui.analysis.query import Query, Request, Selection
from proftui.analysis.query.keys import Key, values_of
from proftui.analysis.tables import Drill, Row, Table, TraceView
from proftui.analysis.tables.overview import Overview
from proftui.analysis.views.registry import TRACE_VIEWS
from proftui.formatting import format_duration, pluralize
from proftui.parsers.model.polars_utils import has_values

if TYPE_CHECKING:
    from proftui.analysis.memory.moments import Moment


class _Views(Mapping[str, TraceView]):
    """The views by name, as they are for one trace if that is given. Each is imported when first asked for."""

    def __init__(self, profile: Profile | None = None) -> None:
        self._profile = profile

    def __getitem__(self, name: str) -> TraceView:
        view: TraceView = resolve_name(f"proftui.analysis.views.{TRACE_VIEWS[name]}")
        return (view.variant(self._profile) or view) if self._profile else view

    def __iter__(self) -> Iterator[str]:
        return iter(TRACE_VIEWS)

    def __len__(self) -> int:
        return len(TRACE_VIEWS)


VIEWS = _Views()


class TraceDataset(Recording):
    profile: Profile
    views: Mapping[str, TraceView]

    def __init__(
        self, profile: Profile, other_warnings: Sequence[str] = (), views: Mapping[str, TraceView] | None = None
    ) -> None:
        source = profile.trace.source
        self.profile = profile
        self._other_warnings = list(other_warnings)
        self.views = views or _Views(profile)
        self.name = source.name
        # All recordings have files of the same names, so their folders tell them apart.
        self.title = "/".join(Path(source.name).parts[-2 if profile.trace.metadata.recorded else -1 :])
        self.paths = (source.path or "-",)
        self.arguments = list(self.paths)
        self.facts = _facts_of(profile)
        self.options = profile.options
        self.measures = profile.measures
        self.run_count = len(profile.trace.runs)

    @property
    def warnings(self) -> list[str]:
        return [*map(str, self.profile.trace.warnings), *self._other_warnings]

    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        return self.views[name].unavailable(self.profile)

    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        selection = Selection(self.profile, request)
        return self.views[name].build(selection), self.views[name].warnings(selection)

    def note(self, table: Table) -> str | None:
        return self.views[table.view.name].note(Selection(self.profile, table.request))

    def drill(self, name: str, row: Row) -> Drill | None:
        return self.views[name].drill(self.profile, row)

    def overview(self, request: Request) -> Overview:
        # A printed table need not pay for this import, nor for those of the next methods.
        from proftui.analysis.views.overview import overview_of

        return overview_of(Selection(self.profile, self.resolved(request)))

    def reviewed(self, request: Request) -> Request:
        from proftui.analysis.findings.review import reviewed_runs

        return request.with_query(request.query & reviewed_runs(Selection(self.profile, self.resolved(request))))

    def moment(self, query: Query) -> "Moment | None":
        from proftui.analysis.views.alive import moment_in_trace

        return moment_in_trace(Selection(self.profile, Request(query)))

    def runs(self, request: Request) -> pl.DataFrame:
        return Selection(self.profile, self.resolved(request)).runs

    def values(self, key: Key) -> pl.Series:
        return values_of(key, self.profile)

    @property
    def has_warm_up(self) -> bool:
        return self.profile.has_warm_up

    def used_group_rules(self) -> set[CustomRule]:
        profile = self.profile
        names = profile.trace.kernels["name"] if profile.has_work else profile.ops["op_type"].unique()
        return self.options.groups.rules_used_by(names)

    @property
    def traits(self) -> Traits:
        profile = self.profile
        metadata = profile.trace.metadata
        runs_with_nodes = (
            profile.spans["run"].drop_nulls().n_unique() if metadata.records_no_waits else len(profile.runs)
        )
        hides_device_time = profile.hides_gpu_work and not profile.has_device_time
        # An inferred run begins with the pause before its first operator, which may be older than the recording.
        is_cut_off = (pl.col("start_ns") == 0) & (metadata.runs_from == "inferred")
        return Traits(
            iterations=iterations(profile),
            partial_runs=tuple(profile.runs.filter(pl.col("note").eq_missing(EMPTY) | is_cut_off)["run"]),
            has_warm_up=profile.has_warm_up,
            has_shapes=has_values(profile.ops["shapes"]) and not metadata.has_named_nodes,
            origin=metadata.origin,
            has_work=profile.has_work,
            is_timed=profile.is_timed,
            length_ns=profile.end_ns if profile.is_timed else 0,
            is_cut_short=any(warning.is_cut_short for warning in profile.trace.warnings),
            lacks_kernels=profile.lacks_kernels,
            lacks_launches=profile.lacks_launches,
            lacks_nodes=runs_with_nodes < len(profile.runs),
            times_only_launches=profile.ops["only_launches"].any() or hides_device_time,
            unprofiled_ns=() if has_values(profile.runs["stage"]) else unprofiled_times(profile.trace),
        )

    def with_runs(self, choice: str) -> "TraceDataset":
        return TraceDataset(self.profile.with_runs(choice), self._other_warnings)

    def means(self, name: str, keys: Sequence[str], request: Request, per_run: bool) -> Means:
        selection = Selection(self.profile, request)
        additive = self.views[name].additive
        assert additive is not None, "only an additive view has means"
        return means_of(selection, Events(*additive.events(selection, keys)), per_run)

    def is_copy_of(self, other: Recording) -> bool:
        ours, theirs = self.profile, other.profile
        return theirs is not None and all(getattr(ours, t).equals(getattr(theirs, t)) for t in ("spans", "work", "ops"))


def _facts_of(profile: Profile) -> list[str]:
    metadata, facts = profile.trace.metadata, [profile.trace.metadata.profiler]
    if used := set(profile.work["device"].drop_nulls().unique()):
        names = {device.name for number in used if (device := metadata.device(number))}
        name = names.pop() if len(names) == 1 else ""
        facts.append(
            (f"{len(used)} x {name}" if len(used) > 1 else name) if name else pluralize(len(used), metadata.accelerator)
        )
    if metadata.rank is not None and metadata.world_size != 1:
        facts.append(f"rank {metadata.rank}" + (f" of {metadata.world_size}" if metadata.world_size else ""))
    if len(profile.trace.runs):
        facts.append(pluralize(len(profile.trace.runs), "inferred run" if metadata.runs_from == "inferred" else "run"))
    facts.append(pluralize(profile.event_count, "event"))
    return [*facts, format_duration(profile.end_ns)] if profile.is_timed else facts
