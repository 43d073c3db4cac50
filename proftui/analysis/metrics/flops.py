"""Floating-point operations of one call, from its input shapes. None wherever a guess would be needed."""

from collections.abc import Callable
from math import prod
from typing import Any

import orjson

Shapes = list[list[int]]
ONNX_CONVOLUTIONS = ["Conv", "FusedConv", "NhwcConv", "NhwcFusedConv", "ConvInteger"]
ONNX_PRODUCTS = [
    *("MatMul", "FusedMatMul", "MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "QLinearMatMul"),
    *("MatMulNBits", "Gemm", "FusedGemm", "QGemm", "GemmFastGelu"),
]
NEED_OUTPUT_SHAPE = [*ONNX_CONVOLUTIONS, *ONNX_PRODUCTS]
"""For these, the first output's shape stands in for the scalar arguments."""
BACKWARD_PASSES = 2.5
"""Fused attention's backward pass, in forward passes: two, and a half to compute the scores again."""
RECOMPUTING_ATTENTION = "attention.*_backward$"


def count_flops(op_type: str, shapes: Any, scalars: str | None) -> float | None:
    try:
        return COUNTERS[op_type](shapes, orjson.loads(scalars or "[]")) or None
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError):  # shapes of another signature
        return None


def product(left: list[int], right: list[int]) -> tuple[int, int]:
    """The size of a broadcast matrix product, and the length of its sums."""
    left, right = [1, *left] if len(left) == 1 else left, [*right, 1] if len(right) == 1 else right
    if left[-1] != right[-2]:
        raise ValueError
    pad = [1] * abs(len(left) - len(right))
    batches = zip(reversed(pad + left[:-2]), reversed(pad + right[:-2]), strict=False)
    return prod(map(max, batches)) * left[-2] * right[-1], left[-1]


def _matmul(shapes: Shapes, _: list[str]) -> int:
    outputs, inner = product(shapes[0], shapes[1])
    return 2 * outputs * inner


def _grouped(shapes: Shapes, scalars: list[str]) -> int:
    """A side with no dimension for the groups is shared out among them, so each of its rows is used once."""
    left, right = shapes[:2]
    return _matmul(shapes if len(left) == len(right) else [left[-2:], right[-2:]], scalars)


def _addmm(shapes: Shapes, _: list[str]) -> int:
    outputs, inner = product(shapes[1], shapes[2])
    return 2 * outputs * inner + outputs


def _linear(shapes: Shapes, _: list[str]) -> int:
    outputs, inner = product(shapes[0], shapes[1][::-1])
    return 2 * outputs * inner + (outputs if shapes[2:] and shapes[2] else 0)


def onnx_inner_size(left: list[int], output: list[int]) -> int:
    """The length of a product's sums. The left side may be transposed, and packed weights go unrecorded."""
    if len(left) == 1 or len(output) < len(left) or left[-2] == output[-2]:
        return left[-1]
    if left[-1] != output[-2]:
        raise ValueError
    return left[-2]


def _onnx_product(shapes: Shapes, output: list[Any]) -> int:
    if not output:
        return _matmul(shapes, output)
    return 2 * prod(output) * onnx_inner_size(shapes[0], output)


def _gemm(shapes: Shapes, output: list[Any]) -> int:
    """With no output shape, Gemm may transpose either side, and all readings must agree."""
    has_bias = len(shapes) > 2
    if output:
        return _onnx_product(shapes, output) + prod(output) * (has_bias or len(shapes[-1]) == 1)
    a, b = shapes[:2]
    if not has_bias and 1 in b:  # perhaps the bias: weights that were packed ahead of time go unrecorded
        raise ValueError
    products = {product(x, y) for x in (a, a[::-1]) for y in (b, b[::-1]) if x[-1] == y[-2]}
    ((outputs, inner),) = products
    return 2 * outputs * inner + outputs * has_bias


def _onnx_convolution(shapes: Shapes, output: list[Any]) -> int:
    """The profile has no strides, but it has the output's shape."""
    if len(shapes[1]) != len(output):  # packed weights go unrecorded, and the bias takes their place
        raise ValueError
    return 2 * prod(output) * prod(shapes[1][1:])


def _scalar(text: str) -> Any:
    return orjson.loads(text.lower())


def _convolution(stride: int, padding: int, dilation: int, transposed: int | None = None) -> Callable[..., int]:
    """A counter for a signature with these arguments at these places, after the input and the weight."""

    def count(shapes: Shapes, scalars: list[str]) -> int:
        image, weight = shapes[:2]
        dimensions = len(weight) - 2
        if transposed is not None and _scalar(scalars[transposed]):
            return 2 * prod(image) * prod(weight[1:])
        steps, pads, spreads = ((_scalar(scalars[i]) * dimensions)[:dimensions] for i in (stride, padding, dilation))
        sizes = zip(image[-dimensions:], weight[2:], steps, pads, spreads, strict=True)
        places = prod((size + 2 * pad - spread * (taps - 1) - 1) // step + 1 for size, taps, step, pad, spread in sizes)
        flops: int = 2 * prod(image[: -dimensions - 1]) * places * prod(weight)
        return flops

    return count


def _spreading(source: int, weight: int) -> Callable[..., int]:
    """A convolution that spreads every element of one argument by the weight, whatever the strides are."""

    def count(shapes: Shapes, _: list[str]) -> int:
        if len(shapes[weight]) < 3 or not shapes[source]:
            raise ValueError
        return 2 * prod(shapes[source]) * prod(shapes[weight][1:])

    return count


def _convolution_backward(shapes: Shapes, scalars: list[str]) -> int:
    gradient, image, weight = shapes[:3]
    forward = 2 * prod(image if _scalar(scalars[7]) else gradient) * prod(weight[1:])
    return forward * int(sum(_scalar(scalars[10])[:2]))  # once each for the input's and the weight's gradient


def _attention(
    causal: int, *, first: int = 0, length_axis: int = -2, passes: float = 1, window: int | None = None
) -> Callable[..., int]:
    """Two matrix products; half of them under a causal mask; 2.5 times as much backwards."""

    def count(shapes: Shapes, scalars: list[str]) -> int:
        query, key, value = shapes[first : first + 3]
        is_causal = _scalar(scalars[causal])  # one back end numbers its masks, with 1 for the causal one
        if len(query) != 4 or is_causal not in (False, True) or (is_causal and query[length_axis] != key[length_axis]):
            raise ValueError
        if window is not None and not set(scalars[window : window + 2]) <= {"", "-1"}:  # a sliding window skips some
            raise ValueError
        return (
            round(2 * passes) * prod(query[:-1]) * key[length_axis] * (query[-1] + value[-1]) // (2 if is_causal else 1)
        )

    return count


def _aten(counter: Callable[..., int], *names: str) -> dict[str, Callable[..., int]]:
    return {f"aten::{name}": counter for name in names}


COUNTERS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(ONNX_CONVOLUTIONS, _onnx_convolution),
    **dict.fromkeys(ONNX_PRODUCTS, _onnx_product),
    **dict.fromkeys(("Gemm", "FusedGemm"), _gemm),
    **_aten(_matmul, "mm", "bmm", "matmul", "mv", "_scaled_mm", "_scaled_mm_v2", "_int_mm"),
    **_aten(_grouped, "_grouped_mm", "_scaled_grouped_mm"),
    **_aten(_addmm, "addmm", "baddbmm", "addmv", "_addmm_activation"),
    **_aten(_linear, "linear"),
    **_aten(_convolution(3, 4, 5), "conv1d", "conv2d", "conv3d"),
    **_aten(_convolution(3, 4, 5, transposed=6), "convolution", "_convolution"),
    **_aten(_convolution(3, 2, 4), "cudnn_convolution"),
    **_aten(_convolution(4, 3, 5), "miopen_convolution", "miopen_depthwise_convolution", "mkldnn_convolution"),
    **_aten(_convolution(4, 5, 6), "_conv_depthwise2d"),
    **_aten(_spreading(0, 1), "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"),
    **_aten(_spreading(0, 1), "cudnn_convolution_transpose", "miopen_convolution_transpose"),
    **_aten(_spreading(1, 2), "cudnn_convolution_backward_input"),
    **_aten(_convolution_backward, "convolution_backward"),
    **_aten(_attention(5), "scaled_dot_product_attention"),
    **_aten(_attention(4), "_scaled_dot_product_flash_attention", "_scaled_dot_product_flash_attention_for_cpu"),
    **_aten(_attention(6), "_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention"),
    **_aten(_attention(8, length_axis=-3, window=11), "_flash_attention_forward"),
    **_aten(_attention(9, length_axis=-3, window=13), "_efficient_attention_forward"),
    **_aten(_attention(10), "_cudnn_attention_forward"),
    **_aten(_attention(11, first=1, passes=BACKWARD_PASSES), "_scaled_dot_product_flash_attention_backward"),
    **_aten(_attention(11, first=1, passes=BACKWARD_PASSES), "_scaled_dot_product_efficient_attention_backward"),
    **_aten(_attention(14, first=1, passes=BACKWARD_PASSES), "_scaled_dot_product_cudnn_attention_backward"),
    **_aten(_attention(7, first=1, passes=BACKWARD_PASSES), "_scaled_dot_product_flash_attention_for_cpu_backward"),
    **_aten(_attention(11, first=1, length_axis=-3, passes=BACKWARD_PASSES, window=15), "_flash_attention_backward"),
}
