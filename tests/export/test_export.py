"""Files written by -o: their content, and what happens when writing fails."""

import csv
import io
import json
import math
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proftui.analysis.core import Options
from proftui.analysis.datasets.open import Target, open_dataset
from proftui.analysis.query import Query, Request, equals
from proftui.analysis.tables import time_column
from proftui.analysis.tables.column import Column
from proftui.analysis.tables.table import Output
from proftui.analysis.tables.view import View
from proftui.errors import InputError
from proftui.export import files, text, workbook
from proftui.export.cells import cell_writer, widest_cell
from proftui.export.command import command_for
from proftui.formatting import width
from proftui.parsers.discovery import is_recording
from tests.conftest import CONSTRUCTED, SAMPLES, load
from tests.support.builder import Kineto, Ort

CNN = SAMPLES / "ort132-cnn-optimized.json"
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1"]
AWKWARD = [*FORMULAS, "{=A1}", "https://example.invalid/", "<r>x</r>", 'a|b,"c"\\', "tab\tline\n卷积\x1b\x9b\u202e"]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def awkward(tmp_path):
    built = Ort()
    for place, name in enumerate(AWKWARD):
        built.node(name, "Conv", 100 * place + 10, 50 - place)
    return built.write(tmp_path / "awkward.json")


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.csv", "csv"), ("a.TSV", "tsv"), ("a.json", "json"), ("a.md", "md"), ("a", "csv")],
)
def test_the_extension_chooses_the_format(cli, out, name, format):
    assert cli(CNN, "--view", "node", "-o", out / name) == (0, "", "")
    assert (out / name).read_text() == cli(CNN, "--view", "node", "--format", format).out


@pytest.mark.parametrize("name", ["a.xls", "a.jsonl", "a.csv.gz", "a.txt"])
def test_another_extension_is_refused_unless_a_format_is_given(cli, out, name):
    refusal = cli(CNN, "--view", "node", "-o", out / name)
    assert refusal.status == 2 and ".csv, .tsv, .json, .md, .html, .xlsx, .parquet" in refusal.err
    assert not (out / name).exists()
    assert cli(CNN, "--view", "node", "-o", out / name, "--format", "tsv").status == 0
    assert (out / name).read_text().startswith("name\top_type")


@pytest.mark.parametrize(
    "sample", ["ort132-cnn-optimized.json", "damaged/kineto-truncated.json", "constructed/rocprof_csv-v1-stats.csv"]
)
def test_a_trace_that_is_no_input_is_not_replaced_either(cli, out, sample):
    recording = Path(shutil.copy(SAMPLES / sample, out))
    refusal = cli("-o", recording, CNN)
    assert refusal.status == 1 and "would be lost" in refusal.err
    assert recording.read_bytes() == (SAMPLES / sample).read_bytes()


@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "md", "xlsx", "parquet"])
def test_an_earlier_export_is_never_taken_for_a_recording(out, extension):
    dataset = open_dataset(Target((str(CONSTRUCTED / "kineto-training-rank-0.json.gz"),)), Options())
    outputs, _ = files.every_view(dataset, Request(), limit=20)
    for chosen in (outputs, *([output] for output in outputs)):
        written = files.save(str(out / f"a.{extension}"), extension, chosen, inputs=[])
        assert not any(map(is_recording, written)), chosen[0].view.name


def test_format_overrides_the_extension(cli, out):
    cli(CNN, "--view", "type", "--format", "table", "-o", out / "a.csv")
    assert (out / "a.csv").read_text() == cli(CNN, "--view", "type").out


def test_without_a_view_formats_that_can_hold_all_views_do(cli, out):
    for suffix in ("json", "xlsx", "csv", "tsv"):
        assert cli(CNN, "-q", "t=Conv", "-o", out / f"all.{suffix}").status == 0
    report = load(CNN)
    assert json.loads((out / "all.json").read_text()) == {v: report.view(v, "t=Conv").to_dicts() for v in report.views}
    assert openpyxl.load_workbook(out / "all.xlsx").sheetnames == [*report.views, "about"]
    for format in ("csv", "tsv"):
        assert (out / f"all.{format}").read_text() == cli(CNN, "-q", "t=Conv", "--view", "type", "--format", format).out


def test_columns_without_a_view_write_one_table(cli, out):
    cli(CNN, "--columns", "op_type", "-l", 1, "-o", out / "a.json")
    assert json.loads((out / "a.json").read_text()) == [{"op_type": "MaxPool"}]


def output(view, **columns):
    return Output(View(view, "", [*map(Column, columns)]), pl.DataFrame(columns))


def test_several_views_as_csv_get_a_file_each(out):
    files.save(str(out / "a.csv"), "csv", [output("x", n=[1]), output("y", n=[2])], inputs=[])
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a-x.csv": "n\n1\n", "a-y.csv": "n\n2\n"}


@pytest.mark.parametrize("format", ["csv", "tsv", "json", "md"])
def test_batches_leave_no_seam(monkeypatch, format):
    frame = output("any", name=list("abcde"), count=range(5))
    whole = "".join(text.pieces(frame, format))
    monkeypatch.setattr(text, "_BATCH_ROWS", 2)
    assert "".join(text.pieces(frame, format)) == whole


def test_the_workbook_of_an_autograd_trace(cli, out):
    assert cli("--input", CONSTRUCTED / "autograd-cuda.json", "--output", out / "result.xlsx").status == 0
    sheet = openpyxl.load_workbook(out / "result.xlsx").worksheets[0]
    header, *rows = sheet.values
    assert (sheet.title, header) == ("thread", ("name", "ph", "ts", "dur", "tid", "pid", "call_num", "self_us"))
    assert ("aten::linear", "X", 20, 60, 1, "CPU functions", 1, 20) in rows
    assert [row[3] for row in rows] == sorted((row[3] for row in rows), reverse=True)
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", f"A1:H{len(rows) + 1}")
    assert max(len(row[0]) for row in rows) < sheet.column_dimensions["A"].width < 30


def test_a_workbook_lists_the_warnings(cli, out):
    err = cli(SAMPLES / "damaged" / "kineto-truncated.json", "--view", "type", "-o", out / "a.xlsx").err
    book = openpyxl.load_workbook(out / "a.xlsx")
    assert book.sheetnames == ["type", "warnings", "about"]
    assert [f"warning: {row[0]}" for row in book["warnings"].values][1:] == err.splitlines()


@pytest.mark.parametrize(("count", "sheets"), [(0, 1), (3, 1), (4, 2), (7, 3)])
def test_rows_past_the_limit_go_on_in_another_sheet(out, monkeypatch, count, sheets):
    monkeypatch.setattr(workbook, "ROW_LIMIT", 4)
    files.save(str(out / "a.xlsx"), "xlsx", [output("step", n=range(count))], inputs=[])
    book = openpyxl.load_workbook(out / "a.xlsx")
    assert book.sheetnames == ["step", "step (2)", "step (3)"][:sheets]
    assert all(sheet["A1"].value == "n" and sheet.max_row <= 4 for sheet in book)
    assert [row[0] for sheet in book for row in list(sheet.values)[1:]] == list(range(count))


def test_no_cell_is_a_formula_or_a_link(cli, awkward, out):
    cli(awkward, "--view", "node", "-o", out / "a.xlsx")
    cells = openpyxl.load_workbook(out / "a.xlsx")["node"]["A"][1:]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value.strip() for cell in cells[:-1]] == [name.strip() for name in AWKWARD[:-1]]
    with zipfile.ZipFile(out / "a.xlsx") as archive:
        xml = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"hyperlink" not in xml


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_are_neutralised_but_negative_numbers_are_not(format, separator):
    frame = output("any", name=[*FORMULAS, "a-b"], delta_us=-1.5, pid=-1)
    rows = list(csv.reader(io.StringIO("".join(text.pieces(frame, format, header=False))), delimiter=separator))
    assert rows == [[name, "-1.5", "-1"] for name in [*(f"'{formula}" for formula in FORMULAS), "a-b"]]


def test_a_tsv_row_is_one_line(cli, awkward):
    lines = cli(awkward, "--view", "node", "--columns", "name,count", "--format", "tsv", "-d").out.splitlines()
    assert [line.count("\t") for line in lines] == [1] * len(AWKWARD)


def test_markdown_survives_pipes_and_markup():
    frame = output("any", name=["a|b", "<b>*x*</b>", "two\nlines", "aten::add_", "max_pool"])
    assert "".join(text.pieces(frame, "md", header=False)).splitlines() == [
        r"| a\|b |",
        r"| \<b\>\*x\*\</b\> |",
        r"| two\\nlines |",
        r"| aten::add\_ |",
        "| max_pool |",
    ]


def test_json_keeps_names_exact(cli, awkward):
    outcome = cli(awkward, "--view", "node", "--format", "json")
    assert [row["name"] for row in outcome.rows] == AWKWARD
    assert outcome.out.replace("\n", "").isprintable()


def test_a_failure_midway_keeps_the_old_file(out):
    def pieces():
        yield "new" * 10_000
        raise OSError(5, "Input/output error")

    (out / "a.csv").write_text("old")
    with pytest.raises(InputError, match="cannot write: Input/output error"):
        files.save_text(str(out / "a.csv"), pieces(), ())
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(("name", "limit"), [("a.csv", 2000), ("a.xlsx", 2000), ("a.xlsx", 8000)])
def test_a_full_disk_keeps_the_old_file(out, name, limit):
    """The larger limit lets the workbook's parts through, and stops the archive."""
    (out / name).write_text("old")
    words = ["--view", "step"] if limit == 2000 else ["-l", "1"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "proftui", CNN, *words, "-o", out / name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        env=os.environ | {"TMPDIR": str(out)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "cannot write: File too large" in done.stderr
    assert {path.name: path.read_text() for path in out.iterdir()} == {name: "old"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_midway_keeps_the_old_file(out, number):
    script = (
        "import os, signal\nfrom proftui.cli.main import run\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        f"os.fsync = lambda _: signal.raise_signal({int(number)})\nrun()"
    )
    (out / "a.csv").write_text("old")
    done = subprocess.run([sys.executable, "-c", script, CNN, "-o", out / "a.csv"], capture_output=True)
    assert (done.returncode, done.stderr) == (128 + number, b"")
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize("name", ["", "missing/a.csv", "missing/"])
def test_a_refused_path_is_one_line(cli, out, name):
    status, _, err = cli(CNN, "-o", f"{out}/{name}")
    assert (status, err.count("\n"), os.listdir(out)) == (1, 1, [])
    assert "cannot write" in err


def test_replacing_keeps_the_mode_and_follows_a_link(cli, out):
    (out / "a.csv").touch(0o600)
    (out / "link.csv").symlink_to("a.csv")
    cli(CNN, "-o", out / "link.csv")
    assert (out / "link.csv").is_symlink()
    assert (out / "a.csv").read_text().startswith("op_type,")
    assert (out / "a.csv").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_and_not_replaced(cli, out):
    os.mkfifo(out / "pipe")
    with open(os.open(out / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        cli(CNN, "-o", out / "pipe")
        assert reader.read().startswith("op_type,")
    assert (out / "pipe").is_fifo()


@pytest.mark.parametrize(
    "words",
    [
        "new.json -o new.json",
        "new.json -t -o ./new.json",
        "new.json -o symbolic.xlsx",
        "symbolic.xlsx -o new.json",
        "new.json -o hard.csv",
        "diff old.json new.json -o old.json",
        "new.json --groups groups.toml -o groups.toml --format csv",
        "job -o job/rank-1.json",
        "job --latest -o job/rank-0.json",
        ". --latest -o job/rank-0.json",
        "new.json --baseline job --latest -o job/rank-0.json",
    ],
)
def test_an_input_is_never_replaced(cli, out, monkeypatch, words):
    monkeypatch.chdir(out)
    Path("job").mkdir()
    for place, name in enumerate(("job/rank-0.json", "job/rank-1.json", "old.json", "new.json")):
        os.utime(Kineto(place, 4).op("a", 0, 5).write(name), (place, place))
    Path("groups.toml").write_text('[[group]]\nname = "a"\nmatch = "a"\n')
    os.symlink("new.json", "symbolic.xlsx")
    os.link("new.json", "hard.csv")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    status, _, err = cli(*words.split())
    assert status == 1
    assert "would be lost" in err
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_the_file_behind_standard_input_is_an_input(awkward):
    with open(awkward) as stdin:
        done = subprocess.run([sys.executable, "-m", "proftui", "-", "-o", awkward], stdin=stdin, capture_output=True)
    assert b"this is an input" in done.stderr
    assert len(load(awkward).view("node")) == len(AWKWARD)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.xlsx"])
@pytest.mark.parametrize("view", ["kernel", "step"])
def test_an_export_beside_the_traces_is_not_taken_for_one(cli, out, name, view):
    os.utime(Kineto().op("a", 0, 50).kernel("k", 30, 5, 10).write(out / "trace.json"), (1, 1))
    for _ in range(2):
        assert cli(out, "--latest", "--view", view, "-o", out / name) == (0, "", f"latest: {out}/trace.json\n")


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(-(10**14), 10**14).map(lambda ns: ns / 1000) | st.sampled_from([None, 999.9999, math.inf]))
    | st.lists(st.integers(-(10**17), 10**17) | st.none())
    | st.lists(st.text("ab \x1b界", max_size=30) | st.none()),
)
def test_a_column_is_as_wide_as_its_widest_cell(values):
    column = time_column("x")
    series = pl.Series("x", values)
    write = cell_writer(column, series, is_exact=False)
    assert widest_cell(column, series, write) == max((width(write(value)) for value in series), default=0)


def test_a_workbook_says_where_its_figures_came_from(cli, out):
    cli(CNN, "-q", "t=Conv;run=1", "-o", out / "a.xlsx")
    about = dict(openpyxl.load_workbook(out / "a.xlsx")["about"].values)
    assert (about["trace"], about["query"]) == (str(CNN), "t=Conv;run=1")
    assert shlex.split(about["command"]) == ["proftui", str(CNN), "-q", "t=Conv;run=1", "-o", str(out / "a.xlsx")]


def test_parquet_has_the_tables_own_values_and_types(cli, out):
    cli(CNN, "--view", "step", "-o", out / "a.parquet")
    piped = subprocess.check_output([sys.executable, "-m", "proftui", CNN, "--view", "step", "--format", "parquet"])
    assert all(pl.read_parquet(each).equals(load(CNN).view("step")) for each in (out / "a.parquet", piped))


@pytest.mark.parametrize("name", ["a\tb\n\x1b[2J'\\!", "nul\0 (x)*", '-x; y & "z"', "\u202e\x85界"])
def test_the_copied_command_prints_the_same_table_for_any_name(out, name):
    path = Kineto().op(name, 0, 7).op(name.upper() + "!", 10, 5).write(out / "a\tb.json")
    command = command_for(load(path)._dataset, "type", Request(Query.of(equals("n", name))), None)
    script = f'proftui() {{ {shlex.quote(sys.executable)} -m proftui "$@" --format json; }}; {command}'
    assert command.isprintable()
    assert [row["op_type"] for row in json.loads(subprocess.check_output(["bash", "-c", script]))] == [name]
