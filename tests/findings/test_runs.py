"""Findings about how runs differ, each on a trace that has the fault and on one that has not."""

import pytest

from tests.support.builder import Kineto
from tests.support.findings import inference


@pytest.mark.parametrize(
    ("lengths", "slows"),
    [
        (range(1000, 2200, 40), True),
        (range(1000, 2200, 100), False),
        ([1000] * 17 + [2000] * 13, False),
        ([1000, 2000] * 15, False),
    ],
)
def test_runs_that_get_slower(summary, lengths, slows):
    trace = Kineto()
    time = 0
    for number, length in enumerate(lengths):
        trace.step(number, time, length).op("aten::mm", time, 900).op("aten::cat", time + 900, length - 900)
        time += length
    found = summary(trace)
    assert ("slowing-runs" in found.ids) == slows
    assert any("aten::cat grows most, by 800.0 us per step" in row["evidence"] for row in found.rows) == slows


def test_a_run_that_recompiles_keeps_its_inputs_and_is_told_once(summary):
    trace = Kineto()
    time = 0
    for number in range(8):
        extra = 50_000 if number == 4 else 0
        shapes = [[8 + number // 4, 8], [8, 8]]
        trace.step(number, time, 1000 + extra).op("aten::mm", time + extra + 1, 998, shapes)
        if extra:
            trace.annotation("_compile.compile_inner (dynamo_timed)", time, extra).op("aten::linear", time, 9, shapes)
        time += 1000 + extra
    found = summary(trace)
    assert found.report.view("run")["shapes", "note"].row(4) == ("[[9,8],[8,8]]", "slow outlier")
    assert found.ids == ["compiling"]


def test_warm_up_is_left_out_of_the_other_findings(summary):
    trace = inference(("Conv", "CPU"), lengths=(5000, 1000, 1000, 3000, 1000))
    found = summary(trace)
    assert found.follow("warm-up")[1]["total_us"].sum() == 5000
    outlier, path = found.follow("slow-runs")
    assert (outlier["stake_us"], path["total_us"].sum()) == (2000 / 4, 3000)
    assert summary(trace, "run=warm;run!=3").ids == []


@pytest.mark.parametrize(("every", "named"), [(4, True), (1, False)])
def test_slow_runs_name_a_range_that_other_runs_lack(summary, every, named):
    trace = Kineto()
    time = 0
    for number in range(12):
        extra = 2000 if number % 4 == 3 else 0
        trace.step(number, time, 1000 + extra).op("aten::mm", time + 1, 990)
        if (number + 1) % every == 0:
            trace.annotation("eval", time + 992, 5 + extra).op("aten::mm", time + 993, 3 + extra)
        time += 1000 + extra
    finding, rows = summary(trace).follow("slow-runs")
    assert finding["finding"].startswith("3 of 12 steps took far longer")
    assert ("mostly in eval" in finding["finding"], "only 3 of 12 steps" in finding["evidence"]) == (named, named)
    assert (rows["name"].to_list() == ["eval"] * 3) == named


@pytest.mark.parametrize(
    ("kept", "grows"),
    [
        ((1, 2, 3, 4), True),
        ((1, 1, 2, 2, 3, 3, 4, 4), True),
        ((1, 3, 3, 3), False),
        ((1, 2, 3, 4, 4, 4, 4, 4), False),
        ((1, 2, 3, 1, 2, 3, 4), False),
    ],
)
def test_memory_that_grows_with_each_run(summary, kept, grows):
    trace = Kineto()
    for number, held in enumerate(kept):
        start = 100 * number
        trace.step(number, start, 100).op("aten::mm", start + 1, 98).memory(start + 5, 8, held * 10**7)
    found = summary(trace)
    assert ("growing-memory" in found.ids) == grows
    assert not grows or "Memory on cuda:0 grows by 10.0 MB" in found["growing-memory"]["finding"]
