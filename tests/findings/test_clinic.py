"""Recordings of a workload with a fault, and with that fault mended."""

from pathlib import Path

import pytest

from tests.support.findings import Summary

CLINIC = Path(__file__).parents[1] / "samples" / "clinic"


@pytest.mark.parametrize(
    ("pair", "id", "true_win", "advice"),
    [
        ("cpu-anomaly", "anomaly-detection", 64, "set_detect_anomaly"),
        ("cpu-embedding", "dense-embedding", 78, "sparse=True"),
        ("cpu-no-cache", "no-kv-cache", 66, "use_cache=True"),
        ("cpu-recompute", "recomputation", 27, "costs memory"),
        ("onnx-constant", "constants", None, "disable_quant_qdq"),
        ("onnx-threads", "too-many-threads", None, "intra_op_num_threads = 2"),
        ("onnx-unoptimised", "unoptimised-graph", 11, "ORT_ENABLE_ALL"),
        ("onnx-unrolled", "small-calls", 91, "whole batch"),
    ],
)
def test_the_first_finding_is_the_fault_and_the_fix_removes_it(pair, id, true_win, advice):
    before = Summary(CLINIC / f"{pair}.before.json.xz")
    finding, rows = before.follow(id)
    assert before.ids[0] == id
    assert advice in finding["advice"]
    assert len(rows)
    if true_win is not None:
        assert finding["stake_percent"] == pytest.approx(true_win, abs=20)
    assert id not in Summary(CLINIC / f"{pair}.after.json.xz").ids


def test_what_too_many_threads_cost_is_not_guessed():
    assert Summary(CLINIC / "onnx-threads.before.json.xz")["too-many-threads"]["stake_us"] is None
