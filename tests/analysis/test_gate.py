"""`--fail-above`: what it tests, and when it cannot tell."""

import gzip
import shutil
from pathlib import Path

import pytest

from proftui import TraceWarning
from tests.conftest import SAMPLES, load
from tests.support.builder import Kineto, Ort

PASSED, FAILED, CANNOT_TELL = 0, 3, 4
MODEL = ["embedding", "mm", "gelu", "softmax"]


def steps(*lengths_us, kernel_us=100, marked=True, kept_kernels=None, with_launches=True):
    """Each step runs the model's four kernels, and then waits on the host for the rest of its length."""
    trace, start, launched = Kineto(), 0, 0
    for number, length in enumerate(lengths_us):
        if marked:
            trace.step(number, start, length)
        for place, name in enumerate(MODEL):
            time = start + 10 + place * (kernel_us + 10)
            trace.op(f"aten::{name}", time, 8)
            if with_launches:
                trace.call("cudaLaunchKernel", time + 1, 2)
            if kept_kernels is None or launched < kept_kernels:
                trace.kernel(name, time + 5, kernel_us, "last" if with_launches else None)
            launched += 1
        start += length
    return trace


@pytest.fixture
def gate(cli, tmp_path):
    def run(old, new, *options):
        paths = old.write(tmp_path / "old.json"), new.write(tmp_path / "new.json")
        return cli("diff", *paths, "--fail-above", 5, *options)

    return run


@pytest.mark.parametrize("view", ["summary", "type", "node", "run", "critical"])
def test_the_clock_is_tested_whichever_view_is_printed(gate, view):
    outcome = gate(steps(*[1000] * 3), steps(*[3000] * 3), "--view", view)
    assert outcome.status == FAILED
    assert "failed: 1.00 to 3.00 ms a run, 3.0x as slow (+200.0% by the clock; the limit is 5%)" in outcome.err


@pytest.mark.parametrize("options", ["--measure device", "--view kernel", "--view group", "-q t=aten::mm"])
def test_the_selection_is_tested_where_that_is_asked_for(gate, options):
    outcome = gate(steps(*[1000] * 3), steps(*[3000] * 3), *options.split())
    assert outcome.status == PASSED
    assert "passed: " in outcome.err and "the same (+0.0% by device time" in outcome.err


@pytest.mark.parametrize(("new", "status"), [([1000] * 8, PASSED), ([1500] * 4, FAILED)])
def test_runs_that_were_found_are_compared_run_by_run(gate, new, status):
    assert gate(steps(*[1000] * 6, marked=False), steps(*new, marked=False)).status == status


def test_runs_none_means_none(gate, tmp_path):
    outcome = gate(steps(*[1000] * 3), steps(*[1000] * 6), "--runs", "none")
    assert outcome.status == FAILED and "in total" in outcome.err
    assert "run" not in load(tmp_path / "old.json", runs="none").views


def test_a_change_within_noise_cannot_be_told(gate):
    old, new = steps(1000, 700, 1300, 1000), steps(1100, 800, 1400, 1100)
    outcome = gate(old, new)
    assert outcome.status == CANNOT_TELL
    assert "cannot tell: " in outcome.err and "record more runs" in outcome.err
    assert outcome.out  # the table is still written
    assert gate(old, new, "--beyond-noise").status == PASSED


def test_single_runs_fail_with_unknown_noise(gate):
    outcome = gate(steps(1000), steps(1100))
    assert outcome.status == FAILED and "noise is unknown" in outcome.err


def test_the_same_file_cannot_be_told(cli, tmp_path):
    original = SAMPLES / "ort132-cnn-optimized.json"
    copy = shutil.copy(original, tmp_path / "copy.json")
    outcome = cli("diff", original, copy, "--fail-above", 5, "--beyond-noise")
    assert outcome.status == CANNOT_TELL and "cannot tell: the baseline is the same file" in outcome.err
    assert not load(copy, baseline=original).passes(5)


def test_unrelated_traces_cannot_be_told(gate):
    other = Ort().node("a", "Loop", 11, 50).run(10, 60).node("a", "Loop", 81, 50).run(80, 60)
    outcome = gate(steps(*[1000] * 3), other)
    assert outcome.status == CANNOT_TELL and "unrelated" in outcome.err


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_side_that_was_cut_short_cannot_be_told(cli, tmp_path, pack):
    old = steps(*[1000] * 6).write(tmp_path / "old.json")
    whole = pack(steps(*[1000] * 60).text().encode())
    Path(new := tmp_path / "new.json").write_bytes(whole[: len(whole) * 2 // 3])
    outcome = cli("diff", old, new, "--fail-above", 5)
    assert outcome.status == CANNOT_TELL and "cannot tell: the new trace is cut short" in outcome.err


def test_runs_against_none_cannot_be_told(gate):
    assert gate(steps(*[1000] * 8), steps(2000, 2000, marked=False)).status == CANNOT_TELL


def test_a_much_longer_recording_with_no_runs_is_not_passed(gate):
    old, new = (Kineto().op("aten::mm", 0, 100).op("aten::add", start, 100) for start in (100, 300))
    assert "the new recording is 2.0x as long" in gate(old, new).err
    assert [gate(old, new, *options).status for options in ((), ("--measure", "self"))] == [CANNOT_TELL, PASSED]


def test_lost_kernels_are_counted_and_give_no_verdict(gate, tmp_path):
    old, new = steps(*[1000] * 4), steps(*[1000] * 4, kernel_us=150, kept_kernels=6)
    outcome = gate(old, new, "--view", "kernel", "--format", "json")
    assert outcome.status == CANNOT_TELL and "10 of 16 kernel launches have no GPU event" in outcome.err
    assert {row["status"] for row in outcome.rows} == {"uncertain"}
    findings = load(tmp_path / "new.json").view("summary")["finding"].to_list()
    assert findings == ["The kernels of 10 launches are missing."]


def test_launches_that_were_captured_or_still_queued_are_not_lost(tmp_path):
    trace = Kineto().op("aten::mm", 0, 9).kernel("mm", 5, 2000, 1)
    trace.call("cudaStreamBeginCapture", 3000, 2).call("cudaLaunchKernel", 3010, 2).call(
        "cudaStreamEndCapture", 3020, 2
    )
    trace.call("cudaLaunchKernel", 20, 2)
    assert load(trace.write(tmp_path / "trace.json")).warnings == []


def test_operators_without_runtime_calls_give_no_verdict(gate, tmp_path):
    old, new = steps(*[1000] * 4), steps(*[1000] * 4, with_launches=False)
    outcome = gate(old, new, "-q", "t=aten::mm")
    assert outcome.status == CANNOT_TELL and "the launches of all 16 kernels are missing" in outcome.err
    assert gate(old, new, "--view", "kernel").status == PASSED
    with pytest.warns(TraceWarning, match="uncertain"):
        assert set(load(tmp_path / "new.json", baseline=tmp_path / "old.json").view("type")["status"]) == {"uncertain"}
    findings = load(tmp_path / "new.json").view("summary")["finding"].to_list()
    assert len(findings) == 1 and "cannot show the bottleneck" in findings[0]
