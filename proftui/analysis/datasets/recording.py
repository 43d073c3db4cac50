"""What datasets of timed events add to the base, and what a trace and a job offer so that they can be compared."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.findings.finding import Finding
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.metrics.means import Means
from proftui.analysis.query import MEASURES, WARM, Query, Request, compare, equals
from proftui.analysis.tables import Table
from proftui.errors import InputError, UsageError


class TimedDataset(Dataset):
    """A trace, a job or a comparison. These have measures of time, and may have runs."""

    @property
    @abstractmethod
    def has_warm_up(self) -> bool: ...

    @abstractmethod
    def used_group_rules(self) -> set[CustomRule]:
        """Find the rules of the groups file that give some kernel or operator its group."""

    def resolved(self, request: Request) -> Request:
        """Give the request a measure that this dataset has."""
        if request.measure is None:
            return replace(request, measure=self.measures[0])
        if request.measure not in MEASURES:
            raise UsageError(f"no measure {request.measure!r}; choose from {', '.join(MEASURES)}")
        if request.measure not in self.measures:
            cause = "no device time to measure"
            raise InputError(f"{self.title}: {self.profile.lacking('work', cause) if self.profile else cause}")
        return request

    def opening_request(self, request: Request) -> Request:
        """Return the request that the app opens with: it leaves warm-up out, unless the query names runs."""
        if self.has_warm_up and not request.query.clauses("run"):
            return request.narrowed(equals("run", WARM))
        return request

    def warm_up_share(self, table: Table) -> float | None:
        """Return the share of a table's time that is warm-up, if its rows add up and any of them is."""
        view, request = table.view, table.request
        times = [
            name for name in view.by_importance(request.measure) if name in table.totals and view.column(name).is_time
        ]
        if not self.has_warm_up or not times or not table.totals[times[0]]:
            return None
        only_warm_up = Query.of(~equals("run", WARM), compare("run", ">=", 0))
        warm_up = self.table(view.name, Request(request.query & only_warm_up, request.measure))
        return warm_up.totals.get(times[0], 0) / table.totals[times[0]] or None

    def notes_on_options(self) -> list[str]:
        """Remark on each rule of the groups file that decides nothing here."""
        rules = self.options.groups.custom
        used = self.used_group_rules() if rules else set()
        return [
            f"the rule for group {rule.group} matches nothing that an earlier rule leaves: {rule.pattern}"
            for rule in rules
            if rule not in used
        ]


@dataclass(frozen=True)
class Traits:
    """What a comparison must know of each side."""

    iterations: int
    partial_runs: tuple[int, ...]
    """The runs that are empty, or that began before the recording did."""
    has_warm_up: bool
    has_shapes: bool
    """Whether shapes are part of what a node is."""
    origin: tuple[str, bool]
    has_work: bool
    is_timed: bool
    length_ns: int
    is_cut_short: bool
    lacks_kernels: bool
    """Whether many launches have no kernel, so that device time is too low."""
    lacks_launches: bool
    """Whether no kernel has a launch, so that operators have no device time."""
    lacks_nodes: bool
    """Whether some runs replayed a graph, and have no nodes."""
    times_only_launches: bool
    """Whether operators return before their work is done, so that their host time is not their cost."""
    unprofiled_ns: tuple[int, ...] = ()
    """The lengths of some runs with no profiler, where `proftui record` measured them."""
    ranks: int = 1


class Recording(TimedDataset):
    """A trace or a job."""

    name: str
    """Its path, as given."""

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @abstractmethod
    def with_runs(self, choice: str) -> "Recording": ...

    @abstractmethod
    def runs(self, request: Request) -> pl.DataFrame:
        """List the runs in scope, with their `wall_ns`, `note`, `stage` and `shapes`."""

    @abstractmethod
    def means(self, name: str, keys: Sequence[str], request: Request, per_run: bool) -> Means:
        """Average an additive view's events by its keys, or by one of its other groupings."""

    def stragglers(self, request: Request) -> list[Finding]:
        """Give the finding that names a job's stragglers, if it has any."""
        return []

    def is_copy_of(self, other: "Recording") -> bool:
        return self.paths == other.paths
