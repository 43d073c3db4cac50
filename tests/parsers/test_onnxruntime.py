import pytest

from proftui.parsers.formats.onnxruntime import profile as onnxruntime
from tests.conftest import SAMPLES, load
from tests.support.builder import Ort


def test_loop_bodies_nest_and_sessions_only_mark_runs():
    report = load(SAMPLES / "ort132-loop-subgraph.json")
    assert report.view("type", "Loop").select("count", "total_us", "self_us").rows() == [(3, 1252, 217)]
    assert len(report.view("run")) == 3
    assert report.view("type")["kind"].unique().to_list() == ["operator"]


def test_truncated_times_neither_break_nor_invent_nesting(tmp_path):
    trace = Ort().node("shape", "Shape", 10, 0).node("add", "Add", 10, 5)
    trace.node("body", "Relu", 25, 6).node("loop", "Loop", 20, 10).node("only", "Relu", 40, 3).node("if", "If", 40, 3)
    tree = load(trace.write(tmp_path / "trace")).view("tree")
    assert sorted(tree["path"]) == ["add", "if", "if > only", "loop", "loop > body", "shape"]


def test_kernels_go_by_name_and_file_order_not_by_time(tmp_path):
    trace = Ort().node("a", "Conv", 10, 5, "CUDA").kernel("conv", 22, 100, parent_name="a_kernel_time", op_name="Conv")
    trace.node("b", "Relu", 20, 5, "CUDA").kernel("relu", 130, 7, op_name="Relu").kernel("MemcpyDeviceToHost", 140, 2)
    report = load(trace.write(tmp_path / "trace"))
    assert report.view("node").select("name", "device_us").rows() == [("a", 100), ("b", 7), ("(unattributed)", 2)]
    assert report.warnings == []


def test_concurrent_runs_keep_their_own_nodes(tmp_path):
    trace = Ort().node("a", "Add", 30, 1, tid=1).node("b", "Add", 31, 1, tid=2).node("pooled", "Add", 105, 1, tid=3)
    trace.run(10, 90, tid=1).run(20, 90, tid=2)
    steps = load(trace.write(tmp_path / "trace")).view("step")
    assert sorted(steps.select("name", "run").rows()) == [("a", 0), ("b", 1), ("pooled", 1)]


def test_unnamed_nodes_are_told_apart_by_their_place_in_the_run(tmp_path):
    trace = Ort()
    for began in (100, 200):
        trace.node("", "Add", began + 1, 1).node("", "Gemm", began + 10, 20).node("", "Add", began + 40, 3).run(
            began, 50
        )
    nodes = load(trace.write(tmp_path / "trace")).view("node")
    assert nodes.select("name", "count", "self_us").rows() == [("Gemm#1", 2, 40), ("Add#2", 2, 6), ("Add#1", 2, 2)]


def test_only_the_last_suffix_is_removed_and_shapes_are_read(tmp_path):
    trace = Ort().node("x_kernel_time", "Add", 10, 1, shapes=[[1, 3], []])
    nodes = load(trace.write(tmp_path / "trace")).view("node")
    assert nodes.select("name", "shapes", "dtypes").rows() == [("x_kernel_time", "[[1,3],[]]", "float, float")]


def test_unescaped_names_of_older_releases(tmp_path):
    sample = SAMPLES / "ort132-awkward-node-names.json"
    (tmp_path / "old").write_text(sample.read_text().replace('\\"', '"').replace("\\\\name", "\\Name"))
    assert {'say "hi"', "dir\\Name"} < set(load(tmp_path / "old").view("node")["name"])


def test_what_misleads_is_warned_of(tmp_path, monkeypatch):
    trace = Ort().node("a", "Conv", 10, 5, "CUDA").run(8, 10).node("a", "Conv", 30, 5, "CUDA")
    incomplete, launch_times = load(trace.write(tmp_path / "trace")).warnings
    assert "final run is incomplete" in incomplete
    assert "CUDAExecutionProvider may be only launch times" in launch_times
    monkeypatch.setattr(onnxruntime, "_EVENT_CAP", len(trace.events))
    assert "stopped recording at its cap" in load(tmp_path / "trace").warnings[0]


def test_a_convolutions_rate_comes_from_its_output_shape(tmp_path):
    output = {"output_type_shape": [{"float": [1, 16, 48, 48]}]}
    trace = Ort().node("strided", "Conv", 10, 2, shapes=[[1, 3, 96, 96], [16, 3, 3, 3]], **output)
    trace.node("packed", "Conv", 20, 1, shapes=[[1, 3, 96, 96], [16]], **output)
    assert load(trace.write(tmp_path / "trace")).view("node")["tflops"].to_list() == [
        pytest.approx(2 * 16 * 48 * 48 * 27 / 2e-6 / 1e12),
        None,
    ]


def test_an_event_of_an_unknown_category_is_counted_as_left_out(tmp_path):
    trace = Ort().node("kept", "Add", 10, 2)
    trace.add("Api", "CreateSession", 1, 2)
    trace.add("node", "lost_kernel_time", 20, 2, op_name="Add")
    (warning,) = load(trace.write(tmp_path / "trace")).warnings
    assert warning.startswith("an event of the unknown category 'node' was left out (once")
