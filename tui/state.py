"""One level of the drill-down: what was asked for, and the model that was prepared to show it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Query, Request
from proftui.analysis.tables import View
from proftui.analysis.views.details import Details, Pairs


@dataclass(frozen=True)
class ViewState:
    dataset: Dataset
    view: View
    request: Request
    label: str = ""
    """Its breadcrumb, if it was drilled into."""
    typed: str | None = None
    """The query as typed, where that differs from the request's."""

    @property
    def query(self) -> Query:
        return self.request.query

    def with_query(self, query: Query, typed: str | None = None) -> "ViewState":
        return replace(self, request=self.request.with_query(query), typed=typed)

    @cached_property
    def available_views(self) -> list[str]:
        return self.dataset.available_views(self.query)


@dataclass(frozen=True)
class DetailsModel:
    """What a details pane shows."""

    title: str
    texts: Pairs = field(default_factory=list)
    figures: Pairs = field(default_factory=list)
    details: Details = field(default_factory=Details)


class Model:
    """All that a pane needs to show a ViewState, with the cursor. It is built off the UI thread, and changed on it."""

    warnings: tuple[str, ...] = ()
    is_whole = True
    """False for one that only stands in until the real one is ready."""
    context: DetailsModel | None = None
    """What all the rows belong to, shown below them."""

    def __init__(self, state: ViewState, previous: Any = None) -> None:
        """`previous` is the model of the same view that this one replaces, if any."""
        self.state, self.source = state, self._source(state)
        self.profile = self.source.profile

    def _source(self, state: ViewState) -> Dataset:
        return state.dataset.part_for(state.view.name, state.query)

    @property
    def selected(self) -> Any:
        """What is under the cursor, as a value that another thread may keep."""

    def describe(self, selected: Any) -> DetailsModel | None:
        raise NotImplementedError

    def events_of(self, selected: Any) -> tuple[Request, bool]:
        """Return the request that selects its events, and whether those are device work."""
        return self.state.request, False
