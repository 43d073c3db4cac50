"""Pipes, closed streams, encodings, and trace text that must stay text."""

import csv
import io
import json
import os
import subprocess

import pytest

from tests.conftest import SAMPLES
from tests.support.builder import Kineto, Ort
from tests.support.command import COMMAND, TRAINING, TRUNCATED, shell

ESCAPE = "\x1b]0;title\x07\x9b2J"


@pytest.mark.parametrize("format", ["table", "csv", "tsv", "json", "md"])
def test_escape_sequences_in_names_are_spelled_out(cli, tmp_path, format):
    built = Kineto().op(f"op{ESCAPE}", 0, 50).kernel(f"k{ESCAPE}", 30, 10, 20)
    path = built.write(tmp_path / f"t{ESCAPE}.json")
    for view in ("summary", "node", "kernel", "tree"):
        status, out, err = cli(path, "--view", view, "--format", format)
        assert status == 0
        assert not set(out + err) & set("\x1b\x07\x9b")
        assert "title" in out or view == "summary"


def test_escape_sequences_in_errors_and_lists_are_spelled_out(cli, trace, tmp_path):
    Ort().node("n", "Conv", 10, 5).write(tmp_path / f"{ESCAPE}.json")
    for words in (
        [ESCAPE],
        [trace, f"--{ESCAPE}"],
        [trace, "-q", f"n~({ESCAPE}"],
        [trace, "-o", f"{tmp_path}/{ESCAPE}/x.csv"],
        [tmp_path],
        [tmp_path, "--format", "json"],
        ["util", "-f", ESCAPE],
    ):
        _, out, err = cli(*words)
        assert "title" in out + err
        assert not set(out + err) & set("\x1b\x07\x9b")


def test_file_names_that_are_not_utf8(cli, tmp_path, trace):
    odd = Ort().node("n", "Conv", 10, 5).write(tmp_path / os.fsdecode(b"caf\xe9.json"))
    assert cli(odd).out.startswith("caf\\udce9.json: ")
    assert "caf\\udce9.json" in cli(tmp_path).out
    for suffix in (".json", ".xlsx", ".csv"):
        assert cli("diff", odd, trace, "-o", odd + suffix).status == 0
    assert cli(odd + "x").status == 1


def test_names_stay_utf8_in_the_c_locale():
    plain = {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = shell('proftui "$1" --view node --format csv', SAMPLES / "ort132-awkward-node-names.json", **plain)
    assert "[/bold]卷积" in [row["name"] for row in csv.DictReader(io.StringIO(done.stdout.decode()))]


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_stdout_that_cannot_be_written_is_one_line(trace, redirection):
    done = shell(f'proftui "$1" --view type {redirection}', trace)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert done.stderr.startswith(b"proftui: standard output: cannot write")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_stderr_that_cannot_be_written_costs_no_data(cli, redirection):
    done = shell(f'proftui "$1" --view type {redirection}', TRUNCATED)
    assert (done.returncode, done.stdout.decode()) == (0, cli(TRUNCATED, "--view", "type").out)


def test_an_export_needs_no_streams(trace, tmp_path):
    assert shell('proftui "$1" -o "$2" <&- >&- 2>&-', trace, tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_text().startswith("op_type,")


def test_head_ends_quietly():
    done = shell('proftui "$1" --view step --format json | head -n 1', TRAINING)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"[\n", b"")


def test_a_gate_fails_even_when_nobody_reads(slower):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "diff", *slower, "--fail-above", "5"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 3
    assert done.stderr.startswith(b"failed: 200.0 to 220.0 us a run")


@pytest.mark.parametrize("line", ['gzip -c "$1" | proftui -', 'proftui - <"$1"', 'proftui <(cat "$1")'])
def test_piped_traces(cli, trace, line):
    done = shell(line + " --view node --format json", trace)
    assert json.loads(done.stdout) == cli(trace, "--view", "node", "--format", "json").rows


def test_two_pipes_compare_but_are_no_job(slower):
    assert shell('proftui diff <(cat "$1") <(cat "$2") --fail-above 5', *slower).returncode == 3
    done = shell('proftui <(cat "$1") <(cat "$2")', *slower)
    assert done.returncode == 1
    assert b"save it to a file" in done.stderr
