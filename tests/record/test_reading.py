"""Reading version 1 of what `proftui record` writes."""

import pytest

from proftui.errors import InputError
from tests.conftest import load
from tests.support.builder import Kineto
from tests.support.findings import Summary, launch


def recorded(true_us, last_pause=4000, version=1):
    """Build three steps that each pause for 4 ms and then multiply for 6, and a step with lines that pauses for 12."""
    trace = Kineto(device=None)
    trace.header["proftui"] = {"version": version, "steps": 3, "unprofiled_us": true_us}
    start = 0
    for number, pause in enumerate((4000, 4000, last_pause)):
        trace.step(number, start, pause + 6000).op("aten::mm", start + pause, 5990)
        start += pause + 6000
    trace.annotation("proftui: the step with source lines", start, 18_000).op("aten::mm", start + 12_000, 5990)
    trace.op("proftui line: datasets.py(3): wait", start + 3, 11_991)
    return trace.op("proftui line: datasets.py(4): run", start + 11_997, 5998)


def test_lines_get_the_times_of_the_usual_steps(tmp_path):
    report = load(recorded([10_000]).write(tmp_path / "trace.json"))
    assert report.view("type", "t=aten::mm")["count"].to_list() == [3]
    lines = dict(report.view("line").select("source", "total_us").rows())
    assert lines == pytest.approx({"datasets.py:4 in run": 18_000, "datasets.py:3 in wait": 12_000}, rel=0.01)
    assert report.view("line", "run=1;src=wait")["total_us"].to_list() == pytest.approx([4000], rel=0.01)
    assert report.view("tree", "src=datasets.py:4")["name"].to_list()[-2:] == ["datasets.py(4): run", "aten::mm"]


def test_a_pause_that_the_step_with_lines_lacks_is_put_on_no_line(tmp_path):
    report = load(recorded([10_000], last_pause=500_000).write(tmp_path / "trace.json"))
    assert report.view("line", "run=2")["source"].to_list() == ["datasets.py:4 in run"]


def test_a_launch_overhead_that_is_the_profilers_wins_nothing(tmp_path):
    def stake(true_us):
        trace = Kineto()
        trace.header["proftui"] = {"version": 1, "unprofiled_us": true_us}
        for number in range(300):
            launch(trace, 20 * number, 10)
            if number % 100 == 0:
                trace.step(number // 100, 20 * number, 2000)
        return Summary(trace.write(tmp_path / "trace.json"))

    assert stake([])["launch-overhead"]["stake_percent"] > 30
    with_true_time = stake([1000])
    assert with_true_time["launch-overhead"]["stake_us"] == 0
    assert with_true_time["profiler-cost"]["finding"] == "The profiler makes a step 2.0x as long."
    assert "profiler-cost" not in stake([1950]).ids


def test_recordings_are_compared_by_their_true_times(cli, tmp_path):
    old = recorded([5000, 5010, 4990]).write(tmp_path / "old.json")
    new = recorded([8000, 8010, 7990], last_pause=4001).write(tmp_path / "new.json")
    outcome = cli("diff", old, new, "--fail-above", 5)
    assert outcome.status == 3 and "5.00 to 8.00 ms a run with no profiler" in outcome.err


def test_a_later_version_is_refused(tmp_path):
    with pytest.raises(InputError, match="upgrade proftui"):
        load(recorded([], version=2).write(tmp_path / "trace.json"))
