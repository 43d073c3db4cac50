"""Screens that could be misread: each must say what tells its rows or figures apart."""

import re

from proftui.tui.widgets.names import fit_names
from tests.support.builder import Kineto
from tests.support.pilot import DIFF, ORT, ORT_CUDA, RANKS, browsing


def test_a_providers_share_stands_beside_the_time_that_it_is_a_share_of():
    with browsing(ORT_CUDA) as user:
        assert re.search(r"CPU +0\.000 +2\.720 .*CPU fallback +0\.0", user.press("escape : p r o enter").screen)


def test_a_finding_about_the_host_opens_by_the_time_that_it_names():
    with browsing(ORT_CUDA) as user:
        assert "68.0 us per run" in user.press("down down").row["evidence"]
        assert "6 calls, 240.0 us (10% of scope)" in user.press("enter").status


def test_a_comparisons_details_leave_out_warm_up_as_its_figures_do():
    with browsing(*DIFF) as user:
        assert re.match(r">MaxPool .* uncertain", user.press("2 down down").cursor_line)
        assert "us a run, 1.5x as fast" in user.status
        assert re.findall(r"(\d+) calls on", user.press("i").screen) == ["4"] * 4
        assert "uncertain: within noise" in user.screen


def test_an_exclusion_that_excludes_nothing_says_so():
    with browsing(ORT) as user:
        assert "n!=block.0 excludes nothing" in user.press("1").filter("t=Conv;n!=block.0").status
    with browsing(ORT) as user:
        assert "excludes nothing" not in user.press("1").filter("t=Conv;n!=*block.0*").status


def test_leaving_out_a_warm_up_that_is_not_there_says_so(tmp_path):
    trace = Kineto()
    for step in range(3):
        trace.step(step, 100 * step, 90).op("aten::mm", 100 * step + 1, 50)
    with browsing(trace.write(tmp_path / "even.json")) as user:
        assert "No run stands out as warm-up" in user.press("2 [").status
    with browsing(ORT) as user:
        assert "No run stands out" not in user.press("2 [").status


def test_the_straggler_finding_opens_on_the_straggler():
    with browsing(*RANKS) as user:
        assert "Rank 1 is the straggler" in user.cursor_line
        assert re.match(r"> +1 .*straggler", user.press("enter").cursor_line)


def test_kernels_that_share_a_short_name_are_told_apart(tmp_path):
    trace = Kineto().kernel("void rope<half, 2>(int)", 10, 9).kernel("void rope<float, 2>(int)", 30, 5)
    with browsing(trace.kernel("gemm", 50, 1).write(tmp_path / "trace.json")) as user:
        assert "rope <half>" in user.screen
        assert "rope <half>" in user.press("4").cursor_line and "rope <float>" in user.screen
        assert user.table["short_name"].to_list() == ["rope", "rope", "gemm"]


def test_names_are_not_cut_to_look_the_same():
    names = [f"sm80_xmma_gemm_f32f32_{layout}_n_tilesize64" for layout in ("tn", "nn", "tn")]
    cut = ["sm80…tn_n_tilesize64", "sm80…nn_n_tilesize64", "sm80…tn_n_tilesize64", "short".ljust(20)]
    assert fit_names([*names, "short"], 20) == cut


def test_a_ranking_with_no_rows_has_no_heading():
    with browsing(*DIFF) as user:
        assert "Operators: change, % of base" in user.screen
    with browsing("diff", ORT, ORT) as user:
        assert "is the same" in user.screen and "Operators" not in user.screen
