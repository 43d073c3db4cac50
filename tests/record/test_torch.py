"""Real PyTorch scripts on a CPU."""

import gzip
import os
import signal
import subprocess

import pytest

from tests.conftest import load
from tests.record.conftest import MODEL, OPTIMIZER, PYTHON, RECORD, needs_torch

pytestmark = needs_torch

STEP = """\
    loss = model(torch.randn(16, 32)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def training(steps, then=""):
    return f"{MODEL}{OPTIMIZER}for step in range({steps}):\n{STEP}{then}print(loss.item())\n"


def calls_a_run(report, op_type):
    return report.view("run", f"t={op_type}")["count"].to_list()


def test_a_plain_loop(bench):
    script = training(20) + "print(input(), sys.gettrace(), len(sys.path))\nsys.exit(7)\n"
    recorded = bench.record_like_bare(script, input="typed\n", env={**os.environ, "A_TOKEN": "hunter2"})
    assert "proftui: recorded 3 steps" in recorded.stderr and "USDT" not in recorded.stderr
    assert "with no profiler" in recorded.stderr
    assert b"hunter2" not in gzip.decompress((bench.out / "trace.json.gz").read_bytes())
    report = load(bench.out)
    assert report.warnings == []
    assert calls_a_run(report, "aten::addmm") == [2, 2, 2]
    assert report.view("run")["unprofiled_us"][-1] > 0
    assert {"Linear_0", "Linear_1", "Dropout_0"} <= set(report.view("instance")["instance"])
    assert calls_a_run(report, "aten::addmm;src=script.py:8") == [2, 2, 2]
    lines = {row["source"]: row for row in report.view("line").to_dicts()}
    assert lines["script.py:8 in <module>"]["backward_us"] > 0 == lines["script.py:9 in <module>"]["backward_us"]


def test_the_findings_name_two_planted_lines(bench):
    script = f"""{MODEL}{OPTIMIZER}
class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 80
    def __getitem__(self, index):
        x = torch.randn(32)
        sum(number * number for number in range(200_000))
        return x

def callback(loss):
    text = str(loss.item())
    time.sleep(0.03)

for x in torch.utils.data.DataLoader(Samples(), batch_size=4):
    loss = model(x).sum()
    loss.backward()
    optimizer.step()
    callback(loss)
"""
    bench.record(script, "--stop")
    sources = dict(load(bench.out).view("summary").select("id", "source").rows())
    assert (sources["data-loading"], sources["other-code"]) == (
        "script.py:13 in __getitem__",
        "script.py:18 in callback",
    )


def test_a_step_with_accumulation_has_all_its_batches(bench):
    more = "    for _ in range(3):\n        model(torch.randn(16, 32)).sum().backward()\n"
    bench.record_like_bare(training(16, more))
    assert calls_a_run(load(bench.out), "aten::addmm") == [8, 8, 8]


def test_a_compiled_model_gets_no_break_and_no_recompile(bench):
    script = f"""{MODEL}{OPTIMIZER}
graphs = []
def backend(graph, inputs):
    graphs.append(graph)
    return graph.forward
model = torch.compile(model, backend=backend, fullgraph=True)
for step in range(16):
{STEP}
print(loss.item(), len(graphs), dict(torch._dynamo.utils.counters["graph_break"]))
"""
    assert bench.record_like_bare(script).stdout.endswith(" 1 {}\n")
    assert calls_a_run(load(bench.out), "aten::addmm") == [2, 2, 2]


def test_two_ranks_under_torchrun(bench):
    script = f"""{MODEL}
torch.distributed.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(model)
{OPTIMIZER}
for step in range(16):
{STEP}
if torch.distributed.get_rank() == 0:
    print(loss.item())
torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""
    rendezvous = ("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1")
    command = (PYTHON, "-m", "torch.distributed.run", *rendezvous, "--nproc-per-node", "2", "script.py")
    bench.record_like_bare(script, command=command, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    assert load(bench.out).view("rank")["rank"].sort().to_list() == [0, 1]


def test_a_script_that_raises_keeps_its_error_and_its_steps(bench):
    recorded = bench.record_like_bare(training(20, "    print(step)\n    assert step < 10, 'planted'\n"))
    assert recorded.returncode == 1 and "AssertionError: planted" in recorded.stderr
    assert calls_a_run(load(bench.out), "aten::addmm") == [2, 2]


@pytest.mark.parametrize(("steps", "runs"), [(1, 1), (5, 2)])
def test_a_short_script_is_recorded_with_the_steps_that_it_has(bench, steps, runs):
    bench.record_like_bare(training(steps))
    assert calls_a_run(load(bench.out), "aten::addmm") == [2] * runs


def test_generation_is_recorded_from_its_prefill(bench):
    script = f"""{MODEL}
@torch.no_grad()
def generate():
    return [model(torch.ones(1 if token else 50, 32)).sum().item() for token in range(20)]
print(generate())
"""
    bench.record_like_bare(script)
    report = load(bench.out)
    assert report.view("run")["stage"].to_list() == ["prefill", "decode", "decode", "decode"]
    assert calls_a_run(report, "aten::addmm;s=50x32") == [1, 0, 0, 0]


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_reaches_the_script_once(bench, send):
    waiting = """
import signal
heard = []
signal.signal(signal.SIGINT, lambda *_: heard.append(1))
print("ready", flush=True)
while not heard:
    time.sleep(0.01)
time.sleep(0.6)
print(len(heard), flush=True)
raise KeyboardInterrupt
"""
    bench.write(training(5) + waiting)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A test run in the background ignores this signal, and its children would too.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*RECORD, "--", PYTHON, "script.py"], cwd=bench.folder, **options) as process:
        assert "ready\n" in (process.stdout.readline(), process.stdout.readline())
        send(process.pid, signal.SIGINT)
        out, _ = process.communicate(timeout=120)
    assert (process.returncode, out) == (-signal.SIGINT, "1\n")
    assert len(load(bench.out).view("run")) == 2


def test_the_scripts_own_profiler_comes_first(bench):
    own = f"""
with torch.profiler.profile() as profiler:
    for step in range(3):
        model(torch.randn(16, 32))
print([each.count for each in profiler.key_averages() if each.key == "aten::addmm"])
for step in range(20):
{STEP}"""
    assert bench.record_like_bare(training(1) + own).stdout.endswith("[6]\n")
    assert calls_a_run(load(bench.out), "aten::addmm") == [2, 2, 2]


def test_if_the_hook_fails_the_script_goes_on(bench):
    recorded = bench.record_like_bare("import torch\ntorch.profiler.profile = None\n" + training(20))
    assert "recording failed, and the script goes on" in recorded.stderr and "nothing was recorded" in recorded.stderr


def test_a_script_with_no_steps_is_told_so(bench):
    recorded = bench.record_like_bare("import torch\nprint(torch.ones(3).sum())\n")
    assert "no steps were found" in recorded.stderr and not bench.out.exists()
