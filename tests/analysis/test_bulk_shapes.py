"""Counting very many shapes at once gives what counting them one by one does."""

import json
from random import Random

import polars as pl
import pytest

from proftui.analysis.metrics.bulk_shapes import apply_to_shapes
from proftui.analysis.metrics.flops import count_flops
from proftui.analysis.metrics.traffic import count_bytes

CONVOLUTION = json.dumps(["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "1"])
CAUSAL = json.dumps(["", "", "", "", "0.", "True"])


@pytest.mark.parametrize(
    ("op_type", "scalars", "make"),
    [
        ("aten::mm", None, lambda a, b, c: [[a, b], [b, c]]),
        ("aten::mm", None, lambda a, b, c: [[a, b % 2 + 1], [c % 2 + 1, c]]),  # half of these do not fit
        ("aten::matmul", None, lambda a, b, c: [[a, 1, b, 8], [c, 8, b]]),
        ("aten::linear", None, lambda a, b, c: [[a, b], [c, b], [c]]),
        ("aten::conv2d", CONVOLUTION, lambda a, b, c: [[a, 3, b, c], [8, 3, 3, 3], [], [], [], [], []]),
        ("aten::scaled_dot_product_attention", CAUSAL, lambda a, b, c: [[a, 2, b, 8]] * 3 + [[]] * 3),
        ("aten::add", None, lambda a, b, c: [[a, b], [a, 1], []]),
        ("aten::sum", None, lambda a, b, c: [[a - 1, b]]),
    ],
)
def test_figures_in_bulk(op_type, scalars, make):
    random = Random(0)
    shapes = [make(*(random.randint(1, 40) for _ in range(3))) for _ in range(400)]
    dtypes = ", ".join("float" if shape else "Scalar" for shape in shapes[0])

    def figures(parsed):
        flops = count_flops(op_type, parsed, scalars)
        return flops, count_bytes(op_type, parsed, dtypes, flops, None, None)

    calls = pl.DataFrame({"shapes": [json.dumps(each, separators=(",", ":")) for each in shapes]}).with_row_index("op")
    found = pl.concat(apply_to_shapes(figures, calls, ["flops", "bytes"])).sort("op")
    assert found.drop("op").rows() == [figures(each) for each in shapes]
    assert found["bytes"].count() > 100
