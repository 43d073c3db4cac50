import pytest

from proftui.parsers.load import load_trace
from tests.conftest import load
from tests.support.builder import Kineto


def rows(trace, tmp_path, view, *columns):
    return sorted(load(trace.write(tmp_path / "trace")).view(view).select(columns).rows())


def test_epoch_times_keep_their_nanoseconds(tmp_path):
    event = '{"ph": "X", "cat": "cpu_op", "name": "%s", "pid": 1, "tid": 1, "ts": 1712195495505582.%s, "dur": 0.002}'
    (tmp_path / "trace").write_text(f"[{event % ('a', '988')}, {event % ('b', '991')}]")
    assert load(tmp_path / "trace").view("step").select("start_us", "self_us").rows() == [(0, 0.002), (0.003, 0.002)]


def test_a_kernel_goes_by_correlation_to_the_innermost_operator(tmp_path):
    trace = Kineto().op("aten::linear", 0, 100).op("aten::mm", 10, 50).annotation("inner", 15, 20)
    trace.kernel("sgemm", 500, 7, launched=20, **{"External id": 1}).op("aten::relu", 490, 50)
    assert rows(trace, tmp_path, "type", "op_type", "device_us", "device_total_us") == [
        ("aten::linear", 0, 7),
        ("aten::mm", 7, 7),
        ("aten::relu", 0, 0),
        ("cudaLaunchKernel", 0, 0),
        ("inner", 0, 0),
    ]


def test_work_belongs_to_the_step_that_launched_it(tmp_path):
    trace = Kineto().step(4, 0, 100).step(5, 100, 100).op("backward", 80, 10, tid=9).kernel("k", 150, 5, 82, tid=9)
    trace.add("gpu_user_annotation", "ProfilerStep#4", 150, 5, pid=0, tid=7)
    assert rows(trace, tmp_path, "run", "name", "device_total_us") == [("ProfilerStep#4", 5), ("ProfilerStep#5", 0)]


def test_merged_processes_may_reuse_correlations(tmp_path):
    trace = Kineto().op("first", 0, 10).kernel("k", 20, 1, 2)
    trace.correlation = 0
    trace.op("second", 1000, 10, tid=9).kernel("k", 1020, 3, 1002, tid=9)
    assert rows(trace, tmp_path, "type", "op_type", "device_us")[1:] == [("first", 1), ("second", 3)]


def test_a_chain_of_only_children_named_alike_is_one_call(tmp_path):
    trace = Kineto().op("sum", 0, 100).op("sum", 10, 80).op("sum", 20, 60).op("fill", 30, 10).kernel("k", 200, 4, 50)
    assert rows(trace, tmp_path, "type", "op_type", "count", "self_us", "device_us")[-1] == ("sum", 1, 88, 4)


def test_old_categories_and_thread_ids(tmp_path):
    trace = Kineto().add("Operator", "ProfilerStep#1", 0, 99, tid="7").add("Operator", "aten::mm", 5, 20, tid="7")
    trace.add("Runtime", "cudaLaunchKernel", 6, 2, tid=7, correlation=3)
    trace.add("Kernel", "k", 30, 4, pid=0, tid="stream 7", correlation=3)
    assert rows(trace, tmp_path, "type", "op_type", "kind", "self_us", "device_us")[:2] == [
        ("ProfilerStep*", "annotation", 79, 0),
        ("aten::mm", "operator", 18, 4),
    ]


@pytest.mark.parametrize(
    ("runtime", "work"), [("xpu_runtime", "kernel"), ("mtia_runtime", "mtia_ccp_events"), ("xpu_driver", "xpu_memcpy")]
)
def test_other_accelerators(tmp_path, runtime, work):
    trace = Kineto().op("aten::mm", 0, 20).add(runtime, "enqueue", 5, 2, correlation=3)
    trace.add(work, "job", 30, 4, pid=1, tid=2, correlation=3)
    trace.add("mtia_ccp_events", "event_wait", 40, 9, pid=1, tid=2).add("cuda_sync", "Stream Sync", 0, 90, pid=1, tid=2)
    report = load(trace.write(tmp_path / "trace"))
    assert report.view("type", "aten::mm")["device_us"].to_list() == [4]
    assert (report.view("gpu").select("device", "busy_us").rows(), report.warnings) == ([(1, 4)], [])


def test_an_unknown_category_is_counted(tmp_path):
    trace = Kineto().op("a", 0, 1).add("novel", "x", 2, 1).add("novel", "y", 4, 1)
    (warning,) = load_trace(trace.write(tmp_path / "trace")).warnings
    assert ("'novel'" in warning.message, warning.count) == (True, 2)


def test_many_launches_without_kernels_are_warned_of(tmp_path):
    trace = Kineto().kernel("k", 5, 1, 0)
    for n in range(1, 31):
        trace.call("cudaLaunchKernel", 10 * n, 2)
    assert "30 of 31 kernel launches" in load(trace.write(tmp_path / "trace")).warnings[0]


def test_a_launch_that_is_merged_into_its_parent_keeps_its_kernel(tmp_path):
    trace = Kineto().call("cudaLaunchKernel", 0, 10).kernel("k", 20, 7, launched=2)
    assert rows(trace, tmp_path, "type", "op_type", "count", "device_us") == [("cudaLaunchKernel", 1, 7)]


def test_whole_numbers_rewritten_as_floats_still_link(tmp_path):
    trace = Kineto().op("aten::mm", 0, 9).add("cuda_runtime", "cudaLaunchKernel", 1, 2, correlation=3.0)
    trace.add("kernel", "k", 20, 7, pid=0, tid=7, correlation=3.0)
    assert rows(trace, tmp_path, "type", "op_type", "device_us")[0] == ("aten::mm", 7)


def test_correlations_shared_between_processes_are_warned_of(tmp_path):
    trace = Kineto().op("first", 0, 10).kernel("k", 20, 1, 2)
    trace.add("cuda_runtime", "cudaLaunchKernel", 5, 2, pid=77, tid=77, correlation=1)
    warning = load(trace.write(tmp_path / "trace")).warnings[-1]
    assert "same correlation ids, so 1 kernels" in warning


@pytest.mark.parametrize("names", [300, 15_000])
def test_any_amount_of_metadata_may_come_first(tmp_path, names):
    trace = Kineto().op("aten::mm", 0, 10).kernel("k", 20, 7, 2)
    trace.header = {"devices": []}
    trace.events[:0] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": n, "args": {"name": "x"}} for n in range(names)
    ]
    assert rows(trace, tmp_path, "type", "op_type", "device_us") == [("aten::mm", 7), ("cudaLaunchKernel", 0)]


def test_a_lost_phase_a_float_thread_and_a_brace_in_a_name(tmp_path):
    trace = Kineto().op("a", 0, 10).op("BRACE", 30, 1).kernel("k", 20, 7, 2, tid=4242.0)
    del trace.events[-1]["ph"]
    (tmp_path / "trace").write_text(trace.text().replace("BRACE", 'b"}').replace('"traceEvents', "traceEvents"))
    table = load(tmp_path / "trace").view("type")
    assert table.select("op_type", "device_us").rows() == [("a", 7), ("cudaLaunchKernel", 0), ('b"}', 0)]
