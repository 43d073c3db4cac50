"""Findings about attention that writes out its whole matrix of scores."""

import polars as pl

from proftui.analysis.core.calls import calls_of, with_backward
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Proof, Words, has_times, shows_cost
from proftui.analysis.findings.phrases import costliest_ops, costliest_types, nodes_proof
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals, search
from proftui.formatting import join_words
from proftui.parsers.model import Framework
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.names import operators

_LONG_SEQUENCE = 32
_LISTED_SHAPES = 12
_SPEED_UP_ON_A_GPU = 3
_SPEED_UP_ON_A_CPU = 1.5


def _handles_scores(ops: pl.DataFrame) -> pl.Series | None:
    """Mark the ops that make or read a matrix of scores, which a softmax and a batched product both handle."""
    shapes = ops["shapes"]
    is_product = ops["op_type"].str.contains(operators.BATCHED_PRODUCT)
    softmaxes = shapes.filter(ops["op_type"].str.contains(operators.SOFTMAX))
    products = shapes.filter(is_product)
    last_two = softmaxes.str.extract_groups(r"^\[\[[\d,]+,(\d+),(\d+)\]").struct.unnest().drop_nulls().unique()
    sizes = [
        (queries, keys)
        for queries, keys in last_two.rows()
        if min(int(queries), int(keys)) >= _LONG_SEQUENCE
        and products.str.contains(f",{queries},{keys}]", literal=True).any()
    ]
    if not sizes:
        return None
    ends_alike = shapes.str.contains_any([f",{queries},{keys}]" for queries, keys in sizes])
    # Other tensors may end in the same two sizes, but the scores have a dimension for the heads too.
    has_heads = shapes.str.contains("|".join(rf"\[\d+,\d+,{queries},{keys}\]" for queries, keys in sizes))
    reads_scores = ends_alike & (has_heads | ops["op_type"].str.contains(operators.SCORES_OPERATOR))
    makes_scores = shapes.str.contains(
        "|".join(rf"\d,{queries},\d+\],\[[\d,]+,\d+,{keys}\]" for queries, keys in sizes)
    )
    return (reads_scores | (is_product & makes_scores)).fill_null(False)


class _OfAttention(Check):
    """The base of these checks."""

    def saving(self, blame: Blame) -> Saving:
        return price(self.review, blame, _SPEED_UP_ON_A_GPU if self.profile.has_work else _SPEED_UP_ON_A_CPU)


class MathAttention(_OfAttention):
    id = "math-attention"
    needs = (has_times, shows_cost)

    def blame(self) -> Blame | None:
        calls = calls_of(self.profile, operators.MATH_ATTENTION)
        return self.review.blame_during(with_backward(self.profile, calls)) if len(calls) else None

    def describe(self, blame: Blame) -> Words:
        review = self.review
        calls = calls_of(self.profile, operators.MATH_ATTENTION)
        has_dropout = Coverage(calls).holds(calls_of(self.profile, operators.DROPOUT_MASK)["start_ns"]).any()
        if has_dropout and not self.profile.has_work:
            advice = (
                "The CPU's fused kernel has no dropout. For inference call model.eval() and pass dropout_p=0; in "
                "training, setting attention's dropout to 0 changes the regularisation."
            )
        else:
            advice = (
                "Call it under torch.nn.attention.sdpa_kernel(SDPBackend.FLASH_ATTENTION), which then says why that "
                "kernel does not apply. The usual causes are the type, a mask, and inputs that do not have four "
                "dimensions."
            )
        return Words(
            f"Attention fell back to its unfused math back end, which takes {review.share(blame.time_ns)}.",
            f"scaled_dot_product_attention stores the whole matrix of scores, for {review.each_run(blame.time_ns)}.",
            advice,
            Proof("node", [search("t", operators.MATH_ATTENTION)], "total"),
        )


class UnfusedAttention(_OfAttention):
    id = "unfused-attention"
    needs = (shows_cost,)
    threshold = LARGE
    by_device_time = True

    def blame(self) -> Blame | None:
        is_attention = _handles_scores(self.profile.ops)
        if is_attention is None or self.profile.ops["op_type"].str.contains(operators.MATH_ATTENTION).any():
            return None
        return self.review.blame_ops(is_attention)

    def describe(self, blame: Blame) -> Words:
        types = costliest_types(self.profile, blame)
        shapes = costliest_ops(self.profile, blame)["shapes"].unique().sort()
        by_shape = equals("s", *shapes) if len(shapes) <= _LISTED_SHAPES else None
        time = self.review.each_run(blame.device_ns or blame.time_ns)
        return Words(
            f"Unfused attention takes {self.review.cost(blame)}.",
            f"{join_words(types)} write and read the whole matrix of scores, for {time}.",
            {
                Framework.PYTORCH: "Use torch.nn.functional.scaled_dot_product_attention, which never stores the "
                'scores; in Transformers, set attn_implementation="sdpa". It does not return the attention weights.',
                Framework.ONNX_RUNTIME: "Run the model through onnxruntime.transformers.optimizer, which fuses these "
                "into one Attention node.",
                OTHERWISE: "Use a fused attention kernel, such as FlashAttention, which never stores the scores.",
            },
            nodes_proof(self.profile, blame, equals("t", *sorted(types)), by_shape),
        )
