"""Marks that cross ranges, servers' steps, waiting without a blocking call, and several devices."""

import shutil
from random import Random

import polars as pl
import pytest

from tests.conftest import CASES, SAMPLES, load
from tests.support.builder import Kineto
from tests.support.findings import Summary, busy, launch

DECODE = "execute_context_0(0)_generation_8(8)"
PREFILL = "execute_context_1(100)_generation_0(0)"


def with_crossing_ranges(random):
    """Build nested calls on a grid of 10 us that launch to three devices, and lay marks and ranges across them."""
    trace = Kineto()

    def fill(start, end, depth):
        while end - start >= 40 and depth < 4:
            length = 10 * random.randint(3, (end - start) // 10)
            if depth < 2 and random.random() < 0.5:
                trace.frame(f"train.py({depth}): work", start, length)
            else:
                trace.op(f"aten::depth{depth}", start, length)
                trace.kernel("gemm", start + 5, 20, start + 1, device=random.randrange(3))
            fill(start + 10, start + length - 10, depth + 1)
            start += length

    trace.op("aten::empty", 0, 10).op("aten::empty", 1990, 10)
    fill(10, 1990, 0)
    edges = sorted(random.sample(range(5, 1990, 10), 4))
    for number in range(3):
        trace.step(number, edges[number], edges[number + 1] - edges[number])
    for name in "abc":
        start, end = sorted(random.sample([time for time in range(5, 1990, 10) if time not in edges], 2))
        trace.annotation(name, start, end - start)
    return trace


@pytest.mark.parametrize("seed", range(40))
def test_ranges_that_cross_count_no_time_twice(tmp_path, seed):
    report = load(with_crossing_ranges(Random(seed)).write(tmp_path / "trace.json"), cache=False)
    assert report.view("type")["self_us"].sum() <= 2000
    assert report.view("gpu")["busy_us"].max() <= 2025

    tree = report.view("tree").drop_nulls("total_us")
    assert tree["self_us"].sum() <= 2000
    assert tree.filter(depth=0)["total_us"].sum() <= 2000
    room = {}
    for depth, total in tree.select("depth", "total_us").rows():
        room[depth] = total
        if depth:
            room[depth - 1] -= total
            assert room[depth - 1] >= 0


@pytest.mark.parametrize("name", ["lightning", "trainer"])
def test_a_frameworks_own_loop_has_true_phases_and_one_tree(name):
    report = load(SAMPLES / f"torch213-{name}.json.xz")
    phases = dict(report.view("phase").select("phase", "percent").rows())
    assert phases["forward"] > 25 and phases["backward"] > 25 and phases["optimizer"] < 10
    length_us = report._dataset.profile.end_ns / 1000
    assert (
        report.view("tree").filter(depth=0)["total_us"].sum() <= 1.001 * length_us
    )  # Python frames begin a little earlier


def test_a_step_lasts_until_the_next_unless_the_server_may_have_been_idle(tmp_path):
    trace = Kineto()
    for name, start in ((DECODE, 0), (DECODE, 1000), (DECODE, 2000), (PREFILL, 90_000), (DECODE, 93_000)):
        trace.annotation(name, start, 300).op("aten::mm", start + 1, 200)
    runs = load(trace.write(tmp_path / "trace.json")).view("run")
    assert runs["wall_us"].to_list() == [1000, 1000, 1000, 3000, 300]


def test_waiting_for_work_that_the_trace_lacks_is_no_part_of_a_tokens_time(cli, tmp_path):
    trace = launch(Kineto().annotation(PREFILL, 0, 100), 10, 1000, starts=5000)
    assert "10.1 us a token" in cli(trace.write(tmp_path / "trace.json")).out


@pytest.mark.parametrize(("resumes", "first_kind"), [(10_020, "kernel"), (30_000, "untraced")])
def test_a_host_that_resumes_just_as_the_device_finishes_was_waiting(tmp_path, resumes, first_kind):
    report = load(busy().op("aten::add", resumes, 5).write(tmp_path / "trace.json"))
    kinds = report.view("critical").group_by("kind").agg(pl.sum("total_us")).sort("total_us")
    assert kinds["kind"][-1] == first_kind


@pytest.mark.parametrize(("second_starts", "ids"), [(5006, ["idle-devices"]), (20, [])])
def test_devices_that_take_turns(tmp_path, second_starts, ids):
    trace = launch(launch(Kineto(), 0, 5000), 10, 5000, starts=second_starts, device=1)
    found = Summary(trace.write(tmp_path / "trace.json"))
    assert [id for id in found.ids if id != "unexplained-delay"] == ids


def test_names_say_what_they_are(tmp_path):
    trace = Kineto().op("record_param_comms", 0, 9, **{"Collective name": "allreduce"})
    for start in (10, 20):
        trace.frame(f"<built-in method add of Tensor object at 0x7f{start}>", start, 5)
    report = load(trace.write(tmp_path / "trace.json"))
    assert report.view("type")["op_type"].to_list() == ["record_param_comms (allreduce)"]
    assert report.view("function").select("name", "count").rows() == [("<built-in method add of Tensor object>", 2)]


def test_tensorflow_is_not_called_jax(cli):
    assert ": TensorFlow, " in cli(SAMPLES / "tf2-cpu-steps.xplane.pb").out
    assert ": JAX/XLA, " in cli(SAMPLES / "jax010-cpu-steps.xplane.pb").out


def test_a_journal_is_rolled_back_in_a_copy(tmp_path):
    files = [shutil.copy(path, tmp_path) for path in sorted(CASES.glob("nsys-killed-writer.*"))]
    before = [path.read_bytes() for path in sorted(tmp_path.iterdir())]
    assert load(files[0]).view("kernel")["count"].sum() == 60
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == before
