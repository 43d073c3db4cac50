from random import Random

import pytest

from proftui import UsageError
from proftui.analysis.query.request import Request
from tests.conftest import load
from tests.support.builder import Kineto
from tests.support.jobs import GEMM, STEPS, rank_trace, slow, verdict, write_job, write_ranks


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return load(write_job(tmp_path_factory.mktemp("job"), 4, slow(2)), cache=False)


def test_a_row_for_each_rank(job):
    assert job.warnings == []
    rows = job.view("rank")["rank", "runs", "compute_us", "exposed_comm_us"].rows()
    assert rows == [(rank, STEPS, *((96_000, 2400) if rank == 2 else (60_000, 38_400))) for rank in range(4)]


@pytest.mark.parametrize(
    ("view", "query", "time"),
    [("type", "t=aten::mm", "device_us"), ("kernel", "g=gemm", "total_us"), ("group", "t=aten::mm", "total_us")],
)
def test_views_sum_over_the_ranks_and_show_the_spread(job, view, query, time):
    row = job.view(view, query).row(0, named=True)
    assert (row["count"], row[time], row["min_rank_us"], row["max_rank_us"]) == (4 * STEPS, 276_000, 60_000, 96_000)
    assert row["slowest_rank"] == 2 and row["spread_percent"] == pytest.approx(100 * 36_000 / 69_000)
    assert row["percent"] == pytest.approx(100 * 276_000 / (4 * 98_400))


@pytest.mark.parametrize("query", ["", "t=aten::mm;n=record_param_comms;kind=operator", "d>5ms", "run=1..3;g!=nccl"])
@pytest.mark.parametrize(("view", "measure"), [("type", "device"), ("type", "total"), ("kernel", None)])
def test_one_rank_of_a_job_is_that_file_alone(job, query, view, measure):
    alone = load(job.view("rank", "rank=2")["file"].item(), cache=False).view(view, query, measure)
    columns = [column for column in alone.columns if column not in ("p50_us", "p95_us", "gb_per_s")]
    rows = job.view(view, f"rank=2;{query}", measure).select(columns).sort(columns[0]).rows()
    assert rows == [pytest.approx(row) for row in alone.select(columns).sort(columns[0]).rows()]


def test_a_row_that_took_no_time_has_no_slowest_rank(job):
    assert job.view("type", "kind=annotation")["slowest_rank", "spread_percent"].row(0) == (None, None)


def test_other_views_are_of_one_rank(job, cli):
    assert "gap" not in job.views
    assert "late launch" in cli(*job.view("rank")["file"], "--view", "gap", "-q", "rank=1").out
    assert len(job.view("run", "rank=3")) == STEPS
    with pytest.raises(UsageError, match="add rank=0"):
        job.view("gap")


def test_a_rank_that_is_not_there_selects_nothing(job):
    for view in ("rank", "type", "kernel", "group"):
        assert job.view(view, "rank=9").is_empty()
    assert job.view("summary", "rank=9")["finding"].to_list() == ["No straggler can be named."]


def test_a_rank_with_two_devices_is_still_one_row(tmp_path):
    write_job(tmp_path, 2, slow())
    rank_trace(1, 2, slow()).kernel(GEMM, 50, 7, device=1).write(tmp_path / "rank-1.json")
    assert load(tmp_path).view("rank")["rank", "device", "compute_us"].rows() == [(0, 0, 60_000), (1, None, 60_007)]


def test_a_job_on_the_cpu(tmp_path):
    for rank in range(2):
        Kineto(rank, 2).op("aten::mm", 0, 10 + rank).write(tmp_path / f"rank-{rank}.json")
    job = load(tmp_path)
    assert job.views == ["summary", "rank", "type", "group", "phase"]
    assert job.view("rank")["self_us", "compute_us"].rows() == [(10, None), (11, None)]
    assert job.view("summary")["finding"].to_list() == ["No straggler can be named."]


def test_missing_and_unreadable_ranks_are_warnings(tmp_path):
    write_job(tmp_path, 5, slow())
    (tmp_path / "rank-1.json").unlink()
    (tmp_path / "rank-2.json").write_text("")
    Kineto(4, 5).write(tmp_path / "rank-4.json")
    job = load(tmp_path)
    assert job.view("rank")["rank"].to_list() == [0, 3]
    warnings = "\n".join(job.warnings)
    assert "rank-2.json" in warnings and "rank-4.json" in warnings and "missing: 1..2, 4" in warnings


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {1: {"lacks": (0, 1, 5)}, 0: {"lacks": (7,)}},
        {1: {"skew": 2500}},
        {0: {"skew": 31_000}, 2: {"skew": 4_000_000, "lacks": (0,)}},
    ],
    ids=["plain", "missing collectives", "skewed clock", "clocks more than a step apart"],
)
def test_the_straggler_is_named_with_its_evidence(tmp_path, quirks):
    found = verdict(write_job(tmp_path, 3, slow(1), quirks))
    recorded = STEPS - len(quirks.get(1, {}).get("lacks", ()))
    assert found["finding"] == "Rank 1 is the straggler." and found["stake_us"] == 3000
    assert "96,000 us of compute against 60,000" in found["evidence"]
    assert (
        f"late to {recorded} of {recorded} paired collectives, where the others wait {3 * recorded}.0 ms"
        in found["evidence"]
    )


def test_one_straggler_among_many_ranks(tmp_path):
    def compute(rank, step):
        return 5000 + Random(100 * rank + step).randint(0, 200) + 900 * (rank == 11)

    assert verdict(write_job(tmp_path, 16, compute, steps=4))["finding"] == "Rank 11 is the straggler."


def test_a_straggler_whose_host_is_late(tmp_path):
    found = verdict(write_job(tmp_path, 3, slow(), delay=lambda rank, step: 2000 * (rank == 2)))
    assert found["finding"] == "Rank 2 is the straggler." and "its summary says why" in found["advice"]
    assert "Meanwhile it is in code outside any operator" in found["evidence"]


def test_without_collectives_compute_alone_decides(tmp_path):
    found = verdict(write_job(tmp_path, 2, slow(0), lacks=range(STEPS)))
    assert found["finding"] == "Rank 0 is the straggler." and "No collectives" in found["evidence"]


@pytest.mark.parametrize(
    "quirks", [{}, {1: {"skew": 31_000}}, {1: {"lacks": (0, 1)}}, {0: {"steps": 6}, 1: {"steps": 6}}], ids=str
)
def test_even_ranks_have_no_straggler(tmp_path, quirks):
    found = verdict(write_job(tmp_path, 3, slow(), quirks))
    assert found["finding"] == "There is no straggler: the ranks keep pace." and found["stake_us"] is None


def test_ranks_that_take_turns_to_be_late_have_no_straggler(tmp_path):
    found = verdict(write_job(tmp_path, 3, lambda rank, step: 8000 if step % 3 == rank else 5000))
    assert found["finding"] == "There is no straggler: the ranks wait for one another in turn."


def test_more_compute_that_holds_nobody_up_is_only_suspect(tmp_path):
    found = verdict(write_job(tmp_path, 2, slow(1), delay=lambda rank, step: 3000 * (rank == 0)))
    assert found["finding"].startswith("Rank 1 may be a straggler") and "no rank waits for it" in found["evidence"]


def test_waiting_is_not_also_reported_as_exposed_communication(job, tmp_path):
    assert job.view("summary")["id"].to_list() == ["straggler", "idle-gpus"]
    even = load(write_job(tmp_path, 2, lambda rank, step: 500))
    row = even.view("summary").row(1, named=True)
    assert even.view(row["view"], row["query"])["total_us"].item() == 2 * STEPS * row["stake_us"] == 2 * STEPS * 200


def test_the_finding_on_communication_follows_renamed_groups(tmp_path):
    (tmp_path / "groups.toml").write_text('[[group]]\nname = "allreduce"\nmatch = "nccl"\n')
    (tmp_path / "job").mkdir()
    report = load(write_job(tmp_path / "job", 2, lambda rank, step: 500), groups=tmp_path / "groups.toml")
    (finding,) = (row for row in report.view("summary").to_dicts() if "communication" in row["finding"])
    assert report.view("kernel", finding["query"])["group"].to_list() == ["allreduce"]


def test_a_jobs_copies_have_the_rate_of_all_ranks(tmp_path):
    copy = {"cat": "gpu_memcpy", "bytes": 600_000}
    report = load(write_ranks(tmp_path / "job", ("Memcpy HtoD", 100, copy), ("Memcpy HtoD", 300, copy)))
    assert report.view("kernel")["gb_per_s"].to_list() == [3.0]


def test_kernels_of_different_ranks_that_share_a_short_name_are_told_apart(tmp_path):
    job = write_ranks(tmp_path / "job", ("void rope<half>(int)", 9, {}), ("void rope<float>(int)", 5, {}))
    assert load(job)._dataset.table("kernel", Request()).rows["_label"].to_list() == ["rope <half>", "rope <float>"]


def test_two_jobs_compare_by_their_sums_per_run(tmp_path, cli):
    old = write_ranks(tmp_path / "old", ("sgemm", 100, {}), ("sgemm", 100, {}))
    new = write_ranks(tmp_path / "new", ("sgemm", 100, {}), ("sgemm", 160, {}))
    report = load(new, baseline=old)
    for view in ("type", "kernel", "group"):
        row = report.view(view).row(0, named=True)
        assert (row["base_us"], row["new_us"], row["status"], row["slowest_rank"]) == (200, 260, "slower", 1)
    assert report.view("kernel", "rank=0")["status"].to_list() == ["same"]
    assert report.view("summary")["finding"][0] == "900.0 to 900.0 us a run, the same."
    assert [cli("diff", old, new, "--view", "kernel", "--fail-above", limit).status for limit in (25, 35)] == [3, 0]


def test_jobs_of_different_sizes_compare_by_their_mean_rank(tmp_path):
    old = write_ranks(tmp_path / "old", *[("sgemm", 100, {})] * 2)
    new = write_ranks(tmp_path / "new", *[("sgemm", 100, {})] * 3)
    assert load(new, baseline=old).view("kernel")["base_us", "new_us", "status"].rows() == [(100, 100, "same")]
