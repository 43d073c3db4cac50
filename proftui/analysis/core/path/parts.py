"""What a piece of the critical path is: the `kind` column of the critical view."""

from enum import IntEnum

import polars as pl

from proftui.analysis.core.profile import Profile


class Part(IntEnum):
    HOST = 0  # in an operator, or in a runtime call outside any
    UNTRACED = 1  # on the host, outside any operator
    KERNEL = 2
    COMM = 3
    COPY = 4
    LAUNCH_DELAY = 5
    QUEUE_GAP = 6
    UNEXPLAINED = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")

    @property
    def code(self) -> pl.Expr:
        return pl.lit(self.value, pl.UInt8)


ON_HOST = (Part.HOST, Part.UNTRACED)
ON_DEVICE = (Part.KERNEL, Part.COMM, Part.COPY)


def is_part(*parts: Part) -> pl.Expr:
    return pl.any_horizontal(pl.col("part") == part.value for part in parts)


def parts_of_kernels(profile: Profile) -> pl.Series:
    """Give the Part of each kernel, by its built-in group."""
    parts = {"nccl": Part.COMM.value, "memcpy": Part.COPY.value}
    return profile.kernels["builtin_group"].replace_strict(parts, default=Part.KERNEL.value, return_dtype=pl.UInt8)
