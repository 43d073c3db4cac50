"""Runs: their true length, where they come from, which stand out, and the gate that goes by them."""

import pytest

import proftui
from tests.conftest import CASES, SHARED, load, needs_corpus
from tests.support.builder import Kineto, Ort

MODEL = ["embed", *["norm", "qkv", "attend", "mlp"] * 5, "head", "loss"]


def loop(path, iterations, *, set_up=0, names=MODEL, ranges=None):
    """A loop with no step marks: each iteration takes 1,000 us, and begins with a pause."""
    trace = Kineto()
    launches = [(f"init_{number}", 10 * number) for number in range(set_up)]
    for iteration in range(iterations):
        start = 1000 * (iteration + 1)
        launches += [(name, start + 100 + 10 * place) for place, name in enumerate(names)]
        if ranges:
            trace.annotation(f"{ranges} {iteration}", start, 990)
    for name, time in launches:
        trace.op(f"aten::{name}", time, 8).kernel(name, time + 5, 4, time + 1)
    return trace.write(path)


def inferences(path, lengths, *, provider="CPU", node_share=0.9, shapes=None):
    trace, now = Ort(), 10
    for run, length in enumerate(lengths):
        trace.node(
            "fc", "MatMul", now + 1, int(node_share * length), provider, shapes=[[1, shapes[run] if shapes else 8]]
        )
        trace.run(now, length)
        now += length + 5
    return trace.write(path)


def test_a_run_lasts_until_its_work_is_done(tmp_path):
    trace = Kineto()
    for step in range(3):
        trace.step(step, 20 * step, 20).op("aten::mm", 20 * step + 1, 9).kernel(
            "gemm", 10 + 50 * step, 50, 20 * step + 2
        )
    runs = load(trace.write(tmp_path / "trace.json")).view("run")
    assert runs.select("total_us", "wall_us").rows() == [(20, 60), (20, 50), (20, 50)]


def test_a_servers_steps_have_a_stage_a_batch_and_tokens(cli):
    runs = load(CASES / "vllm-steps.json").view("run").select("stage", "batch_size", "tokens")
    assert (runs.row(0), runs.row(1), runs.row(4)) == (("prefill", 2, 900), ("decode", 2, 2), ("mixed", 3, 302))
    assert "Decode: 6 steps, 800.0 us each; 326.0 us a token" in cli(CASES / "vllm-steps.json").out


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("step[DECODE bs=32]", ("decode", 32, 32)),
        ("step[EXTEND bs=15 toks=15360]", ("prefill", 15, 15360)),
        ("prefill[bs=2 tok=70 ctx=[30, 40]]", ("prefill", 2, 70)),
        ("execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk9sqsq32sqsk9)", ("decode", 32, 32)),
    ],
)
@pytest.mark.parametrize("is_marked", [False, True])
def test_each_servers_way_to_name_a_step(tmp_path, name, stated, is_marked):
    trace = (Kineto().step(0, 0, 200) if is_marked else Kineto()).annotation(name, 5, 90).op("aten::mm", 9, 9)
    assert load(trace.write(tmp_path / "t.json")).view("run").select("stage", "batch_size", "tokens").rows() == [stated]


@pytest.mark.parametrize("set_up", [0, 3])
def test_iterations_are_inferred_from_where_they_begin(cli, tmp_path, set_up):
    path = loop(tmp_path / "trace.json", 6, set_up=set_up)
    runs = load(path).view("run")
    assert runs["device_total_us"].to_list() == [4 * (len(MODEL) + set_up)] + [4 * len(MODEL)] * 5
    assert runs["wall_us"][1:].to_list() == [1000] * 5
    assert "6 inferred runs" in cli(path).out
    assert "run" not in load(path, runs="none").views


def test_a_long_set_up_is_in_no_inferred_run(tmp_path):
    names = [*MODEL, *["back"] * 10, "adam_step"]
    runs = load(loop(tmp_path / "trace.json", 6, set_up=60, names=names)).view("run")
    assert runs["device_total_us"].to_list() == [4 * len(names)] * 6


def test_layers_are_not_taken_for_runs(tmp_path):
    assert "run" not in load(loop(tmp_path / "trace.json", 1)).views


@needs_corpus
def test_the_tokens_of_a_real_generate_loop_are_inferred():
    runs = load(SHARED / "workloads" / "cpu-generate.json.gz").view("run")
    assert len(runs) == 8 and runs["shapes"].n_unique() == 2


def test_a_named_range_is_the_run(cli, tmp_path):
    path = loop(tmp_path / "trace.json", 2, ranges="request")
    assert load(path, runs="request *").view("run")["wall_us"].to_list() == [990, 990]
    refusal = cli(path, "--runs", "reqest 1")
    assert refusal.status == 1 and "did you mean 'request 1'" in refusal.err
    assert cli(path, "--runs", " ").status == 2


def test_a_run_is_judged_only_against_its_like(tmp_path):
    lengths, shapes = [800, 100, 101, 99, 810, 100, 400], [256, 16, 16, 16, 256, 16, 16]
    runs = load(inferences(tmp_path / "p.json", lengths, shapes=shapes)).view("run")
    assert runs["note"].to_list() == [None] * 6 + ["slow outlier"]
    assert runs["shapes"][:2].to_list() == ["[[1,256]]", "[[1,16]]"]


def test_the_start_up_shows(cli):
    assert "Start-up: 400.0 us loading the model, 30.0 ms initialising" in cli(CASES / "ort-graph-replay.json").out


def test_the_gate_goes_by_the_clock_where_nodes_only_launch(cli, tmp_path):
    base = inferences(tmp_path / "a.json", [1000] * 4, provider="WebGpu", node_share=0.04)
    new = inferences(tmp_path / "b.json", [4000] * 4, provider="WebGpu", node_share=0.01)
    outcome = cli("diff", base, new, "--fail-above", 5)
    assert outcome.status == 3 and "+300.0% by the clock" in outcome.err


def test_beyond_noise_passes_a_change_within_the_scatter(cli, tmp_path):
    base = inferences(tmp_path / "a.json", [1000, 700, 1300, 1000])
    new = inferences(tmp_path / "b.json", [1100, 800, 1400, 1100])
    assert "within noise" in cli("diff", base, new, "--fail-above", 5).err
    report = load(new, baseline=base)
    assert (report.passes(5), report.passes(5, beyond_noise=True)) == (False, True)
    assert not load(inferences(tmp_path / "c.json", [3000] * 4), baseline=base).passes(5, beyond_noise=True)
    with pytest.raises(proftui.UsageError, match="baseline"):
        load(new).passes(5)
