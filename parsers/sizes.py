"""Allocations that are recorded in the arguments of spans.

Finding them would add a fifth to every load, so the file is read for them again when they are first needed.
"""

import polars as pl

from proftui.errors import InputError
from proftui.parsers import machine
from proftui.parsers.events.table import Fields
from proftui.parsers.probe import Probe
from proftui.parsers.reading import Reading
from proftui.parsers.trace import PROVIDER_SUFFIX, Trace


def read_sizes(trace: Trace) -> pl.DataFrame:
    """The columns of `Trace.memory`, and `owner`, for each span that has the arguments in `About.size_args`."""
    if trace.source.has_changed():
        raise InputError(f"{trace.source.name}: the file has changed since it was read; open it again")
    probe = Probe(Reading(trace.source, min(machine.default_jobs(), pl.thread_pool_size())))
    rows = probe.events(Fields(numbers=trace.about.size_args, shuffled=True)).rows
    spans = trace.spans.with_row_index("owner").join(rows, "offset", maintain_order="left").drop_nulls("bytes")
    devices = trace.ops["provider"].str.strip_suffix(PROVIDER_SUFFIX).str.to_lowercase().fill_null("unknown")
    device = devices.cast(pl.Categorical)[spans["op"]].alias("device")
    return spans.select(device, "thread", "start_ns", "bytes", "allocated", "owner").sort(
        "start_ns", maintain_order=True
    )
