"""What proftui is compared with: `peers.py NAME TRACE`. Each prints microseconds by name, as JSON."""

import csv
import gc
import json
import os
import sys
from collections import Counter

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
