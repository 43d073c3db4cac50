"""The limits that the manual states hold wherever in a file they are passed, and too little memory is a refusal."""

import gzip
import resource
import subprocess
import sys

import pytest

from proftui import InputError
from proftui.analysis.datasets.dataset import Dataset
from proftui.parsers.io import resources
from tests.conftest import SAMPLES, load
from tests.support.builder import Kineto

EVENT = '{"ph": "X", "cat": "cpu_op", "name": "a", "pid": 1, "tid": 1, "ts": 5, "dur": 1, "args": {"x": %s}}'


def written(folder, *values):
    (path := folder / "trace.json").write_text(
        '{"traceEvents": [\n' + ",\n".join(EVENT % each for each in values) + "]}"
    )
    return path


@pytest.mark.parametrize("before", [0, 200])
def test_an_event_of_many_values_is_refused_past_the_limit_and_read_below_it(tmp_path, before):
    with pytest.raises(InputError, match="over 64 MB"):
        load(written(tmp_path, *[1] * before, "[" + "1234567," * 9_000_000 + "1]", 1))
    assert load(written(tmp_path, *[1] * before, f'"{"x" * 9_000_000}"', 1)).view("thread")["call_num"][0] == before + 2


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_a_first_event_that_nests_too_deep_is_called_that(tmp_path, opening, closing):
    with pytest.raises(InputError, match="500 deep"):
        load(written(tmp_path, opening * 200_000 + "1" + closing * 200_000))


@pytest.mark.parametrize("depth", [5000, 5001])
def test_spans_nest_to_their_limit(tmp_path, depth):
    trace = Kineto()
    for level in range(depth):
        trace.op("ab"[level % 2], level, 2 * (depth - level))
    if depth == 5000:
        assert load(trace.write(tmp_path / "t.json")).view("thread")["call_num"].sum() == depth
    else:
        with pytest.raises(InputError, match="5000 deep"):
            load(trace.write(tmp_path / "t.json"))


@pytest.mark.parametrize("end", [",", "]}"])
def test_endless_blank_space_is_refused(tmp_path, end):
    opening = gzip.compress(('{"traceEvents": [' + EVENT % 1 + end).encode())
    (path := tmp_path / "t.json.gz").write_bytes(opening + gzip.compress(b" " * (16 << 20)) * 1000)
    with pytest.raises(InputError, match="blank space"):
        load(path)


def test_names_count_towards_the_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda: 40 << 20)
    for is_distinct in (False, True):
        trace = Kineto()
        for number in range(30_000):
            trace.op(f"request {number * is_distinct:05}", number, 1)
        trace.write(tmp_path / f"{is_distinct}.json")
    assert len(load(tmp_path / "False.json").view("type")) == 1
    with pytest.raises(InputError, match=r"this trace needs \w+ \d+ MB"):
        load(tmp_path / "True.json")


def test_a_trace_that_does_not_fit_under_a_limit_is_refused_in_one_line(tmp_path):
    trace = Kineto()
    for number in range(200_000):
        trace.op(f"request {number}", number, 1)
    done = subprocess.run(
        [sys.executable, "-m", "proftui", trace.write(tmp_path / "t.json"), "--view", "type"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 << 20,) * 2),
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "this trace needs" in done.stderr and "raise the limit" in done.stderr


def test_a_bug_that_mentions_memory_keeps_its_traceback(cli, monkeypatch):
    def fail(*_):
        raise KeyError("memory")

    monkeypatch.setattr(Dataset, "table", fail)
    with pytest.raises(KeyError):
        cli(SAMPLES / "torch213-cnn-cpu.json.gz", "--view", "type")
