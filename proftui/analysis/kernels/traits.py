"""What a kernel's name says about its arithmetic."""

import re

from proftui.analysis.kernels.names import parse

MISALIGNED = r"(tensorop|wmma)\w*_align1(\D|$)"  # kernels without tensor cores are all align1
LAYOUT_CONVERSION = "(?i)nchw_?(to|2)_?nhwc|nhwc_?(to|2)_?nchw|^batched_transpose_"
FLOAT64 = r"(^|[^a-z])dgem[mv]|_d884gemm|f64f64|^Cijk_A[a-z]+_B[a-z]+_DB?_|<double[,>]"
GENERATED = r"^triton_|fusion|nvfuser"
"""Kernels that a compiler has already fused."""
NEEDS_TENSOR_CORES = r"volta_|turing_|ampere_|hopper_|sm(7|8|9|1\d)\d_|cutlass_(7|8|9)\d_|_MI\d+x\d+"
NEEDS_TF32 = r"ampere_|hopper_|sm(8|9|1\d)\d_"
"""Kernels that were built for a device which has tensor cores, or has them for TF32."""

_OTHER_ARITHMETIC = (
    r"(?i)[tx]f32|f(?:p|loat)?(?:16|8)|half|e4m3|e5m2|int8|double"
    r"|tensor_?op|tensor\d|[whg]mma|s(?:884|1688|16816)"
)
_FP32_FUNCTION = r"(?i)(?<![a-z])(?:sgem[mv]|g?cgemm|scudnn|simt_s[a-z]|f32f32_f32f32)|sp3asmconv\w{0,40}_fp32"
# Tensile's type field: S is single precision, and MX after it means XF32 arithmetic.
_FP32_TENSILE = r"Cijk_A[a-z]+_B[a-z]+_(?:S|SB|SSS)_(?!MX)"
# These never use tensor cores and take their element type as a template argument. Split-K sums and
# Winograd transforms are left out: they are FP32 beside a TF32 product too.
_TYPED_BY_TEMPLATE = r"gemv|gemmSN|gemmk1|grad\w{0,8}_engine|convolve_\w{0,20}engine|conv2d_|conv_depthwise"
_FLOAT_FIRST = r"<(?:(?:int|long|bool|false|true|\(\w+\)\d+|\d+), ?){0,6}float[,>]|I(?:[il]|L[bi]\d+E){0,6}f"


def is_fp32_without_tensor_cores(name: str) -> bool:
    """Whether a gemm or conv kernel's name shows plain FP32 arithmetic. False if it does not say."""
    kernel = parse(name)
    if kernel.function.startswith("Cijk_"):
        return bool(re.match(_FP32_TENSILE, kernel.function + "_"))
    if re.search(_OTHER_ARITHMETIC, f"{kernel.function} {kernel.template}"):
        return False
    if re.search(_FP32_FUNCTION, kernel.function):
        return True
    qualified = "::".join((*kernel.scopes, kernel.function))
    return bool(re.search(_TYPED_BY_TEMPLATE, qualified) and re.match(_FLOAT_FIRST, kernel.template))
