"""What is alive in memory, and why it ran out."""

from collections import Counter
from random import Random

import pytest

from proftui.errors import UsageError
from tests.conftest import SAMPLES, load
from tests.support.builder import A100, EPOCH, PID, Kineto
from tests.support.findings import Summary
from tests.support.snapshots import ADAM, FORWARD, MB, Allocator

SNAPSHOTS = SAMPLES / "snapshots"
OLDER = "(older than the history)"


def by_source(report, query=""):
    return dict(report.view("alive", query).select("source", "bytes").rows())


@pytest.mark.parametrize("seed", range(15))
def test_random_histories_agree_with_the_allocators_own_state(tmp_path, seed):
    random = Random(seed)
    allocator = Allocator()

    def act():
        if allocator.live and random.random() < 0.45:
            allocator.free(random.choice(list(allocator.live)))
        else:
            allocator.allocate(random.choice([1, 2, 5, 9]) * MB, random.randint(1, 4), random.choice([None, FORWARD]))

    def state():
        held = Counter()
        for size, frames in allocator.live.values():
            held[f"/work/fit.py:{frames[-1]['line']} in main" if frames else OLDER] += size
        return held

    for _ in range(random.choice([0, 30])):
        act()
    allocator.start_history()
    states = [state()]
    for step in range(60):
        act()
        states.append(state())
        if step == 40:
            allocator.fail(MB, 7)
    report = load(allocator.write(tmp_path / "snapshot.pickle"))

    peak = max(states, key=Counter.total)
    assert by_source(report, "at=peak") == by_source(report) == peak
    assert by_source(report, "at=0") == states[0]
    assert by_source(report, "at=failure") == states[41]
    assert by_source(report, "at=end") == states[-1]
    assert report.view("block")["bytes"].sum() == peak.total()
    cached = allocator.cached.values()
    live = states[-1].total()
    assert report.view("allocator").row(0) == (0, peak.total(), live, live + sum(cached), max(cached, default=0), 1)


def test_a_failure_is_judged_at_its_own_moment(tmp_path):
    allocator = Allocator()
    held = allocator.allocate(900 * MB, 10, ADAM)
    allocator.fail(200 * MB, 12)
    allocator.free(held)
    found = Summary(allocator.write(tmp_path / "snapshot.pickle"))
    finding, rows = found.follow("out-of-memory")
    assert finding["source"] == "/work/fit.py:12 in main"
    assert finding["evidence"].startswith("943.7 MB were alive, 0 B cached")
    assert "optimizer state" in finding["advice"] and "expandable" not in finding["advice"]
    assert rows["bytes"].to_list() == [900 * MB]


@pytest.mark.parametrize("is_expandable", [False, True])
def test_expandable_segments_are_advised_for_fragmentation_unless_in_use(tmp_path, is_expandable):
    allocator = Allocator()
    for address in [allocator.allocate(100 * MB, 10) for _ in range(5)][1:]:
        allocator.free(address)
    allocator.fail(300 * MB, 12)
    found = Summary(allocator.write(tmp_path / "snapshot.pickle", is_expandable=is_expandable))
    assert ("expandable_segments" in found["fragmentation"]["advice"]) != is_expandable


@pytest.mark.parametrize(("keeps", "ids"), [(99, ["growing-memory"]), (2, [])])
def test_a_line_that_grows_with_each_step(tmp_path, keeps, ids):
    allocator = Allocator()
    kept = []
    for _ in range(8):
        batch = allocator.allocate(MB, 20)
        activations = [allocator.allocate(8 * MB, 21, FORWARD) for _ in range(6)]
        kept.append(allocator.allocate(2 * MB, 22, FORWARD))
        for address in (batch, *activations, *kept[:-keeps]):
            allocator.free(address)
        kept = kept[-keeps:]
    found = Summary(allocator.write(tmp_path / "snapshot.pickle"))
    assert found.ids == [*ids, "largest-memory"]
    if ids:
        assert (
            found["growing-memory"]["finding"] == "Memory from work/fit.py:22 in main grows by 2.1 MB with each step."
        )


def test_the_layers_of_one_forward_pass_are_no_leak(tmp_path):
    allocator = Allocator()
    for _ in range(30):
        allocator.free(allocator.allocate(MB, 20, FORWARD))
        allocator.allocate(8 * MB, 21, FORWARD)
    assert Summary(allocator.write(tmp_path / "snapshot.pickle")).ids == ["largest-memory"]


def test_a_snapshot_with_no_history_says_how_to_record_one(tmp_path):
    allocator = Allocator()
    allocator.allocate(MB, 1)
    allocator.start_history()
    assert "_record_memory_history" in Summary(allocator.write(tmp_path / "s.pickle"))["no-history"]["advice"]


def test_queries_on_a_snapshot():
    report = load(SNAPSHOTS / "oom-too-big.pickle")
    assert list(by_source(report, "src=fit.py:22").values()) == [2000 * MB]
    assert len(by_source(report, "bytes>3000000000;src!=fit.py:47")) == 1
    assert by_source(report, "dev=1") == {}
    with pytest.raises(UsageError, match="its keys are src"):
        report.view("alive", "t=Conv")


def test_two_snapshots_are_compared_by_their_peaks(cli, tmp_path):
    def snapshot(name, size):
        allocator = Allocator()
        allocator.allocate(100 * MB, 1)
        allocator.free(allocator.allocate(size * MB, 2))
        return allocator.write(tmp_path / name)

    old, new = snapshot("old.pickle", 100), snapshot("new.pickle", 150)
    assert load(new, baseline=old).view("alive").select("delta_bytes", "status").rows() == [
        (50 * MB, "larger"),
        (0, "same"),
    ]
    pairs = [(old, new), (new, old), (old, old), (old, SAMPLES / "ort132-cnn-optimized.json")]
    assert [cli("diff", *pair, "--fail-above", 5).status for pair in pairs] == [3, 0, 4, 1]
    assert cli(new, "-o", tmp_path / "all.xlsx").status == 0
    assert cli(new, "-o", old, "--format", "csv").status == 1


def allocating(fails=False):
    trace = Kineto(device=A100 | {"totalGlobalMem": 1000 * MB})
    held = 300 * MB

    def change(time, size, address, name="[memory]"):
        nonlocal held
        held += size if name == "[memory]" else 0
        args = {"Total Allocated": held, "Total Reserved": 900 * MB, "Bytes": size, "Addr": address}
        event = {"ph": "i", "cat": "cpu_instant_event", "name": name, "pid": PID, "tid": PID, "ts": EPOCH + time}
        trace.events.append(event | {"args": args | {"Device Id": 0, "Device Type": 1}})

    trace.frame("nn.Module: Linear_0", 0, 50).op("aten::mm", 10, 30).op("aten::empty", 11, 5).op("aten::cat", 60, 30)
    change(12, 400 * MB, 1)
    change(61, 190 * MB, 2)
    if fails:
        change(62, 500 * MB, 0, "[OutOfMemory]")
    change(70, -400 * MB, 1)
    change(71, 50 * MB, 1)
    return trace


def test_a_trace_has_blocks_too(cli, tmp_path):
    path = allocating().write(tmp_path / "trace.json")
    report = load(path)
    assert by_source(report) == {"aten::mm": 400 * MB, OLDER: 300 * MB, "aten::cat": 190 * MB}
    assert by_source(report, "layer=Linear") == {"aten::mm": 400 * MB}
    assert by_source(report, "at=end") == {OLDER: 300 * MB, "aten::cat": 240 * MB}
    assert "peak memory 933.2 MB of 1.0 GB" in cli(path).out


def test_a_trace_that_ran_out_of_memory_says_so_first(tmp_path):
    found = Summary(allocating(fails=True).write(tmp_path / "trace.json"))
    assert found.rows[0]["finding"] == "Memory ran out: 524.3 MB more did not fit at aten::cat."
