"""The benchmark's inputs, made on first use and kept in benchmarks/inputs."""

import compileall
import gzip
import json
import lzma
import os
import pickle
import random
import re
import shutil
import subprocess
from functools import wraps
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "benchmarks" / "inputs"
PEER_PYTHON = ROOT / ".venv-bench" / "bin" / "python"
PUBLIC = Path(os.environ.get("PROFTUI_SHARED", ROOT.parent / "shared")) / "traces" / "kineto"
SEEDS = {
    "bert": PUBLIC / "tracelens-bert-small-h100.json.gz",
    "resnet": PUBLIC / "tbplugin-resnet50-2021-workers0.pt.trace.json.gz",
    "ddp": PUBLIC.parents[1] / "workloads" / "ddp.json.gz",
    "training": ROOT / "tests" / "samples" / "constructed" / "kineto-training-rank-0.json.gz",
}
XPLANE_SEED = PUBLIC.parents[1] / "workloads" / "jax08-mi300x-8gpu-conv.xplane.pb"
SNAPSHOT_SEED = PUBLIC.parents[1] / "snapshots" / "train-late.pickle.xz"
_COUNTER = re.compile(rb'("(?:ts|id|correlation|[Ee]xternal id|Ev Idx|Python (?:parent )?id)": *)([1-9]\d*)')


def kept(make):
    """`make(out, ...)` runs only if its file is not there yet."""

    @wraps(make)
    def path_of(*arguments):
        words = (Path(str(argument)).name for argument in arguments)
        path = FOLDER / "-".join((make.__name__, *words))
        if not path.exists():
            FOLDER.mkdir(exist_ok=True)
            make(partial := FOLDER / "partial", *arguments)
            partial.rename(path)
        return path

    return path_of


@kept
def grown(out, seed, megabytes):
    """A real trace's events, byte for byte, over and over, with times and ids moved on."""
    text = gzip.decompress(SEEDS[seed].read_bytes())
    times = [event["ts"] + event.get("dur", 0) for event in json.loads(text)["traceEvents"]]
    period = int(max(times) - min(event["ts"] for event in json.loads(text)["traceEvents"])) + 100
    start = text.index(b"[", text.index(b'"traceEvents"')) + 1
    end = json.JSONDecoder().raw_decode(text.decode("latin-1"), start - 1)[1] - 1
    parts = _COUNTER.split(text[start:end].rstrip())
    numbers = list(map(int, parts[2::3]))
    id_step = 1 + max(n for key, n in zip(parts[1::3], numbers, strict=True) if b"ts" not in key)
    steps = [period if b"ts" in key else id_step for key in parts[1::3]]
    with out.open("wb") as file:
        file.write(text[:start])
        for copy in range(-(-megabytes * 10**6 // (end - start))):
            parts[2::3] = [b"%d" % (number + copy * step) for number, step in zip(numbers, steps, strict=True)]
            file.write(b"," * (copy > 0) + b"".join(parts))
        file.write(b"\n" + text[end:])


@kept
def grown_xplane(out, count):
    """A real recording of eight GPUs, over and over, with times and correlations moved on."""
    from benchmarks.xplane import Space

    space = Space.FromString(XPLANE_SEED.read_bytes())
    events = [event for plane in space.planes for line in plane.lines for event in line.events]
    period, copies = max(event.offset_ps + event.duration_ps for event in events) + 10**9, -(-count // len(events))
    for plane in space.planes:
        correlation = {entry.id for entry in plane.stat_names if entry.value.name == "correlation_id"}
        for line in plane.lines:
            seeds = list(line.events)
            for copy in range(1, copies):
                for seed in seeds:
                    (event := line.events.add()).CopyFrom(seed)
                    event.offset_ps += copy * period
                    for stat in event.stats:
                        if stat.id in correlation:
                            stat.unsigned += copy * 10_000
    out.write_bytes(space.SerializeToString())


@kept
def recorded(out, profiler):
    subprocess.run([PEER_PYTHON, ROOT / "benchmarks" / "record.py", profiler, out], check=True, capture_output=True)


def named_json(source):
    """Other tools go by a file's extension."""
    if not (link := source.with_suffix(".json")).exists():
        link.symlink_to(source.name)
    return link


@kept
def gzipped(out, source):
    with source.open("rb") as plain, gzip.open(out, "wb", compresslevel=6) as packed:
        shutil.copyfileobj(plain, packed)


@kept
def one_line(out, source):
    out.write_bytes(source.read_bytes().replace(b"\n", b""))


@kept
def products(out, count, shapes):
    """Matrix products with their launches and kernels, whose inputs have this many lengths."""
    with out.open("w") as file:
        file.write('{"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}], ')
        file.write('"traceEvents": [')
        for index in range(count):
            start = 1_700_000_000_000 + 40 * index
            rows = 1_000_000 + index % shapes
            inputs = f'"Input type": ["float", "float"], "Input Dims": [[{rows}, 64], [64, 64]]'
            link = f'"correlation": {index + 1}'
            events = (
                ("cpu_op", "aten::mm", 7, start, 20, f'"External id": {index}, {inputs}'),
                ("cuda_runtime", "cudaLaunchKernel", 7, start + 5, 5, link),
                ("kernel", "sm90_xmma_gemm", 0, start + 12, 30, f'"device": 0, "stream": 7, {link}'),
            )
            for place, (kind, name, pid, time, length, args) in enumerate(events):
                event = f'"ph": "X", "cat": "{kind}", "name": "{name}", "pid": {pid}, "tid": 7, "ts": {time}'
                file.write(f'{"," if index or place else ""}\n  {{{event}, "dur": {length}, "args": {{{args}}}}}')
        file.write("\n]}\n")


@kept
def deep_stack(out, depth):
    events = [
        {"ph": "X", "cat": "python_function", "name": f"some_package/some_module.py({level}): a_recursive_function"}
        | {"pid": 7, "tid": 7, "ts": 1000 + level, "dur": 2 * (depth - level)}
        for level in range(depth)
    ]
    events.append({"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 7, "tid": 7, "ts": 1000 + depth, "dur": 1})
    out.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))


@kept
def snapshot(out, entries):
    """A real snapshot whose history, which ends as it began, is played over and over."""
    seed = pickle.loads(lzma.decompress(SNAPSHOT_SEED.read_bytes()))
    history = seed["device_traces"][0]
    period = history[-1]["time_us"] - history[0]["time_us"] + 1
    seed["device_traces"][0] = [
        entry | {"time_us": entry["time_us"] + copy * period, "frames": list(entry["frames"])}
        for copy in range(-(-entries // len(history)))
        for entry in history
    ]
    out.write_bytes(pickle.dumps(seed))


@kept
def release(out, commit):
    """The source of an earlier commit, which runs with `python -m proftui` from that folder."""
    out.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", out], input=archive, check=True)
    compileall.compile_dir(out, quiet=2)


@kept
def one_bad_event(out, source):
    text = source.read_bytes()
    middle = text.index(b'"name": "aten::', len(text) // 2)
    out.write_bytes(text[:middle] + b'"bandwidth": inf, ' + text[middle:])


@kept
def windows_paths(out, source):
    frame = re.compile(rb'("python_function",\s*"name": ")([^"]*)')
    out.write_bytes(
        frame.sub(lambda found: found[1] + b"C:\\work\\" + found[2].replace(b"/", b"\\"), source.read_bytes())
    )


@kept
def distinct_names(out, count):
    """A server that names a range after each request, around an operator whose shapes never repeat."""
    with out.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [')
        for index in range(count):
            place = f'"pid": 7, "tid": 7, "ts": {1_700_000_000_000 + 20 * index}, "dur": {5 + index % 11}'
            if index % 2:
                kind, name, args = "user_annotation", f"request_{index * 2654435761 % 16**8:08x}", ""
            else:
                kind, name, args = "cpu_op", f"fused_op_{index}", f'"Input Dims": [[{index}, 64]], '
            event = f'"ph": "X", "cat": "{kind}", "name": "{name}", {place}, "args": {{{args}"External id": {index}}}'
            file.write(f"{',' * (index > 0)}\n  {{{event}}}")
        file.write("\n]}\n")


@kept
def dispatches(out, count):
    draw, now = random.Random(0), 7_300_000_000_000_000
    with out.open("w") as file:
        file.write("Index,KernelName,gpu-id,queue-id,grd,wgr,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs\n")
        for index in range(count):
            name, took = (
                f"void mul_mat_q<(ggml_type){draw.randrange(40)}, 128>(char const*, float*)",
                draw.randrange(900, 90_000),
            )
            file.write(f'{index},"{name}",1,0,8192,256,{now - 500},{now},{now + took},{now + took + 500},{took}\n')
            now += took + 2000


@kept
def job(out, ranks):
    text = grown("training", 12).read_bytes()
    out.mkdir()
    for rank in range(ranks):
        own = text.replace(b'"rank": 0, "world_size": 2', b'"rank": %d, "world_size": %d' % (rank, ranks), 1)
        (out / f"rank-{rank}.json").write_bytes(own)
