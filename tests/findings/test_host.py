"""Findings about the host's time, each on a trace that has the fault and on one that has not."""

import pytest

from proftui import TraceWarning
from tests.support.builder import PID, Kineto
from tests.support.findings import HALF_GEMM, LOADER, busy, launch, stalling


def test_the_data_loader(summary):
    finding, fetches = summary(stalling(LOADER)).follow("data-loading")
    assert finding["finding"] == "The DataLoader takes 40% of a step, while the GPU waits."
    assert fetches["total_us"].sum() == 4 * 3980
    assert summary(busy().annotation(LOADER, 200, 9000)).ids == []


def test_time_outside_operators_is_named(summary):
    finding = summary(stalling("log metrics"))["untraced-code"]
    assert "in log metrics, while the GPU waits" in finding["finding"]
    assert finding["stake_us"] == pytest.approx(4000, rel=0.01)
    finding, tree = summary(stalling("wandb/run.py(9): log", "frame")).follow("untraced-code")
    assert "in wandb/run.py(9): log" in finding["finding"] and "wandb/run.py(9): log" in tree["name"]
    assert "stacks slows the CPU" in finding["evidence"]


def test_time_outside_operators_is_not_all_put_down_to_a_range_with_half_of_it(summary):
    trace = Kineto().step(0, 0, 11_000).annotation("load", 0, 5500).op("aten::mm", 5500, 1000)
    finding = summary(trace.annotation("log", 6500, 4500))["untraced-code"]
    assert finding["finding"] == "91% of a step is spent outside any operator."
    assert "load takes 55% and log takes 45%" in finding["evidence"]


def test_work_in_a_thread_pool_is_not_called_untraced(summary, cli, tmp_path):
    trace = Kineto().step(0, 0, 10_000).op("aten::empty", 0, 500).op("aten::mm", 1000, 9000, tid=PID + 1)
    found = summary(trace)
    assert found.ids == ["other-threads"] and "90% of a step" in found["other-threads"]["finding"]
    assert "other threads 90%, operators 5.0%, outside operators 5.0%" in cli(tmp_path / "trace.json").out
    with pytest.warns(TraceWarning, match="follows only one"):
        assert found.report.view("run", "t=aten::mm", what_if=2)["predicted_us"].to_list() == [None]


def test_python_that_waits_for_results_is_not_told_to_be_cheaper(summary):
    found = summary(stalling("api.py:3154 block_until_ready", "frame"))
    assert found.ids == ["waiting-for-results"] and found["waiting-for-results"]["stake_us"] is None


def test_the_longest_slow_call_counts_what_it_calls(summary):
    trace = busy().op("aten::empty", 11_000, 90_000).call("cudaDeviceGetStreamPriorityRange", 11_001, 85_000)
    finding, rows = summary(trace.call("cudaFree", 102_000, 10_000)).follow("first-calls")
    assert "the longest is aten::empty, with 90.0 ms" in finding["evidence"] and rows["total_us"].sum() == 100_000


def test_recompiling(summary):
    finding = summary(stalling("_compile.compile_inner (dynamo_timed)"))["compiling"]
    assert finding["finding"].startswith("Recompiling takes 40%") and "4 of 4 steps" in finding["evidence"]


def test_a_host_that_is_blocked_while_the_gpu_idles_is_not_told_to_hurry(summary):
    found = summary(stalling("cudaEventSynchronize", "call"))
    assert found.ids == ["unexplained-wait"] and found["unexplained-wait"]["stake_us"] is None


def test_slow_first_calls_are_called_that(summary):
    trace = Kineto().op("aten::mm", 0, 9000).call("cudaFree", 10, 8000)
    finding, calls = summary(launch(trace, 9100, 1000)).follow("first-calls")
    assert "Inside one, cudaFree takes 8.00 ms" in finding["evidence"] and "warm-up" in finding["advice"]
    assert calls["total_us"].max() == 9000


def test_allocating_in_every_step_is_no_first_call(summary):
    assert summary(stalling("cudaMalloc", "call")).ids == ["allocating"]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_host_that_launches_too_slowly(summary, is_compiled):
    trace = Kineto().step(0, 0, 1000)
    for number in range(20):
        launch(trace, 50 * number, 5, op="triton_poi_fused_0" if is_compiled else "aten::mm")
    found = summary(trace)
    assert found.ids == ["launch-overhead"] and "idles for 90% of a step" in found["launch-overhead"]["finding"]
    assert ("torch.compile" in found["launch-overhead"]["advice"]) != is_compiled


def test_tiny_kernels_that_keep_the_gpu_busy_are_fine(summary):
    trace = Kineto()
    for number in range(40):
        launch(trace, 5 * number, 5)
    assert summary(trace).ids == []


@pytest.mark.parametrize(("gap_us", "id"), [(3, "short-kernels"), (900, "unexplained-delay")])
def test_idling_with_work_queued_is_not_put_down_to_the_host(summary, gap_us, id):
    trace = Kineto()
    for number in range(100):
        launch(trace, 5 * number, 5, starts=5 + (5 + gap_us) * number)
    found = summary(trace)
    assert found.ids == [id] and len(found.follow(id)[1])


def test_idling_without_host_events_has_no_cause(summary):
    trace = Kineto()
    for number in range(10):
        trace.kernel(HALF_GEMM, 100 * number, 50)
    finding, gaps = summary(trace).follow("unexplained-idle")
    assert "47%" in finding["finding"] and "Record the CPU's calls" in finding["advice"]
    assert gaps["total_us"].sum() == 450


def test_blocking_calls(summary):
    trace = Kineto()
    for number in range(20):
        launch(trace, 1080 * number, 1000).call("cudaStreamSynchronize", 1080 * number + 10, 997)
    finding, calls = summary(trace).follow("blocking-calls")
    assert finding["stake_percent"] == pytest.approx(100 * 80 / 1080, rel=0.1) and len(calls) == 20
    assert summary(busy().call("cudaDeviceSynchronize", 200, 9810)).ids == []
