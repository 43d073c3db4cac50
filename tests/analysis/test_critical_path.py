"""The path adds up to the run, and its replay behaves, on random traces and against the plain specification."""

import math
from itertools import pairwise
from random import Random

import polars as pl
import pytest

import proftui
from proftui.analysis.query import Request
from tests.conftest import CASES, CONSTRUCTED, SHARED, load, needs_corpus
from tests.support import path_reference, random_traces
from tests.support.builder import Kineto, Ort
from tests.support.random_traces import simulated


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_of_any_trace_sum_to_each_run(tmp_path, seed):
    trace = random_traces.random_trace(Random(seed))
    report = load(trace.write(tmp_path / "trace.json"), runs=None if trace.runs else "none")
    if "run" not in report.views:
        assert report.view("critical")["total_us"].sum() == report._dataset.profile.end_ns / 1000
        return
    for run, wall in report.view("run").select("run", "wall_us").rows():
        assert report.view("critical", f"run={run}")["total_us"].sum() == pytest.approx(wall)
    assert len(report.view("summary"))


@pytest.mark.filterwarnings("ignore::proftui.TraceWarning")
@pytest.mark.parametrize("drains", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_faster_never_predicts_longer_and_one_changes_nothing(tmp_path, seed, drains):
    random = Random(seed)
    report = load(simulated(random, drains).write(tmp_path / "trace.json"))
    walls = report.view("run")["wall_us"]
    assert report.view("critical")["total_us"].sum() == pytest.approx(walls.sum())
    for query, measure in (("", "device"), ("k=gemm", "device"), ("t=load", "total"), ("t=aten::mm", "self")):
        predicted = [report.view("run", query, measure, what_if=k)["predicted_us"] for k in (0.5, 1, 2, 8, math.inf)]
        assert predicted[1].to_list() == walls.to_list()
        assert all(((predicted[-1] <= each + 0.001) & (each <= walls)).all() for each in predicted[1:]), query
        assert (predicted[0] >= walls).all()
        # Where work outlasts its run, neighbours trade time, and only their sum must fall.
        for slower, faster in pairwise(predicted):
            assert (faster <= slower + 0.001).all() if drains else faster.sum() <= slower.sum() + 0.01, query


@pytest.mark.parametrize("seed", range(15))
def test_the_path_equals_its_specification(tmp_path, seed):
    trace = simulated(Random(seed))
    specified = path_reference.Path(trace)
    report = load(trace.write(tmp_path / "trace.json"))
    for run in range(len(specified.steps)):
        found = report.view("critical", f"run={run}").group_by("kind").agg(pl.sum("total_us"))
        assert dict(found.rows()) == pytest.approx(specified.time_by_kind(run))


def assert_that_the_bar_is_the_path_by_cause(report):
    bar = {part.name: part.size / 1000 for part in report._dataset.overview(Request()).split.parts}
    rows = report.view("summary").filter(id="bottleneck")
    reviewed = rows["query"][0] if len(rows) else "run=warm" if "run" in report.views else ""
    path = report.view("critical", reviewed or "").group_by("cause").agg(pl.sum("total_us"))
    visible = path.filter(pl.col("total_us") > 0.0005 * pl.sum("total_us"))
    assert bar == pytest.approx(dict(visible.rows()))


@pytest.mark.parametrize("seed", range(6))
def test_the_summarys_bar_is_the_path_by_cause(tmp_path, seed):
    for trace in (simulated(Random(seed)), random_traces.random_trace(Random(seed))):
        assert_that_the_bar_is_the_path_by_cause(load(trace.write(tmp_path / "trace.json")))


@needs_corpus
@pytest.mark.parametrize("folder", ["traces", "workloads", "clinic"])
def test_the_summarys_bar_is_the_path_by_cause_in_public_traces(folder):
    checked = 0
    for path in sorted((SHARED / folder).rglob("*.json*")):
        try:
            report = load(path)
        except proftui.InputError:  # the folders hold lists and damaged files too
            continue
        if "critical" in report.views:
            assert_that_the_bar_is_the_path_by_cause(report)
            checked += 1
    assert checked >= 10


TIMED = [*CONSTRUCTED.glob("*.json"), *CASES.glob("*.json"), *CASES.glob("*.sqlite"), *CONSTRUCTED.glob("*trace.csv")]


@pytest.mark.parametrize(
    "path",
    sorted(path for path in TIMED if not path.name.startswith(("expected", "trtexec", "nsys-cut"))),
    ids=lambda path: path.name,
)
def test_the_path_adds_up_in_every_format(path):
    report = load(path)
    whole = report.view("run")["wall_us"].sum() if "run" in report.views else report._dataset.profile.end_ns / 1000
    assert report.view("critical")["total_us"].sum() == pytest.approx(whole)


def test_untraced_time_is_named_after_its_python_function(tmp_path):
    trace = Kineto().step(0, 0, 100).frame("a.py(1): log", 10, 50).frame("<built-in function sleep>", 20, 30)
    rows = (
        load(trace.op("aten::mm", 70, 20).write(tmp_path / "t.json"))
        .view("critical")
        .select("kind", "name", "total_us")
    )
    assert rows.rows() == [
        ("untraced", "a.py(1): log", 50),
        ("untraced", "ProfilerStep*", 30),
        ("host", "aten::mm", 20),
    ]


def test_a_graphs_run_waits_for_its_kernels(tmp_path):
    trace = Ort().node("fc", "MatMul", 12, 8, "CUDA").kernel("gemm", 22, 70, parent_name="fc_kernel_time").run(10, 90)
    report = load(trace.write(tmp_path / "p.json"))
    assert report.view("critical").select("kind", "total_us").row(0) == ("kernel", 70)
    assert report.view("run", what_if=2)["predicted_us"].to_list() == [55]


def test_a_query_picks_pieces_of_the_path_and_the_path_picks_events():
    report = load(CASES / "path-streams-no-records.json")
    assert report.view("critical", "k~nccl").is_empty()
    assert not report.view("kernel", "critical=yes")["name"].str.contains("nccl").any()
    assert report.view("kernel", "critical=yes")["total_us"].sum() == 140


def test_no_prediction_where_much_is_unexplained(cli, tmp_path):
    trace = Kineto().step(0, 0, 20).op("aten::mm", 1, 9).kernel("gemm", 900, 100, 2)
    outcome = cli(trace.write(tmp_path / "t.json"), "--what-if", 2, "--format", "json")
    assert outcome.rows[0]["predicted_us"] is None and "unexplained" in outcome.err


def test_a_bad_what_if_is_refused(cli):
    path = CASES / "path-sync.json"
    assert "estimate" in cli(path, "--what-if", "inf").err
    assert all(cli(path, "--what-if", bad).status == 2 for bad in ("0", "-2", "nan", "fast"))
    assert cli(path, "--what-if", 2, "--view", "type").status == 2
    with pytest.raises(proftui.UsageError):
        load(path).view("run", what_if=0)
