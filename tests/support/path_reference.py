"""The critical path of docs/critical-path.md, walked one event at a time with no index and no arrays.

It knows what `random_traces.simulated` writes: steps, operators, launches, kernels on several streams,
cudaStreamWaitEvent and cudaDeviceSynchronize. Times are nanoseconds.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

NEAR = 20_000
LATE = 100_000


@dataclass(eq=False)
class Event:
    category: str
    name: str
    start: int
    end: int
    stream: int | None
    correlation: int | None


class Path:
    def __init__(self, trace):
        events = sorted(map(_read, trace.events), key=lambda event: event.start)
        self.steps = [event for event in events if event.name.startswith("ProfilerStep")]
        self.calls = [event for event in events if event.category == "cuda_runtime"]
        self.on_host = [event for event in events if event.category in ("cpu_op", "cuda_runtime")]
        self.launches = {call.correlation: call for call in self.calls}
        self.kernels = sorted((event for event in events if event.category == "kernel"), key=self.issued)
        self.pieces = list(self.walk_back())

    def time_by_kind(self, run):
        """Sum the part of the path that lies in one step, in microseconds."""
        step = self.steps[run]
        low = self.done(step.start)
        high = self.done(step.end)
        sums = Counter()
        for kind, start, end in self.pieces:
            sums[kind] += max(min(end, high) - max(start, low), 0)
        return {kind: time / 1000 for kind, time in sums.items() if time}

    def issued(self, kernel):
        return self.launches[kernel.correlation].start

    def issued_before(self, time):
        return [kernel for kernel in self.kernels if self.issued(kernel) < time]

    def done(self, time):
        """Give the moment at which all that was issued before `time` has finished."""
        return max([time, *(kernel.end for kernel in self.issued_before(time))])

    def walk_back(self):
        """Yield the kind, start and end of each piece. The walk is at a kernel's end, or else at a host time."""
        time = self.steps[-1].end
        kernel = _latest(each for each in self.issued_before(time) if each.end >= time)
        while kernel or time > self.steps[0].start:
            if kernel:
                yield "comm" if "nccl" in kernel.name else "kernel", kernel.start, kernel.end
                time, earlier = self.waited_for(kernel)
                delay = "queue gap" if earlier else "launch delay"
                yield "unexplained" if kernel.start - time > LATE else delay, time, kernel.start
                kernel = earlier
            else:
                kernel = self.last_wait_before(time)
                since = kernel.end if kernel else self.steps[0].start
                yield from self.host_pieces(since, time)
                time = since

    def waited_for(self, kernel):
        """Give the moment of the latest thing that a kernel needed, and that thing if it is another kernel."""
        launch = self.launches[kernel.correlation]
        earlier = self.issued_before(launch.start)
        needed = [each for each in earlier if each.stream == kernel.stream]
        for call in self.calls:
            follows_wait = call.start < launch.start and len(self.issued_before(call.start)) == len(earlier)
            if call.name == "cudaStreamWaitEvent" and follows_wait:
                needed += [each for each in earlier if each.end <= kernel.start]
        ready = max([launch.end, *(each.end for each in needed)])
        if kernel.start - ready > NEAR:
            needed += [each for each in earlier if 0 <= kernel.start - each.end <= NEAR]
        last = _latest(needed)
        return (last.end, last) if last and last.end >= launch.end else (launch.end, None)

    def last_wait_before(self, time):
        """Find the kernel that last held the host up."""
        for call in reversed(self.calls):
            if call.name == "cudaDeviceSynchronize" and call.end <= time:
                last = _latest(self.issued_before(call.start))
                if last and last.end >= call.start:
                    return last
        return None

    def host_pieces(self, start, end):
        edges = {edge for event in self.on_host for edge in (event.start, event.end) if start < edge < end}
        for low, high in pairwise(sorted({start, end, *edges})):
            is_traced = any(event.start <= low < event.end for event in self.on_host)
            yield "host" if is_traced else "untraced", low, high


def _latest(kernels):
    return max(kernels, key=lambda kernel: kernel.end, default=None)


def _read(event):
    start = round(event["ts"] * 1000)
    end = start + round(event["dur"] * 1000)
    return Event(event["cat"], event["name"], start, end, event["args"].get("stream"), event["args"].get("correlation"))
