"""The export dialog."""

import json
import re
import shutil
import tempfile
import threading
import zipfile
from pathlib import Path

import polars as pl
import pytest
from textual.widgets import RadioSet

from proftui.export import workbook
from tests.conftest import load
from tests.support.builder import Ort
from tests.support.pilot import GPU, ORT, browsing


def save_as(user, path):
    return user.press("e ctrl+u").type(str(path)).press("enter")


def test_the_whole_filtered_sorted_table_is_written():
    with browsing(GPU) as user:
        user.press("3").filter("t=aten::mm").press("r pagedown")
        assert "this table (108 rows)" in user.press("e").screen
        assert "Wrote 108 rows to kineto-training-rank-0-step.csv" in user.press("enter").status
    written = pl.read_csv("kineto-training-rank-0-step.csv")
    assert written["name"].to_list() == ["aten::mm"] * 108 and written["device_us"].is_sorted()


def test_a_table_too_long_to_sort_at_once_is_browsed_and_written_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("proftui.analysis.tables.table._LONG", 2500)
    trace = Ort().run(0, 10**8)
    for number in range(3000):
        trace.node("n", "Add", 10 + number * 4000, 1 + number * 7 % 3000)
    with browsing(trace.write(tmp_path / "long.json")) as user:
        assert "3,000.0" in user.press("3").cursor_line
        assert " 1.0 " in user.press("G").cursor_line and "row 3,000/3,000" in user.status
        user.press("e enter")
    assert pl.read_csv("long-step.csv")["self_us"].to_list() == list(range(3000, 0, -1))


def test_every_format_is_chosen_by_key_and_matches_the_command_line(cli):
    with browsing(ORT) as user:
        user.press("2")
        for steps in range(6):
            user.press(f"e down {'right ' * steps} enter")
    for format in ("csv", "tsv", "json", "md"):
        written = Path(f"ort132-cnn-unoptimized-type.{format}").read_text()
        assert written == cli(ORT, "--view", "type", "-q", "run=warm", "--format", format).out
    assert b'name="type"' in zipfile.ZipFile("ort132-cnn-unoptimized-type.xlsx").read("xl/workbook.xml")


def test_the_extension_chooses_the_format():
    with browsing(ORT) as user:
        user.press("2 e ctrl+u").type("my types.json")
        assert user.app.screen.query(RadioSet).first().pressed_button.label == "JSON"
        user.press("enter")
        assert json.loads(Path("my types.json").read_text())[0]["op_type"] == user.table["op_type"][0]


def test_all_views_become_sheets_or_files():
    with browsing(ORT) as user:
        views = user.dataset.available_views()
        user.filter("t=Conv").press("2 e up right enter")
        assert "and its siblings" in user.press("e up right up right right enter").status
    workbook = zipfile.ZipFile("ort132-cnn-unoptimized-views.xlsx").read("xl/workbook.xml").decode()
    assert all(f'name="{view}"' in workbook for view in views)
    assert {path.stem.rpartition("-")[2] for path in Path().glob("*.csv")} == set(views)
    assert pl.read_csv("ort132-cnn-unoptimized-views-type.csv")["op_type"].to_list() == ["Conv"]


def test_overwriting_is_asked_about():
    old = Path("old.csv")
    old.write_text("precious")
    with browsing(ORT) as user:
        assert "old.csv exists. Overwrite?" in save_as(user.press("2"), old).screen
        assert "Overwrite?" not in user.press("enter n").screen
        assert old.read_text() == "precious"
        user.press("enter y")
    assert len(pl.read_csv(old)) == len(load(ORT).view("type"))


@pytest.mark.parametrize(
    ("path", "problem"), [("missing/out.csv", "cannot write"), (".", "name of a file"), ("", "name of a file")]
)
def test_a_refused_path_can_be_mended(path, problem):
    with browsing(ORT) as user:
        assert problem in save_as(user.press("2"), path).screen
        assert "Wrote" in user.press("ctrl+u").type("good.csv").press("enter").status
    assert [path.name for path in Path().iterdir()] == ["good.csv"]


def test_no_input_is_ever_replaced():
    for name in ("a.json", "b.json"):
        shutil.copy(ORT, name)
    Path("link.json").symlink_to("a.json")
    Path("groups.toml").write_text('[[group]]\nname = "mine"\nmatch = "x"\n')
    with browsing("a.json", "b.json", "--groups", "groups.toml") as user:
        user.press("a enter 2")
        for path in ("a.json", "./link.json", "b.json", "groups.toml"):
            assert re.search("this is an input|does not write", save_as(user, path).screen)
            user.press("y escape")
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes() == ORT.read_bytes()


def test_a_removed_working_folder_is_survived(tmp_path, monkeypatch):
    (folder := tmp_path / "gone").mkdir()
    with browsing(ORT) as user:
        monkeypatch.chdir(folder)
        folder.rmdir()
        assert "has been removed" in user.press("2 e").screen
        assert "cannot write" in user.press("enter").screen
        monkeypatch.chdir(tmp_path)


def test_escape_and_the_timeline_write_nothing():
    with browsing(ORT) as user:
        assert "Export" not in user.press("e escape").screen
        assert "A timeline is no table" in user.press("t e").status
    assert not list(Path().iterdir())


def test_a_path_completes_and_an_unknown_extension_is_named():
    for name in ("results-a", "results-b"):
        Path(name).mkdir()
    with browsing(ORT) as user:
        assert "results-" in user.press("2 e ctrl+u r tab").screen
        assert "results-a/  results-b/" in user.press("tab").screen
        assert "does not write .xls" in user.press("b tab").type("t.xls").press("enter").screen
        user.press("backspace " * 3).type("parquet").press("enter")
        assert pl.read_parquet("results-b/t.parquet").equals(user.table)


def test_quitting_during_an_export_asks_and_leaves_nothing(monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    gate, write = threading.Event(), workbook._write_sheet
    monkeypatch.setattr(workbook, "_write_sheet", lambda *given: (gate.wait(), write(*given)))
    with browsing(ORT) as user:
        user.press("2 e up right").send("enter").until(lambda: any(scratch.iterdir()))
        assert not user.send("q").until(lambda: "Abandon it?" in user.screen).has_quit
        user.send("n").until(lambda: "Abandon it?" not in user.screen)
        user.send("q").until(lambda: "Abandon it?" in user.screen).send("y").until(lambda: user.has_quit)
    gate.set()
    for thread in threading.enumerate():
        if thread.name == "proftui-work":
            thread.join()
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]
