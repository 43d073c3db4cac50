"""Findings about results that are computed again, though nothing has changed."""

import math
from collections import Counter
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from proftui.analysis.core.calls import calls_of, is_training
from proftui.analysis.core.shapes import Shape, tensor_shapes
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Proof, Words, has_times, shows_cost
from proftui.analysis.findings.phrases import calls_and_time, costliest_ops, costliest_types, nodes_proof
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals, search
from proftui.formatting import join_words
from proftui.parsers.model import Framework
from proftui.parsers.model.polars_utils import mask_from_rows
from proftui.parsers.names import operators

_NODES_READ = 300
_KINDS_READ = 20_000
_FEWEST_PASSES = 4
_SHORTEST_SEQUENCE = 8
_BEST_SPEED_UP = 8


class Constants(Check):
    id = "constants"
    needs = (lambda profile: profile.trace.metadata.has_output_sizes,)

    def blame(self) -> Blame | None:
        """Blame the nodes that read weights and no activation. Only the file says so, so only costly ones are read."""
        profile = self.profile
        may_vary = profile.ops["op_type"].str.contains(operators.VARIES_WITHOUT_INPUTS)
        costs = self.review.cost_by_op
        wanted = costs["op"].filter(~may_vary[costs["op"]]).head(_NODES_READ)
        calls = profile.trace.spans.select("op", "offset").filter(pl.col("op").is_in(wanted.implode())).unique("op")
        constant = []
        for op, offset in calls.iter_rows():
            sizes = profile.trace.args(offset).sizes
            if str(sizes.get("activation_size")) == "0" and str(sizes.get("parameter_size", 0)) != "0":
                constant.append(op)
        return self.review.blame_ops(mask_from_rows(len(profile.ops), pl.Series(constant, dtype=pl.UInt32)))

    def describe(self, blame: Blame) -> Words:
        ops = costliest_ops(self.profile, blame)
        if ops["op_type"].head(1).str.contains(operators.DEQUANTIZING).any():
            advice = (
                'Have them folded when the model loads, with add_session_config_entry("session.disable_quant_qdq", '
                '"1"). The weights then take their full size in memory, and QDQ pairs no longer become integer nodes.'
            )
        else:
            advice = (
                "Fold them: leave graph_optimization_level at ORT_ENABLE_BASIC or above, or store their results as "
                "weights in the model. Those may take more memory."
            )
        return Words(
            f"Computing constants again in every run takes {self.review.cost(blame)}.",
            f"{join_words(costliest_types(self.profile, blame))} nodes read only weights. "
            f"{calls_and_time(self.review, blame)}",
            advice,
            nodes_proof(self.profile, blame, equals("n", *ops["name"].unique(maintain_order=True))),
        )


class WeightCasts(Check):
    id = "weight-casts"
    needs = (has_times, shows_cost, lambda profile: not is_training(profile))

    @cached_property
    def _casts(self) -> pl.DataFrame:
        """Find the casts of a weight that a layer makes before it uses the weight, as under autocast."""
        ops = self.profile.ops
        casts = calls_of(self.profile, operators.CAST)
        layers = self.profile.spans["op"][casts["parent"]]
        pairs = pl.DataFrame({"op": casts["op"], "layer": layers})
        candidates = pairs.unique().filter(
            ops["op_type"].str.contains(operators.WEIGHT_IS_SECOND)[pairs.unique()["layer"]]
        )
        is_weight = [
            tensor_shapes(ops["shapes"][op])[:1] == (tensor_shapes(ops["shapes"][layer])[1:2] or None)
            for op, layer in candidates.iter_rows()
        ]
        of_weights = candidates.filter(pl.Series(is_weight, dtype=pl.Boolean))
        return casts.with_columns(layer=layers).join(of_weights, ["op", "layer"], "semi")

    def blame(self) -> Blame | None:
        return self.review.blame_during(self._casts)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Casting the weights again in every {review.step} takes {review.share(blame.time_ns)}.",
            f"Autocast converts each layer's weights before it uses them, for {review.each_run(blame.time_ns)}.",
            "For inference, convert the model once with model.to(torch.bfloat16) or model.half(). Its other layers "
            "then lose precision too, so check the results.",
            Proof("node", [search("t", operators.CAST)], "total"),
        )


class _Growth(NamedTuple):
    rows: list[int]
    """The rows of a layer's input in each forward pass, which are the batch size times the sequence's length."""
    batch_size: int

    @property
    def lengths(self) -> list[int]:
        return [rows // self.batch_size for rows in self.rows]


class NoCache(Check):
    id = "no-kv-cache"
    needs = (has_times, shows_cost, lambda profile: not is_training(profile))
    threshold = LARGE

    @cached_property
    def _growth(self) -> _Growth | None:
        """Find a layer whose input gains one token with each forward pass."""
        ops = self.profile.ops
        is_product = ops["op_type"].str.contains(operators.WEIGHTED_PRODUCT)
        if ops["shapes"].filter(is_product).n_unique() < _FEWEST_PASSES:
            return None
        calls = calls_of(self.profile, operators.WEIGHTED_PRODUCT)
        firsts = calls.group_by(ops.select("op_type", "shapes")[calls["op"]]).agg(pl.min("start_ns")).sort("start_ns")
        rows_by_layer: dict[tuple[str, int, tuple[Shape, ...]], list[int]] = {}
        for op_type, shapes, _ in firsts.head(_KINDS_READ).iter_rows():
            inputs, *weights = [shape for shape in tensor_shapes(shapes) if len(shape) > 1] or [()]
            # Attention's own products have no weight, and grow with a cache too.
            if inputs and all(len(shape) == 2 for shape in weights):
                rows_by_layer.setdefault((op_type, inputs[-1], tuple(weights)), []).append(math.prod(inputs[:-1]))
        growths = filter(None, map(_steady_growth, rows_by_layer.values()))
        return max(growths, key=lambda growth: len(growth.rows), default=None)

    def blame(self) -> Blame | None:
        if self._growth is None:
            return None
        sizes = "|".join(map(str, {*self._growth.rows, *self._growth.lengths}))
        return self.review.blame_ops(self.profile.ops["shapes"].str.contains(rf"\b({sizes})\b").fill_null(False))

    def saving(self, blame: Blame) -> Saving:
        assert self._growth
        # The first pass stays as it is.
        return price(self.review, blame, min(len(self._growth.rows), _BEST_SPEED_UP))

    def describe(self, blame: Blame) -> Words:
        assert self._growth
        lengths = self._growth.lengths
        return Words(
            f"Generation has no KV cache: redoing the whole sequence for each token takes {self.review.cost(blame)}.",
            f"Each forward pass has one token more than the last, from {lengths[0]:,} to {lengths[-1]:,}. With a "
            "cache, all but the first would have one.",
            {
                Framework.PYTORCH: "Keep each layer's keys and values, and pass only the new token; in Transformers, "
                "set use_cache=True. The cache takes memory for every token.",
                OTHERWISE: "Export the model with past_key_values as inputs, and pass only the new token. The cache "
                "takes memory for every token.",
            },
            Proof("node", [search("t", operators.WEIGHTED_PRODUCT)]),
        )


def _steady_growth(rows: list[int]) -> _Growth | None:
    """Tell whether these sizes, in the order of their first use, nearly all rise by one small step."""
    steps = Counter(after - before for before, after in pairwise(rows))
    if len(rows) < _FEWEST_PASSES:
        return None
    step, count = steps.most_common(1)[0]
    is_steady = step > 0 and count >= max(_FEWEST_PASSES - 1, 0.8 * steps.total())
    if not is_steady or any(size % step for size in rows) or max(rows) < _SHORTEST_SEQUENCE * step:
        return None
    return _Growth(rows, step)


class GrowingTensor(Check):
    id = "growing-tensor"
    needs = (has_times, shows_cost)
    threshold = LARGE
    speed_up = _BEST_SPEED_UP

    @cached_property
    def _ops(self) -> list[int]:
        """Find the concatenations of two tensors, of which the first is the result of an earlier one."""
        ops = self.profile.ops.with_row_index("op").filter(pl.col("op_type").str.contains(operators.CONCATENATING))
        inputs = {op: tensor_shapes(shapes) for op, shapes in ops["op", "shapes"].rows()}
        sizes = {op: [math.prod(shape) for shape in shapes if shape] for op, shapes in inputs.items()}
        pairs = {op: pair for op, pair in sizes.items() if len(pair) == 2}
        results = set(map(sum, pairs.values()))
        growing = [op for op, (first, second) in pairs.items() if first in results and first > second]
        return growing if len({pairs[op][0] for op in growing}) >= _SHORTEST_SEQUENCE else []

    def blame(self) -> Blame | None:
        return self.review.blame_ops(mask_from_rows(len(self.profile.ops), pl.Series(self._ops, dtype=pl.UInt32)))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Growing a tensor piece by piece takes {self.review.cost(blame)}.",
            f"Each concatenation copies all the earlier pieces again. {calls_and_time(self.review, blame)}",
            {
                Framework.PYTORCH: "Collect the pieces in a list, and call torch.cat once. For a KV cache, allocate "
                'it at its full length, as with cache_implementation="static"; that takes its memory from the start.',
                OTHERWISE: "Allocate the result at its full length, and write each piece into it.",
            },
            nodes_proof(self.profile, blame),
        )
