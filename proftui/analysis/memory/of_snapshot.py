"""Makes a ledger for each device of a snapshot."""

import re
from functools import lru_cache

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.memory.ledger import BLOCKS, LEVELS, ORIGINS, Failure, Ledger, pair_blocks
from proftui.parsers.model.polars_utils import conform
from proftui.parsers.names.frames import PURPOSE_FRAMES, is_library_file
from proftui.parsers.snapshot.model import Frame, Snapshot

_FEWEST_STEPS = 4
_SHOWN_FRAMES = 40


def ledgers_of_snapshot(snapshot: Snapshot) -> list[Ledger]:
    origins = _origins(snapshot.stacks)
    devices = pl.concat([snapshot.history["device"], snapshot.final_blocks["device"]]).unique().sort()
    return [_ledger(snapshot, device, origins) for device in devices]


def _ledger(snapshot: Snapshot, device: int, origins: pl.DataFrame) -> Ledger:
    history = snapshot.history.filter(device=device).with_row_index("moment", 1).rename({"stack": "origin"})
    final = snapshot.final_blocks.filter(device=device).rename({"stack": "origin"})
    live = final.drop_nulls("origin")

    # The history usually starts late, so the state before it is found by undoing it from the final one.
    first_live = total(live["bytes"]) - total(history["bytes"])
    first_reserved = total(final["size"]) - total(history["reserved_change"])
    start = pl.DataFrame({"live": [first_live], "reserved": [first_reserved], "time_ns": [history["time_ns"].min()]})
    levels = history.select(
        "time_ns",
        live=pl.col("bytes").cum_sum() + first_live,
        reserved=pl.col("reserved_change").cum_sum() + first_reserved,
    )
    levels = pl.concat(conform(each, LEVELS) for each in (start, levels))

    blocks = pair_blocks(history.select("moment", "address", "bytes", "origin"))
    untouched = live.join(blocks.filter(pl.col("died").is_null()), "address", "anti")
    # An older block has a stack only if an earlier history saw it made.
    untouched = untouched.with_columns(pl.when(origins["source"][untouched["origin"]].is_not_null()).then("origin"))
    blocks = pl.concat([blocks, conform(untouched.with_columns(born=0), BLOCKS)], rechunk=True)

    failures = history.drop_nulls("failed_bytes").select("moment", "failed_bytes", "device_free_bytes", "origin")
    return Ledger(
        device=f"cuda:{device}",
        levels=levels,
        blocks=blocks,
        origins=origins,
        failures=[Failure(*row) for row in failures.rows()],
        step_ends=_marked_steps(snapshot, history) or _repeating_steps(history, origins),
        is_expandable=final["is_expandable"].any(),
    )


def _marked_steps(snapshot: Snapshot, history: pl.DataFrame) -> list[int]:
    times = history["time_ns"].drop_nulls()
    if times.is_empty():
        return []
    ends = pl.Series(snapshot.step_ends_ns, dtype=pl.Int64)
    moments = times.cum_max().search_sorted(ends.filter(ends >= times[0]), side="right").unique().sort()
    return moments.to_list() if len(moments) >= _FEWEST_STEPS else []


def _repeating_steps(history: pl.DataFrame, origins: pl.DataFrame) -> list[int]:
    """Take as a step's edge the rarest allocation that the loop itself repeats all through the history.

    One inside a module will not do, since a model's layers repeat too.
    """
    is_of_the_loop = origins["is_users"] & origins["purpose"].is_null()
    made = history.filter(pl.col("bytes") > 0, is_of_the_loop[history["origin"]])
    repeats = made.group_by("origin").agg("moment", pl.len(), reach=pl.max("moment") - pl.min("moment"))
    repeats = repeats.filter(pl.col("len") >= _FEWEST_STEPS, 2 * pl.col("reach") > len(history)).sort("len", "origin")
    return [moment - 1 for moment in repeats["moment"][0]] if len(repeats) else []


def _origins(stacks: list[list[Frame]]) -> pl.DataFrame:
    # The backward pass runs on a thread of its own, which has no Python frames.
    without_frames = "gradients" if any(stacks) else None
    rows = []
    for stack in stacks:
        users = next((frame for frame in stack if not _is_library(frame.file)), None)
        shown = users or next(iter(stack), None)
        rows.append(
            {
                "source": shown and _written(shown),
                "is_users": users is not None,
                "purpose": next(filter(None, map(_purpose, stack)), None) if stack else without_frames,
                "stack": " < ".join(map(_written, stack[:_SHOWN_FRAMES])) or None,
            }
        )
    return pl.DataFrame(rows, dict(ORIGINS))


_is_library = lru_cache(10_000)(is_library_file)


def _written(frame: Frame) -> str:
    return f"{frame.file}:{frame.line} in {frame.function}"


@lru_cache(10_000)
def _purpose(frame: Frame) -> str | None:
    written = frame.file.replace("\\", "/") + ":" + frame.function
    return next((purpose for purpose, pattern in PURPOSE_FRAMES.items() if re.search(pattern, written)), None)
