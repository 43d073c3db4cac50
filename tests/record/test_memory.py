"""`proftui record --memory`. With no GPU to try it on, a stand-in plays the CUDA allocator's part."""

from tests.conftest import SAMPLES, load
from tests.record.conftest import needs_torch
from tests.record.test_torch import training

pytestmark = needs_torch


def test_on_a_cpu_the_trace_says_what_is_alive(bench):
    bench.record_like_bare(training(16), "--memory")
    assert "script.py:8 in <module>" in load(bench.out).view("alive", "at=3")["source"]


def test_a_failure_leaves_a_snapshot_and_still_reaches_the_script(bench):
    script = f"""
import pickle, torch
observers = []
torch.cuda.memory._record_memory_history = lambda **options: None
torch.cuda.memory._snapshot = lambda: pickle.load(open({str(SAMPLES / "snapshots" / "oom-too-big.pickle")!r}, "rb"))
torch._C._cuda_attach_out_of_memory_observer = observers.append
for call, _ in torch.cuda._queued_calls:
    if "keep_history" in call.__qualname__:
        call()
observers[0](0, 1, 2, 3)
raise torch.OutOfMemoryError("CUDA out of memory")
"""
    recorded = bench.record(script, "--memory")
    assert recorded.returncode == 1 and "OutOfMemoryError: CUDA out of memory" in recorded.stderr
    assert "Memory ran out: 6.3 GB" in recorded.stderr
    assert [path.name for path in (bench.out / "memory").iterdir()] == ["trace.oom.pickle"]
