"""Findings about what keeps the CPU from running ahead of the device."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.path.graph import launches_block
from proftui.analysis.core.path.parts import Part, is_part
from proftui.analysis.core.path.replay import Change
from proftui.analysis.findings.check import OTHERWISE, Check, Proof, Words, has_all_records, has_kernels, has_times
from proftui.analysis.findings.pricing import Saving, replay
from proftui.analysis.findings.review import Blame
from proftui.analysis.findings.waits import blocking_calls, explain_waits
from proftui.analysis.query import equals
from proftui.formatting import format_percent, join_words
from proftui.parsers.model import Framework
from proftui.parsers.names import Role


class _OfWaits(Check):
    """The base of these checks. They blame the host's time, which would otherwise pass while the device works."""

    needs = (has_times, has_kernels, has_all_records)

    @cached_property
    def _calls(self) -> pl.DataFrame:
        return blocking_calls(self.review)

    @cached_property
    def _blame(self) -> Blame:
        return self.review.blame(host=pl.lit(True))

    @cached_property
    def _saved_ns(self) -> float:
        delays = self.review.path.filter(is_part(Part.LAUNCH_DELAY)).select(self._blame.pieces.columns)
        pieces = pl.concat([self._blame.pieces, delays])
        saved = replay(self.review, pieces, Change(unblocked=self._calls["id"]))
        return min(saved, total(pieces["dur_ns"]), total(self._calls["dur_ns"]))

    def saving(self, blame: Blame) -> Saving:
        return Saving(self._saved_ns)


class BlockingLaunches(_OfWaits):
    id = "blocking-launches"
    threshold = 0

    @cached_property
    def _calls(self) -> pl.DataFrame:
        return self.profile.spans_with(Role.LAUNCH)

    def blame(self) -> Blame | None:
        if not launches_block(self.profile):
            return None
        return replace(self._blame, culprits=self._calls.clear())

    def describe(self, blame: Blame) -> Words:
        review = self.review
        is_amd = self.profile.ops["op_type"][self._calls["op"][0]].startswith("hip")
        setting = "HIP_LAUNCH_BLOCKING and AMD_SERIALIZE_KERNEL" if is_amd else "CUDA_LAUNCH_BLOCKING"
        return Words(
            f"Every launch waits for its kernel, so the CPU and the {review.gpu} never work at the same time.",
            f"The {review.gpu} idles while the CPU works, for {review.each_run(blame.time_ns)}.",
            f"Unset {setting}, which is for debugging. Errors are then reported later than their cause.",
            Proof("critical"),
        )


class BlockingCalls(_OfWaits):
    id = "blocking-calls"

    def blame(self) -> Blame | None:
        if len(self._calls) < 2 or not self.review.reaches(self._blame.time_ns, self.threshold):
            return None
        if not self.review.reaches(self._saved_ns, self.threshold) or 2 * self._saved_ns <= self._blame.time_ns:
            return None
        _, culprits = explain_waits(self.profile, self._calls)
        return replace(self._blame, culprits=culprits)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        reason, calls = explain_waits(self.profile, self._calls)
        names = self.profile.ops["op_type"][self._calls["op"]].unique().sort().to_list()
        evidence = f"The CPU synchronizes with {review.count(len(self._calls), 'call')} to {join_words(names)}"
        if len(calls) < len(self._calls):
            evidence += f", {format_percent(len(calls), len(self._calls))} of them for that reason"
        return Words(
            f"The CPU keeps waiting for the {review.gpu}, because of {reason.words}.",
            f"{evidence}. After each, the {review.gpu} idles until the CPU has launched more work.",
            {
                Framework.PYTORCH: reason.advice,
                OTHERWISE: "Synchronize once, at the end of a step, and copy asynchronously from pinned memory.",
            },
            Proof("step", [equals("t", *names)], "self"),
        )
