"""The tables that the command prints, and its exit codes."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from proftui.cli import arguments
from proftui.formatting import width
from tests.conftest import CONSTRUCTED, SAMPLES
from tests.support.builder import Kineto
from tests.support.command import COMMAND, TRAINING, TRUNCATED


@pytest.fixture
def at_80_columns(cli, monkeypatch):
    monkeypatch.setattr("proftui.cli.console.columns", lambda: 80)
    return lambda *argv: cli(*argv).out.splitlines()


def test_a_table_is_aligned_and_has_a_total(cli, trace):
    assert cli(trace, "--view", "type", "--columns", "op_type,count,self_us,percent") == (
        0,
        "op_type  count  self_us  percent\n"
        "-------  -----  -------  -------\n"
        "Conv         2       85    85.00\n"
        "Relu         1       10    10.00\n"
        "gemm         1        5     5.00\n"
        "-------  -----  -------  -------\n"
        "total        4      100   100.00\n",
        "",
    )


def test_long_times_lose_their_decimals_unless_only_data_is_asked_for(cli, tmp_path):
    trace = Kineto().op("aten::add", 0, 1_167_452.25, [[2, 3], [], []]).write(tmp_path / "long.json")
    words = trace, "--view", "node", "--columns", "shapes,self_us"
    assert cli(*words).out.splitlines()[2].split() == ["2x3", "1,167,452"]
    assert cli(*words, "-d").out.split() == ["[[2,3],[],[]]", "1,167,452.250"]


def test_the_total_of_a_limited_table_says_that_it_covers_all_rows(cli, trace):
    out = cli(trace, "--view", "type", "--columns", "op_type,count", "-l", 2).out
    assert out.splitlines()[-1].split() == ["total", "of", "3", "4"]


@pytest.mark.parametrize(
    ("format", "header", "rows"),
    [
        ("csv", "count,op_type\n", "2,Conv\n1,Relu\n1,gemm\n"),
        ("tsv", "count\top_type\n", "2\tConv\n1\tRelu\n1\tgemm\n"),
        ("md", "| count | op_type |\n|---:|---|\n", "| 2 | Conv |\n| 1 | Relu |\n| 1 | gemm |\n"),
    ],
)
def test_other_formats_have_only_a_header_and_rows(cli, trace, format, header, rows):
    words = (trace, "--view", "type", "--columns", "count, op_type", "--format", format)
    assert cli(*words).out == header + rows
    assert cli(*words, "-d").out == rows


def test_data_only_leaves_out_header_and_total(cli, trace):
    assert cli(trace, "--view", "type", "--columns", "op_type,count", "-d").out == "Conv  2\nRelu  1\ngemm  1\n"


@pytest.mark.parametrize(
    ("options", "types"),
    [
        ("", "Conv Relu gemm"),
        ("--reverse", "gemm Relu Conv"),
        ("--sort op_type", "Conv gemm Relu"),
        ("--sort op_type --reverse", "Relu gemm Conv"),
        ("--sort max_us --reverse -l 1", "gemm"),
        ("-l 0", ""),
        ("-l -1", "Conv Relu gemm"),
        ("-q t=Conv,Relu -q t=Relu,gemm", "Relu"),
        ("-q t=none", ""),
    ],
)
def test_order_limit_and_query(cli, trace, options, types):
    rows = cli(trace, "--view", "type", "--format", "json", *options.split()).rows
    assert [row["op_type"] for row in rows] == types.split()


def test_json_is_exact_to_the_nanosecond_and_shares_are_not_rounded(cli, tmp_path):
    path = Kineto().op("a", 0, 123456789.001).op("b", 2e8, 0.007).write(tmp_path / "t.json")
    outcome = cli(path, "--view", "type", "--format", "json")
    assert '"self_us":123456789.001,' in outcome.out
    assert outcome.rows[1]["self_us"] == 0.007
    assert outcome.rows[1]["percent"] == 700 / 123456789008
    assert outcome.rows[1]["device_us"] is None


def test_measure_chooses_the_order(cli, tmp_path):
    path = Kineto().op("outer", 0, 100).op("inner", 10, 80).write(tmp_path / "t.json")
    words = (path, "--view", "type", "--columns", "op_type", "-d", "--measure")
    assert cli(*words, "self").out.split() == ["inner", "outer"]
    assert cli(*words, "total").out.split() == ["outer", "inner"]


def test_without_a_terminal_the_first_screen_is_printed(cli, trace):
    outcome = cli(trace)
    assert outcome.status == 0
    assert outcome.out.startswith("trace.json: ONNX Runtime")
    assert "85.0%" in outcome.out
    assert "\nFindings\n" in outcome.out


@pytest.mark.parametrize("options", [("-l", 2), ("--sort", "count"), ("--columns", "op_type")])
def test_options_that_shape_a_table_ask_for_the_type_view(cli, trace, options):
    assert cli(trace, *options) == cli(trace, "--view", "type", *options)


def test_a_dash_as_output_is_csv_on_stdout(cli, trace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(trace, "--view", "type", "-o", "-") == cli(trace, "--view", "type", "--format", "csv")
    assert os.listdir() == ["trace.json"]


@pytest.mark.parametrize("view", [view for view in arguments.VIEW_NAMES if view not in ("provider", "rank")])
def test_every_view_fits_80_columns(at_80_columns, view):
    trace = SAMPLES / "ort132-cnn-unoptimized.json" if view in ("layer", "instance") else TRAINING
    if view in ("function", "line", "alive", "block"):
        trace = SAMPLES / "torch213-transformer-cpu-stacks-memory.json.gz"
    if view == "allocator":
        trace = SAMPLES / "snapshots" / "oom-too-big.pickle"
    lines = at_80_columns(trace, "--view", view, "-l", 5)
    assert len(lines) > 2
    assert max(map(width, lines)) <= 80


def test_columns_give_way_before_names_and_are_listed(at_80_columns):
    lines = at_80_columns(SAMPLES / "ort132-cnn-unoptimized.json", "--view", "node", "--sort", "p95_us", "-l", 2)
    assert "p95_us" in lines[0]
    assert lines[2].startswith("/features/block.0/conv/Conv ")
    assert lines[6].startswith("(more with --columns: ")


def test_chosen_columns_all_stay(at_80_columns):
    columns = ["name", "op_type", "shapes", "total_us", "self_us", "p50_us"]
    assert at_80_columns(TRAINING, "--view", "node", "--columns", ",".join(columns))[0].split() == columns


def test_wide_characters_line_up(cli):
    out = cli(SAMPLES / "ort132-awkward-node-names.json", "--view", "node", "--columns", "name,count").out
    assert "卷积" in out
    assert len(set(map(width, out.splitlines()))) == 1


def test_a_terminal_sets_the_width_and_a_pipe_cuts_nothing(cli):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    subprocess.run([*COMMAND, TRAINING, "--view", "kernel", "-l", "3"], stdout=theirs, env=env, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        shown = b""
        with suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    assert 60 < max(map(len, shown.splitlines())) <= 70
    assert b"total of 12" in shown
    assert "..." not in cli(TRAINING, "--view", "kernel").out


def test_groups_of_a_statistics_file(cli, tmp_path):
    words = ("--input", CONSTRUCTED / "rocprof_csv-v1-stats.csv", "--view", "group")
    assert [line.split() for line in cli(*words).out.splitlines() if "--" not in line] == [
        ["group", "kernels", "count", "total_us", "percent"],
        ["gemm", "1", "1,200", "7,500.12", "75.00"],
        ["element-wise", "1", "40", "2,490.38", "24.90"],
        ["memcpy", "1", "3", "9.50", "0.10"],
        ["total", "3", "1,243", "10,000.00", "100.00"],
    ]
    (tmp_path / "groups.toml").write_text('[[group]]\nname = "mine"\nmatch = "Cijk|relu"\n')
    rows = cli(*words, "--groups", tmp_path / "groups.toml", "--format", "json").rows
    assert [(row["group"], row["count"]) for row in rows] == [("mine", 1240), ("memcpy", 3)]


def test_diff_is_baseline(cli, slower):
    old, new = slower
    outcome = cli("diff", old, new, "--view", "type", "--format", "json")
    assert outcome == cli(new, "--baseline", old, "--view", "type", "--format", "json")
    assert [(row["op_type"], row["delta_us"], row["status"]) for row in outcome.rows] == [
        ("Conv", 20, "slower"),
        ("Relu", 0, "same"),
    ]


@pytest.mark.parametrize(
    ("options", "status"),
    [("5", 3), ("10", 0), ("9.9%", 3), ("15 -q t=Conv", 3), ("0 -q t=Relu", 0), ("50 -q t=Typo", 4)],
)
def test_fail_above(cli, slower, options, status):
    outcome = cli("diff", *slower, "--view", "type", "--fail-above", *options.split())
    assert outcome.status == status
    assert outcome.out.startswith("op_type")
    assert {0: "passed: ", 3: "failed: ", 4: "cannot tell: "}[status] in outcome.err


def test_warnings_go_to_stderr_and_fail_only_when_strict(cli, trace):
    lenient, strict = (cli(TRUNCATED, "--view", "type", *more) for more in ([], ["--strict"]))
    assert (lenient.status, strict.status, cli(trace, "--strict").status) == (0, 3, 0)
    assert lenient.out == strict.out
    assert {line.split()[0] for line in lenient.err.splitlines()} == {"warning:"}


def test_clear_cache_removes_only_its_entries(cli, trace, cache_folder, monkeypatch):
    monkeypatch.setattr("proftui.parsers.load._WORTH_CACHING", 0)
    cache_folder.mkdir()
    (cache_folder / "notes.txt").touch()
    cli(trace, "--no-cache")
    assert len(os.listdir(cache_folder)) == 1
    cli(trace)
    assert len(os.listdir(cache_folder)) == 2
    assert cli("--clear-cache") == (0, "", f"removed 0.0 MB from {cache_folder}\n")
    assert os.listdir(cache_folder) == ["notes.txt"]


def test_one_row_of_many_keeps_the_total(cli):
    assert cli(TRAINING, "--view", "type", "-l", 1).out.splitlines()[-1].startswith("total of")
