"""Findings about a device that idles while the host catches up."""

from functools import cached_property

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.path.parts import Part, is_part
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
from proftui.analysis.findings.phrases import stacks_remark
from proftui.analysis.findings.pricing import Saving
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import compare, equals
from proftui.formatting import format_duration, format_percent
from proftui.parsers.model import Framework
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
        host = self.review.host
        whole_ns = total(host["dur_ns"])
        if not self.review.reaches(whole_ns, LARGE):
            return None
        items = names_of(self.profile, host).filter(is_part(Part.HOST)).sort("dur_ns", "name")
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
        share = format_percent(max(between_ns, spent_ns), blame.time_ns)
        return Words(
            f"The {review.gpu} idles for {review.share(self._idle_ns)}, waiting for the CPU to launch work.",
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
