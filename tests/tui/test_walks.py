"""Questions, each answered within ten keys of opening. A typed query counts only its `/` and its Enter."""

import re

import polars as pl

from tests.conftest import CASES, load
from tests.support.builder import Kineto
from tests.support.pilot import DIFF, GPU, ORT, ORT_CUDA, RANKS, RECORDING, SNAPSHOT, STACKS, browsing


def test_which_line_should_i_change():
    with browsing(RECORDING) as user:
        assert "train.py:18 in __getitem__" in user.screen
        assert re.search(r"ms +18> +tokens = \[WORDS.index", user.press("enter").screen)


def test_why_did_i_run_out_of_memory():
    with browsing(SNAPSHOT) as user:
        assert "Memory ran out by fragmentation" in user.cursor_line and "expandable_segments" in user.screen
        assert "project/fit.py:41 in step" in user.press("enter").cursor_line
        assert user.press("enter").view == "block" and len(user.table) == 38


def test_why_is_this_training_step_slow():
    with browsing(GPU) as user:
        assert "The DataLoader takes 27% of a step, while the GPU waits" in user.cursor_line
        assert "enumerate(DataLoade" in user.press("enter").cursor_line
        assert len(user.pressed) == 1


def test_which_operator_with_which_shapes_launched_this_kernel():
    with browsing(GPU) as user:
        assert "ampere_bf16" in user.press("4").cursor_line
        user.press("enter")
        assert "aten::addmm" in user.cursor_line and "4096, 8192x1024, 1024x4096" in user.cursor_line
        assert len(user.pressed) == 2


def test_what_fell_back_to_the_cpu_and_what_does_it_cost_after_warm_up():
    with browsing(ORT_CUDA) as user:
        assert "2 nodes fell back to the CPU" in user.screen
        assert "340.0 us per run" in user.row["evidence"]
        user.press("enter")
        assert "/head/NonMaxSuppression" in user.cursor_line and "run=warm" in user.query_line
        assert "6 calls, 1.02 ms" in user.status
        assert len(user.pressed) == 1


def test_a_jobs_timeline_has_a_lane_for_each_rank_and_leads_to_one():
    with browsing(CASES / "process-groups") as user:
        user.press("t")
        assert [row[1:7] for row in user.lines[4:8]] == [f"rank {rank}" for rank in range(4)]
        assert ["waiting" in row for row in user.lines[4:8]] == [True, True, True, False]
        assert "run 0" in user.press("]").status
        assert str(user.press("P z enter").query) == "rank=3;run=0" and "gpu3" in user.screen


def test_a_ranks_row_opens_the_timeline_on_that_rank():
    with browsing(CASES / "process-groups") as user:
        assert user.press("# down t").cursor_line.startswith(">rank 1")
        assert user.press("q down t").cursor_line.startswith(">rank 2")


def test_what_if_on_a_finding_about_the_host_speeds_up_the_host(tmp_path):
    trace = Kineto()
    for start in (0, 1000, 2000):
        trace.step(start // 1000, start, 1000)
        for time in range(start, start + 1000, 100):
            trace.op("aten::add", time, 90).kernel("add_kernel", time + 55, 5, time + 50)
    with browsing(trace.write(tmp_path / "trace.json")) as user:
        assert "waiting for the CPU" in user.cursor_line
        assert "total 2x as fast: mean 1.00 ms → 500.0 us (-50%)" in user.press("W").status


def test_a_change_of_many_times_fits_the_summary(tmp_path):
    old, new = (Kineto().op("aten::mm", 0, time).write(tmp_path / f"{time}.json") for time in (10, 200))
    with browsing("diff", old, new) as user:
        assert "+190.0 us +1900%" in user.screen


def test_what_changed_between_these_two_runs():
    with browsing(*DIFF) as user:
        assert "783.8 to 533.8 us a run, 1.5x as fast" in user.cursor_line
        user.press("2")
        assert "BatchNormalization" in user.cursor_line and "gone" in user.cursor_line
        assert "▼Change ms" in user.lines[3]
        assert len(user.pressed) == 1


def test_which_rank_holds_the_others_up():
    with browsing(*RANKS) as user:
        assert "Rank 1 is the straggler" in user.screen
        assert user.press("#").table.sort("compute_us")["rank"][-1] == 1
        assert "rank 1 of 2" in user.press("down enter").lines[0]
        assert len(user.pressed) == 3


def test_give_me_the_conv_nodes_except_one_as_a_csv():
    unwanted, *others = load(ORT).view("node", query="t=Conv")["name"]
    query = f"t=Conv;n!={unwanted}"
    with browsing(ORT) as user:
        user.press("1 /").type(query).press("enter e enter")
        assert len(user.pressed) - len(query) == 5
    assert pl.read_csv("ort132-cnn-unoptimized-node.csv")["name"].to_list() == others


def test_which_layer_costs_most_forward_and_backward():
    with browsing(STACKS) as user:
        assert "7 layer" in user.lines[1]
        assert "Forward ms" in user.press("7").lines[3] and "Backward ms" in user.lines[3]
        linear = user.table.row(by_predicate=pl.col("layer") == "Linear", named=True)
        assert linear["forward_us"] > 0 and f"{linear['backward_us'] / 1000:,.3f}" in user.screen


def test_is_this_operator_slow_or_just_big():
    with browsing(GPU) as user:
        assert "TFLOPS" in user.press("1").lines[3] and "i info" in user.lines[-1]
        user.press("/").type("t=aten::addmm").press("enter i")
        assert re.search(r"% roof +72\.5", user.screen) and re.search("Bound +compute", user.screen)


def test_what_would_i_win_if_it_were_twice_as_fast():
    with browsing(GPU) as user:
        assert "ampere_bf16" in user.press("4").cursor_line and "W what if" in user.lines[-1]
        assert re.search(r"estimate, device 2x as fast: mean 34.5 ms → 3\d.\d ms", user.press("W").status)


def test_how_long_is_a_decode_step_and_what_is_in_it():
    with browsing(CASES / "vllm-steps.json") as user:
        assert "tokens/s" in user.lines[3] and re.search(r"Decode +6 steps, [\d.]+ [um]s", user.press("G").screen)
        assert "decode" in user.press("8 G").cursor_line
        assert "run=7" in user.press("enter").query_line and user.row["device_us"] > 0
        assert len(user.pressed) == 4
