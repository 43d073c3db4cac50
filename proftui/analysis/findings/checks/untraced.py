"""Findings about host time in which no operator runs."""

from abc import abstractmethod
from functools import cached_property

import polars as pl

from proftui.analysis.core import Profile, total
from proftui.analysis.core.path.causes import Cause, is_cause
from proftui.analysis.core.path.graph import on_the_paths_threads
from proftui.analysis.core.path.parts import Part, is_part
from proftui.analysis.findings.check import (
    LARGE,
    OTHERWISE,
    Advice,
    Check,
    Proof,
    Words,
    has_all_records,
    has_times,
    shows_cost,
)
from proftui.analysis.findings.phrases import largest_item, stacks_remark
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import equals
from proftui.formatting import format_percent, join_words
from proftui.parsers.model import Framework, Kind
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END, has_values, is_outermost
from proftui.parsers.names import ANY_STEP, Role
from proftui.parsers.names.frames import BUILT_IN_FRAME

_LONG_NS = 2_000_000
_NEARLY_ALL = 0.95
_MOST = 0.8
_HALF = 0.5
_WORTH_NAMING = 0.2
_IS_OUTSIDE = is_cause(Cause.OUTSIDE_OPERATORS)


def _has_only_nodes(profile: Profile) -> bool:
    """Tell whether the trace has a graph's nodes, and none of the program's own ranges or frames."""
    has_ranges = profile.ops["kind"].is_in([Kind.ANNOTATION.value, Kind.PYTHON.value]).any()
    return profile.trace.metadata.has_named_nodes and not has_ranges


class _OutsideNodes(Check):
    """The base of the checks about a graph executor's time between its nodes."""

    needs = (has_times, has_all_records, _has_only_nodes)
    threshold = LARGE

    @abstractmethod
    def _applies(self) -> bool: ...

    def blame(self) -> Blame | None:
        return self.review.blame(host=_IS_OUTSIDE) if self._applies() else None

    def _words(self, blame: Blame, cause: str, advice: Advice) -> Words:
        review = self.review
        return Words(
            f"{review.share(blame.time_ns)} is spent outside any node.",
            f"That is {review.each_run(blame.time_ns)}. {cause}",
            advice,
            Proof("critical", focus=largest_item(self.profile, blame.host)),
        )


class BeforeTheFirstNode(Check):
    id = "input-copies"
    needs = (has_times, _has_only_nodes, lambda profile: not shows_cost(profile))
    threshold = LARGE
    speed_up = 2

    def blame(self) -> Blame:
        host = self.review.host
        first_node = pl.col("start_ns").filter(is_part(Part.HOST)).min().over("run")
        is_before = host.select(_IS_OUTSIDE & pl.col("run").is_not_null() & (pl.col("start_ns") < first_node))
        return self.review.blame(host=is_before.to_series().fill_null(False))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Getting the inputs to the device takes {review.share(blame.time_ns)}.",
            f"That is {review.each_run(blame.time_ns)} before the first node, when nothing has been launched yet.",
            "Keep the inputs on the device with IOBinding, or send fewer bytes: uint8 images, for one, with the "
            "conversion inside the model.",
            Proof("critical", focus=largest_item(self.profile, blame.host)),
        )


class RunsWithoutNodes(_OutsideNodes):
    id = "runs-without-nodes"
    speed_up = None
    is_context = True

    @cached_property
    def _bare_runs(self) -> int:
        return len(self.review.runs.filter(~pl.col("run").is_in(self.profile.spans["run"].unique().implode())))

    def _applies(self) -> bool:
        return not self.profile.has_work and self._bare_runs > 0

    def describe(self, blame: Blame) -> Words:
        cause = (
            f"{self._bare_runs} of {len(self.review.runs)} runs have no nodes, as when a captured graph is replayed."
        )
        return self._words(blame, cause, "To time the nodes, profile without graph capture.")


class WaitingForUnrecordedKernels(_OutsideNodes):
    id = "unrecorded-kernels"
    speed_up = None
    is_context = True

    def _applies(self) -> bool:
        return not shows_cost(self.profile)

    def describe(self, blame: Blame) -> Words:
        cause = "Nodes return once their work is launched, so this is probably the wait for the device."
        return self._words(blame, cause, f"For kernel times, {self.profile.trace.metadata.advice['work']}.")


class ExecutorOverhead(_OutsideNodes):
    id = "outside-nodes"
    speed_up = 2

    def _applies(self) -> bool:
        return True

    def describe(self, blame: Blame) -> Words:
        return self._words(
            blame,
            "It is the time of the runtime itself and of its profiler, and that of preparing inputs and outputs.",
            "Time a run without the profiler to see how much is real. Then run a larger batch, so that each node does "
            "more work.",
        )


class LongUntracedStretches(Check):
    id = "untraced-code"
    needs = (has_times, has_all_records)
    threshold = LARGE

    def blame(self) -> Blame | None:
        outside = self.review.host.select("id", "start_ns", "dur_ns", "cause").filter(_IS_OUTSIDE)
        if not self.review.reaches(total(outside["dur_ns"]), self.threshold):
            return None
        stretch = (pl.col("start_ns") != END.shift()).fill_null(True).cum_sum()
        long = outside.with_columns(stretch=stretch).filter(pl.col("dur_ns").sum().over("stretch") >= _LONG_NS)
        return self.review.blame(host=pl.col("id").is_in(long["id"].implode()))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        function = self._function_around(blame)
        place, shares = _describe_places(function or self._ranges_around(blame), blame.time_ns)
        advice = "Move that code out of the loop, run it less often, or hand it to a background thread."
        if has_values(blame.host["frame"]):
            for_pytorch = advice
        else:
            for_pytorch = f"Record with with_stack=True to see which code that is. {advice}"
        if function:
            name = next(iter(function))
            proof = Proof("tree", [equals("n", name)], "total", name)
        else:
            proof = Proof("critical", focus=largest_item(self.profile, blame.host))
        return Words(
            f"{review.share(blame.time_ns)} is spent outside any operator{place}{review.while_gpu_waits(blame)}.",
            f"That is {review.each_run(blame.time_ns)}, in stretches of {_LONG_NS / 1e6:g} ms or more. It may be "
            "logging, saving a checkpoint, garbage collection, sleep, or waiting for a core."
            f"{shares}{stacks_remark(self.profile)}",
            {Framework.PYTORCH: for_pytorch, OTHERWISE: advice},
            proof,
        )

    def _ranges_around(self, blame: Blame) -> dict[str, int]:
        """Find the two annotations that hold most of the time; or, if none holds much, the two innermost functions."""
        for pieces in (blame.host.with_columns(frame=pl.lit(None, pl.UInt32)), blame.host):
            sums = names_of(self.profile, pieces).sort("dur_ns", "name", descending=True).drop_nulls("kind")
            sums = sums.filter(pl.col("dur_ns") >= _WORTH_NAMING * blame.time_ns, pl.col("name") != ANY_STEP)
            if len(sums):
                return dict(sums.head(2)["name", "dur_ns"].rows())
        return {}

    def _function_around(self, blame: Blame) -> dict[str, int]:
        """Find the innermost Python function that holds most of the time, if there is one."""
        ops = self.profile.ops
        frames = self.profile.trace.stack_frames
        is_function = (ops["kind"] == Kind.PYTHON.value) & ~ops["name"].str.contains(BUILT_IN_FRAME)
        frames = on_the_paths_threads(self.profile, frames.filter(is_function[frames["op"]]))
        frames = frames.with_columns(held_ns=Coverage(blame.host).within(frames)).filter(pl.col("held_ns") > 0)
        frames = frames.sort("start_ns").filter(is_outermost("op", "thread"))  # one that calls itself counts once
        sums = frames.group_by("op").agg(pl.sum("held_ns", "dur_ns")).sort("dur_ns", "op")
        # One that mostly does other things, such as the training loop itself, names no cause.
        sums = sums.filter(2 * pl.col("held_ns") > pl.col("dur_ns"))
        for share in (_MOST, _HALF):
            if len(found := sums.filter(pl.col("held_ns") >= share * blame.time_ns)):
                return {ops["name"][found["op"][0]]: found["held_ns"][0]}
        return {}


def _describe_places(places: dict[str, int], whole_ns: float) -> tuple[str, str]:
    """Write a clause for a place that holds most of the time, and a sentence with the shares unless it holds all."""
    if not places:
        return "", ""
    name, time = next(iter(places.items()))
    if time >= _NEARLY_ALL * whole_ns:
        return f", in {name}", ""
    shares = join_words([f"{name} takes {format_percent(time, whole_ns)}" for name, time in places.items()])
    return f", mostly in {name}" if time >= _MOST * whole_ns else "", f" {shares} of that time."


class OverheadBetweenOperators(Check):
    id = "python-overhead"
    needs = (has_times, lambda profile: not profile.has_work and not profile.hides_gpu_work)
    threshold = 0.25
    speed_up = 2

    def blame(self) -> Blame:
        return self.review.blame(host=_IS_OUTSIDE)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        advice = "Run a larger batch, so that each operator does more work."
        is_compiled = self.profile.ops["role"].eq(Role.COMPILED).any()
        return Words(
            f"{review.share(blame.time_ns)} is spent outside any operator, in many short stretches.",
            f"That is {review.each_run(blame.time_ns)} of Python, and of the profiler itself, between one operator and "
            f"the next.{stacks_remark(self.profile)}",
            {
                Framework.PYTORCH: advice if is_compiled else f"{advice} Or wrap the model in torch.compile.",
                OTHERWISE: advice,
            },
            Proof("critical", focus=largest_item(self.profile, blame.host)),
        )
