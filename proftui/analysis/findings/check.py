"""What a check declares: its id, what it needs, what it blames, how much faster that could be, and its sentences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from proftui.analysis.core import Profile
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.query import Clause

FREE = math.inf
"""The speed-up of a fix that removes the time altogether."""
SLIGHT = 0.02
NOTABLE = 0.05
LARGE = 0.10
OTHERWISE = ""
"""In advice by framework, the key for all that have no advice of their own."""

Advice = str | Mapping[str, str] | None


class Proof(NamedTuple):
    """The rows that show a finding, which Enter opens."""

    view: str
    clauses: Sequence[Clause | None] = ()
    measure: str | None = None
    focus: str | None = None
    """The name of the row that gets the cursor."""


class Words(NamedTuple):
    finding: str
    """One sentence that names the fault and its size."""
    evidence: str
    """The figures from this trace."""
    advice: Advice
    """The change to make, and what it costs. A mapping gives it for each Framework."""
    proof: Proof


class Check(ABC):
    """One kind of finding. It is given what the checks before it have left, and changes nothing."""

    id: ClassVar[str]
    needs: ClassVar[tuple[Callable[[Profile], object], ...]] = ()
    """What the trace must have."""
    threshold: ClassVar[float] = NOTABLE
    """The share of a run that the blamed time must reach."""
    by_device_time: ClassVar[bool] = False
    """Whether the threshold is a share of device time instead, so that work off the critical path counts too."""
    speed_up: ClassVar[float | None] = FREE
    """How many times as fast the fix makes the blamed time. None where a trace cannot tell."""
    most: ClassVar[int] = 1
    """How many findings it may give."""
    is_one_off: ClassVar[bool] = False
    """Whether it comes after the causes that are in every run, however many runs it blames."""
    is_context: ClassVar[bool] = False
    """Whether it only describes the run or the recording, and names nothing to fix."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.profile = review.profile

    @abstractmethod
    def blame(self) -> Blame | None:
        """Find the time that this fault takes, if the trace has it."""

    @abstractmethod
    def describe(self, blame: Blame) -> Words:
        """Word the finding. This is called only if the blamed time reaches the threshold."""

    def saving(self, blame: Blame) -> Saving | None:
        """Estimate what the fix would win. Override this where the speed-up depends on the trace."""
        return None if self.speed_up is None else price(self.review, blame, self.speed_up)


def has_times(profile: Profile) -> bool:
    return profile.is_timed


def has_kernels(profile: Profile) -> bool:
    return profile.has_work


def has_all_records(profile: Profile) -> bool:
    """Tell whether the trace can show what the device waits for: no kernels or launches are missing."""
    return not profile.lacks_kernels and not profile.lacks_launches


def shows_cost(profile: Profile) -> bool:
    """Tell whether the trace shows what each operator costs, in its own time or in its kernels."""
    return profile.has_work or not (profile.hides_gpu_work or profile.ops["only_launches"].any())


def runs_on_the_cpu(profile: Profile) -> bool:
    """Tell whether all operators do their work themselves, on the CPU."""
    return shows_cost(profile) and not profile.has_work and not profile.ops["is_offloaded"].any()
