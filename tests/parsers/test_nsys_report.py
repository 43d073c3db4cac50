"""Nsight Systems reports: with a stand-in for nsys, and with the real one where it is installed."""

import gzip
import json
import os
import select
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from proftui.errors import CancelledError, InputError
from proftui.parsers.formats.nvidia import nsys_report
from proftui.parsers.io.cancellation import cancelled
from proftui.parsers.load import load_trace
from proftui.parsers.model import TABLES
from tests.conftest import CONSTRUCTED, load

REAL_NSYS = shutil.which(os.environ.get("PROFTUI_NSYS") or "nsys")
REPORT = b"NVIDIA Tegra Profiler Report 2024@7@1\n\0\1"
SECRET = "hf_not_for_anyone"
# The stand-in writes a whole database first, so that any failure after that leaves one which could be read.
STAND_IN = """#!{python} -S
import json, os, shutil, signal, sys, time
words = sys.argv[1:]
output = words[words.index("--output") + 1]
mode = os.stat(os.path.dirname(output)).st_mode & 0o777
seen = dict(words=words, mode=mode, report=open(words[-1], "rb").read().hex())
print(json.dumps(seen), file=open({log!r}, "a"), flush=True)
assert not os.path.exists(output)
shutil.copy({database!r}, output)
print("Processing 9 events: \\r[1%      ]\\r[===50%   ]", end="", file=sys.stderr, flush=True)
{then}
"""


class Machine:
    """A folder with a report, where no nsys is installed until a test does so."""

    def __init__(self, folder):
        self.folder, self.report, self.database = folder, folder / "my runs" / "report1.nsys-rep", folder / "export"
        self.log, self.temporary = folder / "log", folder / "tmp"
        for each in (self.report.parent, self.temporary):
            each.mkdir()
        self.report.write_bytes(REPORT)
        with closing(sqlite3.connect(self.database)) as connection:
            connection.executescript(
                "PRAGMA synchronous = OFF;" + (CONSTRUCTED / "nsys_sqlite-two-processes.sql").read_text()
            )
            connection.executescript(f"INSERT INTO StringIds VALUES (9999, 'HF_TOKEN={SECRET}');")

    def install(self, then="", place="bin"):
        (program := self.folder / place / "nsys").parent.mkdir(parents=True, exist_ok=True)
        program.write_text(
            STAND_IN.format(python=sys.executable, log=str(self.log), database=str(self.database), then=then)
        )
        program.chmod(0o755)
        return program

    @property
    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    @property
    def leftovers(self):
        return [*self.temporary.iterdir(), *(set(self.report.parent.iterdir()) - {self.report})]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for name in ("PROFTUI_NSYS", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("TMPDIR", str(machine.temporary))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr(nsys_report, "_INSTALLS", (f"{tmp_path}/opt/*/nsys",))
    return machine


def test_a_report_reads_as_its_export_and_leaves_nothing(machine):
    machine.install()
    trace, exported = load_trace(str(machine.report)), load_trace(str(machine.database))
    assert all(getattr(trace, table).equals(getattr(exported, table)) for table in TABLES)
    assert (len(trace.device_events), trace.source.name) == (5, str(machine.report))
    assert ([call["mode"] for call in machine.calls], machine.leftovers) == ([0o700], [])
    assert not any(SECRET in getattr(trace, table).write_csv() for table in TABLES)


def test_even_a_small_report_is_exported_once(machine):
    machine.install()
    first, again = (load_trace(str(machine.report)) for _ in range(2))
    assert (first.spans.equals(again.spans), len(machine.calls)) == (True, 1)
    load_trace(str(machine.report), use_cache=False)
    assert len(machine.calls) == 2


def test_a_compressed_report_under_any_name_is_unpacked_for_nsys(machine):
    machine.install()
    (path := machine.folder / "-x").write_bytes(gzip.compress(REPORT))
    assert len(load_trace(str(path)).device_events) == 5
    assert (machine.calls[0]["report"], machine.leftovers) == (REPORT.hex(), [])


def test_an_nsys_without_the_tables_option(machine):
    machine.install("if '--tables' in words: sys.exit(\"unrecognised option '--tables'\")")
    assert len(load_trace(str(machine.report)).device_events) == 5
    assert ["--tables" in call["words"] for call in machine.calls] == [True, False]


@pytest.mark.parametrize(
    ("then", "message"),
    [
        (
            "sys.exit('Version number is invalid')",
            r"too old.*\(Version number is invalid\).*nsys export --type sqlite '/",
        ),
        ("sys.exit('ProtobufParseException')", "too old.*PROFTUI_NSYS"),
        ("sys.exit('Section Table Reference magic number mismatch.')", "cut short"),
        ("sys.exit('database or disk is full')", "TMPDIR"),
        ("sys.exit('something new')", r"could not export this report \(something new\).*nsys export"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("os.remove(output)", "it wrote nothing"),
        ("open(output, 'w').close()", "no database that proftui knows"),
        ("os.truncate(output, 5000)", "report1.nsys-rep: the SQLite database is damaged"),
    ],
)
def test_a_failed_export_is_neither_read_nor_kept(machine, cache_folder, then, message):
    machine.install(then)
    with pytest.raises(InputError, match=message):
        load_trace(str(machine.report))
    assert (machine.leftovers, cache_folder.exists(), machine.report.read_bytes()) == ([], False, REPORT)


def test_without_nsys_the_error_gives_the_command(machine, monkeypatch):
    with pytest.raises(InputError, match=f"needs nsys.*PROFTUI_NSYS.*`nsys export --type sqlite '{machine.report}'`"):
        load_trace(str(machine.report))
    machine.install().write_bytes(b"\0 for another processor")
    with pytest.raises(InputError, match="cannot run it: Exec format error"):
        load_trace(str(machine.report))
    monkeypatch.setenv("PROFTUI_NSYS", "/no/nsys")
    with pytest.raises(InputError, match="PROFTUI_NSYS is '/no/nsys', which is no program"):
        load_trace(str(machine.report))
    assert machine.leftovers == []


def test_the_newest_installed_nsys_takes_over_from_an_old_one_on_the_path(machine):
    for place in ("bin", "opt/2024.9.1"):
        machine.install("sys.exit('ProtobufParseException')", place)
    machine.install(place="opt/2024.10.1")
    assert (len(load_trace(str(machine.report)).device_events), len(machine.calls)) == (5, 2)


@pytest.mark.parametrize(("variable", "value"), [("PROFTUI_NSYS", "cuda/bin/nsys"), ("CUDA_HOME", "cuda")])
def test_a_variable_says_where_nsys_is(machine, monkeypatch, variable, value):
    machine.install(place="cuda/bin")
    monkeypatch.chdir(machine.folder)
    monkeypatch.setenv(variable, value)
    assert len(load_trace(str(machine.report)).device_events) == 5


def stalling_nsys(machine):
    """Install an nsys that never ends by itself. The returned pipe gives a byte when it runs, and ends when it does."""
    os.mkfifo(pipe := machine.folder / "alive")
    machine.install(f"signal.signal(15, signal.SIG_IGN); os.write(os.open({str(pipe)!r}, 1), b'.'); time.sleep(600)")
    return open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)


def next_byte(pipe):
    assert select.select([pipe], [], [], 60)[0]
    return pipe.read(1)


def test_progress_follows_nsys_and_cancelling_stops_it(machine):
    stop = threading.Event()

    def progress(done, size):
        if done == size // 2:
            assert next_byte(alive) == b"."
            stop.set()

    token = cancelled.set(stop)
    with stalling_nsys(machine) as alive:
        try:
            with pytest.raises(CancelledError):
                load_trace(str(machine.report), progress=progress)
        finally:
            cancelled.reset(token)
        assert (next_byte(alive), machine.leftovers) == (b"", [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_however_proftui_ends_nsys_and_its_export_go_too(machine, number):
    command = [sys.executable, "-m", "proftui", machine.report, "--view", "type"]
    with stalling_nsys(machine) as alive, subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert (next_byte(alive), len(machine.leftovers)) == (b".", 1)
        process.send_signal(number)
        assert (next_byte(alive), machine.leftovers, process.stderr.read()) == (b"", [], b"")


def test_in_a_folder_an_export_stands_for_its_report_unless_it_is_stale(machine, cli):
    export = shutil.copy(machine.database, machine.report.with_suffix(".sqlite"))
    assert cli(machine.report.parent).out.startswith("report1.sqlite:")
    os.utime(export, (1, 1))
    machine.install()
    assert cli(machine.report.parent, "--latest").out.startswith("report1.nsys-rep:")


NVTX_PROGRAM = """
import nvtx, time
for step in range(3):
    with nvtx.annotate(f"ProfilerStep#{step}"):
        for _ in range(2):
            with nvtx.annotate("nap"):
                time.sleep(0.001)
"""


@pytest.mark.skipif(not REAL_NSYS, reason="no nsys; put it on PATH, or set PROFTUI_NSYS")
def test_a_real_nsys_records_a_program_and_the_report_opens(tmp_path):
    pytest.importorskip("nvtx")
    options = ["--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--output", "report"]
    record = [Path(REAL_NSYS).absolute(), "profile", *options, sys.executable, "-c", NVTX_PROGRAM]
    subprocess.run(
        ["env", "-i", f"HOME={tmp_path}", f"TOKEN={SECRET}", *record], cwd=tmp_path, check=True, capture_output=True
    )
    before = set(tmp_path.iterdir())
    report = load(path := tmp_path / "report.nsys-rep")
    assert dict(report.view("type").select("op_type", "count").rows()) == {"ProfilerStep*": 3, "nap": 6}
    assert report.view("run")["name"].to_list() == [f"ProfilerStep#{step}" for step in range(3)]
    assert not any(SECRET in report.view(view).write_json() for view in report.views)
    assert set(tmp_path.iterdir()) == before
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="cut short"):
        load(path)
