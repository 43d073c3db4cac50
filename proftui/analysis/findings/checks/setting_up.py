"""Findings about work that should be done once: compiling, searching, allocating, and first calls."""

import math
import re
from dataclasses import replace
from functools import cached_property

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.path import stretches
from proftui.analysis.core.path.causes import Cause
from proftui.analysis.core.runs import EMPTY, LIKE
from proftui.analysis.core.shapes import tensor_shapes
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Proof, Words, has_times
from proftui.analysis.findings.pricing import Saving
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals, search
from proftui.formatting import brief_shapes, format_duration, join_words, pluralize
from proftui.parsers.model import Framework
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import has_values, is_outermost
from proftui.parsers.names import Role, operators

_FAR_SLOWER = 3
_FOR_NEW_SHAPES = {  # by a pattern for the providers
    "(?i)tensor_?rt": "TensorRT builds a new engine for each shape outside its range. Give the whole range with "
    "trt_profile_min_shapes, trt_profile_opt_shapes and trt_profile_max_shapes, and set trt_engine_cache_enable.",
    "(?i)cuda": "cuDNN searches for algorithms at each shape. Set the provider's option cudnn_conv_algo_search to "
    "HEURISTIC, which may pick slightly slower ones. Or pad the inputs to a few fixed shapes.",
}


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


class AlgorithmSearch(Check):
    id = "algorithm-search"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.ALGORITHM_SEARCH)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        runs = blame.pieces["run"].drop_nulls().n_unique()
        evidence = f"Convolutions time their candidate algorithms for {format_duration(blame.time_ns)}"
        if runs < 2:
            evidence += "."
            advice = "That is paid once for each input shape. To see the usual speed, record after some warm-up."
        else:
            evidence += (
                f", in {runs} of {pluralize(len(review.runs), review.step)}: each new input shape starts a search."
            )
            advice = (
                "Set torch.backends.cudnn.benchmark = False, which may pick slightly slower algorithms. Or pad the "
                "inputs to a few fixed shapes."
            )
        return Words(
            f"Searching for convolution algorithms takes {review.share(blame.time_ns)}.",
            evidence,
            advice,
            Proof("step", [search("t", operators.LIBRARY_CONVOLUTION)], "total"),
        )


class NewShapes(Check):
    id = "new-shapes"
    needs = (has_times, lambda profile: has_values(profile.runs["shapes"]))
    threshold = LARGE

    @cached_property
    def _slow(self) -> pl.DataFrame:
        """List the first runs at a shape that took far longer than other runs suggest, each with its `excess_ns`."""
        runs = self.profile.runs.drop_nulls("shapes")
        sizes = {
            shapes: max(map(math.prod, tensor_shapes(shapes)), default=0) or 1 for shapes in runs["shapes"].unique()
        }
        runs = runs.with_columns(size=pl.col("shapes").replace_strict(sizes, return_dtype=pl.Float64))
        runs = runs.with_columns(is_new=pl.col("shapes").is_first_distinct()).sort("size")
        # A run is no slower than one with a larger input. Attention makes it grow as the size's square, at worst.
        by_larger = pl.col("wall_ns").cum_min(reverse=True)
        by_smaller = (pl.col("wall_ns") / pl.col("size") ** 2).cum_min() * pl.col("size") ** 2
        runs = runs.with_columns(fair_ns=pl.min_horizontal(by_larger, by_smaller))
        runs = runs.with_columns(pl.min("fair_ns").over("size"))
        slow = runs.filter("is_new", pl.col("wall_ns") > _FAR_SLOWER * pl.col("fair_ns"))
        slow = slow.filter(pl.col("run").is_in(self.review.runs["run"].implode()))
        return slow.with_columns(excess_ns=pl.col("wall_ns") - pl.col("fair_ns")).sort("wall_ns", "run")

    def blame(self) -> Blame | None:
        if total(self._slow["run"] > 0) < 2:
            return None
        in_slow_runs = pl.col("run").is_in(self._slow["run"].implode())
        blame = self.review.blame(in_slow_runs, in_slow_runs)
        excess_ns = number(self._slow["excess_ns"].sum())
        is_unexplained = 2 * blame.time_ns > excess_ns
        return replace(blame, time_ns=min(blame.time_ns, excess_ns)) if is_unexplained else None

    def saving(self, blame: Blame) -> Saving:
        return Saving(blame.time_ns)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        worst = self._slow.row(-1, named=True)
        providers = " ".join(self.profile.ops["provider"].drop_nulls().unique())
        advice = next((text for pattern, text in _FOR_NEW_SHAPES.items() if re.search(pattern, providers)), None)
        padding = "Pad the inputs to a few fixed shapes, and run each once at start-up. Padding adds some work."
        return Words(
            f"{len(self._slow)} of {pluralize(len(review.runs), review.step)} are slow at a new input shape.",
            f"Run {worst['run']} is the first with {brief_shapes(worst['shapes'])}. It took "
            f"{format_duration(worst['wall_ns'])}, where the others suggest {format_duration(worst['fair_ns'])}.",
            advice or padding,
            Proof("critical", [equals("run", *self._slow["run"].sort())]),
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
        blame = self.review.blame_cause(Cause.FIRST_CALLS)
        if blame is None or len(self.profile.runs) < 2:
            return blame
        # On a busy machine any call can be slow. Real first calls make their run slower than others like it.
        excess = pl.when(pl.len() > 1).then(pl.col("wall_ns") - pl.min("wall_ns")).otherwise("wall_ns").over(LIKE)
        runs = self.profile.runs.filter(pl.col("note").ne_missing(EMPTY)).with_columns(excess_ns=excess)
        runs = runs.join(blame.pieces.select("run"), "run", "semi")
        return blame if 2 * total(runs["excess_ns"]) > blame.time_ns else None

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
