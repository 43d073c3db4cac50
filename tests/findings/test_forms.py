"""Findings about work that is repeated or in a costly form, each with a near miss."""

import json

import pytest

from tests.support.builder import Kineto, Ort
from tests.support.findings import Summary, inference, launch


def on_cpu(*operators, dtype="float"):
    """Build a trace of these pairs of a name and shapes, each for 1 ms."""
    trace = Kineto(device=None)
    for place, (name, shapes) in enumerate(operators):
        trace.op(name, 1000 * place, 1000, shapes, dtype=dtype)
    return trace


def test_float64(summary):
    product = ("aten::mm", [[512, 512], [512, 512]])
    assert summary(on_cpu(product, dtype="double"))["float64"]["stake_percent"] == pytest.approx(50)
    assert summary(on_cpu(product)).ids == []
    number = Kineto(device=None).op("aten::mul", 0, 1000, **{"Input type": ["double"], "Input Dims": [[]]})
    assert summary(number).ids == []


def test_copying_on_the_cpu(summary):
    product, joining = ("aten::mm", None), ("aten::cat", None)
    assert summary(on_cpu(product, joining)).ids == ["cpu-copies"]
    assert summary(on_cpu(*[product] * 4, joining)).ids == []


@pytest.mark.parametrize(("cast", "ids"), [([1024, 512], ["weight-casts"]), ([8, 512], [])])
def test_casting_a_weight_is_told_from_casting_an_input(summary, cast, ids):
    trace = on_cpu(("aten::linear", [[8, 512], [1024, 512]])).op("aten::to", 1, 400, [cast])
    assert summary(trace).ids == ids


def test_attention_that_fell_back_is_not_told_to_use_what_it_uses(summary):
    def attention(back_end):
        return on_cpu(("aten::scaled_dot_product_attention", None)).op(back_end, 1, 990)

    assert "sdpa_kernel" in summary(attention("aten::_scaled_dot_product_attention_math"))["math-attention"]["advice"]
    assert summary(attention("aten::_scaled_dot_product_flash_attention_for_cpu")).ids == []


def test_layers_of_one_shape_are_not_a_loop_over_samples(summary):
    def calls(whole):
        trace = Kineto(device=None).op("aten::unbind", 0, 5, [whole, []])
        for turn in range(16):
            trace.op("aten::linear", 10 + 50 * turn, 48, [[256], [256, 256]])
        return trace

    assert "16 small calls" in summary(calls([16, 256]))["small-calls"]["finding"]
    assert summary(calls([16, 300])).ids == []


@pytest.mark.parametrize(("name", "ids"), [("InsertedPrecisionFreeCast_x", ["inserted-casts"]), ("cast", [])])
def test_only_inserted_casts_are_blamed_on_the_provider(summary, name, ids):
    assert summary(Ort().node(name, "Cast", 11, 490).node("conv", "Conv", 501, 500).run(10, 1000)).ids == ids


@pytest.mark.parametrize(("count", "is_found"), [(4, True), (3, False)])
def test_partitions(summary, count, is_found):
    nodes = [pair for part in range(count) for pair in ((f"CoreML_123_{part}", "CoreML"), ("Erf", "CPU"))]
    assert ("partitions" in summary(inference(*nodes)).ids) == is_found


@pytest.mark.parametrize(("reformat_ms", "ids"), [(4, ["reformats"]), (0.5, [])])
def test_reformats(tmp_path, reformat_ms, ids):
    times = {"conv1": 6, "Reformatting CopyNode for Input Tensor 0 to conv1": reformat_ms}
    layers = [{"name": name, "timeMs": 10 * ms, "averageMs": ms, "percentage": 50} for name, ms in times.items()]
    (tmp_path / "profile.json").write_text(json.dumps([{"count": 10}, *layers]))
    assert Summary(tmp_path / "profile.json").ids == ids


@pytest.mark.parametrize(("first_us", "is_found"), [(90_000, True), (1500, False)])
def test_runs_that_are_slow_at_each_new_shape(summary, first_us, is_found):
    trace = Ort()
    for number in range(8):
        length = 1000 if number % 2 else first_us
        start = 100_000 * number + 10
        trace.node("engine", "TRTKernel_0", start + 1, length - 2, "Tensorrt", shapes=[[1 + number // 2, 64]])
        trace.run(start, length)
    found = summary(trace)
    assert ("new-shapes" in found.ids) == is_found
    if is_found:
        assert "trt_profile_min_shapes" in found["new-shapes"]["advice"]


@pytest.mark.parametrize(("call", "is_found"), [("cudaEventSynchronize", True), ("cudaEventRecord", False)])
def test_a_convolution_that_times_its_algorithms(summary, call, is_found):
    trace = Kineto()
    for number in range(3):
        start = 10_000 * number
        trace.step(number, start, 10_000).op("aten::cudnn_convolution", start + 1, 5000)
        trace.kernel("implicit_convolve_sgemm", start + 20, 4900, start + 5).call(call, start + 10, 4950)
        launch(trace, start + 5010, 4900).call("cudaDeviceSynchronize", start + 5020, 4900)
    found = summary(trace)
    assert ("algorithm-search" in found.ids) == is_found
    if is_found:
        assert "cudnn.benchmark = False" in found["algorithm-search"]["advice"]


@pytest.mark.parametrize(("growth", "is_found"), [(1, True), (3, False)])
def test_a_tensor_that_grows_by_concatenation(summary, growth, is_found):
    calls = [("aten::cat", [[[1 + growth * turn, 64], [1, 64]], []]) for turn in range(12)]
    assert ("growing-tensor" in summary(on_cpu(*calls)).ids) == is_found


@pytest.mark.parametrize(("tokens", "ids"), [([1, 8], ["one-sample"]), ([1, 1], []), ([4, 8], [])])
def test_one_sample_at_a_time_is_not_generation_and_a_pooler_is_no_loop(summary, tokens, ids):
    trace = Kineto(device=None).step(0, 0, 16_000)
    for start in range(0, 16_000, 1000):
        trace.op("aten::embedding", start, 100, [[5000, 64], tokens])
        trace.op("aten::linear", start + 100, 400, [[*tokens, 64], [64, 64]])
        trace.op("aten::select", start + 500, 100, [[*tokens, 64]])
        trace.op("aten::linear", start + 600, 400, [[tokens[0], 64], [64, 64]])
    assert summary(trace).ids == ids
