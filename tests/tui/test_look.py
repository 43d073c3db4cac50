"""The first screen, the tabs, the timeline's opening, and the absence of noise."""

import re
from pathlib import Path

import pytest

from proftui.analysis.views.registry import QUESTIONS, VIEW_NAMES
from proftui.formatting import format_progress
from tests.conftest import CASES
from tests.support.pilot import GPU, ORT, RANKS, RECORDING, STACKS, WIDE, browsing


def test_the_verdict_and_three_findings_fit_a_small_terminal():
    with browsing(RECORDING) as user:
        assert "140.4 ms a step · 8.97 GFLOPS · bottleneck: data loading" in user.lines[3]
        for row in user.table.head(3).to_dicts():
            assert row["finding"][:40] in user.screen and row["source"] in user.screen
            assert row["advice"][:50] in user.screen and f"{row['stake_percent']:.0f}%" in user.screen


def test_the_summary_scrolls_through_the_rankings_to_its_last_row():
    with browsing(RECORDING) as user:
        assert "Operators by self time" in user.press("G").screen and "The bottleneck is" in user.cursor_line
        assert "140.4 ms a step" in user.press("g").screen


def test_a_summary_of_one_row_scrolls_too():
    with browsing(CASES / "vllm-steps.json") as user:
        assert user.model.length == 1 and "Decode" not in user.screen
        assert "Decode" in user.press("down").screen and "tokens/s" in user.press("up").screen


def test_no_timeline_stands_under_the_summary():
    with browsing(GPU, size=WIDE) as user:
        assert "gpu0 s7" not in user.screen and "gpu0 s7" in user.press("2").screen


@pytest.mark.parametrize("size", [(80, 24), WIDE])
def test_the_tabs_never_move(size):
    with browsing(GPU, size=size) as user:
        rows = {user.press(keys).lines[1].partition(": more")[0] for keys in ("1", "C", "9", "t", "0")}
        assert [row.split()[1::2] for row in rows] == [["summary", "node", "type", "step", "timeline", "kernel"]]


def test_the_menu_has_every_view_under_a_question():
    assert sorted(name for names in QUESTIONS.values() for name in names) == sorted([*VIEW_NAMES, "timeline"])
    with browsing(GPU) as user:
        assert "What should I change?" in user.press(":").screen and "summary" in user.cursor_line
        assert user.press("down down enter").view == "type"


def test_a_view_says_what_its_rows_are():
    with browsing(GPU) as user:
        assert "Single calls" in user.press("3").query_line and "Steps" in user.press("8").query_line


@pytest.mark.parametrize("keys", ["4 t", "shift+tab shift+tab"])
def test_the_timeline_opens_on_one_whole_step(keys):
    with browsing(GPU) as user:
        runs = user.press("8").table.select("start_us", "wall_us").rows()
        start, end = user.press(f"0 {keys}").model.viewport.window
        inside = [wall for begin, wall in runs if start <= 1000 * begin and 1000 * (begin + wall) <= end]
        assert len(inside) == 1 and end - start < 1200 * inside[0]
        labels = [row[1:].split()[0] for row in user.lines[4:20] if row[1].isalpha()]
        assert labels[:3] == ["runs", "main", "gpu0"]
        assert "█ matrix work  █ compute" in user.screen


def test_details_leave_out_the_profilers_bookkeeping():
    with browsing(RECORDING, size=(120, 60)) as user:
        screen = user.press("3").filter("t=aten::add").press("i").screen
        assert "Input Dims" in screen and not re.search(r"Ev Idx|External id|\[\],\[\]|, ,", screen)


def test_a_small_job_has_a_size_while_it_loads():
    assert format_progress(120_000, 480_000, 0) == "120.0 kB of 480.0 kB"


@pytest.mark.parametrize(
    ("keys", "query", "following"), [("p", None, "L"), ("", "~forward", "2"), ("", "kind=module", "1")]
)
def test_a_filter_set_in_the_tree_does_not_empty_the_next_view(keys, query, following):
    with browsing(STACKS) as user:
        user.press(f"6 {keys}")
        assert (user.filter(query) if query else user).model.length
        assert user.press(following).model.length


def test_a_frame_named_in_the_tree_becomes_what_lies_in_it():
    with browsing(RECORDING) as user:
        user.press("6").filter("~log_weights").press("2")
        assert str(user.query) == "in~log_weights" and user.table["op_type"][0] == "aten::median"


@pytest.mark.parametrize("argv", [(ORT,), RANKS])
def test_the_summary_exports_a_page(argv):
    with browsing(*argv) as user:
        assert "a report of one page" in user.press("e").screen and "Parquet" in user.screen
        assert "Wrote the report" in user.press("enter").status
        user.press("e down left enter")
    assert {path.suffix for path in Path().glob("*-report.*") if "What to change" in path.read_text()} == {
        ".html",
        ".md",
    }
