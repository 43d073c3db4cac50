"""What the screen shows: the picker, the mouse, awkward text, and any size."""

import os
import random
import shutil
import threading
from pathlib import Path

import pytest
from rich.cells import cell_len
from textual import events

from proftui.analysis.views import summary
from proftui.tui.screens import loading
from proftui.tui.widgets.names import block_label, fit_names
from tests.conftest import CONSTRUCTED, CORPUS, SAMPLES, needs_corpus
from tests.support.builder import PID, Kineto, Ort
from tests.support.pilot import (
    DIFF,
    GPU,
    ORT,
    ORT_CUDA,
    RANDOM_KEYS,
    RANKS,
    RECORDING,
    SNAPSHOT,
    STACKS,
    TOTALS,
    WIDE,
    browsing,
    wander,
)

HOSTILE = "[/b][memory]\x1b[2J\x9b"
SPELLED_OUT = r"[/b][memory]\x1b[2J\x9b"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "traces").mkdir()
    for age, trace in enumerate((ORT_CUDA, ORT, TOTALS)):
        os.utime(shutil.copy(trace, folder), (2e9 - age, 2e9 - age))
    return folder


def test_the_picker_lists_opens_and_is_returned_to(folder):
    with browsing(folder) as user:
        assert "3 traces, newest first" in user.lines[0]
        assert [row.split()[0] for row in user.lines[2:5]] == [ORT_CUDA.name, ORT.name, TOTALS.name]
        assert " kB " in user.cursor_line
        assert ORT.name in user.press("down enter").lines[0]
        assert ORT.name in user.press("q").cursor_line
        assert "No name has that" in user.type("zz").press("enter").screen
        assert not user.press("backspace backspace backspace").has_quit
        assert TOTALS.name in user.type("nvprof").press("enter").lines[0]
        assert ORT_CUDA.name in user.press("escape ctrl+u").click(ORT_CUDA.name).lines[0]
        assert user.press("q q").has_quit


def test_a_picked_trace_that_cannot_be_read_leads_back_to_the_list(folder):
    with browsing(folder) as user:
        (folder / ORT_CUDA.name).unlink()
        assert "3 traces" in user.press("enter").lines[0] and user.lines[1].strip()
        assert "What to change" in user.press("down enter").screen


def test_a_missing_file_ends_the_app_with_its_error():
    with browsing("missing.json") as user:
        assert user.has_quit and "missing.json" in str(user.app.failure)


def test_a_long_traces_tables_do_not_wait_for_its_summary(monkeypatch):
    monkeypatch.setattr("proftui.tui.screens.browser.LONG_TRACE_EVENTS", 0)
    release, diagnose = threading.Event(), summary.diagnose
    monkeypatch.setattr(summary, "diagnose", lambda selection: release.wait(30) and diagnose(selection))
    with browsing(GPU, wait=False) as user:
        assert "aten::addmm" in user.press("2").screen and not release.is_set()
        release.set()
        assert "What to change" in user.press("0").screen


def test_a_summary_with_room_to_spare_ranks_the_kernels():
    with browsing(CONSTRUCTED / "rocprof_csv-v3-trace.csv") as user:
        assert "Kernel groups" in user.screen


def test_a_timeline_of_few_lanes_has_the_event_below_it():
    with browsing(GPU, size=(100, 40)) as user:
        assert "Launched by" in user.press("4 t").screen and "gpu0 s7" in user.screen
        assert "Launched by" not in user.press("enter").screen and "Duration 2.00 us" in user.screen


def test_a_comparison_names_both_traces():
    with browsing(*DIFF) as user:
        assert "ort132-cnn-optimized.json vs ort132-cnn-unoptimized.json" in user.lines[0]


def test_the_mouse_chooses_views_rows_and_columns():
    with browsing(GPU) as user:
        assert user.click(user.table["finding"][1][:20]).model.cursor == 1
        assert user.click("type").view == "type"
        assert "▼Calls" in user.click("Calls").lines[3]
        assert "aten::mm " in user.click("aten::mm ").cursor_line
        row = user.model.cursor
        assert user.wheel(events.MouseScrollDown).model.cursor == row + 1
        assert user.wheel(events.MouseScrollUp).model.cursor == row
        assert str(user.click("aten::gelu ", times=2).query) == "run=warm & t=aten::gelu"
        assert user.press("q").click("run=warm").takes_text
        assert user.press("escape :").click("thread  ").view == "thread"


def test_the_mouse_chooses_events_and_blocks():
    with browsing(GPU) as user:
        assert user.press("6 v").click("forward").row["name"] == "forward"
        assert user.press("t F").click("run 3").model.viewport.event.name == "run 3"


def test_the_loading_screen_stops_drawing_once_it_is_covered(monkeypatch):
    drawn, paint = [], loading.ProgressWidget.paint
    monkeypatch.setattr(loading, "_REDRAW_SECONDS", 0.005)
    monkeypatch.setattr(loading.ProgressWidget, "paint", lambda *arguments: drawn.append(1) or paint(*arguments))
    with browsing(ORT) as user:
        count = len(drawn)
        user.press("2 down 1 down")
        assert len(drawn) == count > 0


def test_clicks_beside_a_dialog_do_nothing():
    with browsing(GPU) as user:
        before = user.press("2 e").screen
        assert user.click_at(2, 5, times=2).click("kernel").click("Calls").screen == before
    assert not list(Path().iterdir())


def test_markup_and_escape_sequences_stay_text(tmp_path):
    trace = Kineto().step(0, 0, 100).op(HOSTILE, 1, 50, note=HOSTILE, tid=HOSTILE)
    trace.kernel(HOSTILE, 10, 80, launched=5, tid=HOSTILE).memory(3, 64, 64, tid=HOSTILE)
    path = trace.write(tmp_path / "[b]\x1b[2J.json")
    with browsing(path, size=(160, 48)) as user:
        assert r"[b]\x1b[2J.json" in user.lines[0]
        for keys in ("0", "1", "2", "3", "4", "6", "v", "2 enter", "i", "q t", "c", "escape q / ctrl+u t = [ tab"):
            assert SPELLED_OUT in user.press(keys).screen, keys
            assert user.screen.replace("\n", "").isprintable()
        user.press("escape q e ctrl+u").type("[/b]/x.csv").press("enter")
        assert "[/b]/x.csv: cannot write" in user.screen
        assert "[/b" in user.press("escape /").type('t~"x" [/b').query_line


def test_wide_characters_line_up(tmp_path):
    trace = Ort().run(10, 900)
    for place, name in enumerate(("plain", "畳み込み層", "畳" * 60, "e\u0301tage", "🔥hot")):
        trace.node(name, "Conv", 20 + 100 * place, 90 - place)
    with browsing(trace.write(tmp_path / "模型.json")) as user:
        rows = user.press("1").lines[4:9]
        assert len({cell_len(row[: row.index("Conv")]) for row in rows}) == 1
        for keys in ("0", "1 down down i", "q t", "q 6 v", "/ 畳"):
            assert {cell_len(row) for row in user.press(keys).whole_lines} == {80}


@pytest.mark.parametrize("size", [(1, 1), (2, 40), (200, 2), (12, 7), (40, 12)])
def test_any_size_is_survived_and_recovered_from(size):
    with browsing(GPU, size=size) as user:
        for keys in (
            "down",
            ": m e m enter",
            "6 x",
            "v",
            "4 i",
            "q t w",
            "q ?",
            "escape :",
            "escape e",
            "escape / t tab",
            "escape",
        ):
            assert [cell_len(row) for row in user.press(keys).whole_lines] == [size[0]] * size[1]
        assert "Launched by" in user.resize(*WIDE).screen and "gpu0 s7" in user.screen
        assert "ampere_bf16" in user.resize(80, 24).cursor_line and "Launched by" not in user.screen


@pytest.mark.parametrize(("argv", "view"), [((ORT,), "8"), ((GPU,), "1"), (DIFF, "2"), (RANKS, "#")])
def test_sorting_reaches_and_shows_every_column(argv, view):
    with browsing(*argv) as user:
        columns, reached = {column.name for column in user.press(view).model.columns}, set()
        for _ in columns:
            reached.add(user.press(">").model.state.request.sort)
            assert {"▲", "▼"} & set(user.lines[3])
        assert reached == columns


SUBJECTS = {
    "gpu": (GPU,),
    "ort": (ORT_CUDA,),
    "pair": DIFF,
    "job": RANKS,
    "gloo": (SAMPLES / "torch213-gloo-rank-3-slow",),
    "stacks": (STACKS,),
    "totals": (TOTALS,),
    "recording": (RECORDING,),
    "snapshot": (SNAPSHOT,),
    "damaged": (SAMPLES / "damaged" / "kineto-zero-timestamps.json",),
}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_random_keys_never_crash(subject):
    with browsing(*SUBJECTS[subject]) as user:
        wander(user, subject, 40)
        assert not user.has_quit, user.pressed


@pytest.mark.parametrize(("trace", "view"), [(RECORDING, "line"), (STACKS, "alive"), (SNAPSHOT, "alive")])
def test_random_keys_never_crash_beside_the_source_or_under_the_chart(trace, view):
    chance = random.Random(view)
    with browsing(trace) as user:
        for _ in range(8):
            user.send("escape", "escape", ":", *view, "enter").settle()
            user.resize(chance.randint(1, 170), chance.randint(1, 50))
            user.send(*chance.choices(",.{}PjkGgr<>[]", k=4), *chance.choices(RANDOM_KEYS, k=2)).settle()
        assert not user.has_quit, user.pressed


NO_TRACES = ("torch213-cnn-cpu.key_averages.json", "nsys-2023-julia_cuda_api_sum.csv")
PUBLIC = sorted(path for path in CORPUS.glob("*/*") if path.name not in NO_TRACES)


@needs_corpus
@pytest.mark.parametrize("path", PUBLIC, ids=[path.name for path in PUBLIC])
def test_every_public_trace_opens_in_every_view(path):
    with browsing(path) as user:
        for view in user.dataset.available_views():
            assert user.send(":", *view, "enter").settle().view == view
            assert user.lines[3].strip() and (user.lines[4] + user.lines[5]).strip()
        assert "timeline" in user.press("2 t").status


@pytest.mark.parametrize(("size", "keys"), [((80, 24), "2 t d"), (WIDE, "2 d"), (WIDE, "2 w w d d d d d d")])
def test_a_window_with_no_event_is_drawn(size, keys):
    with browsing(CONSTRUCTED / "chrome-two-events.json", size=size) as user:
        for key in keys.split():
            user.press(key)
        assert "main 1" in user.screen and not user.has_quit


def test_a_job_shows_the_views_of_a_rank_that_the_query_names(cli):
    printed = cli(*RANKS, "--view", "gap", "-q", "rank=1", "--format", "json").rows
    with browsing(*RANKS) as user:
        assert "add rank=0 to the query" in user.press(": g a p enter").status
        user.filter("rank=1").press(": g a p enter")
        assert user.table.to_dicts() == printed
        assert "rank=1" in user.press("enter").query_line
        assert "timeline" in user.press("t").status


def test_python_frames_come_back_however_their_exclusion_was_typed():
    with browsing(STACKS) as user:
        assert "python" not in user.press("6").filter("kind != python").table["kind"]
        assert "python" in user.press("p").table["kind"] and not user.query


def test_tracks_carry_their_threads_names(tmp_path):
    trace = Kineto().op("aten::mm", 1, 50, tid=7).op("aten::add", 1, 50, tid=8)
    for tid, name in ((7, "thread 7 (loader)"), (8, "Worker")):
        trace.events.append({"ph": "M", "name": "thread_name", "pid": PID, "tid": tid, "args": {"name": name}})
    with browsing(trace.write(tmp_path / "named.json")) as user:
        assert "loader 7" in user.press("2 t").screen and "Worker" in user.screen


def test_a_node_without_shapes_says_how_to_record_them(tmp_path):
    with browsing(Kineto().op("aten::mm", 1, 50).write(tmp_path / "bare.json")) as user:
        assert "record_shapes=True" in user.press("1 i").screen
    with browsing(GPU) as user:
        assert "record_shapes=True" not in user.press("1 i").screen


@pytest.mark.parametrize("seed", range(4))
def test_keys_in_a_burst_mean_what_they_would_one_by_one(seed):
    keys = random.Random(seed).choices([*RANDOM_KEYS, "/", "/", ":", "e", "escape", "escape"], k=40)
    keys = ["2", "/", *"relu2", "enter", "e", "escape", "escape", *keys]
    with browsing(GPU) as user:
        at_once = user.send(*keys).settle().lines[1:-2]
    for exported in Path().iterdir():
        exported.unlink()
    with browsing(GPU) as user:
        assert [user.press(key) for key in keys][-1].lines[1:-2] == at_once, keys


@pytest.mark.parametrize("trace", [GPU, ORT])
def test_the_node_table_has_its_figures_at_80_columns(trace):
    with browsing(trace) as user:
        assert all(heading in user.press("1").lines[3] for heading in ("Calls", "Mean us", "TFLOPS", "% all"))


def test_a_cut_name_keeps_its_layers_number_and_a_label_its_end():
    names = [f"/encoder/layer.{n}/attention/self/{part}/MatMul" for n in (1, 11) for part in ("query", "key")]
    assert [name.strip() for name in fit_names(names, 24)][1:3] == ["…layer.1/…key/MatMul", "…layer.11/…query/MatMul"]
    assert [block_label(name, 10).strip() for name in (names[1], "a/b.py(12): forward")] == ["key/MatMul", "forward"]


@pytest.mark.parametrize(("busy", "glyph"), [(2, "▃"), (10, "█")])
def test_what_a_query_leaves_out_still_shows_how_busy_it_is(tmp_path, busy, glyph):
    trace = Kineto().op("wanted", 0, 20_000)
    for number in range(2000):
        trace.kernel("other", 10 * number, busy)
    with browsing(trace.write(tmp_path / "t.json")) as user:
        lines = user.press("2").filter("t=wanted").press("t F").lines
        (top,) = (y for y, row in enumerate(lines) if "gpu0" in row)
        assert lines[top + 1].count(glyph) > 55
