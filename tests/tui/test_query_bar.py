"""The query bar, and keys that arrive while a table is being worked out."""

import shlex
import subprocess
import sys
import threading

import pytest

from proftui.analysis.datasets import open as opening
from proftui.analysis.datasets.completion import completions
from proftui.analysis.datasets.trace import TraceDataset
from proftui.analysis.metrics.timeline import Timeline
from proftui.tui.history import history_file
from proftui.tui.screens import browser
from proftui.tui.widgets import query_bar
from tests.conftest import load
from tests.support.builder import Ort
from tests.support.pilot import DIFF, GPU, ORT, RANKS, browsing


def test_the_table_follows_the_typing_and_escape_restores_it():
    with browsing(GPU) as user:
        before = user.press("2 down").screen
        assert user.press("/").type("t~gelu").table["op_type"].to_list() == ["aten::gelu_backward", "aten::gelu"]
        assert len(user.type("_").table) == 1
        assert len(user.press("backspace").table) == 2
        assert user.press("escape").screen == before


def test_the_status_line_gives_the_selection_as_a_share_of_all():
    with browsing(GPU) as user:
        assert "108 calls, 29.9 ms (20% of all)" in user.press("2").filter("t=aten::mm").status
        assert "6 runs" in user.press("escape 8").status


def test_a_bad_query_keeps_the_rows_and_the_bar():
    with browsing(GPU) as user:
        rows = user.press("2").filter("t=aten::mm").table
        user.press("/").type("zz=1").press("enter")
        assert "At 12:" in user.status and "zz" in user.status
        assert user.table.equals(rows) and user.takes_text
        assert "At 12" not in user.press("backspace " * 5).status
        assert not user.press("enter").takes_text


def test_a_bare_word_is_exact_or_else_a_search():
    with browsing(GPU) as user:
        assert len(user.press("2").filter("aten::gelu").table) == 1 and "searching" not in user.status
        assert len(user.filter("GELU").table) == 2 and "searching for ~GELU" in user.status
        assert len(user.press("4").filter("flash").table) == 2 and "k~flash" in user.status


def test_an_empty_table_and_its_details_say_why():
    with browsing(GPU) as user:
        assert "Nothing matches the query" in user.press("2").filter("t=mm").screen
        assert "Enter open" not in user.screen
        assert "Nothing is selected" in user.press("enter i").screen


def test_tab_completes_keys_and_values():
    with browsing(GPU) as user:
        assert "/  run= " in user.press("2 / ctrl+u r u n tab").query_line
        assert "t=aten::gelu " in user.press("ctrl+u").type("t=aten::ge").press("tab").query_line
        assert "aten::gelu_backward" in user.lines[-1]
        assert user.press("tab tab").table["op_type"].to_list() == ["aten::gelu_backward"]
        assert user.press("shift+tab").table["op_type"].to_list() == ["aten::gelu"]
        assert "Nothing in this trace completes" in user.type("zzz").press("tab").status


def test_a_completed_name_is_quoted_so_that_it_matches(tmp_path):
    trace = Ort().run(10, 50).node('a;b,"c"*', "Odd", 11, 5).node("other", "Even", 20, 5).write(tmp_path / "t.json")
    with browsing(trace) as user:
        assert user.press("1 / n = a tab enter").table["name"].to_list() == ['a;b,"c"*']


def test_every_key_of_the_query_is_completed_to_something_that_matches():
    with browsing(GPU) as user:
        user.press("2")
        for key in ("t", "n", "s", "kind", "in", "k", "g", "cause", "host", "run", "dev"):
            user.press("/ ctrl+u").type(f"{key}=").press("tab enter" if key == "cause" else "tab tab enter")
            assert str(user.query).startswith(f"{key}=") and len(user.table), key


def test_an_exclusion_is_completed_from_what_is_still_in():
    with browsing(ORT) as user:
        everything = len(user.press("1 /").type("t=Relu").table)
        assert (
            len(user.type(";n!=").press("tab tab").type("x").press("backspace tab tab enter").table) == everything - 1
        )


def test_a_job_completes_too():
    with browsing(*RANKS) as user:
        assert str(user.press("2 / ctrl+u g = n c tab enter").query) == "g=nccl"


def test_history_is_recalled_and_the_unsent_text_kept():
    with browsing(ORT) as user:
        user.press("2").filter("t=Conv").filter("t=Relu").press("/ ctrl+u x")
        recalled = [user.press(key).query_line.split()[1] for key in ("up", "up", "up", "down", "down")]
        assert recalled == ["t=Relu", "t=Conv", "t=Conv", "t=Relu", "x"]


def test_the_text_is_edited_as_in_a_shell():
    with browsing(ORT) as user:
        user.press("2 / ctrl+u").type("t=Conv,Relu")
        edits = [("ctrl+w", "t=Conv,"), ("left delete", "t=Conv"), ("home right !", "t!=Conv"), ("ctrl+k end q", "t!q")]
        for keys, text in edits:
            assert user.press(keys).query_line.split()[1] == text


def test_a_paste_is_text_and_never_keys():
    with browsing(ORT) as user:
        assert not user.paste("q").has_quit
        assert user.press("2 /").paste("t=Conv,\t\x00Relu\n").press("enter").table.height == 2


@pytest.fixture
def gate(monkeypatch):
    """Tables are worked out only while it is set."""
    gate, prepare = threading.Event(), browser.prepare

    def slowly(state, previous=None):
        return (state.view.name == "summary" or gate.wait()) and prepare(state, previous)

    monkeypatch.setattr(browser, "prepare", slowly)
    yield gate
    gate.set()


def test_keys_typed_ahead_act_on_the_table_that_is_coming(gate):
    with browsing(GPU) as user:
        user.send("2", "down", "enter").until(lambda: "Working" in user.status)
        assert "What to change" in user.screen
        gate.set()
        assert user.settle().view == "node" and set(user.table["name"]) == {"aten::mm"}


def test_escape_cancels_a_slow_table_and_the_keys_behind_it(gate):
    with browsing(GPU) as user:
        gate.set()
        before = user.press("2 enter").screen
        gate.clear()
        user.send("3", "down", "e").until(lambda: "Working" in user.status)
        assert user.press("escape").screen == before


def test_a_view_key_waits_for_the_rank_that_is_opening():
    with browsing(*RANKS) as user:
        user.press("# down enter 3")
        assert user.view == "step" and "rank 1" in user.lines[0]


def test_keys_typed_while_loading_are_kept(monkeypatch):
    gate = threading.Event()

    open_dataset = opening.open_dataset
    monkeypatch.setattr(opening, "open_dataset", lambda *given: gate.wait() and open_dataset(*given))
    with browsing(ORT, wait=False) as user:
        user.send("2", "/", *"t~q|conv", "enter").until(lambda: "opening" in user.screen)
        gate.set()
        assert user.settle().table["op_type"].to_list() == ["Conv"]


def test_what_reads_the_whole_trace_stays_off_the_ui_thread(monkeypatch):
    threads = {}

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*given):
            threads.setdefault(name, set()).add(threading.current_thread().name)
            return real(*given)

        monkeypatch.setattr(owner, name, watched)

    slow = {
        "completions": query_bar,
        "with_fuzzy_fallback": query_bar,
        "following": Timeline,
        "linked": Timeline,
        "matching": Timeline,
    }
    for name, owner in slow.items():
        watch(owner, name)
    with browsing(GPU) as user:
        user.press("4 / g = g e m tab enter t n enter")
    assert threads == {name: {"proftui-work"} for name in slow}


def test_the_first_frame_needs_no_polars():
    code = "import sys, proftui.cli.main, proftui.cli.browse; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("argv", "keys"),
    [
        ((GPU,), "enter"),
        ((GPU,), "2 m < r [ enter"),
        ((GPU,), "4 / f l a s h enter enter enter r"),
        ((GPU,), "4 t w z"),
        ((GPU,), "6 m m"),
        (DIFF, "2 >"),
        (RANKS, "# r"),
        (RANKS, "# down enter 4"),
    ],
)
def test_the_command_reproduces_the_table(argv, keys, cli):
    with browsing(*argv) as user:
        rows = user.press(keys).table.to_dicts()
        program, *words = shlex.split(user.press("c").app.clipboard)
        assert "proftui" in user.screen
    assert program == "proftui" and rows
    assert cli(*words, "--format", "json").rows == [pytest.approx(row) for row in rows]


def test_a_bug_ends_the_app_with_a_plain_traceback(monkeypatch, capfd):
    monkeypatch.setattr(TraceDataset, "values", lambda *_: 1 / 0)
    with pytest.raises(RuntimeError, match="background work failed"), browsing(ORT) as user:
        user.press("/ x")
    report = capfd.readouterr().err
    assert "ZeroDivisionError" in report and "locals" not in report


def test_a_slash_starts_a_new_clause_and_leaves_no_trace_if_nothing_follows():
    with browsing(GPU) as user:
        assert (
            str(user.press("2").filter("kind!=python").press("/").type("in=forward").query) == "kind!=python;in=forward"
        )
        assert "/ kind!=python;in=forward " in user.press("enter / enter").query_line


def test_queries_are_recalled_in_the_next_start():
    with browsing(GPU) as user:
        user.filter("t=aten::mm").filter("run=1")
    with history_file().open("a") as file:
        file.write("not JSON\n")
    with browsing(ORT) as user:
        assert [str(user.press(keys).query) for keys in ("/ up", "up")] == ["run=1", "t=aten::mm"]
    assert history_file().stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("trace", "typed", "offered"),
    [(ORT, "n=/fea", "/features/block.0/"), (ORT, "in=blo", "block.0"), (GPU, "s=8192x10", "8192x1024")],
)
def test_completion_offers_what_one_would_type_next(trace, typed, offered):
    assert completions(load(trace)._dataset, typed)[1][0] == offered


def test_a_long_error_is_wrapped_and_keeps_its_remedy():
    with browsing(GPU, size=(50, 24)) as user:
        assert user.press("7").status == "No layer view: this trace has no modules; record with with_stack=True"


def test_the_app_opens_without_warm_up():
    with browsing(ORT) as user:
        assert "run=warm" in user.query_line
        assert "Flatten" not in user.press("2").table["op_type"][:3]
        assert user.press("escape").table["op_type"][1] == "Flatten"
    with browsing(ORT, "-q", "run=0") as user:
        assert str(user.query) == "run=0"
