"""Random traces and queries, in the terms of the reference."""

from tests.support.builder import PID, Kineto
from tests.support.reference import BACKWARD, FRAMES, GROUPS, STEP, Clause, Reference, Span, Work

OPERATORS = ["aten::mm", "aten::add", "aten::linear"]
ANNOTATIONS = ["forward", "loss"]
SHAPES = [[[2, 3], [3, 4]], [[8]]]


def text_of(query):
    """A query is a list of `&` parts, each a list of clauses."""
    return " & ".join(";".join(map(str, part)) for part in query)


def random_query(random):
    names, kernels = [*OPERATORS, *ANNOTATIONS, "cudaGraphLaunch", "aten::*"], list(GROUPS)[:3]

    def clause():
        equal = random.choice(["=", "=", "!="])
        return random.choice(
            [
                Clause(random.choice(["t", "n"]), equal, tuple(random.sample(names, random.randint(1, 3)))),
                Clause("t", random.choice(["~", "!~"]), (random.choice(["MM|add", "^aten", "launch"]),)),
                Clause("s", equal, ("[[8]]",)),
                Clause("kind", equal, (random.choice(["operator", "annotation", "runtime"]),)),
                Clause("in", equal, (random.choice([*ANNOTATIONS, "aten::linear", FRAMES[0]]),)),
                Clause("k", equal, tuple(random.sample(kernels, random.randint(1, 2)))),
                Clause("g", equal, (random.choice(list(GROUPS.values())),)),
                Clause("cause", equal, (random.choice(["late", "queued", "unknown"]),)),
                Clause("d", random.choice("<>"), (random.choice([1, 5, 20]),)),
                Clause("run", equal, (random.choice([0, 1, "1..2", "warm"]),)),
                Clause("dev", equal, (random.randint(0, 1),)),
                Clause("time", equal, (f"{random.randint(0, 150)}..{random.randint(150, 400)}",)),
            ]
        )

    return [[clause() for _ in range(random.randint(1, 2))] for _ in range(random.choice([1, 1, 2]))]


def random_trace(random, crossing=True, crossing_ranges=False):
    """Nesting, recursion, crossing and empty ranges, an autograd or other thread, graph launches, and work with
    no launch, some of it from before the recording. Annotations and step marks cross only with `crossing_ranges`.
    """
    spans, work, threads = [Span("operator", "aten::add", 0, 1, shapes=SHAPES[1])], [], (PID, PID + 1)

    has_autograd = random.random() < 0.6

    def enqueue(launch, near, is_early=False):
        start, length = max(0, near + random.choice([-1, 1, 3, 30, 250])), random.choice([0, 1, 4, 15, 60])
        device, stream = random.randint(0, 1), random.randint(7, 8)
        work.append(Work(random.choice(list(GROUPS)), start, length, device, stream, launch, is_early))

    def fill(tid, start, end, depth):
        while start < end and random.random() < 0.85:
            start += random.randint(0, 4)
            length = random.randint(0, max(0, end - start))
            if not crossing and start + max(length, 2) >= end:
                return
            kind = random.choice(["operator"] * 3 + ["annotation", "frame"] + ["runtime"] * 3)
            if kind == "runtime":
                is_graph, length = random.random() < 0.2, random.randint(0, 2)
                launch = Span(kind, "cudaGraphLaunch" if is_graph else "cudaLaunchKernel", start, length, tid)
                if all(s.kind != kind or s.tid != tid or s.end < start or launch.end < s.start for s in spans):
                    spans.append(launch)
                    for _ in range(3 if is_graph else 1):
                        enqueue(launch, launch.end)
            else:
                name = random.choice({"operator": OPERATORS, "annotation": ANNOTATIONS, "frame": FRAMES}[kind])
                if has_autograd and tid != PID and kind == "operator" and not depth:
                    name = BACKWARD
                overhang = random.choice([0] * 7 + [9]) * crossing
                shapes = random.choice([*SHAPES, None]) if kind == "operator" else None
                spans.append(Span(kind, name, start, length + overhang, tid, shapes))
                if depth < 4:
                    fill(tid, start, start + length, depth + 1)
            start += length + 1

    runs, time = [], random.randint(0, 10)
    for _ in range(random.choice([0, 2, 3, 4])):
        runs.append(Span("annotation", STEP, time, random.choice([60, 64, 120])))
        time = runs[-1].end + random.randint(0, 8)
    for run in runs or [Span("annotation", STEP, 2, 200)]:
        for tid in threads:
            fill(tid, run.start, run.end, 0)
    for _ in range(random.randint(1, 3)):
        enqueue(None, random.randint(0, 200), is_early=random.random() < 0.5 or not crossing)
    allocations, held = [], 1000
    for moment in sorted(random.sample(range(250), 12)):
        size = random.choice([-64, -8, 16, 128])
        held += size
        allocations.append((moment + 0.5, random.choice(threads), size, held))
    if not crossing_ranges:
        ranges = [*runs, *(span for span in spans if span.kind == "annotation")]
        spans = [span for span in spans if span.kind == "runtime" or not any(cross(span, other) for other in ranges)]
    return Reference(runs, spans, work, allocations)


def cross(one, other):
    first, second = sorted((one, other), key=lambda span: span.start)
    return one.tid == other.tid and first.start < second.start < first.end < second.end


def simulated(random, drains=False):
    """Build a host that launches to three streams and sometimes waits, as a real program would."""
    trace, now, free = Kineto(), 10, dict.fromkeys((7, 8, 9), 0)
    for step in range(random.randint(2, 4)):
        began, now = now, now + 1
        for _ in range(random.randint(3, 25)):
            now += random.choice([1, 2, 5, 60])
            if (choice := random.random()) < 0.75:
                stream, length = random.choice([7, 7, 7, 8, 9]), random.choice([2, 9, 40, 130])
                length += random.randrange(1, 999) / 1000  # either of two streams that end together may be followed
                start = max(free[stream] + 1, now + random.choice([4, 6]))
                if choice < 0.1:
                    trace.call("cudaStreamWaitEvent", now - 0.5, 0.3)
                    start = max(start, *(end + 1 for end in free.values()))
                tid, name = random.choice([(PID, "aten::mm"), (PID, "aten::add"), (PID + 1, BACKWARD)])
                kernel = random.choice(["gemm", "relu", "ncclKernel_AllReduce"])
                trace.op(name, now, 5, tid=tid).kernel(kernel, start, length, now + 1, tid=tid, stream=stream)
                now, free[stream] = now + 5, start + length
            elif choice < 0.85:
                end = max(now, *free.values()) + 2
                trace.call("cudaDeviceSynchronize", now, end - now)
                now = end
            else:
                trace.annotation("load", now, 30)
                now += 30
        if drains:
            trace.call("cudaDeviceSynchronize", now, (end := max(now, *free.values()) + 2) - now)
            now = end
        trace.step(step, began, now + 1 - began)
        now += random.choice([1, 20])
    return trace
