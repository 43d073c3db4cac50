"""Findings about work that should be done once: compiling, capturing, allocating, and first calls."""

import polars as pl

from proftui.analysis.core.path import stretches
from proftui.analysis.core.path.causes import Cause
from proftui.analysis.core.path.intervals import Coverage
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Proof, Words, has_times
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals
from proftui.formatting import format_duration, join_words, pluralize
from proftui.parsers.model import Framework
from proftui.parsers.model.polars_utils import is_outermost
from proftui.parsers.names import Role


class Compiling(Check):
    id = "compiling"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.COMPILING)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        spans = self.profile.spans_with(Role.COMPILING)
        longest = self.profile.ops["op_type"][spans["op"][spans["dur_ns"].arg_max() or 0]]
        proof = Proof("step", [equals("t", longest)], "total")
        runs = blame.pieces["run"].drop_nulls().n_unique()
        time = format_duration(blame.time_ns)
        if runs < 2:
            return Words(
                f"Compiling takes {review.share(blame.time_ns)}.",
                f"The compiler runs once, for {time}.",
                "That is paid once for each new shape. To see the usual speed, record after some warm-up.",
                proof,
            )
        return Words(
            f"Recompiling takes {review.share(blame.time_ns)}.",
            f"The compiler runs in {runs} of {pluralize(len(review.runs), review.step)}, for {time} in all.",
            {
                Framework.PYTORCH: "Run with TORCH_LOGS=recompiles to see what changes between calls. If it is a "
                "size, give torch.compile dynamic=True, which may make each step a little slower.",
                OTHERWISE: "Pad the inputs to a few fixed shapes, and pass the same static arguments in each call.",
            },
            proof,
        )


class GraphCapture(Check):
    id = "graph-capture"
    needs = (has_times,)
    speed_up = None
    is_context = True

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.GRAPH_CAPTURE)

    def describe(self, blame: Blame) -> Words:
        captures = self.profile.spans_with(Role.BEGIN_CAPTURE, Role.END_CAPTURE)
        return Words(
            f"Capturing graphs takes {self.review.share(blame.time_ns)}.",
            f"In {pluralize(len(captures) // 2, 'capture')}, launches are recorded for later and nothing runs.",
            "That is paid once. Give this trace as --capture to one that replays the graphs.",
            Proof("step", [equals("t", *self.profile.ops["op_type"][captures["op"]].unique().sort())], "self"),
        )


class Allocating(Check):
    id = "allocating"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.ALLOCATING)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        calls = stretches.recurring_allocations(self.profile)
        ops = self.profile.ops[calls["op"].unique()].sort("op_type")
        if (ops["role"] == Role.FREE).any():
            for_pytorch = (
                "Remove torch.cuda.empty_cache() from the loop: it hands back memory that the next step needs again. "
                "If you do not call it, memory is nearly full: lower the batch size."
            )
        else:
            for_pytorch = (
                "Memory still grows from step to step. Record after more warm-up; if shapes vary, set "
                "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
            )
        names = ops["op_type"].unique(maintain_order=True).to_list()
        return Words(
            f"Allocating and freeing memory takes {review.share(blame.time_ns)}{review.while_gpu_waits(blame)}.",
            f"That is {review.each_run(blame.time_ns)} in {join_words(names)}, which most {review.step}s call.",
            {
                Framework.PYTORCH: for_pytorch,
                OTHERWISE: "Allocate the buffers once and use them again, or take them from a memory pool.",
            },
            Proof("step", [equals("t", *names)], "self"),
        )


class FirstCalls(Check):
    id = "first-calls"
    needs = (has_times,)
    threshold = LARGE
    is_one_off = True

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.FIRST_CALLS)

    def describe(self, blame: Blame) -> Words:
        calls = stretches.slow_first_calls(self.profile)
        calls = calls.filter(Coverage(blame.host).within(calls) > 0).sort("start_ns", -pl.col("dur_ns"))
        calls = calls.with_columns(self.profile.ops["name"][calls["op"]], is_outer=is_outermost("thread"))
        calls = calls.sort("dur_ns", "id", descending=True)
        outer = calls.filter("is_outer")
        evidence = (
            f"{pluralize(len(outer), 'call')} took {format_duration(blame.time_ns)}; "
            f"the longest is {outer['name'][0]}, with {format_duration(outer['dur_ns'][0])}."
        )
        if len(inner := calls.filter(~pl.col("is_outer"))):
            evidence += f" Inside one, {inner['name'][0]} takes {format_duration(inner['dur_ns'][0])}."
        return Words(
            f"Slow first calls take {self.review.share(blame.time_ns)}.",
            evidence,
            "Libraries load, tune and allocate on first use. To see the usual speed, record after some warm-up.",
            Proof("step", [equals("n", *outer["name"].unique(maintain_order=True))], "total"),
        )


CHECKS = (Compiling, GraphCapture, Allocating, FirstCalls)
