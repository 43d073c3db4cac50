"""Findings about copies and communication, each on a trace that has the fault and on one that has not."""

import pytest

from tests.conftest import CASES
from tests.support.builder import PID, Kineto
from tests.support.findings import Summary, busy, inference, launch, then

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
PAGEABLE = "Memcpy HtoD (Pageable -> Device)"


def test_pageable_copies(summary):
    finding, kernels = summary(then(busy(), 2000, PAGEABLE, cat="gpu_memcpy", bytes=8_000_000)).follow(
        "pageable-copies"
    )
    assert "17% of GPU time" in finding["finding"] and "8.0 MB" in finding["evidence"]
    assert finding["stake_us"] == 1000 and kernels["name"].to_list() == [PAGEABLE]


def test_a_size_is_not_given_for_copies_that_lack_one(summary):
    trace = Kineto()
    launch(trace, 0, 9000, PAGEABLE, cat="gpu_memcpy")
    launch(trace, 9010, 100, PAGEABLE, cat="gpu_memcpy", bytes=10**6)
    assert "known size move 1.0 MB in 100.0 us" in summary(trace)["pageable-copies"]["evidence"]


def test_copies_count_only_on_the_path(summary):
    name = "Memcpy HtoD (Pinned -> Device)"
    finding, kernels = summary(then(busy(), 10_000, name, cat="gpu_memcpy")).follow("exposed-copies")
    assert finding["stake_us"] == kernels["total_us"].item() == 10_000
    assert summary(launch(busy(), 200, 9000, name, stream=8, cat="gpu_memcpy")).ids == []


def test_a_runs_own_copies_want_io_binding():
    finding, copies = Summary(CASES / "ort-cuda-input-output-copies.json").follow("input-output-copies")
    assert "IOBinding" in finding["advice"] and copies["total_us"].sum() == 210


def test_exposed_communication(summary, tmp_path):
    groups = tmp_path / "groups.toml"
    groups.write_text('[[group]]\nname = "gradients"\nmatch = "AllReduce"\n')
    for options in ({}, {"groups": groups}):
        finding, kernels = summary(then(busy(), 3000, ALL_REDUCE), **options).follow("exposed-communication")
        assert finding["stake_us"] == 3000 and kernels["name"].to_list() == [ALL_REDUCE]
    assert summary(launch(busy(), 200, 3000, ALL_REDUCE, stream=8)).ids == []


def all_reduce(elements):
    return {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": elements, "Group size": 4}


def test_a_collective_with_a_low_bandwidth(summary):
    assert "5.0 GB/s" in summary(then(busy(), 3000, ALL_REDUCE, **all_reduce(2_500_000)))["slow-collectives"]["finding"]
    assert "slow-collectives" not in summary(then(busy(), 3000, ALL_REDUCE, **all_reduce(250_000_000))).ids


def test_many_small_collectives(summary):
    trace = Kineto()
    for number in range(30):
        launch(trace, 5 * number, 30, ALL_REDUCE, starts=5 + 30 * number, **all_reduce(64))
    assert "30 small collectives" in summary(trace, runs="none")["small-collectives"]["finding"]


def test_a_host_that_waits_for_collectives_on_the_cpu(summary):
    trace = Kineto().step(0, 0, 10_000).op("aten::mm", 1, 3000).annotation("gloo:all_reduce", 3000, 7000, tid=PID + 1)
    found = summary(trace)
    assert found.ids == ["cpu-communication"] and "70% of a step" in found["cpu-communication"]["finding"]
    assert found.report.view("critical").filter(cause="communication")["percent"].sum() == pytest.approx(70, abs=0.1)


def test_fallback_and_inserted_copies(summary):
    found = summary(inference(("Conv", "OpenVINO"), ("MemcpyToHost", "OpenVINO"), ("TopK", "CPU")))
    for id, name in (("cpu-fallback", "topk"), ("provider-copies", "memcpytohost")):
        finding, nodes = found.follow(id)
        assert nodes["name", "self_us"].rows() == [(name, 990)] and finding["stake_us"] == 990 / 3
    assert summary(inference(("Conv", "CPU"), ("TopK", "CPU"))).ids == []


def test_reorder_nodes(summary):
    assert summary(inference(("Conv", "CPU"), ("ReorderOutput", "CPU"))).ids == ["layout-reorder"]
