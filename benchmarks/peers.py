"""What proftui is compared with: `peers.py NAME TRACE`. Each prints microseconds by name, as JSON."""

import csv
import gc
import json
import os
import sys
from collections import Counter, defaultdict

HOST = {"cpu_op", "Operator", "user_annotation", "cuda_runtime", "cuda_driver", "Runtime"}
DEVICE = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"}


def json_load(path):
    with open(path) as file:
        events = json.load(file)["traceEvents"]
    totals, counted = Counter(), HOST | DEVICE
    for event in events:
        if event.get("cat") in counted:
            totals[event["name"]] += event["dur"]
    return totals


def collector_off(path):
    gc.disable()
    return json_load(path)


def with_msgspec(path):
    """The quickest that a user could write: it decodes only three fields of each event."""
    import mmap

    import msgspec

    class Event(msgspec.Struct, gc=False):
        cat: str = ""
        name: str = ""
        dur: float = 0

    class Trace(msgspec.Struct):
        traceEvents: list[Event]

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        events = msgspec.json.decode(text, type=Trace).traceEvents
    totals, counted = defaultdict(float), HOST | DEVICE
    for event in events:
        if event.cat in counted:
            totals[event.name] += event.dur
    return totals


def pickle_load(path):
    """The benchmark made this pickle itself."""
    import pickle

    with open(path, "rb") as file:
        pickle.load(file)
    return {}


def pickle_tuned(path):
    gc.disable()
    return pickle_load(path)


def plain_read(path):
    with open(path, "rb", buffering=0) as file:
        while file.read(1 << 20):
            pass
    return {}


def csv_loop(path):
    totals = Counter()
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            totals[row["KernelName"]] += (int(row["EndNs"]) - int(row["BeginNs"])) / 1000
    return totals


def protobuf_loop(path, reads_stats=True):
    """Kernels' totals. It also gathers each event's stats, which say what launched it and which operation it is."""
    from xplane import Space

    with open(path, "rb") as file:
        space = Space.FromString(file.read())
    totals, others = Counter(), Counter()
    for plane in space.planes:
        kinds = {entry.id: entry.value.display_name or entry.value.name for entry in plane.kinds}
        names = {entry.id: entry.value.name for entry in plane.stat_names}
        for line in plane.lines:
            sums = totals if line.name.startswith("Stream #") else others
            for event in line.events:
                sums[kinds[event.kind]] += event.duration_ps / 1e6
                if reads_stats:
                    _ = line.start_ns + event.offset_ps // 1000
                    _ = {names[s.id]: names.get(s.reference) or s.unsigned or s.signed or s.text for s in event.stats}
    return totals


def durations_only(path):
    return protobuf_loop(path, reads_stats=False)


def holistic_trace_analysis(path):
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_files={0: os.path.abspath(path)}, trace_dir=os.path.dirname(path))
    kernels = analysis.get_gpu_kernel_breakdown(visualize=False, num_kernels=1000)[1]
    return dict(zip(kernels["name"], map(float, kernels["sum (us)"]), strict=True))


def tensorboard_plugin(path):
    from torch_tb_profiler.profiler.data import RunProfileData

    data = RunProfileData.parse("worker", None, path, os.path.dirname(path))
    return {name: float(time) for name, time in data.kernel_stat["sum"].items()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
