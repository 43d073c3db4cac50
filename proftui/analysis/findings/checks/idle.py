"""Findings about a device that idles while the host catches up."""

from functools import cached_property

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.path.graph import busy_by_device
from proftui.analysis.core.path.parts import ON_HOST, Part, is_part
from proftui.analysis.findings.check import (
    LARGE,
    OTHERWISE,
    Advice,
    Check,
    Proof,
    Words,
    has_all_records,
    has_kernels,
    has_times,
)
from proftui.analysis.findings.phrases import largest_item, stacks_remark
from proftui.analysis.findings.pricing import Saving
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import compare, equals
from proftui.formatting import format_duration, format_percent, join_words
from proftui.parsers.model import Framework
from proftui.parsers.model.intervals import Coverage, joined
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import Role

_DOMINANT = 0.4
_LONG_OPERATOR_NS = 200_000
_MANY_LAUNCHES = 8
_SHORT_GAP_NS = 100_000


class _OfAnIdleDevice(Check):
    """The base of these checks."""

    needs = (has_times, has_kernels, has_all_records)


class SlowHostOperator(_OfAnIdleDevice):
    id = "slow-cpu-operator"

    def blame(self) -> Blame | None:
        whole_ns = total(self.review.host["dur_ns"])
        if not self.review.reaches(whole_ns, LARGE):
            return None
        by_op = self.review.host_time_by_op
        items = by_op.group_by(self.profile.ops["name"][by_op["op"]]).agg(pl.sum("dur_ns")).sort("dur_ns", "name")
        if items.is_empty() or items["dur_ns"][-1] < _DOMINANT * whole_ns:
            return None
        blame = self.review.blame_ops_on_host(self.profile.ops["name"] == items["name"][-1])
        return blame if blame and blame.time_ns >= _LONG_OPERATOR_NS * blame.host["span"].n_unique() else None

    def describe(self, blame: Blame) -> Words:
        review = self.review
        name = self.profile.ops["name"][blame.host["op"][0]]
        return Words(
            f"The CPU spends {review.share(blame.time_ns)} in {name}{review.while_gpu_waits(blame)}.",
            f"That is {review.each_run(blame.time_ns)}, with {review.count(blame.host['span'].n_unique(), 'call')}.",
            f"If it computes on the CPU, keep its tensors on the {review.gpu}. Otherwise call it less often.",
            Proof("step", [equals("n", name)], "self"),
        )


class BetweenSteps(_OfAnIdleDevice):
    id = "between-steps"
    threshold = LARGE

    def blame(self) -> Blame | None:
        runs = self.profile.runs.drop_nulls("marked_ns")
        if runs.is_empty():
            return None
        marked = pl.col("marked_ns")
        between = Coverage(runs.select(start_ns=pl.col("start_ns") + marked, dur_ns=pl.col("dur_ns") - marked))
        return self.review.blame(host=between.holds(self.review.host["start_ns"]))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"The server spends {review.share(blame.time_ns)} between forward passes{review.while_gpu_waits(blame)}.",
            f"Sampling, scheduling and handling results take {review.each_run(blame.time_ns)} on the CPU."
            f"{stacks_remark(self.profile)}",
            "Let the scheduler prepare a step while the last one runs: --async-scheduling in vLLM, and no "
            "--disable-overlap-schedule in SGLang. If it does so already, give the server more CPU cores.",
            Proof("critical", focus=largest_item(self.profile, blame.host)),
        )


class DevicesInTurn(_OfAnIdleDevice):
    id = "idle-devices"
    threshold = 0.25
    speed_up = None

    @cached_property
    def _idle(self) -> pl.DataFrame:
        """Sum each `device`'s `idle_ns` while another works and the CPU waits, and the `whole_ns` of its runs."""
        rows = []
        for own in self.review.path.select("lane", "part", "start_ns", "dur_ns").partition_by("lane"):
            devices = busy_by_device(self.profile)[own["lane"][0]]
            if len(devices) < 2:
                continue
            any_busy = Coverage(pl.concat(busy.intervals for busy in devices.values()))
            stretches = joined(own.filter(~is_part(*ON_HOST)))
            for device, busy in devices.items():
                rows.append((device, total(any_busy.within(stretches) - busy.within(stretches)), total(own["dur_ns"])))
        return pl.DataFrame(rows, {"device": pl.Int64, "idle_ns": pl.Int64, "whole_ns": pl.Int64}, orient="row")

    def blame(self) -> Blame | None:
        if self.profile.work["device"].n_unique() < 2 or self._idle.is_empty():
            return None
        share = total(self._idle["idle_ns"]) / max(total(self._idle["whole_ns"]), 1)
        return self.review.blame_no_events(share * self.review.whole_ns)

    def describe(self, blame: Blame) -> Words:
        gpu = self.review.gpu
        sums = self._idle.group_by("device").sum().sort("idle_ns", "device", descending=[True, False])
        each = [f"{gpu} {device} for {format_percent(idle, whole)}" for device, idle, whole in sums.rows()]
        return Words(
            f"The {gpu}s take turns: on average one idles for {self.review.share(blame.time_ns)} while another works.",
            f"They idle so: {join_words(each)}.",
            "If the model is split by layers, feed it several micro-batches at once, or split each layer with tensor "
            "parallelism, which needs a fast link. If it fits on one device, run a copy on each.",
            Proof("gpu"),
        )


class LaunchOverhead(_OfAnIdleDevice):
    id = "launch-overhead"
    threshold = LARGE
    speed_up = 2

    def blame(self) -> Blame | None:
        review = self.review
        if not review.reaches(total(review.host["dur_ns"]), self.threshold):
            return None
        return review.blame(host=pl.lit(True)) if review.reaches(self._idle_ns, self.threshold) else None

    @cached_property
    def _idle_ns(self) -> int:
        return self.review.idle_during(self.review.host)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        work = review.selection.scope.work.drop_nulls("launch")
        launches = work["launch"].n_unique()
        evidence = f"The CPU is the bottleneck for {review.each_run(blame.time_ns)}"
        advice: Advice = f"Do less on the CPU between launches, or do it while the {review.gpu} is busy."
        if launches >= _MANY_LAUNCHES * review.run_count:
            median = format_duration(number(work["dur_ns"].median()))
            evidence += f". It makes {review.count(launches, 'launch')}, and the median kernel takes {median}"
            advice = self._fewer_launches()

        items = names_of(self.profile, blame.host).sort("dur_ns", "name")
        name, spent_ns = items.select("name", "dur_ns").row(-1)
        between_ns = total(items.filter(is_part(Part.UNTRACED))["dur_ns"])
        largest = "the code between operators" if between_ns >= spent_ns else name
        subject = f"On average a {review.gpu}" if work["device"].n_unique() > 1 else f"The {review.gpu}"
        share = format_percent(max(between_ns, spent_ns), blame.time_ns)
        return Words(
            f"{subject} idles for {review.share(self._idle_ns)}, waiting for the CPU to launch work.",
            f"{evidence}. The largest part is {largest}, with {share}.{stacks_remark(self.profile)}",
            advice,
            Proof("critical", measure="total", focus=name),
        )

    def _fewer_launches(self) -> Advice:
        """Advise only what the trace does not show in use."""
        roles = set(self.profile.ops["role"].drop_nulls().unique())
        batch = "Raise the batch size, so that each kernel does more"
        if Role.GRAPH_LAUNCH in roles or self.review.gpu != "GPU":
            return f"{batch}."
        cost = "That needs fixed shapes, and takes more memory."
        if Role.COMPILED in roles:
            for_pytorch = 'replay CUDA graphs, with mode="reduce-overhead" in your call of compile'
        else:
            for_pytorch = (
                'use torch.compile(model, mode="reduce-overhead"), which fuses kernels and replays CUDA graphs'
            )
        return {
            Framework.PYTORCH: f"{batch}; or {for_pytorch}. {cost}",
            Framework.ONNX_RUNTIME: f"{batch}; or set the provider's option enable_cuda_graph, with IOBinding. {cost}",
            OTHERWISE: f"{batch}; or replay the step as a CUDA or HIP graph. {cost}",
        }


class ShortKernels(_OfAnIdleDevice):
    id = "short-kernels"
    threshold = LARGE

    @cached_property
    def _gaps(self) -> pl.Series:
        return self.review.path.select("part", "dur_ns").filter(is_part(Part.QUEUE_GAP))["dur_ns"]

    def blame(self) -> Blame | None:
        return self.review.blame_no_events(total(self._gaps)) if has_values(self.profile.work["launch"]) else None

    def saving(self, blame: Blame) -> Saving:
        return Saving(blame.time_ns / 2)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Getting from one queued kernel to the next takes {review.share(blame.time_ns)}.",
            f"That is {review.each_run(blame.time_ns)}, with {review.count(len(self._gaps), 'gap')} of under 100 us.",
            "Fuse short kernels, or raise the batch size, so that there are fewer for the same work.",
            Proof("gap", [equals("cause", "queued"), compare("d", "<=", _SHORT_GAP_NS, "100us")]),
        )
