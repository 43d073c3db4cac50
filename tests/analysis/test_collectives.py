"""The collective view, and whom a job's waits are put down to."""

import json
import os

import pytest

from proftui import InputError
from proftui.analysis.query import Query, Request, parse_query
from proftui.analysis.views.details import of_kernels
from tests.conftest import CASES, SAMPLES, load
from tests.support.builder import Kineto
from tests.support.jobs import ALL_REDUCE, GEMM, rank_trace, slow, verdict, write_job, write_ranks

GROUPS, GLOO = CASES / "process-groups", SAMPLES / "torch213-gloo-rank-3-slow"


def described(name, elements, ranks=4, **more):
    sizes = {"In msg nelems": elements, "Out msg nelems": 1, "dtype": "Float", "Group size": ranks}
    return {"Collective name": name, "Process Group Name": "0", **sizes, **more}


@pytest.fixture
def one_rank(tmp_path):
    trace = Kineto().op("aten::mm", 0, 5).kernel(GEMM, 100, 50, 1)
    calls = [
        ("allreduce", 250_000, 100),
        ("allreduce", 250_000, 300),
        ("_allgather_base", 1000, 1),
        ("broadcast", 500, 2),
    ]
    for number, (name, elements, length) in enumerate(calls):
        trace.add("cpu_op", "record_param_comms", 10 + 10 * number, 5, **described(name, elements))
        trace.kernel(ALL_REDUCE, 100 + 1000 * number, length, 11 + 10 * number, stream=9)
    return load(trace.kernel("ncclDevKernel_Generic", 9000, 7, stream=9).write(tmp_path / "t.json"))


def test_bus_bandwidth_is_that_of_nccl_tests(one_rank):
    assert one_rank.view("collective").drop("process_group", "ranks").rows() == [
        ("allreduce", 1_000_000, 2, 400, 350, 7.5, 15),
        ("ncclDevKernel_Generic", None, 1, 7, 7, None, None),
        ("broadcast", 2000, 1, 2, 2, 1, 1),
        ("_allgather_base", 4000, 1, 1, 1, 3, 3),
    ]


def test_a_collectives_keys_select_in_every_view(one_rank):
    assert one_rank.view("kernel", "pg=0;bytes<5000")["total_us"].to_list() == [3]
    assert one_rank.view("step", "collective=allreduce")["device_us"].to_list() == [300, 100]


def test_a_kernels_details_give_every_size(one_rank):
    facts = of_kernels(one_rank._dataset.profile, Request(parse_query("k~AllReduce"))).facts
    assert facts[:2] == [("2 calls", "allreduce of 1.0 MB"), ("1 call", "broadcast of 2.0 kB")]
    assert facts[-1][0] == "Longest call"


def rewritten(source, folder, change):
    for path in source.iterdir():
        trace = json.loads(path.read_text())
        for number, event in enumerate(trace["traceEvents"]):
            change(trace["distributedInfo"]["rank"], number, event)
        (folder / path.name).write_text(json.dumps(trace))
    return folder


def numbered_and_skewed(rank, number, event):
    event["ts"] += 1234 * rank
    event["args"]["Seq"] = number


@pytest.mark.parametrize(
    "change",
    [lambda *_: None, numbered_and_skewed, lambda _, __, event: event["args"].pop("Collective name", None)],
    ids=["by ends", "by Seq", "without arguments"],
)
def test_a_wait_is_followed_back_to_where_it_began(tmp_path, change):
    found = verdict(rewritten(GROUPS, tmp_path, change))
    assert (found["finding"], found["stake_us"]) == ("Rank 3 is the straggler.", 600)
    assert "aten::mm takes 600.0 us more device time a run" in found["evidence"]


def test_who_came_late_and_who_waited():
    job = load(GROUPS)
    rows = job.view("collective", sort="process_group")["process_group", "wait_us", "late_rank"].rows()
    assert rows == [("1", 0, None), ("2", 2400, 3), ("3", 2400, 2), ("4", 2400, 3)]
    assert job.view("rank")["wait_us"].to_list() == [2400, 2400, 2400, 0]
    assert job.view("rank", "rank=2")["wait_us"].to_list() == [2400]
    assert job.view("rank", "pg=2")["wait_us"].to_list() == [None, None, 2400, 0]
    assert job.view("summary", "rank=2")["finding"][0] == "No straggler can be named."


def test_a_real_gloo_job_with_two_groups_for_each_rank():
    """Rank 3 slept 40 ms longer in each of 6 steps. Rank 2 waits for it in one group, and is then late in the other."""
    job = load(GLOO)
    found, ranks = job.view("summary").row(0, named=True), job.view("rank")
    assert found["finding"] == "Rank 3 is the straggler." and "Meanwhile it is in read_batch" in found["evidence"]
    assert ranks["wait_us"].to_list() == pytest.approx([240_000] * 3 + [0], abs=10_000)
    assert ranks["self_us"].to_list() == pytest.approx(ranks["wall_us"].to_list())


def gloo_buckets(folder, delay):
    """Each step of 3 ms sends two buckets, on two threads, and rank 1 begins it `delay` us late."""
    folder.mkdir(exist_ok=True)
    for rank in range(2):
        trace, length = Kineto(rank, 2, device=None), 3000 + delay
        for step in range(5):
            began, late = step * length, delay * rank
            trace.step(step, began, length).op("aten::mm", began + late, 2000)
            for thread, sent in ((21, 1000), (22, 2000)):
                trace.annotation("gloo:all_reduce", began + late + sent, delay - late + 500, tid=thread)
            trace.op("aten::add_", began + delay + 2500, 500)
        trace.write(folder / f"{rank}.json")
    return folder


def test_one_delay_that_holds_up_two_buckets_counts_once(tmp_path):
    assert load(gloo_buckets(tmp_path, 4000)).view("summary").row(0, named=True)["stake_us"] == 4000


def test_a_what_if_shortens_the_wait_for_collectives_on_other_threads(tmp_path, cli):
    path = gloo_buckets(tmp_path, 4000) / "0.json"
    for measure in ("self", "total"):
        runs = load(path).view("run", "t=gloo:all_reduce", measure, what_if=float("inf"))
        assert runs["predicted_us"].to_list() == [2500] * 5
    assert "A step: communication 64%, operators 36%" in cli(path).out


def test_gloo_has_a_group_of_its_own(tmp_path):
    assert load(gloo_buckets(tmp_path, 0)).view("group", "g=gloo")["total_us"].to_list() == [2 * 5 * 2 * 500]


def test_the_long_stage_of_a_pipeline_on_cpus_is_named(tmp_path):
    first, second = (Kineto(rank, 2, device=None).step(0, 0, 5000) for rank in range(2))
    first.op("aten::mm", 0, 1000).annotation("gloo:send", 1000, 4000).write(tmp_path / "0.json")
    second.op("aten::mm", 0, 4000).annotation("gloo:recv", 4000, 1000).write(tmp_path / "1.json")
    assert verdict(tmp_path)["finding"] == "Rank 1 may be a straggler: it computes most."


def test_the_stakes_of_two_jobs_are_of_one_run(tmp_path):
    old, new = gloo_buckets(tmp_path / "old", 0), gloo_buckets(tmp_path / "new", 4000)
    rows = load(new, baseline=old).view("summary")
    assert rows["stake_us"].max() == 4000 and rows["evidence"].str.contains("summed over the ranks").any()
    assert rows.filter(finding="Rank 1 is the straggler.")["stake_us"].to_list() == [4000]


def test_several_stragglers_are_named(tmp_path):
    assert verdict(write_job(tmp_path, 6, slow(1, 4)))["finding"] == "Ranks 1 and 4 are the stragglers."


def test_one_stall_makes_no_straggler(tmp_path):
    found = verdict(write_job(tmp_path, 3, slow(), delay=lambda rank, step: 9000 * ((rank, step) == (1, 5))))
    assert "no steady straggler" in found["finding"] and "1 of 12 runs" in found["finding"]


def test_a_late_start_is_not_slowness(tmp_path):
    for rank in range(3):
        trace, began = Kineto(rank, 3), 50_000 * (rank == 2)
        trace.step(0, began, 60_000 - began).op("aten::mm", began + 1, 4).kernel(GEMM, began + 10, 1000, began + 2)
        trace.kernel(ALL_REDUCE, began + 1010, 51_110 - began - 1010, began + 20).write(tmp_path / f"{rank}.json")
    findings = load(tmp_path).view("summary")["finding"].to_list()
    assert findings[:2] == ["There is no straggler: the ranks keep pace.", "Rank 2 began recording late."]


@pytest.mark.parametrize("name", ["report_rank{}.json", "1758.2-TP-{}.trace.json"])
def test_file_names_give_the_ranks_that_traces_do_not_state(tmp_path, name):
    for rank in range(3):
        trace = rank_trace(rank, 3, slow(2))
        del trace.header["distributedInfo"]
        trace.write(tmp_path / name.format(rank))
    assert verdict(tmp_path)["finding"] == "Rank 2 is the straggler."
    assert len(load(tmp_path).view("run", "rank=2")) == 12


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_servers_front_end_is_left_out_and_mentioned(tmp_path, ranks):
    write_job(tmp_path, ranks, slow())
    Kineto().op("detokenize", 0, 5).write(tmp_path / "host_1.async_llm.17.pt.trace.json")
    report = load(tmp_path)
    assert "async_llm" in report.warnings[0] and ("rank" in report.views) == (ranks > 1)
    assert "kernel" in load(tmp_path, latest=True).views


@pytest.mark.parametrize("change", [lambda path: rank_trace(1, 2, slow(1)).write(path), os.remove])
def test_two_recordings_never_mix(tmp_path, change):
    job = load(write_job(tmp_path, 2, slow(), steps=3))
    before = job.view("type")
    change(tmp_path / "rank-1.json")
    assert job.view("type").equals(before)
    for view, query in (("type", "d>=0"), ("gap", "rank=1")):
        with pytest.raises(InputError, match=r"rank-1\.json: the file has changed"):
            job.view(view, query)


def test_the_timeline_across_ranks_has_one_run_on_one_clock(tmp_path):
    job = load(write_job(tmp_path, 3, slow(1), {2: {"skew": 4_000_000}}))._dataset
    lanes = job.timeline_across_ranks(parse_query("run=4"))
    assert (lanes.run, lanes.end_ns) == (4, 8_200_000)
    waiter = {"compute": 5_000_000, "waiting": 3_000_000, "communication": 200_000}
    assert [*map(lanes.times_of, range(3))] == [waiter, {"compute": 8_000_000, "communication": 200_000}, waiter]
    assert job.timeline_across_ranks(parse_query("rank=1")) is None and job.timeline_across_ranks(Query())


def test_two_jobs_compare_by_their_paths_and_name_the_straggler(tmp_path):
    for name, compute in (("old", slow()), ("new", slow(1))):
        (tmp_path / name).mkdir()
        write_job(tmp_path / name, 3, compute)
    summary = load(tmp_path / "new", baseline=tmp_path / "old").view("summary")
    assert "add up to +3.00 ms a run" in summary["evidence"][1]
    assert summary["finding"][2] == "Rank 1 is the straggler."


def test_the_paths_changes_add_up_to_the_clocks(tmp_path):
    old, new = (write_ranks(tmp_path / name, ("sgemm", length, {})) for name, length in (("a", 100), ("b", 950)))
    walls = [load(side).view("run")["wall_us"].mean() for side in (old, new)]
    changes = load(new, baseline=old).view("critical", "run>=0")
    assert changes["delta_us"].sum() == pytest.approx(walls[1] - walls[0], abs=0.01) != 0


def test_a_large_change_within_noise_does_not_read_as_the_same(tmp_path, cli):
    for name, lengths in (("old", (10, 10, 10)), ("new", (10, 40, 10))):
        trace = Kineto()
        for step, length in enumerate(lengths):
            trace.step(step, 100 * step, 90).op("aten::mm", 100 * step + 1, length)
        trace.write(tmp_path / f"{name}.json")
    words = ("diff", tmp_path / "old.json", tmp_path / "new.json", "-q", "t=aten::mm")
    assert "uncertain" in cli(*words, "--view", "type").out and "2.0x as slow, within noise" in cli(*words).out
    assert cli(*words, "--view", "type", "--format", "json").rows[0]["status"] == "uncertain"
