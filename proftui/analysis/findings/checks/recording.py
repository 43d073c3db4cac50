"""Lines of context about what a recording cannot show. None names a fault of the program."""

from abc import abstractmethod
from functools import cached_property

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.path import stretches
from proftui.analysis.core.path.causes import Cause
from proftui.analysis.core.path.parts import Part, is_part
from proftui.analysis.findings.check import LARGE, NOTABLE, Check, Proof, Words, has_all_records, has_kernels, has_times
from proftui.analysis.findings.phrases import largest_item
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals
from proftui.formatting import format_duration, format_percent, pluralize
from proftui.parsers.model import Framework, Kind
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import EARLY_WORK, RUN_COPIES, UNATTRIBUTED, Role


class _Remark(Check):
    """The base of these checks."""

    threshold = LARGE
    speed_up = None
    is_context = True


class ProfilerStalls(_Remark):
    id = "profiler-stalls"
    needs = (has_times,)
    threshold = NOTABLE

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.PROFILER)

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"The profiler itself holds up the CPU for {self.review.share(blame.time_ns)}.",
            f"CUPTI allocates or flushes its buffers for {format_duration(blame.time_ns)}. No fix wins that time.",
            None,
            Proof("critical", focus=largest_item(self.profile, blame.host)),
        )


class MissingDevice(_Remark):
    id = "missing-device"
    needs = (lambda profile: profile.hides_gpu_work,)

    def blame(self) -> Blame:
        return self.review.blame_no_events(self.review.whole_ns)

    def describe(self, blame: Blame) -> Words:
        trace = self.profile.trace
        if any(warning.is_cut_short for warning in trace.warnings):
            advice = "The file is cut short, and launches and kernels come last in it. Copy or record it again."
        else:
            advice = f"To see them, {trace.metadata.advice.get('work', 'record the kernels too')}."
        return Words(
            "The program uses a GPU, but this trace has none of its kernels.",
            "An operator's time is then that of its launches, and of any wait for the GPU.",
            advice,
            Proof("type"),
        )


class MissingLaunches(_Remark):
    id = "missing-launches"

    def blame(self) -> Blame | None:
        return self.review.blame_no_events(self.review.whole_ns) if self.profile.lacks_launches else None

    def describe(self, blame: Blame) -> Words:
        return Words(
            "The calls that launched the kernels are missing, so this trace cannot show the bottleneck.",
            f"None of its {pluralize(len(self.profile.work), 'kernel')} can be tied to an operator.",
            "Record the CUDA or HIP runtime's calls too.",
            Proof("kernel"),
        )


class MissingKernels(_Remark):
    id = "missing-kernels"

    def blame(self) -> Blame | None:
        return self.review.blame_no_events(self.review.whole_ns) if self.profile.lacks_kernels else None

    def describe(self, blame: Blame) -> Words:
        launches = self.profile.ops[self.profile.spans["op"][self.profile.lost_launches]]
        are_graphs = launches["role"].eq(Role.GRAPH_LAUNCH).any()
        return Words(
            f"The kernels of {pluralize(len(launches), 'graph launch' if are_graphs else 'launch')} are missing.",
            f"This trace cannot show how busy the {self.review.gpu} was, nor whether it waited for the CPU.",
            "Record with a newer CUDA or ROCm, or once without graphs." if are_graphs else "Record fewer steps.",
            Proof("step", [equals("t", *launches["op_type"].unique().sort())], "self"),
        )


class BlockedOnUnknown(_Remark):
    id = "unexplained-wait"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.UNEXPLAINED)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        calls = stretches.waits_for_nothing_recorded(self.profile)
        name = self.profile.ops["name"][calls["op"][calls["dur_ns"].arg_max() or 0]]
        return Words(
            f"For {review.share(blame.time_ns)}, the CPU waits for something that this trace lacks.",
            f"It is blocked in {name} for {review.each_run(blame.time_ns)}, after all recorded work has finished.",
            "It may wait for another device or process, or for kernels that were not recorded.",
            Proof("step", [equals("n", name)], "self"),
        )


class OtherThreads(_Remark):
    id = "other-threads"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.OTHER_THREADS)

    def describe(self, blame: Blame) -> Words:
        spans = stretches.on_other_threads(self.profile)
        types = spans.group_by(self.profile.ops["op_type"][spans["op"]]).agg(pl.sum("self_ns"))
        largest = types.sort("self_ns", "op_type")["op_type"][-1]
        return Words(
            f"For {self.review.share(blame.time_ns)}, only other threads run operators.",
            f"That is {self.review.each_run(blame.time_ns)}; the largest operator on those threads is {largest}.",
            "The critical path follows one thread. For the others, go by the operators' self time.",
            Proof("type"),
        )


class WaitingForResults(_Remark):
    id = "waiting-for-results"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.WAITING_FOR_RESULTS)

    def describe(self, blame: Blame) -> Words:
        frames = self.profile.frames_with(Role.AWAITING_RESULTS).sort("dur_ns", "op")
        spans = self.profile.spans_with(Role.AWAITING_RESULTS).sort("dur_ns", "op")
        name = self.profile.ops["name"][(frames if len(frames) else spans)["op"][-1]]
        return Words(
            f"For {self.review.share(blame.time_ns)}, Python waits for results while no operation is recorded.",
            f"It is blocked in {name} for {self.review.each_run(blame.time_ns)}.",
            "This time is spent in the runtime, not in your code. The timeline shows what its threads do meanwhile.",
            Proof("function" if len(frames) else "type", [equals("n", name)], "total"),
        )


class StalledQueue(_Remark):
    id = "unexplained-delay"
    needs = (has_times, has_kernels, has_all_records, lambda profile: has_values(profile.work["launch"]))

    @cached_property
    def _delays(self) -> pl.DataFrame:
        return self.review.path.filter(is_part(Part.UNEXPLAINED))

    def blame(self) -> Blame:
        return self.review.blame_no_events(total(self._delays["dur_ns"]))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"For {review.share(blame.time_ns)}, launched kernels wait behind something that this trace lacks.",
            f"That is {review.each_run(blame.time_ns)}; the longest wait takes "
            f"{format_duration(number(self._delays['dur_ns'].max()))}. The CPU is not the cause.",
            f"The {review.gpu} was probably busy with work launched before recording began, with kernels that were not "
            "recorded, or with another process. Record more steps, with every kernel.",
            Proof("critical", focus=largest_item(self.profile, self._delays)),
        )


class IdleWithoutLaunches(_Remark):
    id = "unexplained-idle"
    needs = (has_times, has_kernels, has_all_records, lambda profile: not has_values(profile.work["launch"]))

    @cached_property
    def _idle(self) -> pl.DataFrame:
        """List the delays, each with its `idle_ns`. The path follows one stream, and others may be busy meanwhile."""
        delays = self.review.path.filter(is_part(Part.UNEXPLAINED, Part.QUEUE_GAP, Part.LAUNCH_DELAY))
        return delays.with_columns(idle_ns=delays["dur_ns"] - self.review.busy.within(delays)).sort("idle_ns")

    def blame(self) -> Blame:
        return self.review.blame_no_events(total(self._idle["idle_ns"]))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        longest = self._idle.tail(1)
        evidence = f"The longest stretch is {format_duration(longest['idle_ns'][0])}"
        if review.busy.before(longest["start_ns"])[0] == 0:  # the gap view lists only what lies between kernels
            evidence += ", before any work"
        return Words(
            f"No recorded work runs on the {review.gpu} for {review.share(blame.time_ns)}.",
            f"{evidence}. The trace does not say when the kernels were launched, so the cause is unknown.",
            "Record the CPU's calls too, to see why." if self.profile.only_kernels else None,
            Proof("gap"),
        )


class _WorkWithoutOperator(_Remark):
    """The base of two remarks about work that the operator views cannot explain. They claim none of it."""

    needs = (has_kernels, lambda profile: not profile.lacks_launches)
    threshold = 0

    @abstractmethod
    def _is_meant(self, work: pl.DataFrame, is_replayed: pl.Series) -> pl.Series: ...

    @cached_property
    def _work(self) -> pl.DataFrame:
        profile = self.profile
        work = self.review.selection.work
        is_replayed = profile.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[profile.spans["op"][work["launch"]]]
        work = work.with_columns(owner_op=profile.spans["op"][work["owner"]])
        return work.filter(self._is_meant(work, is_replayed.fill_null(False)))

    def blame(self) -> Blame | None:
        time = total(self._work["dur_ns"])
        return self.review.blame_no_events() if time and time >= LARGE * self.review.device_ns else None

    @property
    def _share(self) -> str:
        return f"{format_percent(total(self._work['dur_ns']), self.review.device_ns)} of {self.review.gpu} time"

    @property
    def _owners(self) -> list[str]:
        return self.profile.ops["op_type"][self._work["owner_op"].unique()].unique().sort().to_list()


class ReplayedGraphs(_WorkWithoutOperator):
    id = "replayed-graphs"

    def _is_meant(self, work: pl.DataFrame, is_replayed: pl.Series) -> pl.Series:
        return is_replayed & work["op"].is_null()

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"{self._share} is in replayed graphs, whose operators are not recorded.",
            f"{pluralize(self._work['launch'].n_unique(), 'replay')} ran {pluralize(len(self._work), 'kernel')}.",
            {
                Framework.PYTORCH: "Profile the program while it captures its graphs, with shapes and stacks, and "
                "give that trace as --capture.",
                Framework.JAX: "To see them, record with XLA_FLAGS=--xla_gpu_enable_command_buffer= set.",
            },
            Proof("kernel", [equals("t", *self._owners)]),
        )


class StrayKernels(_WorkWithoutOperator):
    id = "stray-kernels"

    def _is_meant(self, work: pl.DataFrame, is_replayed: pl.Series) -> pl.Series:
        ops = self.profile.ops
        is_operator = ops["kind"] == Kind.OPERATOR.value
        is_stray = ~is_operator & ~ops["name"].is_in([EARLY_WORK, RUN_COPIES]) & is_operator.any()
        return is_stray[work["owner_op"]] & ~is_replayed

    def describe(self, blame: Blame) -> Words:
        origin = "no recorded launch" if self._owners == [UNATTRIBUTED] else "a launch outside any operator"
        return Words(
            f"{self._share} has no operator.",
            f"That is {pluralize(len(self._work), 'kernel')} with {origin}, which only the kernel views explain.",
            None,
            Proof("kernel", [equals("t", *self._owners)]),
        )
