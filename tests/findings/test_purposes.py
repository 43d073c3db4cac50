"""Findings about work that is not the model's, each on a trace that has the fault and on a near miss."""

import pytest

from tests.support.builder import Kineto

ENGINE = "autograd::engine::evaluate_function: "


def training(extra, optimizer_us=100, optimizer="AdamW", update="aten::add_"):
    """Build four steps of 10 ms on a CPU. `extra` fills the 4 ms after each backward pass."""
    trace = Kineto(device=None)
    for number in range(4):
        start = 10_000 * number
        sequence = {"Sequence number": number}
        trace.step(number, start, 10_000)
        trace.op("aten::linear", start, 2000, [[64, 512], [512, 512]], **sequence)
        trace.op(ENGINE + "AddmmBackward0", start + 2000, 3900, **sequence).op("aten::mm", start + 2001, 3890)
        trace.annotation(f"Optimizer.step#{optimizer}.step", start + 5900, optimizer_us)
        trace.op(update, start + 5901, optimizer_us - 2)
        extra(trace, start + 6000)
    return trace


def in_frames(*names, length=3900):
    def add(trace, start):
        for depth, name in enumerate(names):
            trace.frame(name, start + depth, length - 2 * depth)

    return add


def nothing(trace, start):
    pass


@pytest.mark.parametrize(
    ("id", "frame"),
    [("saving", "torch/serialization.py(900): save"), ("garbage-collection", "<built-in function collect>")],
)
def test_housekeeping_is_named_with_the_function_that_does_it(summary, id, frame):
    finding, rows = summary(training(in_frames("train.py(7): tidy", frame))).follow(id)
    assert finding["stake_percent"] == pytest.approx(39, abs=1)
    assert finding["source"] == "train.py:7 in tidy"
    assert rows["name"].to_list() == [frame]
    assert id not in summary(training(in_frames("train.py(7): tidy", frame, length=300))).ids


def test_a_function_that_runs_none_of_the_model(summary):
    finding = summary(training(in_frames("train.py(7): log")))["other-code"]
    assert finding["finding"] == "train.py:7 in log takes 39% of a step, and runs none of the model."

    def around_the_model(trace, start):
        trace.frame("train.py(7): step", start - 6000, 9900)

    assert "other-code" not in summary(training(around_the_model)).ids


def test_operators_of_a_metric_are_found_without_stacks(summary):
    finding = summary(training(lambda trace, start: trace.op("aten::quantile", start, 3900)))["other-code"]
    assert "aten::quantile" in finding["evidence"]
    clipping = training(lambda trace, start: trace.op("aten::linalg_vector_norm", start, 3900))
    assert "other-code" not in summary(clipping).ids


def test_fusing_is_advised_only_for_an_optimizer_that_can_be_fused_and_is_not(summary):
    assert "fused=True" in summary(training(nothing, 4000))["unfused-optimizer"]["advice"]
    assert summary(training(nothing, 4000, update="aten::_fused_adamw_")).ids == ["optimizer"]
    assert summary(training(nothing, 4000, optimizer="RMSprop")).ids == ["optimizer"]
    assert not {"optimizer", "unfused-optimizer"} & set(summary(training(nothing, 500)).ids)


def dropout(trace, start, draws=True):
    trace.op("aten::dropout", start, 3900)
    return trace.op("aten::bernoulli_", start + 1, 3000) if draws else trace


def test_dropout_is_a_fault_only_in_inference(summary):
    inference = Kineto(device=None).op("aten::linear", 0, 6000)
    assert "model.eval()" in summary(dropout(inference, 6000))["dropout-in-inference"]["advice"]
    assert summary(dropout(Kineto(device=None).op("aten::linear", 0, 6000), 6000, draws=False)).ids == []
    assert "dropout-in-inference" not in summary(training(dropout)).ids
