"""One trace as a subject, and the list of its views."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from proftui.analysis.overview import Overview, facts_of, overview_of
from proftui.analysis.profile import Profile
from proftui.analysis.registry import VIEW_MODULES
from proftui.analysis.request import Request
from proftui.analysis.view import Subject, View

VIEWS: Mapping[str, View[Profile]] = {
    name: getattr(import_module(f"proftui.analysis.views.{module}"), name.upper())
    for name, module in VIEW_MODULES.items()
}


class Single(Subject):
    profile: Profile

    def __init__(self, profile: Profile, other_warnings: Sequence[str] = ()) -> None:
        self._other_warnings = list(other_warnings)
        source = profile.trace.source
        self.profile, self.title, self.paths = profile, Path(source.name).name, (source.path or "-",)

    @cached_property
    def facts(self) -> list[str]:
        return facts_of(self.profile)

    @property
    def catalogue(self) -> Mapping[str, View[Any]]:
        return VIEWS

    @property
    def measures(self) -> tuple[str, ...]:
        return self.profile.measures

    @property
    def warnings(self) -> list[str]:
        return [str(notice) for notice in self.profile.trace.notices] + self._other_warnings

    @property
    def run_count(self) -> int:
        return len(self.profile.trace.runs)

    def source_of(self, view: View[Any]) -> Profile:
        return self.profile

    def overview(self, request: Request) -> Overview:
        return overview_of(self.profile, self.resolved(request))
