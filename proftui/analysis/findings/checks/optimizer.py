"""Findings about the optimizer's step."""

import math
from functools import cached_property

import polars as pl

from proftui.analysis.core.calls import STRETCH, calls_of, optimizer_steps, outer_calls
from proftui.analysis.core.path.causes import Cause
from proftui.analysis.core.shapes import Shape, tensor_shapes
from proftui.analysis.findings.check import LARGE, Check, Proof, Words, has_times, shows_cost
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.query import equals
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.names import Role, operators

_FEW_ROWS = 0.1  # of an embedding table


def _describe_step(review: Review, blame: Blame) -> str:
    """Write "Optimizer.step#AdamW.step takes 12.0 ms per step"."""
    profile = review.profile
    assert blame.stretches is not None
    steps = optimizer_steps(profile)
    longest = steps["id"][Coverage(blame.stretches).within(steps).arg_max() or 0]
    return f"{profile.ops['name'][profile.spans['op'][longest]]} takes {review.each_run(blame.time_ns)}"


_PROOF = Proof("type", [equals("phase", "optimizer")])


class DenseEmbedding(Check):
    id = "dense-embedding"
    needs = (has_times, shows_cost)
    threshold = LARGE
    speed_up = 8

    @cached_property
    def _tables(self) -> dict[Shape, int]:
        """Find the embedding tables of which a call looks up few rows, and give that number of rows."""
        ops = self.profile.ops
        if not ops["op_type"].str.contains(operators.DENSE_EMBEDDING_GRADIENT).any():
            return {}
        lookups = map(tensor_shapes, ops.filter(pl.col("op_type").str.contains(operators.EMBEDDING))["shapes"])
        rows = {shapes[0]: math.prod(shapes[1]) for shapes in lookups if len(shapes) > 1 and len(shapes[0]) == 2}
        # A table that is also the output layer's weight has a gradient in every row.
        products = ops.filter(pl.col("op_type").str.contains(operators.WEIGHTED_PRODUCT))["shapes"]
        tied = {shape for shapes in products.unique() for shape in tensor_shapes(shapes)}
        return {table: count for table, count in rows.items() if count < _FEW_ROWS * table[0] and table not in tied}

    def _is_mostly_tables(self, shapes: str | None) -> bool:
        inputs = tensor_shapes(shapes)
        in_tables = sum(math.prod(shape) for shape in inputs if shape in self._tables)
        return 2 * in_tables > sum(map(math.prod, inputs))

    def blame(self) -> Blame | None:
        if not self._tables:
            return None
        ops = self.profile.ops
        is_on_tables = pl.Series([self._is_mostly_tables(shapes) for shapes in ops["shapes"]])
        calls = outer_calls(self.profile)
        updates = calls.filter(
            is_on_tables[calls["op"]], Coverage(optimizer_steps(self.profile)).holds(calls["start_ns"])
        )
        gradients = calls_of(self.profile, operators.DENSE_EMBEDDING_GRADIENT)
        return self.review.blame_during(pl.concat([updates.select(STRETCH), gradients.select(STRETCH)]))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        table = max(self._tables, key=math.prod)
        return Words(
            f"The optimizer updates every row of an embedding table, which takes {review.share(blame.time_ns)}.",
            f"The table has {table[0]:,} rows of {table[1]:,}, and a batch looks up at most {self._tables[table]:,}. "
            f"Its dense gradient and its update take {review.each_run(blame.time_ns)}.",
            "Give the embedding sparse=True, and give its weight to torch.optim.SparseAdam, Adagrad or SGD. Rows that "
            "a batch does not use then get no update, so training differs a little.",
            _PROOF,
        )


class UnfusedOptimizer(Check):
    id = "unfused-optimizer"
    needs = (has_times,)
    threshold = LARGE
    speed_up = 3

    def _has(self, family: str) -> bool:
        return self.profile.ops["op_type"].str.contains(family).any()

    def blame(self) -> Blame | None:
        if self._has(operators.FUSED_OPTIMIZER) or not self._has(operators.HAS_FUSED_FORM):
            return None
        steps = optimizer_steps(self.profile)
        if Coverage(steps).holds(self.profile.spans_with(Role.COMPILED)["start_ns"]).any():
            return None
        could_be_fused = calls_of(self.profile, operators.HAS_FUSED_FORM)["id"]
        return self.review.blame_during(steps.filter(pl.col("id").is_in(could_be_fused.implode())))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        how = "once for each operation" if self._has(operators.FOREACH) else "one at a time, in many small operators"
        return Words(
            f"The optimizer is not fused, and takes {review.share(blame.time_ns)}.",
            f"{_describe_step(review, blame)}. It goes through the parameters {how}.",
            "Create the optimizer with fused=True, which does the whole update in one pass. That needs dense "
            "floating-point parameters, and changes the rounding slightly.",
            _PROOF,
        )


class CostlyOptimizer(Check):
    id = "optimizer"
    needs = (has_times,)
    threshold = 0.25
    speed_up = 2

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.OPTIMIZER)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"The optimizer takes {review.share(blame.time_ns)}.",
            f"{_describe_step(review, blame)}, whatever the batch size.",
            "Update less often for the same data: raise the batch size, or accumulate gradients over several batches. "
            "The learning rate may then need tuning.",
            _PROOF,
        )
