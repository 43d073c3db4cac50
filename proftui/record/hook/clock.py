"""Times steps with no profiler, and without making the CPU wait for the GPU between them."""

from __future__ import annotations

import time
from typing import Any, NamedTuple


class Moment(NamedTuple):
    host_ns: int
    event: Any
    """A CUDA event, which the GPU stamps when it has done all that was launched before. None on a CPU."""


def now(torch: Any) -> Moment:
    event = None
    if torch.cuda.is_initialized():
        event = torch.cuda.Event(enable_timing=True)
        event.record()
    return Moment(time.perf_counter_ns(), event)


def microseconds(start: Moment, end: Moment) -> float:
    """Measure the time between two moments. On a GPU this waits for the second."""
    if start.event is None or end.event is None or start.event.device != end.event.device:
        return (end.host_ns - start.host_ns) / 1000
    end.event.synchronize()
    return round(float(start.event.elapsed_time(end.event)) * 1000, 1)
