"""Every declared key, pressed in the app."""

import re
from pathlib import Path

import pytest

from proftui.tui.app import ProftuiApp
from proftui.tui.screens.help import help_entries
from proftui.tui.widgets.bindings import declared
from tests.conftest import SAMPLES
from tests.support.builder import Kineto
from tests.support.pilot import (
    GPU,
    KEY_OWNERS,
    ORT,
    RANKS,
    RECORDING,
    SNAPSHOT,
    STACKS,
    TOTALS,
    WIDE,
    User,
    browsing,
    keys_of,
)

SCENARIOS = []
ANYWHERE, TABLE, TREE, FLAME = "Anywhere", "In a table", "In the tree", "In the flame graph"
TIMELINE, SIDE_PANES, DETAILS = "In the timeline", "Side panes", "In the details"
ACTIONS = {
    (owner.HELP_TITLE, key): (owner, binding.action)
    for owner in KEY_OWNERS
    for binding in declared(owner)
    for key in keys_of(binding)
}


def covers(where, names):
    """Declares the keys that a scenario checks. The test fails unless they really reached their actions."""

    def declare(scenario):
        SCENARIOS.append(pytest.param(scenario, {(where, name) for name in names.split()}, id=scenario.__name__))

    return declare


@covers(TABLE, "up down k j pageup pagedown ctrl+u ctrl+d g G home end")
def the_cursor_moves():
    with browsing(GPU) as user:
        last = len(user.press("3").table) - 1
        moves = {"up": 0, "down": 1, "j": 2, "k": 1, "pagedown": 19, "ctrl+d": 28, "ctrl+u": 19, "pageup": 1}
        for key, row in (moves | {"G": last, "g": 0, "end": last, "home": 0}).items():
            assert f"row {row + 1:,}/" in user.press(key).status
            assert user.table["name"][row][-8:] in user.cursor_line


@covers(TABLE, "left right h l")
def hidden_columns_scroll_into_sight():
    with browsing(GPU) as user:
        first = user.press("2").lines[3]
        assert "Calls" in first and "P95 us" not in first
        assert "P95 us" in user.press("right l right l right").lines[3]
        assert user.press("left h left h left").lines[3] == first


@covers(TABLE, "< > r")
def the_order_changes():
    with browsing(GPU) as user:
        assert "▼Calls" in user.press("2 <").lines[3]
        assert "cudaLaunchKernel" in user.cursor_line
        assert "▲Calls" in user.press("r").lines[3]
        assert user.table["count"].is_sorted()
        assert "▼Device ms" in user.press(">").lines[3]
        assert "aten::addmm" in user.cursor_line


@covers(TABLE, "enter")
def enter_drills_to_one_event_and_its_details():
    with browsing(GPU) as user:
        user.press("2")
        assert [user.press("enter").view for _ in range(3)] == ["node", "step", "kernel"]
        assert "ampere_bf16" in user.cursor_line and "Shapes" in user.screen
        user.press("q q q 5")
        assert [user.press("enter").view for _ in range(2)] == ["kernel", "node"]
    with browsing(ORT) as user:
        assert "Arguments" in user.press("3 enter").screen


@covers(ANYWHERE, "escape backspace q")
def back_restores_the_cursor_and_the_order():
    with browsing(GPU) as user:
        before = user.press("2 < down down").screen
        for key in ("escape", "backspace", "q"):
            assert user.press("enter").screen != before
            assert user.press(key).screen == before
        assert not user.filter("t=aten::mm").press("escape").query
        assert not user.press("escape backspace").has_quit
        assert user.press("q").has_quit


@covers(ANYWHERE, "0 1 2 3 4 5 6 7 8 9 # C tab shift+tab : /")
def views_switch_and_the_query_carries_over():
    with browsing(GPU) as user:
        user.filter("t=aten::addmm")
        views = [user.press(key).view for key in "12345689C0"]
        assert views == ["node", "type", "step", "kernel", "group", "tree", "run", "critical", "collective", "summary"]
        tabs = [user.press("tab").view for _ in range(6)]
        assert tabs == ["node", "type", "step", "timeline", "kernel", "summary"]
        assert user.press("9 shift+tab").view == "kernel"
        assert user.press(": g p u enter").view == "gpu"
        assert "t=aten::addmm" in user.query_line
    with browsing(ORT) as user:
        assert "No kernel view" in user.press("4").status
        assert user.view == "summary"
        assert [user.press(key).view for key in "6789"] == ["tree", "layer", "run", "critical"]
        assert "open their folder" in user.press("#").status
    with browsing(*RANKS) as user:
        assert user.press("#").view == "rank"


@covers(ANYWHERE, "m [ ]")
def the_measure_and_the_run_step_round():
    with browsing(GPU) as user:
        assert "by device time" in user.press("2").query_line
        for measure in ("self", "total", "device"):
            assert f"by {measure} time" in user.press("m").query_line
            assert f"▼{measure.title()} ms" in user.lines[3]
        scopes = [str(user.press(key).query) for key in "]]][[["]
        assert scopes == ["", "run=0", "run=1", "run=0", "", "run=warm"]
        assert "120" in user.cursor_line and "of scope" in user.status
        assert "only one measure" in user.press("4 m").status


@covers(DETAILS, "up down k j pageup pagedown")
def full_details_scroll():
    with browsing(GPU, size=(80, 14)) as user:
        top = user.press("4 i").screen
        assert "Calls" in top and "more lines" in top
        for forth, back in (("down", "up"), ("j", "k"), ("pagedown", "pageup")):
            assert "ampere" not in user.press(forth).lines[3]
            assert user.press(back).screen == top


@covers(SIDE_PANES, "i I J K")
def side_panes_follow_scroll_and_hide():
    with browsing(GPU, size=(160, 36)) as user:
        assert "aten::addmm" in user.press("4").screen
        beside = user.press("down").screen
        assert "aten::mm" in beside and "aten::addmm" not in beside
        assert user.press("J").screen != beside
        assert user.press("K").screen == beside
        assert "Total ms" not in user.press("i").screen and "Launched by" in user.screen
        assert user.press("i").screen == beside
        assert "Launched by" not in user.press("I").screen
        assert user.press("I").screen == beside


@covers(ANYWHERE, "e y c ! ?")
def dialogs_open_and_rows_are_copied():
    with browsing(SAMPLES / "damaged" / "kineto-truncated.json") as user:
        assert "warning" in user.lines[0]
        assert user.dataset.warnings[0][:30] in user.press("!").screen
        assert "drill down" in user.press("escape ?").screen
        assert user.press("G").until(lambda: "run=warm" in user.screen)
        headings, row = user.press("escape 2 y").app.clipboard.splitlines()
        assert headings.split("\t") == user.table.columns and row.startswith(user.table["op_type"][0])
        assert user.press("c").app.clipboard.endswith("--view type")
        user.press("escape e enter")
        assert Path("kineto-truncated-type.csv").exists()


@covers(TREE, "left right h l space x p")
def the_tree_folds():
    with browsing(GPU) as user:
        unfolded = user.press("6").model.length
        for fold, unfold in (("left", "right"), ("h", "l"), ("space", "space")):
            assert "▸ ProfilerStep*" in user.press(fold).cursor_line and user.model.length < unfolded
            assert "▾ ProfilerStep*" in user.press(unfold).cursor_line and user.model.length == unfolded
        assert user.press("right").row["depth"] == 1
        assert user.press("g x").row["kind"] == "kernel"
    with browsing(STACKS) as user:
        assert "python" in user.press("6").table["kind"]
        assert "python" not in user.press("p").table["kind"] and "module" in user.table["kind"]
        assert "python" in user.press("p").table["kind"]


@covers(TREE, "u L")
def chains_of_frames_fold_and_functions_are_listed_flat():
    trace = Kineto().op("aten::mm", 20, 10)
    for depth, name in enumerate(("launch", "run", "fit", "run", "train")):
        trace.frame(f"torch/a.py(1): {name}", depth, 100 - 2 * depth)
    with browsing(trace.write("stacks.json")) as user:
        assert "+4 › torch/a.py(1): train" in user.press("6").cursor_line and user.model.length == 2
        assert user.press("u").model.length == 6 and user.row["name"].endswith("train")
        rows = user.press("L").table["name", "count", "total_us", "self_us"].rows()
        assert rows[:2] == [("torch/a.py(1): train", 1, 92, 82), ("torch/a.py(1): run", 2, 98, 4)]


@covers(TREE, "o")
def the_tree_keeps_only_the_users_frames():
    with browsing(STACKS) as user:
        assert user.press("6").table["name"].str.starts_with("torch/").any()
        assert not user.press("o").table["name"].str.starts_with("torch/").any()
        assert "python" in user.table["kind"]


@covers("In the summary", "x")
def a_finding_leads_to_its_rows_too():
    with browsing(RECORDING) as user:
        assert "DataLoade" in user.press("x").cursor_line


@covers("Beside your source", "E")
def the_editor_needs_a_terminal():
    with browsing(RECORDING) as user:
        assert "E edit" in user.press("enter").lines[-1]
        assert "cannot be handed to an editor" in user.press("E").status


@covers("Under the chart of memory", ", . { } P")
def another_moment_of_memory_is_chosen():
    with browsing(SNAPSHOT) as user:
        peak = user.press("tab").model.moment
        earlier = user.press(",").model.moment.number
        assert user.press("{").model.moment.number < earlier < peak.number
        assert user.press("} .").model.moment.number > earlier
        assert "at the peak" in user.press("P").lines[3] and "at the failure" in user.press("P").lines[3]


@covers(TREE, "v")
def the_flame_graph_keeps_the_selection():
    with browsing(GPU) as user:
        tree = user.press("6 down").screen
        assert ">" + user.row["name"][:5] in user.press("v").screen and "Total ms" not in user.screen
        assert user.press("v").screen == tree


@covers(FLAME, "up down k j left right h l w s")
def the_flame_graph_is_walked_and_zoomed():
    with browsing(GPU) as user:
        user.press("6 v")
        assert [user.press(key).row["depth"] for key in ("down", "j", "up", "k")] == [1, 2, 1, 0]
        first = user.press("down down").row
        for forth, back in (("right", "left"), ("l", "h")):
            assert user.press(forth).row["path"] != first["path"] and user.row["depth"] == 2
            assert user.press(back).row == first
        assert "ProfilerStep" not in user.press("w").screen and user.lines[3].startswith(" >")
        assert "ProfilerStep" in user.press("s").screen


def span(viewport):
    return viewport.window[1] - viewport.window[0]


def steer(user, viewport):
    """The same keys move the timeline and the mini timeline."""
    size = span(viewport)
    user.press("w")
    assert span(viewport) == pytest.approx(size / 2, abs=2)
    start = viewport.window[0]
    ruler = user.screen
    assert user.press("d").screen != ruler and viewport.window[0] > start
    user.press("a")
    assert viewport.window[0] == pytest.approx(start, abs=2)
    user.press("s")
    assert span(viewport) == pytest.approx(size, abs=4)
    user.press("F")
    assert viewport.window == (0, viewport.timeline.end_ns)
    user.press("f")
    assert span(viewport) == pytest.approx(1.5 * (viewport.event.end_ns - viewport.event.start_ns), abs=2)


@covers(SIDE_PANES, "w s a d f F")
def the_mini_timeline_zooms_and_pans():
    with browsing(GPU, size=WIDE) as user:
        steer(user, user.press("4").mini_timeline)


@covers(TABLE, "W")
def a_row_is_supposed_faster():
    with browsing(GPU) as user:
        assert user.press("4 W").view == "run" and "device 2x as fast" in user.status and "estimate" in user.status
        twice = user.table["predicted_us"]
        assert (twice < user.table["wall_us"]).all()
        assert (user.press("W").table["predicted_us"] < twice).all()
        assert "--what-if 4" in " ".join(user.press("c").screen.replace("│", " ").split())
    with browsing(GPU) as user:
        assert "total 2x as fast" in user.press("2").filter("t~DataLoader").press("W").status


@covers(TIMELINE, "P")
def the_timeline_shows_the_critical_path():
    with browsing(GPU) as user:
        assert "critical=yes" in user.press("4 t P").query_line and len(user.model.viewport.matches)
        assert "critical" not in user.press("P").query_line


@covers(TABLE, "R")
def a_row_becomes_the_runs():
    with browsing(GPU) as user:
        assert "annotation or operator" in user.press("4 R").status
        user.press("2").filter("t=forward").press("R")
        assert user.table["name"].to_list() == ["forward"] * 6
        assert "--runs=forward" in user.press("c").screen


@covers(ANYWHERE, "t")
def a_row_leads_to_its_events():
    with browsing(GPU, size=WIDE) as user:
        assert user.press("4 down t").model.viewport.event.name.endswith("_nt")
    with browsing(TOTALS) as user:
        assert "No timeline" in user.press("t").status
    with browsing(*RANKS) as user:
        assert "rank 1" in user.press("t").screen


@covers(TIMELINE, "w s + - a d f F")
def the_timeline_zooms_and_pans():
    with browsing(GPU) as user:
        steer(user, viewport := user.press("4 t").model.viewport)
        size = span(viewport)
        assert span(user.press("-").model.viewport) == pytest.approx(2 * size, abs=2)
        assert span(user.press("+").model.viewport) == pytest.approx(size, abs=2)


@covers(TIMELINE, ", . left right h l up down k j n N enter z")
def the_timeline_selects_events():
    with browsing(GPU) as user:
        viewport = user.press("4 t").model.viewport
        kernel = viewport.event
        for forth, back in (".,", ("right", "left"), "lh"):
            assert user.press(forth).model.viewport.event.id == kernel.id + 1
            assert user.press(back).model.viewport.event == kernel
        following = user.press("n").model.viewport.event
        assert following.name == kernel.name and following.start_ns > kernel.start_ns
        assert user.press("N").model.viewport.event == kernel
        assert "cudaLaunchKernel" in user.press("enter").status
        assert user.press("enter").model.viewport.event == kernel
        for up, down in (("up", "down"), "kj"):
            assert "cudaLaunchKernel" in user.press(up).status
            assert user.press(down).model.viewport.event.track == kernel.track
        user.press("z")
        assert user.view == "kernel" and "time=" in user.query_line
        assert 0 < user.table["count"].sum() < 522


@pytest.mark.parametrize(("scenario", "covered"), SCENARIOS)
def test_keys(scenario, covered, monkeypatch):
    reached, pressed, run_action, send = [], set(), ProftuiApp.run_action, User.send
    monkeypatch.setattr(ProftuiApp, "run_action", lambda *given: (reached.append(given[1:]), run_action(*given))[1])
    monkeypatch.setattr(User, "send", lambda user, *names: (pressed.update(names), send(user, *names))[1])
    scenario()
    for section, key in covered:
        owner, action = ACTIONS[section, key]
        assert key in pressed and any(ran == action and isinstance(widget, owner) for ran, widget in reached), key


def test_every_declared_key_has_a_scenario():
    assert set(ACTIONS) == {pair for scenario in SCENARIOS for pair in scenario.values[1]}


def test_the_manual_lists_every_key_in_its_section():
    page = (Path(__file__).parents[2] / "docs" / "keys.md").read_text()
    rows = [row for row in page.splitlines() if re.match(r"\| [^|`]* ?\| `", row)]
    expected = [
        f"| {'' if number else owner.HELP_TITLE + ' '}| `{label}` | {text} |"
        for owner in KEY_OWNERS
        for number, (label, text) in enumerate(help_entries(owner))
    ]
    assert rows == expected
