"""`--format chrome`: a viewer's trace, which proftui reads back to the same tables."""

import json

import pytest
from polars.testing import assert_frame_equal

import proftui
from tests.conftest import CASES, CONSTRUCTED, SAMPLES, load
from tests.support.builder import Kineto

GPU = CONSTRUCTED / "kineto-training-rank-0.json.gz"
RANKS = (GPU, CONSTRUCTED / "kineto-training-rank-1.json.gz")
TRACES = [
    GPU,
    SAMPLES / "slow-training",
    SAMPLES / "torch213-transformer-cpu-stacks-memory.json.gz",
    SAMPLES / "ort132-cnn-optimized.json",
    SAMPLES / "jax010-cpu-steps.xplane.pb",
    CONSTRUCTED / "ort-cuda.json",
    CONSTRUCTED / "autograd-cuda.json",
    CONSTRUCTED / "rocprof_csv-v3-trace.csv",
    CASES / "nsys-stream-sync-names-its-stream.sqlite",
    CASES / "tf2-kernels-name-their-op.json",
    CASES / "vllm-steps.json",
    min((CASES / "process-groups").iterdir()),
]


@pytest.fixture
def export(cli, tmp_path):
    def export(*words):
        path = tmp_path / "export.json"
        assert cli(*words, "--format", "chrome", "-o", path).status == 0
        return path

    return export


@pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name)
def test_read_again_it_gives_the_same_tables(export, trace):
    original, again = load(trace), load(export(trace))
    assert again.views == original.views
    for view in original.views:
        assert_frame_equal(again.view(view), original.view(view))


def test_its_header_may_follow_the_events_but_must_be_there(export, cli):
    path = export(GPU)
    written = json.loads(path.read_text())
    path.write_text(json.dumps(dict(reversed(written.items()))))
    assert_frame_equal(load(path).view("type"), load(GPU).view("type"))

    path.write_text(json.dumps({"traceEvents": written["traceEvents"]}))
    assert "export the trace again" in cli(path).err


@pytest.mark.parametrize("view", ["type", "node", "kernel", "phase", "collective"])
def test_one_step_gives_that_steps_tables(export, view):
    assert_frame_equal(load(export(GPU, "-q", "run=2")).view(view), load(GPU).view(view, "run=2"))


def test_a_step_that_waited_for_the_one_before_keeps_its_length(export, tmp_path):
    trace = Kineto()
    for step in range(3):
        trace.step(step, 100 * step, 100).op("aten::mm", 100 * step + 1, 9)
        trace.kernel("gemm", 10 + 300 * step, 300, launched=100 * step + 2)
    again = load(export(trace.write(tmp_path / "trace.json"), "-q", "run=2"))
    assert again.view("run")["wall_us"].to_list() == [300]
    assert again.view("critical").select("name", "total_us").rows() == [("gemm", 300)]
    assert again.view("run", "k=gemm", what_if=2)["predicted_us"].to_list() == [150]


def test_some_events_of_a_run_give_no_findings_and_no_rate(export):
    again = load(export(GPU, "-q", "t=aten::mm"))
    assert again.view("summary")["id"].to_list() == ["excerpt"] and "only the events" in again.warnings[0]
    assert again.view("run")["tflops"].is_null().all()
    assert_frame_equal(again.view("kernel").drop("percent"), load(GPU).view("kernel", "t=aten::mm").drop("percent"))


def test_a_kernel_comes_with_its_launch_its_callers_and_an_arrow(export, tmp_path):
    trace = Kineto().annotation("forward", 0, 100).op("aten::mm", 10, 20).kernel("gemm", 40, 5, launched=12)
    trace.op("aten::add", 50, 20).kernel("add", 80, 5, launched=52)
    events = json.loads(export(trace.write(tmp_path / "trace.json"), "-q", "k=gemm").read_text())["traceEvents"]
    slices = {event["name"]: event for event in events if event["ph"] == "X"}
    assert slices.keys() == {"forward", "aten::mm", "cudaLaunchKernel", "gemm"}
    start, finish = (next(event for event in events if event["ph"] == phase) for phase in "sf")
    assert start["id"] == finish["id"]
    for end, name in ((start, "cudaLaunchKernel"), (finish, "gemm")):
        assert all(end[key] == slices[name][key] for key in ("pid", "tid", "ts"))


def test_any_name_survives(export, tmp_path):
    name = 'a"b\\c\n{}}\x1b界'
    trace = Kineto().op(name, 0, 10).kernel(name, 5, 5, launched=1).write(tmp_path / "trace.json")
    again = load(export(trace))
    assert again.view("kernel")["name"].to_list() == [name] and name in again.view("type")["op_type"]


def test_a_rank_of_a_job_is_chosen_by_the_query(export):
    assert_frame_equal(load(export(*RANKS, "-q", "rank=1")).view("kernel"), load(RANKS[1]).view("kernel"))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (RANKS, 2, "add rank=0"),
        (("diff", *RANKS), 2, "writes one trace"),
        ((SAMPLES / "snapshots" / "oom-too-big.pickle",), 1, "a snapshot has none"),
        ((CONSTRUCTED / "nvprof-summary.csv",), 1, "only totals"),
        ((GPU, "-q", "t=nothing"), 1, "selects no events"),
        ((GPU, "--view", "type"), 2, "not a table"),
    ],
)
def test_what_is_no_trace_is_refused(cli, tmp_path, words, status, message):
    outcome = cli(*words, "--format", "chrome", "-o", tmp_path / "out.json")
    assert outcome.status == status and message in outcome.err and not (tmp_path / "out.json").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "upgrade proftui"),
        ('"profiler":"PyTorch"', '"profiler":[]', "is damaged"),
        ('"executor_threads":null', '"executor_threads":"("', "is damaged"),
        ('"thread_name"', '"thread_name","ph":"I"', "no known thread"),
    ],
)
def test_a_changed_export_is_refused_with_the_cause(export, old, new, message):
    path = export(GPU, "-q", "run=1")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(proftui.InputError, match=message):
        load(path)
