"""Findings about what keeps the CPU from running ahead of the GPU."""

import pytest

from tests.support.builder import Kineto
from tests.support.findings import HALF_GEMM, launch

DOWNLOAD = "Memcpy DtoH (Device -> Pinned)"
UPLOAD = "Memcpy HtoD (Pinned -> Device)"


@pytest.mark.parametrize(("launch_us", "is_found"), [(310, True), (5, False)])
def test_launches_that_wait_for_their_kernels(summary, launch_us, is_found):
    trace = Kineto()
    for number in range(40):
        start = 500 * number
        trace.op("aten::mm", start, 490).call("cudaLaunchKernel", start + 170, launch_us)
        trace.kernel(HALF_GEMM, start + 176, 300, "last")
    found = summary(trace)
    assert ("blocking-launches" in found.ids) == is_found
    if is_found:
        assert "CUDA_LAUNCH_BLOCKING" in found["blocking-launches"]["advice"]
        assert found["blocking-launches"]["stake_percent"] == pytest.approx(38, abs=4)


def waiting_in(operator, shapes, copy, host_us=150, work_us=300):
    """Build a loop in which the CPU works, launches some work, and then waits for it in an operator."""
    trace = Kineto()
    for number in range(20):
        start = (host_us + work_us + 30) * number
        trace.op("aten::view", start, host_us)
        start += host_us
        launch(trace, start, work_us).op(operator, start + 6, work_us + 20, shapes)
        trace.kernel(copy, start + work_us + 6, 2, start + 8, cat="gpu_memcpy", bytes=4)
        trace.call("cudaStreamSynchronize", start + 12, work_us)
    return trace


@pytest.mark.parametrize(
    ("operator", "shapes", "copy", "reason"),
    [
        ("aten::item", [[]], DOWNLOAD, ".item()"),
        ("aten::is_nonzero", [[]], DOWNLOAD, "a test of a tensor's value"),
        ("aten::index", [[64, 8]], DOWNLOAD, "indexing with a boolean mask"),
        ("aten::to", [[]], UPLOAD, "a tensor made from a Python number"),
        ("aten::to", [[64, 8]], UPLOAD, "a copy to the GPU"),
        ("aten::to", [[64, 8]], DOWNLOAD, "a copy to the CPU"),
    ],
)
def test_the_operator_that_synchronises_is_named(summary, operator, shapes, copy, reason):
    finding = summary(waiting_in(operator, shapes, copy))["blocking-calls"]
    assert finding["finding"] == f"The CPU keeps waiting for the GPU, because of {reason}."
    assert ("non_blocking" in finding["advice"]) == (reason == "a copy to the GPU")


def test_waiting_costs_nothing_if_the_cpu_has_nothing_to_do(summary):
    assert "blocking-calls" not in summary(waiting_in("aten::item", [[]], DOWNLOAD, host_us=1, work_us=3000)).ids
