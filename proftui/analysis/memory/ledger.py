"""One device's blocks of memory, each with the moments of its birth and its death.

A moment is a row of `Ledger.levels`, and stands for the state just after one event. Moment 0 is the state before all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from proftui.parsers.model import Columns
from proftui.parsers.model.polars_utils import conform

OLDER = "(older than the history)"
NO_STACK = "(no Python stack)"

LEVELS: Columns = {
    "time_ns": pl.Int64,  # null if unknown
    "live": pl.Int64,
    "reserved": pl.Int64,  # null if unknown
}
BLOCKS: Columns = {
    "address": pl.Int64,
    "bytes": pl.Int64,
    "born": pl.Int64,  # 0 if it is older than the history
    "died": pl.Int64,  # null if it is alive at the end
    "origin": pl.UInt32,  # null if unknown
}
ORIGINS: Columns = {
    "source": pl.String,  # the user's line; or else an operator, or a library's line
    "is_users": pl.Boolean,
    "purpose": pl.String,  # weights, gradients, optimizer state or activations
    "stack": pl.String,  # the innermost first
    "op_type": pl.String,
    "layer": pl.String,
    "phase": pl.String,
    "span": pl.UInt32,  # in a trace, the operator that allocated
}


class Failure(NamedTuple):
    moment: int
    bytes: int
    device_free_bytes: int | None
    origin: int | None


@dataclass(frozen=True, eq=False)
class Ledger:
    device: str
    levels: pl.DataFrame
    blocks: pl.DataFrame
    origins: pl.DataFrame
    """Where blocks were allocated."""
    failures: list[Failure]
    step_ends: list[int]
    """The moments at which steps end, where that is known."""
    capacity_bytes: int | None = None
    is_expandable: bool = False
    """Whether the allocator uses expandable segments."""

    @property
    def number(self) -> int | None:
        """The device's number. The CPU has none."""
        written = self.device.rpartition(":")[2]
        return int(written) if written.isdecimal() else None

    @property
    def peak(self) -> int:
        """The first moment with the most bytes alive."""
        return self.levels["live"].arg_max() or 0

    @property
    def end(self) -> int:
        return len(self.levels) - 1

    def live_bytes(self, moment: int) -> int:
        return int(self.levels["live"][moment])

    def alive(self, moment: int) -> pl.DataFrame:
        """List the blocks at a moment with their origins. One more stands for any that are unknown."""
        blocks = self.blocks.filter(pl.col("born") <= moment, (pl.col("died") > moment).fill_null(True))
        if (unknown := self.live_bytes(moment) - int(blocks["bytes"].sum())) > 0:
            blocks = pl.concat([blocks, conform(pl.DataFrame({"bytes": [unknown], "born": [0]}), BLOCKS)])
        lacking = pl.when(pl.col("born") == 0).then(pl.lit(OLDER)).otherwise(pl.lit(NO_STACK))
        return blocks.hstack(self.origins[blocks["origin"]]).with_columns(source=pl.coalesce("source", lacking))


def pair_blocks(changes: pl.DataFrame) -> pl.DataFrame:
    """Turn allocations and releases, each with its `moment`, `address`, signed `bytes` and `origin`, into blocks.

    Addresses are used again, so a release belongs to the allocation just before it at its address.
    """
    changes = changes.filter(pl.col("bytes") != 0).sort("address", maintain_order=True)
    is_allocation = pl.col("bytes") > 0
    same_as_next = (pl.col("address") == pl.col("address").shift(-1)).fill_null(False)
    is_first = ~same_as_next.shift(fill_value=False)
    changes = changes.with_columns(
        next_moment=pl.when(same_as_next).then(pl.col("moment").shift(-1)), is_first=is_first
    )
    made = changes.filter(is_allocation).select("address", "bytes", "origin", born="moment", died="next_moment")
    older = changes.filter(~is_allocation, "is_first").select("address", -pl.col("bytes"), born=0, died="moment")
    return pl.concat(conform(blocks, BLOCKS) for blocks in (made, older))
