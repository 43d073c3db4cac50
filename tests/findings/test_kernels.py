"""Findings about device work, each on a trace that has the fault and on one that has not."""

import pytest

from tests.support.builder import A100, Kineto
from tests.support.findings import FLOAT_GEMM, busy, launch, then


@pytest.mark.parametrize(
    ("name", "major", "advice"),
    [
        ("NVIDIA A100", 8, "Allow TF32"),
        ("Tesla V100", 7, "Run under torch.autocast"),
        ("Tesla P100", 6, None),
        ("NVIDIA T600", 7, None),
    ],
)
def test_fp32_advice_fits_the_device(summary, name, major, advice):
    found = summary(busy(FLOAT_GEMM, A100 | {"name": name, "computeMajor": major}))
    assert found["fp32-matrix-work"]["advice"].startswith(advice) if advice else found.ids == []


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("cutlass_80_tensorop_s1688gemm_256x64_16x4_tn_align1", "misaligned-products"),
        ("cutlass_80_tensorop_s1688gemm_256x64_16x4_tn_align16", None),
        ("cutlass_80_simt_hgemm_256x128_8x4_nt_align1", None),
        ("void cudnn::ops::nchwToNhwcKernel<float>(int)", "layout-conversion"),
    ],
)
def test_kernels_whose_names_show_a_fault(summary, name, id):
    found = summary(then(busy(), 2000, name))
    assert found.follow(id)[1]["name"].to_list() == [name] if id else found.ids == []


@pytest.mark.parametrize(("prefix", "is_found"), [("elementwise_kernel", True), ("triton_poi_fused_add", False)])
def test_unfused_element_wise_work(summary, prefix, is_found):
    trace = Kineto()
    for number in range(9):
        launch(trace, 10 * number, 1000, f"{prefix}_{number}", starts=5 + 1000 * number)
    assert ("unfused-element-wise" in summary(trace).ids) == is_found


def test_unfused_attention(summary):
    trace = Kineto()
    calls = [
        ("bmm", [[8, 512, 64], [8, 64, 512]]),
        ("_softmax", [[2, 4, 512, 512]]),
        ("bmm", [[8, 512, 512], [8, 512, 64]]),
    ]
    for number, (op, shapes) in enumerate([*calls, ("relu", [[2, 512, 512]])]):
        launch(trace, 10 * number, 50, starts=5 + 50 * number, op=f"aten::{op}", shapes=shapes)
    finding, nodes = summary(trace).follow("unfused-attention")
    assert "75% of GPU time" in finding["finding"] and "scaled_dot_product_attention" in finding["advice"]
    assert len(nodes) == 3
    assert "unfused-attention" not in summary(busy(op="aten::_softmax", shapes=[[8, 512, 512]])).ids


def test_a_big_operator_far_below_its_roof(summary):
    assert "aten::mm reaches only 10%" in summary(busy(shapes=[[1000, 1000]] * 2))["far-below-peak"]["finding"]
    assert summary(busy(shapes=[[2000, 2000]] * 2)).ids == []


@pytest.mark.parametrize("parent", ["annotation", "op"])
def test_graph_replays_under_any_parent(summary, parent):
    trace = getattr(busy(), parent)("decode", 190, 30).call("cudaGraphLaunch", 200, 10)
    for number in range(5):
        trace.kernel(f"fused_{number}", 10_005 + 2000 * number, 2000, "last")
    finding, kernels = summary(trace).follow("replayed-graphs")
    assert finding["finding"].startswith("50% of GPU time") and "--capture" in finding["advice"]
    assert finding["stake_us"] is None and len(kernels) == 5
