"""Findings about moving data: between the host and a device, and between layouts."""

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.findings.check import (
    LARGE,
    OTHERWISE,
    SLIGHT,
    Check,
    Proof,
    Words,
    has_kernels,
    has_times,
    runs_on_the_cpu,
)
from proftui.analysis.findings.phrases import (
    calls_and_time,
    costliest_kernels,
    costliest_ops,
    costliest_types,
    kernels_proof,
    naming_kernels,
    nodes_proof,
)
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.kernels import traits
from proftui.analysis.query import equals, search
from proftui.formatting import brief_shapes, format_bytes, format_duration, join_words
from proftui.parsers.model import Framework
from proftui.parsers.names import PAGEABLE_COPY, RUN_COPIES, TO_HOST_COPY, operators

_NEARLY_ALL = 0.9


def _describe_copies(review: Review, work: pl.DataFrame) -> str:
    """Say how long some copies take, and how much they move if their sizes are known."""
    time = total(work["dur_ns"])
    words = f"That is {review.each_run(time)}, with {review.count(total(work['calls']), 'copy')}"
    sized = work.filter(pl.col("bytes") > 0)
    if sized.is_empty():
        return f"{words}."
    moved = format_bytes(total(sized["bytes"]) / review.run_count)
    known = total(sized["dur_ns"])
    if known < _NEARLY_ALL * time:
        return f"{words}. Those of known size move {moved} in {format_duration(known / review.run_count)}."
    return f"{words}, which move {moved}."


class RunCopies(Check):
    id = "input-output-copies"
    needs = (has_kernels,)
    by_device_time = True

    def blame(self) -> Blame | None:
        return self.review.blame_ops(self.profile.ops["name"] == RUN_COPIES)

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Copying each run's inputs and outputs takes {self.review.cost(blame)}.",
            _describe_copies(self.review, blame.work),
            "Where they come from the device or go on to it, keep them there with IOBinding and run_with_iobinding().",
            Proof("kernel", [equals("t", RUN_COPIES)], "device"),
        )


class PageableCopies(Check):
    id = "pageable-copies"
    needs = (has_kernels,)
    by_device_time = True
    speed_up = 2

    def blame(self) -> Blame | None:
        return self.review.blame(work=pl.col("is_pageable"))

    def describe(self, blame: Blame) -> Words:
        names = self.profile.kernels["name"][blame.work["kernel"]]
        to_host_ns = total(blame.work["dur_ns"].filter(names.str.contains(TO_HOST_COPY)))
        for_pytorch = []
        if to_host_ns < _NEARLY_ALL * blame.device_ns:
            for_pytorch.append(
                f"For copies to the {self.review.gpu}, pin the batches with pin_memory=True, and copy them with "
                "non_blocking=True; synchronize before you overwrite a pinned tensor."
            )
        if to_host_ns > (1 - _NEARLY_ALL) * blame.device_ns:
            for_pytorch.append(
                "For copies to the CPU, allocate one tensor with pin_memory=True and copy_() into it each time."
            )
        # Some tables say which copies are pageable in a column, and not in their names.
        is_named = names.str.contains(f"(?i){PAGEABLE_COPY}").all()
        clause = search("k", PAGEABLE_COPY) if is_named else naming_kernels(self.profile, blame.work)
        return Words(
            f"Pageable copies take {self.review.cost(blame)}.",
            _describe_copies(self.review, blame.work),
            {
                Framework.PYTORCH: f"{' '.join(for_pytorch)} Pinned memory cannot be swapped out.",
                OTHERWISE: "Copy through pinned host memory, as from cudaHostAlloc. It cannot be swapped out.",
            },
            Proof("kernel", [clause], "device"),
        )


class ExposedCopies(Check):
    id = "exposed-copies"
    needs = (has_kernels, has_times)
    threshold = LARGE

    def blame(self) -> Blame | None:
        return self.review.blame_kernels(self.profile.kernels["builtin_group"] == "memcpy")

    def describe(self, blame: Blame) -> Words:
        largest = self.profile.kernels["short_name"][costliest_kernels(blame.work)[0]]
        return Words(
            f"Copies and memsets that nothing overlaps take {self.review.share(blame.time_ns)}.",
            f"{_describe_copies(self.review, blame.work)} The largest is {largest}.",
            "Keep the data on the device, or copy the next batch on another stream while this one runs. "
            "That stream's copy must finish before the batch is used.",
            kernels_proof(self.profile, blame),
        )


class ChannelsLast(Check):
    id = "layout-conversion"
    needs = (has_kernels,)
    threshold = SLIGHT
    by_device_time = True

    def blame(self) -> Blame | None:
        return self.review.blame_kernels(self.profile.kernels["name"].str.contains(traits.LAYOUT_CONVERSION))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Converting between NCHW and NHWC takes {self.review.cost(blame)}.",
            calls_and_time(self.review, blame),
            {
                Framework.PYTORCH: "Call .to(memory_format=torch.channels_last) on the model and on its inputs. "
                "A view() of their outputs must then become reshape().",
                Framework.ONNX_RUNTIME: "Set the CUDA provider's option prefer_nhwc to 1.",
                OTHERWISE: "The convolutions run in NHWC, so keep the model and its inputs in that layout.",
            },
            kernels_proof(self.profile, blame),
        )


class ReorderNodes(Check):
    id = "layout-reorder"
    needs = (runs_on_the_cpu,)
    threshold = SLIGHT

    def blame(self) -> Blame | None:
        return self.review.blame_ops(self.profile.ops["op_type"].str.contains(operators.LAYOUT_CONVERSION))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Converting between layouts takes {self.review.cost(blame)}.",
            calls_and_time(self.review, blame),
            "These nodes stand around operators that lack the blocked NCHWc layout. Replace those operators, or try "
            "graph_optimization_level = ORT_ENABLE_EXTENDED, which avoids that layout but slows the convolutions.",
            nodes_proof(self.profile, blame),
        )


class Reformats(Check):
    id = "reformats"
    threshold = LARGE
    speed_up = 2

    def blame(self) -> Blame | None:
        return self.review.blame_ops(self.profile.ops["op_type"].str.contains(operators.REFORMAT))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"TensorRT's reformat layers take {self.review.cost(blame)}.",
            f"They change the layout or the precision between two layers. {calls_and_time(self.review, blame)}",
            "Give neighbouring layers one precision, and bind the inputs and outputs in the engine's own format, with "
            "--inputIOFormats and --outputIOFormats. Your program must then supply and read that format.",
            nodes_proof(self.profile, blame),
        )


class CopyingOnTheCpu(Check):
    id = "cpu-copies"
    needs = (runs_on_the_cpu,)
    threshold = 0.25
    speed_up = 2

    def blame(self) -> Blame | None:
        return self.review.blame_ops(self.profile.ops["op_type"].str.contains(operators.COPYING))

    def describe(self, blame: Blame) -> Words:
        largest = costliest_ops(self.profile, blame).row(0, named=True)
        inputs = f" The costliest has the inputs {shapes}." if (shapes := brief_shapes(largest["shapes"])) else ""
        types = costliest_types(self.profile, blame)
        return Words(
            f"Copying tensors takes {self.review.cost(blame)}.",
            f"{join_words(types)} compute nothing, and take {self.review.each_run(blame.time_ns)}.{inputs}",
            {
                Framework.PYTORCH: "Look for .clone(), .contiguous(), .to(), torch.cat, and reshape() after a "
                "transpose. Keep each tensor in one type and layout, and convert what does not change only once.",
                OTHERWISE: "Change the model to keep each tensor in one layout, and export it again.",
            },
            nodes_proof(self.profile, blame),
        )
