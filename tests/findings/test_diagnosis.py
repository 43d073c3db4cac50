"""What holds for every finding: its stake, its rank, its rows, and the line that closes the list."""

import pytest

from proftui.analysis.findings.checks import CHECKS
from tests.conftest import CONSTRUCTED, SAMPLES
from tests.support.builder import Kineto
from tests.support.findings import FLOAT_GEMM, HALF_GEMM, LOADER, Summary, busy, launch, stalling


def test_where_nothing_fires_it_says_the_bottleneck_and_what_was_not_checked(summary):
    (row,) = summary(busy()).rows
    assert row["finding"].startswith("Nothing large to fix was found. The bottleneck is GPU kernels")
    assert HALF_GEMM in row["evidence"] and "record_shapes=True" in row["advice"]
    assert (row["kind"], row["stake_us"]) == ("context", None)
    assert summary(busy(), "t=nothing")["bottleneck"]["finding"] == "Nothing matches the query."
    assert "idle time" in Summary(CONSTRUCTED / "trtexec-profile.json")["bottleneck"]["advice"]
    assert "ProfilerActivity.CUDA" in summary(Kineto().op("aten::cudnn_convolution", 0, 5))["missing-device"]["advice"]


def test_a_large_finding_is_not_followed_by_an_all_clear(summary):
    assert "Nothing large" not in summary(stalling(LOADER))["bottleneck"]["finding"]


def test_a_stake_is_of_one_run(summary):
    finding = summary(stalling(LOADER))["data-loading"]
    assert (finding["stake_us"], finding["stake_percent"]) == (3980, pytest.approx(39.8))


def test_a_stake_is_no_more_than_there_is_to_win_and_says_what_comes_next(summary):
    trace = Kineto()
    for number in range(6):  # the loader takes 8 ms, and the device works for 6 of those
        trace.step(number, 8000 * number, 8000).annotation(LOADER, 8000 * number + 10, 7980)
        launch(trace, 8000 * number, 6000)
    finding = summary(trace)["data-loading"]
    assert finding["stake_us"] == pytest.approx(2000, rel=0.01)
    assert finding["evidence"].endswith("Once it is fixed, the GPU is the bottleneck.")


def test_time_is_claimed_once(summary):
    """The loader's time has no operators either, and the GPU idles in it."""
    assert summary(stalling(LOADER)).ids == ["data-loading"]


def test_what_is_off_the_path_comes_last_and_wins_nothing_yet(summary):
    trace = Kineto().step(0, 0, 20_000).annotation(LOADER, 20, 19_000)
    found = summary(launch(trace, 1, 5000, FLOAT_GEMM))
    assert found.ids == ["data-loading", "fp32-matrix-work"]
    assert found["fp32-matrix-work"]["stake_us"] == 0 and "overlaps" in found["fp32-matrix-work"]["evidence"]


def test_a_findings_rows_leave_out_work_from_before_the_recording(summary):
    name = "nchwToNhwcKernel"
    trace = Kineto().step(0, 0, 3000)
    trace.correlation = 100
    launch(trace.add("kernel", name, 1, 700, 0, 7, correlation=5, device=0, stream=7), 800, 2000, name)
    finding, rows = summary(trace).follow("layout-conversion")
    assert "2.00 ms, with 1 kernel" in finding["evidence"] and rows["total_us"].to_list() == [2000]


def test_findings_are_ranked_by_their_stake():
    rows = Summary(CONSTRUCTED / "kineto-training-rank-0.json.gz").rows
    stakes = [row["stake_us"] for row in rows if row["stake_us"]]
    assert len(stakes) > 1 and stakes == sorted(stakes, reverse=True)


def test_every_check_has_an_id_of_its_own_in_the_manual():
    ids = [check.id for check in CHECKS]
    manual = (SAMPLES.parents[1] / "docs/findings.md").read_text()
    assert len(set(ids)) == len(ids)
    assert [id for id in ids if f"`{id}`" not in manual] == []
