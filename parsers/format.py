"""What a format is. Each module of `formats` that reads one declares it as `FORMAT`."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from proftui.parsers.io.source import Source
from proftui.parsers.model import EventArgs, RawTrace, Trace
from proftui.parsers.probe import Probe


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Probe], bool]
    """Tells whether the content is of this format. It is quick, and never raises."""
    parse: Callable[[Probe], RawTrace]
    read_args: Callable[[Source, int], EventArgs] | None = None
    """Reads the arguments of the event at an offset."""
    read_memory: Callable[[Trace], pl.DataFrame] | None = None
    """Reads `Trace.memory` on demand, where that would slow every load."""
    rank_of: Callable[[Source], tuple[int | None, int | None]] = lambda source: (None, None)
    """Reads the rank and the world size without loading the trace."""
    is_slow: bool = False
    """Whether even a small file is worth caching."""
