"""Builds the ranks of distributed jobs."""

from random import Random

from tests.conftest import load
from tests.support.builder import Kineto

GEMM = "ampere_fp16_s16816gemm_fp16_128x128_tn"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
STEPS = 12


def rank_trace(rank, size, compute, *, delay=lambda rank, step: 0, skew=0, lacks=(), steps=STEPS):
    """In each step a rank idles for `delay`, computes for `compute`, and all-reduces until the last has arrived."""
    trace, start, jitter = Kineto(rank, size), skew, Random(0)
    for step in range(steps):
        begins = start + 10 + delay(rank, step)
        arrives = begins + compute(rank, step)
        ends = start + 10 + max(delay(r, step) + compute(r, step) for r in range(size)) + 200
        trace.step(step, start, ends - start).op("aten::mm", begins - 5, 4)
        trace.kernel(GEMM, begins, arrives - begins, begins - 4)
        if step not in lacks:
            trace.op("record_param_comms", begins + 1, 4).kernel(ALL_REDUCE, arrives, ends - arrives, begins + 2)
        start = ends + jitter.randint(1, 3000)
    return trace


def write_job(folder, size, compute, quirks=None, **options):
    """`quirks` holds further options for single ranks."""
    for rank in range(size):
        rank_trace(rank, size, compute, **options, **(quirks or {}).get(rank, {})).write(folder / f"rank-{rank}.json")
    return folder


def slow(*ranks):
    return lambda rank, step: 8000 if rank in ranks else 5000


def verdict(folder):
    return load(folder).view("summary").row(0, named=True)


def write_ranks(folder, *work):
    folder.mkdir()
    for rank, (name, dur, more) in enumerate(work):
        trace = Kineto(rank, len(work))
        for step in range(3):
            trace.step(step, 1000 * step, 900).op("aten::mm", 1000 * step + 1, 20)
            trace.kernel(name, 1000 * step + 30, dur, 1000 * step + 5, **more)
        trace.write(folder / f"rank-{rank}.json")
    return folder
