"""One trace as a subject, and the list of its views."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from proftui.analysis.overview import Overview, facts_of, overview_of
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.view import Subject, View
from proftui.analysis.views.devices import GAP, GPU
from proftui.analysis.views.kernels import GROUP, KERNEL
from proftui.analysis.views.memory import MEMORY
from proftui.analysis.views.operators import NODE, STEP, TYPE
from proftui.analysis.views.providers import PROVIDER
from proftui.analysis.views.runs import RUN
from proftui.analysis.views.summary import SUMMARY
from proftui.analysis.views.threads import THREAD
from proftui.analysis.views.tree import TREE

VIEWS: Mapping[str, View[Profile]] = {
    view.name: view
    for view in (SUMMARY, NODE, TYPE, STEP, KERNEL, GROUP, PROVIDER, TREE, GAP, RUN, MEMORY, GPU, THREAD)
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
