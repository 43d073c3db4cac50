"""The figures for convolutions and products are those of torch 2.13's FlopCounterMode, except where noted."""

import json

import pytest

from proftui.analysis.metrics.flops import count_flops
from tests.conftest import load
from tests.support.builder import Kineto, Ort

IMAGE, WEIGHT, OUTPUT = [2, 8, 17, 19], [12, 4, 3, 5], [2, 12, 9, 15]
STRIDE, PADDING, DILATION = "[2, 1]", "[1, 2]", "[1, 2]"
QUERY, KEY = [2, 4, 16, 8], [2, 4, 32, 8]
ATTENTION = 2 * 2 * (2 * 4 * 16 * 32 * 8)
SQUARE = [[4096, 4096], [4096, 4096]]


def blanks(count):
    return [""] * count


def backward(mask):
    return [*blanks(3), "[0]", STRIDE, PADDING, DILATION, "False", "[0, 0]", "2", mask]


@pytest.mark.parametrize(
    ("op_type", "shapes", "scalars", "flops"),
    [
        ("aten::mm", [[4, 5], [5, 6]], [], 240),
        ("aten::matmul", [[3, 1, 4, 5], [2, 5, 6]], [], 1440),
        ("aten::mv", [[4, 5], [5]], [], 40),
        ("aten::addmm", [[6], [4, 5], [5, 6], [], []], [], 240 + 24),  # torch leaves out the bias
        ("aten::linear", [[2, 2, 5], [6, 5], [6]], [], 240 + 24),
        ("aten::linear", [[4, 5], [6, 5], []], [], 240),
        ("Gemm", [[4, 5], [6, 5], [6]], [], 240 + 24),
        ("aten::conv2d", [IMAGE, WEIGHT], [*blanks(3), STRIDE, PADDING, DILATION, "2"], 388_800),
        ("aten::convolution", [IMAGE, WEIGHT], [*blanks(3), STRIDE, PADDING, DILATION, "False"], 388_800),
        ("aten::mkldnn_convolution", [IMAGE, WEIGHT], [*blanks(3), PADDING, STRIDE, DILATION, "2"], 388_800),
        ("aten::cudnn_convolution", [IMAGE, WEIGHT], [*blanks(2), PADDING, STRIDE, DILATION, "2"], 388_800),
        ("aten::conv1d", [[8, 20], [6, 8, 3]], [*blanks(3), "[2]", "[1]", "[1]", "1"], 2880),
        ("aten::conv_transpose2d", [[2, 8, 7, 9], [8, 3, 3, 3]], [], 54_432),
        ("aten::convolution", [[2, 8, 7, 9], [8, 3, 3, 3]], [*blanks(3), STRIDE, PADDING, DILATION, "True"], 54_432),
        # Each gradient costs what the forward pass does. torch counts the weight's as if there were one group.
        ("aten::convolution_backward", [OUTPUT, IMAGE, WEIGHT], backward("[True, True, False]"), 2 * 388_800),
        ("aten::convolution_backward", [OUTPUT, IMAGE, WEIGHT], backward("[False, True, True]"), 388_800),
        ("aten::cudnn_convolution_backward_input", [[], OUTPUT, WEIGHT], [], 388_800),
        ("aten::scaled_dot_product_attention", [QUERY, KEY, KEY], [*blanks(4), "0.", "False"], ATTENTION),
        ("aten::scaled_dot_product_attention", [KEY, KEY, KEY], [*blanks(4), "0.", "True"], ATTENTION),
        (
            "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
            [QUERY, QUERY, KEY, KEY],
            [*blanks(6), "0.", "False"],
            2.5 * ATTENTION,
        ),
        (
            "aten::_flash_attention_forward",
            [[2, 16, 4, 8], [2, 32, 4, 8], [2, 32, 4, 8]],
            [*blanks(7), "0.", "False", "False", "", "", ""],
            ATTENTION,
        ),
    ],
)
def test_counts(op_type, shapes, scalars, flops):
    assert count_flops(op_type, shapes, json.dumps(scalars)) == flops


@pytest.mark.parametrize(
    ("op_type", "shapes", "scalars"),
    [
        ("aten::mm", [[4, 5], [6, 7]], []),
        ("aten::mm", [[], []], []),
        ("aten::mm", None, []),
        ("aten::conv2d", [IMAGE, WEIGHT], []),
        ("aten::conv2d", [IMAGE, WEIGHT], [*blanks(3), STRIDE, "", DILATION, "2"]),
        ("aten::scaled_dot_product_attention", [QUERY, KEY, KEY], [*blanks(4), "0.", "True"]),
        ("aten::_flash_attention_forward", [KEY, KEY, KEY], [*blanks(7), "0.", "True", "False", "", "128", "0"]),
        ("Conv", [IMAGE, WEIGHT], []),
        ("MatMul", [[4, 5]], []),
        ("Gemm", [[4, 5], [1, 5]], []),
    ],
)
def test_nothing_is_guessed(op_type, shapes, scalars):
    assert count_flops(op_type, shapes, json.dumps(scalars)) is None


def tflops(trace, folder, query=""):
    return load(trace.write(folder / "trace.json")).view("node", f"t=aten::mm,MatMul;{query}")["tflops"].item()


def test_the_rate_is_over_all_of_the_calls_kernels_whichever_are_picked(tmp_path):
    trace = Kineto().op("aten::mm", 0, 20, SQUARE).kernel("sgemm", 30, 990, 1).kernel("splitKreduce", 1020, 10, 5)
    expected = pytest.approx(2 * 4096**3 / 1e-3 / 1e12)
    assert tflops(trace, tmp_path) == expected
    assert tflops(trace, tmp_path, "k=splitKreduce") == expected


def test_on_the_cpu_the_rate_is_over_host_time(tmp_path):
    trace = Kineto().op("aten::mm", 0, 1_000_000, SQUARE)
    assert tflops(trace, tmp_path) == pytest.approx(2 * 4096**3 / 1e12)


def test_the_time_of_a_launch_gives_no_rate(tmp_path):
    assert tflops(Kineto().op("aten::mm", 0, 20, SQUARE).call("cudaLaunchKernel", 1, 2), tmp_path) is None
    assert tflops(Ort().node("product", "MatMul", 10, 20, "CUDA", shapes=SQUARE).run(9, 30), tmp_path) is None
