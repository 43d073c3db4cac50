"""Layers, phases, groups of operators, and the operators inside replayed graphs."""

import pytest

from proftui.errors import InputError
from tests.conftest import SAMPLES, load
from tests.support.builder import PID, Kineto, Ort
from tests.support.pilot import browsing

AUTOGRAD, ENGINE = PID + 1, "autograd::engine::evaluate_function: "


def training(path, rank=None):
    """Two Linears and a ReLU, which is recomputed. Each kernel's length tells which it is."""
    trace = Kineto(rank, 2).step(0, 0, 1000)

    def op(name, start, length, tid=PID, kernel="k", **args):
        trace.op(name, start, 10, tid=tid, **args).kernel(kernel, 2000 + 10 * start, length, start + 2, tid=tid)

    for number, (module, length) in enumerate([("Linear_0", 1), ("Linear_1", 2), ("ReLU_0", 4)]):
        # The number goes up only once a node is made, so an earlier operator has it too.
        trace.op("aten::to", 100 * number + 1, 2, **{"Sequence number": number})
        trace.frame(f"nn.Module: {module}", 100 * number + 10, 50)
        op("aten::mm", 100 * number + 20, length, **{"Sequence number": number})
    trace.annotation("backward", 390, 400)
    for number, start, length in ((2, 400, 8), (1, 500, 16), (0, 600, 32)):
        trace.op(f"{ENGINE}CustomFunction", start, 90, tid=AUTOGRAD, **{"Sequence number": number})
        trace.op("CustomFunction", start + 1, 80, tid=AUTOGRAD, **{"Sequence number": number})
        op("aten::mm", start + 50, length, AUTOGRAD)
    trace.add("python_function", "nn.Module: ReLU_0", 410, 30, tid=AUTOGRAD)
    op("aten::relu", 420, 64, AUTOGRAD, **{"Sequence number": 77})
    op("record_param_comms", 665, 128, AUTOGRAD, "ncclKernel_AllReduce")
    trace.annotation("Optimizer.step#SGD.step", 800, 50)
    op("aten::add_", 810, 256)
    return trace.write(path)


def test_phases(cli, tmp_path):
    report = load(path := training(tmp_path / "trace.json"))
    expected = {"forward": 7, "backward": 56, "recompute": 64, "communication": 128, "optimizer": 256}
    assert dict(report.view("phase").select("phase", "device_us").rows()) == expected
    for phase, time in expected.items():
        assert report.view("kernel", f"phase={phase}")["total_us"].sum() == time
        assert report.view("type", f"phase={phase}")["device_us"].sum() == time
    assert report.view("phase")["self_us"].sum() == report.view("type")["self_us"].sum()
    assert "Phases: forward 1.4%, backward 11%, recompute 13%, optimizer 50%, communication 25%" in cli(path).out


def test_backward_work_goes_to_the_module_that_made_it(tmp_path):
    report = load(training(tmp_path / "trace.json"))
    table = report.view("layer").select("layer", "instances", "forward_us", "backward_us", "recompute_us")
    rows = {row[0]: row[1:] for row in table.rows()}
    assert (rows["Linear"], rows["ReLU"]) == ((2, 3, 48, 0), (1, 4, 8, 64))
    instances = report.view("instance", "layer=Linear;phase=backward").select("instance", "device_us")
    assert instances.rows() == [("Linear_0", 32), ("Linear_1", 16)]


def test_layers_and_phases_add_up_in_a_job_and_compare(tmp_path):
    ranks = [training(tmp_path / f"rank-{rank}.json", rank) for rank in (0, 1)]
    assert load(*ranks).view("layer", "layer=ReLU").select("instances", "device_us").rows() == [(1, 152)]
    assert load(ranks[0], baseline=ranks[1]).view("phase", "phase=recompute")["base_us"].to_list() == [64]


def test_enter_leads_from_a_layer_to_its_instances_and_their_nodes(tmp_path):
    with browsing(training(tmp_path / "trace.json")) as user:
        user.press(": l a y e r enter").filter("layer=Linear").press("enter")
        assert user.table["instance"].to_list() == ["Linear_0", "Linear_1"]
        assert user.press("enter").view == "node" and "aten::mm" in user.screen


def test_a_graphs_layers_are_its_scopes_with_numbers_folded(tmp_path):
    trace = Ort()
    names = [
        "/enc/layer.0/fc1/MatMul",
        "/enc/layer.11/fc1/Add",
        "/enc/layer.1/fc2/Mul/LayerNormFusion/",
        "Gelu_token_3",
    ]
    for number, name in enumerate(names):
        trace.node(name, "Gelu", 10 + 20 * number, 2**number)
    rows = load(trace.write(tmp_path / "p.json")).view("layer").select("layer", "instances", "self_us").rows()
    assert rows == [("(Gelu)", 1, 8), ("/enc/layer.*/fc2", 1, 4), ("/enc/layer.*/fc1", 2, 3)]


def test_operators_have_groups_where_there_are_no_kernels(cli, tmp_path):
    path, groups = SAMPLES / "ort132-cnn-unoptimized.json", tmp_path / "groups.toml"
    convolutions = load(path).view("type", "t=Conv").select("count", "self_us").row(0)
    assert load(path).view("group", "g=conv").select("count", "total_us").rows() == [convolutions]
    assert "\nGroups, a run\n  conv" in cli(path).out
    groups.write_text("[[group]]\nname = 'mine'\nmatch = '^(Conv|Relu)$'")
    assert set(load(path, groups=groups).view("type", "g=mine")["op_type"]) == {"Conv", "Relu"}


def capture(path, *graphs):
    trace, now = Kineto(), 0
    for batch, kernels in graphs:
        trace.annotation(f"capture_{batch}", now, 990).call("cudaStreamBeginCapture", now + 1, 2)
        for number, kernel in enumerate(kernels):
            start = now + 100 * (number + 1)
            trace.frame(f"nn.Module: Block_{number}", start, 50).op(f"aten::op{number}", start + 5, 20, [[batch, 8]])
            trace.call("cudaLaunchKernel", start + 9, 2).events[-1]["args"] |= {"kernel": kernel} if kernel else {}
        trace.call("cudaStreamEndCapture", now + 900, 2)
        now += 1000
    return trace.write(path)


def replays(path):
    trace = Kineto()
    for start in (0, 100):
        trace.annotation("step[DECODE bs=4]", start, 90).call("cudaGraphLaunch", start + 1, 5)
        trace.kernel("gemm", start + 10, 30, "last").kernel("relu", start + 40, 7, "last")
    return trace.write(path)


@pytest.mark.parametrize("graphs", [[(4, ["gemm", "relu"])], [(2, [None] * 2), (4, [None] * 2), (4, [None] * 3)]])
def test_a_capture_gives_replayed_kernels_their_operators(tmp_path, graphs):
    report = load(replays(tmp_path / "trace.json"), capture=capture(tmp_path / "capture.json", *graphs))
    nodes = report.view("node", "kind=operator").select("name", "shapes", "count", "device_us").rows()
    assert nodes == [("aten::op0", "[[4,8]]", 2, 60), ("aten::op1", "[[4,8]]", 2, 14)]
    assert report.view("layer", "layer=Block").select("instances", "device_us").rows() == [(2, 74)]
    assert report.view("type", "t=cudaGraphLaunch")["device_total_us"].to_list() == [74]


@pytest.mark.parametrize(
    ("graphs", "cause"),
    [
        ([(4, ["gemm", "relu", "add"])], "do not match"),
        ([(4, ["relu", "gemm"])], "do not match"),
        ([(1, [None] * 2), (2, [None] * 2)], "several of its graphs"),
        ([], "no timed events|no graph is captured|empty"),
    ],
)
def test_a_capture_that_does_not_match_is_refused(tmp_path, graphs, cause):
    with pytest.raises(InputError, match=cause):
        load(replays(tmp_path / "trace.json"), capture=capture(tmp_path / "capture.json", *graphs))


def test_the_summary_does_not_call_loading_and_waiting_forward(cli, tmp_path):
    trace = Kineto().step(0, 0, 1000).annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 0, 400)
    trace.op("aten::stack", 10, 100).op("aten::mm", 400, 200)
    trace.op("autograd::engine::evaluate_function: MmBackward0", 600, 300)
    assert "forward 20%, backward 30%, other 50% of self time" in cli(trace.write(tmp_path / "t.json")).out
