"""What stands in a summary beside its findings. Every dataset gives this, and every screen and page draws it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from proftui.formatting import format_bytes, format_duration
from proftui.work_kinds import WorkKind

OTHER = "other"


class Lengths(NamedTuple):
    title: str
    times_ns: list[int]
    words: str

    def columns(self, most: int) -> list[int]:
        """Give the times for a chart. Where there are too many, each is the longest of some neighbours."""
        step = max(-(-len(self.times_ns) // most), 1)
        return [max(self.times_ns[start : start + step]) for start in range(0, len(self.times_ns), step)]


class Share(NamedTuple):
    name: str
    size: float
    """Nanoseconds, or bytes."""
    percent: float
    kind: WorkKind | None = None
    """What it is coloured by, if it is work of one kind."""


class Breakdown(NamedTuple):
    title: str
    parts: list[Share]
    is_change: bool = False
    is_of_bytes: bool = False

    def written(self, part: Share) -> str:
        """Write a part's size, with its sign if it is a change."""
        size = format_bytes(abs(part.size)) if self.is_of_bytes else format_duration(abs(part.size))
        sign = "-" if part.size < 0 else "+" if self.is_change and part.size else ""
        return sign + size

    def written_share(self, part: Share) -> str:
        """Write a part's share in at most six cells, for any change that has a meaning."""
        sign = "+" if self.is_change else ""
        forms = f"{part.percent:{sign}.1f}%", f"{part.percent:{sign}.0f}%", f"{part.percent / 100:{sign}.0f}x"
        return next((form for form in forms if len(form) <= 6), forms[-1])

    @property
    def largest_first(self) -> list[Share]:
        return sorted(self.parts, key=lambda part: (part.name == OTHER, -part.size))

    def per_run(self, runs: int) -> "Breakdown":
        """Divide the times by the number of runs that they are sums over."""
        if runs < 2:
            return self
        parts = [part._replace(size=part.size / runs) for part in self.parts]
        return self._replace(title=f"{self.title}, a run", parts=parts)


@dataclass(frozen=True)
class Overview:
    verdict: list[str] = field(default_factory=list)
    """The few figures that matter most, which stand first."""
    caveat: str | None = None
    """Why one of those is missing, or partial."""
    split: Breakdown | None = None
    """Parts that add up to the whole."""
    rankings: list[Breakdown] = field(default_factory=list)
    lengths: list[Lengths] = field(default_factory=list)
    """Of the runs; in a comparison, of each side's."""
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """Further lines about the runs, each with its title."""

    @property
    def about_runs(self) -> list[tuple[str, str]]:
        return [*((each.title, each.words) for each in self.lengths), *self.remarks]

    @property
    def longest_run_ns(self) -> int:
        return max((time for each in self.lengths for time in each.times_ns), default=0)
