"""A snapshot as tables. A moment is a row of one device's history, and stands for the state just after it."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from proftui.parsers.io.source import Source
from proftui.parsers.model import Columns

HISTORY: Columns = {
    "device": pl.Int64,
    "time_ns": pl.Int64,  # from the first entry; null in older files
    "address": pl.Int64,
    "bytes": pl.Int64,  # as requested: positive for an allocation, negative for a release, and otherwise 0
    "reserved_change": pl.Int64,
    "failed_bytes": pl.Int64,  # the size of a request that could not be met
    "device_free_bytes": pl.Int64,  # what the driver had left at that failure
    "stack": pl.UInt32,  # of an allocation or a failure
}
FINAL_BLOCKS: Columns = {
    "device": pl.Int64,
    "address": pl.Int64,
    "size": pl.Int64,  # with the allocator's rounding
    "bytes": pl.Int64,  # as requested
    "stack": pl.UInt32,  # null if the block is free
    "is_expandable": pl.Boolean,
}


class Frame(NamedTuple):
    file: str
    line: int
    function: str


@dataclass(frozen=True)
class Snapshot:
    source: Source
    warnings: tuple[str, ...]
    history: pl.DataFrame
    final_blocks: pl.DataFrame
    """The state when the snapshot was taken. Together the blocks are all that is reserved."""
    stacks: list[list[Frame]]
    """Python frames, the innermost first."""
    step_ends_ns: list[int]
    """When the optimizer's steps ended, where the file says."""
