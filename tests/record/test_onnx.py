"""Real sessions of ONNX Runtime."""

import pytest

from tests.conftest import load
from tests.record.conftest import PYTHON, RECORD, needs_torch

pytestmark = needs_torch

MODEL = """\
import numpy, onnx, onnxruntime
from onnx import helper
weight = onnx.numpy_helper.from_array(numpy.ones((64, 8), "float32"), "w")
x, y = (helper.make_tensor_value_info(name, 1, ["batch", size]) for name, size in (("x", 64), ("y", 8)))
graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"], "product")], "g", [x], [y], [weight])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), "net.onnx")
"""


@pytest.mark.parametrize(("runs", "recorded_runs"), [(40, 11), (3, 3)])
def test_a_scripts_session(bench, runs, recorded_runs):
    script = f"""{MODEL}
def main():
    options = onnxruntime.SessionOptions()
    session = onnxruntime.InferenceSession("net.onnx", options)
    results = [session.run(None, {{"x": numpy.ones((2, 64), "float32")}})[0].sum() for _ in range({runs})]
    print(results, options.enable_profiling)
main()
"""
    bench.record_like_bare(script)
    assert sorted(path.name for path in bench.folder.iterdir()) == ["net.onnx", "out", "script.py"]
    report = load(bench.out)
    assert report.view("node").select("name", "count").rows() == [("product", recorded_runs)]
    assert (report.view("run")["unprofiled_us"][-1] is not None) == (runs == 40)


def test_a_model_needs_no_script(bench):
    bench.run(PYTHON, "-c", MODEL, check=True)
    record = [*RECORD, "net.onnx", "--python", PYTHON]
    for flags, message in (
        (["--shape", "image=1x3"], "its inputs are x"),
        (["--provider", "Nope"], "choose from"),
        (["--shape", "x=1x3"], "the run failed"),
        (["--inputs", "net.onnx"], "numpy.savez"),
    ):
        failed = bench.run(*record, *flags)
        assert failed.returncode == 1 and message in failed.stderr and "Traceback" not in failed.stderr
    assert bench.run(*record, "--shape", "x=5x64", "--steps", "4", "--skip", "2").returncode == 0
    report = load(bench.out)
    assert report.view("node")["shapes"][0].startswith("[[5,64]")
    assert len(report.view("run")) == 4
