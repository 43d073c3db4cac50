"""TFLOPS, MFU and the other figures that a summary leads with."""

import json

import pytest

from proftui.analysis.query import Request, parse_query
from tests.conftest import CASES, CONSTRUCTED, SAMPLES, load
from tests.support.builder import Kineto

SIZE = 1000
PRODUCT_FLOPS = 2 * SIZE**3
A100_BF16_TFLOPS = 312
STEP_US = 100


def product(trace, start, name="aten::mm", **more):
    trace.op(name, start, 8, [[SIZE, SIZE]] * 2, dtype="c10::BFloat16", **more)
    return trace.kernel("ampere_bf16_gemm", start + 4, 10, launched=start + 1)


def one_step():
    return Kineto().step(0, 0, STEP_US)


@pytest.fixture
def opened(tmp_path):
    return lambda trace, **options: load(trace.write(tmp_path / "trace.json"), **options)


def rates(report):
    return report.view("run").select("tflops", "mfu_percent").row(0)


def overview(report, query=""):
    return report._dataset.overview(Request(parse_query(query)))


def test_an_operator_that_calls_another_counts_once(opened):
    trace = one_step().op("aten::matmul", 9, 12, [[SIZE, SIZE]] * 2, dtype="c10::BFloat16")
    report = opened(product(product(trace, 10), 40))
    tflops = 2 * PRODUCT_FLOPS / STEP_US / 1e6
    assert rates(report) == pytest.approx((tflops, 100 * tflops / A100_BF16_TFLOPS))
    assert overview(report).verdict[:2] == ["100.0 us a step", "40 TFLOPS, 13% MFU"]
    assert overview(report).caveat is None


def test_a_query_changes_no_rate(opened):
    report = opened(product(one_step(), 10))
    assert report.view("run", "t=nothing")["tflops"][0] == rates(report)[0] == 20


def test_two_devices_have_twice_the_peak(opened):
    trace = product(one_step(), 10).kernel("add_kernel", 50, 5, launched=45, device=1)
    assert rates(opened(trace)) == pytest.approx((20, 100 * 20 / (2 * A100_BF16_TFLOPS)))


def test_the_optimizers_products_are_not_the_models(opened):
    trace = product(one_step(), 10).op("autograd::engine::evaluate_function: MmBackward0", 29, 12)
    trace = product(product(trace, 30).annotation("Optimizer.step#Muon.step", 59, 20), 60)
    assert rates(opened(trace))[0] == 40


def test_recomputation_adds_no_operations():
    runs = [load(SAMPLES / "clinic" / f"cpu-recompute.{side}.json.xz").view("run") for side in ("before", "after")]
    before, after = (each["tflops"][0] * each["wall_us"][0] for each in runs)
    assert before == pytest.approx(after, rel=0.01)


@pytest.mark.parametrize(
    ("custom_us", "tflops", "caveat"),
    [
        (5, 20, "The rate counts only 67% of the matrix work, and not for my::product."),
        (30, None, "No MFU: operations can be counted for 25% of the matrix work, and not for my::product."),
    ],
)
def test_matrix_work_that_cannot_be_counted_is_named(opened, custom_us, tflops, caveat):
    report = opened(product(one_step(), 10).op("my::product", 40, 8).kernel("my_gemm", 44, custom_us, launched=41))
    assert (rates(report)[0], overview(report).caveat) == (tflops, caveat)


def test_without_shapes_it_says_how_to_record_them(opened):
    report = opened(one_step().op("aten::mm", 10, 8).kernel("gemm", 14, 10, launched=11))
    assert rates(report) == (None, None)
    assert "record_shapes=True" in overview(report).caveat


def test_a_cpu_has_an_mfu_only_with_its_peak(opened):
    trace = one_step().op("aten::mm", 10, 50, [[SIZE, SIZE]] * 2)
    assert rates(opened(trace)) == (20, None) and "--peak" in overview(opened(trace)).caveat
    assert rates(opened(trace, peak=(80, 100))) == pytest.approx((20, 25))


def test_a_server_has_tokens_a_second():
    report = load(CASES / "vllm-steps.json")
    by_stage = (
        report.view("run")
        .select("stage", "wall_us", "tokens")
        .group_by("stage")
        .sum()
        .sort("wall_us")
        .row(-1, named=True)
    )
    step, rate = overview(report).verdict[:2]
    assert step.endswith(f"a {by_stage['stage']} step")
    assert rate == f"{1e6 * by_stage['tokens'] / by_stage['wall_us']:,.0f} tokens/s"


def test_the_verdict_is_of_the_runs_and_devices_that_the_query_names():
    report = load(CONSTRUCTED / "kineto-training-rank-0.json.gz")
    mean_ms = report.view("run", "run=0,1")["wall_us"].mean() / 1000
    assert overview(report, "run=0,1").verdict[0] == f"{mean_ms:.1f} ms a step"
    assert "peak memory" in overview(report).verdict[-1] and "peak memory" not in overview(report, "dev=5").verdict[-1]


def test_a_summary_and_a_comparison_give_one_true_time(tmp_path):
    def recording(name, times_us):
        trace = json.loads(product(one_step(), 10).text())
        (tmp_path / name).write_text(json.dumps({"proftui": {"version": 1, "unprofiled_us": times_us}, **trace}))
        return tmp_path / name

    old, new = recording("old.json", [900, 80, 80, 110]), recording("new.json", [40, 40, 40, 40])
    assert overview(load(old)).verdict[0] == "90.0 us a step"
    assert load(new, baseline=old).view("summary")["finding"][0].startswith("90.0 to 40.0 us a run with no profiler")


def test_a_recording_leads_with_its_time_without_the_profiler():
    verdict = overview(load(SAMPLES / "slow-training")).verdict
    assert (verdict[0], verdict[2]) == ("140.4 ms a step", "bottleneck: data loading")
