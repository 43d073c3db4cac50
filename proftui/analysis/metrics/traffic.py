"""Bytes that one call reads and writes, if it touches each tensor once. None where shapes cannot tell."""

import re
from math import prod
from typing import Any, NamedTuple

import orjson

from proftui.analysis.metrics.flops import COUNTERS, ONNX_CONVOLUTIONS, ONNX_PRODUCTS, onnx_inner_size, product
from proftui.parsers.names import element_bytes

_ELEMENT_WISE = """add sub rsub mul div pow neg abs exp log sqrt rsqrt reciprocal sin cos erf tanh sigmoid relu gelu
    silu mish elu leaky_relu hardtanh hardswish hardsigmoid softplus threshold clamp clamp_min clamp_max minimum maximum
    where masked_fill addcmul addcdiv lerp eq ne lt le gt ge bitwise_and bitwise_or bitwise_not logical_not tril triu
    floor round softmax log_softmax native_dropout fused_dropout"""
_ONNX_ELEMENT_WISE = """Add Sub Mul Div Pow Neg Abs Exp Log Sqrt Erf Tanh Sigmoid Relu LeakyRelu Gelu FastGelu BiasGelu
    QuickGelu HardSigmoid HardSwish Clip Where Softmax LogSoftmax Transpose"""
_COMPARISON = "^aten::(eq|ne|lt|le|gt|ge|logical_not)$"
_BINARY = "^aten::(add|r?sub|mul|div|pow|clamp_m..|m..imum|eq|ne|[lg][te]|bitwise_(and|or))_?$|backward"
_TERNARY = "^aten::(where|masked_fill|addcmul|addcdiv|lerp|clamp)_?$"
_RULES = {
    "broadcast": rf"^aten::_?({'|'.join(_ELEMENT_WISE.split())})(_|_backward(_data)?)?$"
    rf"|^({'|'.join(_ONNX_ELEMENT_WISE.split())})$",
    "like first": r"^aten::_?(native|cudnn|miopen|fused)_(batch|layer|group|rms)_norm(_legit\w*|_backward)?$"
    r"|^\w*(Layer|Batch|Instance|Group|RMS)Normalization$",
    "like all": r"^Concat$",
    # These write little, or have their outputs among their inputs.
    "inputs": r"^aten::(sum|mean|amax|amin|max|min|argmax|argmin|all|any|var|std|var_mean|linalg_vector_norm"
    r"|copy_|fill_|zero_)$|^Reduce[A-Z]\w+$|^Global\w+Pool$|^triton_|rms_?norm|_and_mul$",
}


class _Tensor(NamedTuple):
    shape: list[int]
    size: int
    """Of one element."""
    elements: int
    """Those that are stored, which an expanded tensor has fewer of."""


def rule_for(op_type: str) -> str | None:
    if op_type in COUNTERS:
        return "product"
    return next((rule for rule, pattern in _RULES.items() if re.search(pattern, op_type)), None)


def count_bytes(
    op_type: str, shapes: Any, dtypes: str | None, flops: float | None, output: str | None, strides: Any
) -> float | None:
    try:
        tensors = _tensors(shapes, (dtypes or "").split(", "), strides)
        read, first, rule = sum(each.elements * each.size for each in tensors), tensors[0], rule_for(op_type)
        if rule == "product":
            return _of_product(op_type, tensors, flops, orjson.loads(output or "null")) if flops else None
        if rule == "broadcast":
            if _has_out_argument(op_type, shapes):
                tensors = tensors[:-1]
            return _of_element_wise(op_type, tensors)
        return {"like first": read + prod(first.shape) * first.size, "like all": 2 * read, "inputs": read}[rule or ""]
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError):  # shapes of another signature
        return None


def _has_out_argument(op_type: str, shapes: list[Any]) -> bool:
    """Tell whether the last argument is the `out=` tensor: it comes after all that the operator reads."""
    if not op_type.startswith("aten::"):
        return False
    operands = 3 if re.search(_TERNARY, op_type) else 2 if re.search(_BINARY, op_type) else 1
    return len(shapes) > operands and bool(shapes[-1])


def _of_element_wise(op_type: str, inputs: list[_Tensor]) -> int:
    first = inputs[0]
    if op_type.endswith("_"):
        size = first.size
    elif re.search(_COMPARISON, op_type):
        size = 1
    else:
        size = max(each.size for each in inputs if each.shape or each is first)
    rank = max(len(each.shape) for each in inputs)
    padded = ([1] * (rank - len(each.shape)) + each.shape for each in inputs)
    return sum(each.elements * each.size for each in inputs) + size * prod(map(max, zip(*padded, strict=True)))


def _tensors(shapes: list[Any], dtypes: list[str], strides: Any) -> list[_Tensor]:
    """A list of tensors has no recorded type, and so no known size."""
    strides = strides if isinstance(strides, list) and len(strides) == len(shapes) else [[]] * len(shapes)
    found = []
    for shape, dtype, steps in zip(shapes, dtypes, strides, strict=True):
        if shape and isinstance(shape[0], list):
            raise ValueError
        if size := element_bytes(dtype):
            axes = zip(shape, steps or [1] * len(shape), strict=True)
            found.append(_Tensor(shape, size, prod(length for length, step in axes if step or not length)))
    return found


def _of_product(op_type: str, tensors: list[_Tensor], flops: float, output: list[int] | None) -> float | None:
    first, sizes = tensors[0], [each.elements * each.size for each in tensors]
    if op_type in ONNX_CONVOLUTIONS:
        return sum(sizes) + prod(output or ()) * first.size
    if op_type in ONNX_PRODUCTS:
        if not output or op_type == "MatMulNBits":  # whose bits are not recorded
            return None
        is_quantised = bool(re.search("Integer|Quant|^Q", op_type))
        has_weights = len(tensors) > 1 and len(tensors[1].shape) > 1
        packed = 0 if has_weights else onnx_inner_size(first.shape, output) * output[-1]
        written = 4 if is_quantised and not op_type.startswith("Q") else first.size
        return sum(sizes) + packed * (1 if is_quantised else first.size) + prod(output) * written
    if "attention" in op_type:
        return sum(sizes) + sum(sizes[1:4]) if "backward" in op_type else sum(sizes[:3]) + sizes[0]
    if "conv" in op_type:
        if op_type.endswith("backward"):  # one gradient for the weight, and perhaps one for the input
            forward = 2 * prod(first.shape) * prod(tensors[2].shape[1:])
            return sum(sizes[:3]) + sizes[2] + sizes[1] * (flops > forward)
        if "transpose" in op_type or "backward" in op_type:
            return sum(sizes)  # the output's size is unknown
        return sum(sizes[:3]) + flops // (2 * prod(tensors[1].shape[1:])) * first.size
    adds = int(op_type.removeprefix("aten::").lstrip("_").startswith(("add", "badd")))
    left, right = tensors[adds : adds + 2]
    outputs = product(left.shape, right.shape[::-1] if op_type == "aten::linear" else right.shape)[0]
    written = 4 if op_type == "aten::_int_mm" else max(left.size, 2)
    return sum(sizes[: 2 + adds + (op_type == "aten::linear")]) + outputs * written
