"""A path to a Profile, and the options that go with it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from proftui.analysis.profile import Profile
from proftui.parsers.loading import LoadOptions, load_trace
from proftui.parsers.source import Progress

if TYPE_CHECKING:
    from proftui.analysis.kernels.groups import Groups


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    cache: bool = True
    groups: "Groups | None" = None
    scheduler: str | None = None


def open_profile(path: str | int, options: Options, progress: Progress | None = None) -> Profile:
    return Profile(load_trace(path, LoadOptions(options.jobs, options.cache), progress), options.groups)
