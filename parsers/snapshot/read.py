"""Reads a PyTorch memory snapshot."""

import marshal
import subprocess
import sys
from typing import Any

import polars as pl

from proftui.parsers.io import resources
from proftui.parsers.io.context import LoadContext
from proftui.parsers.model.polars_utils import conform, nulls, rows_where
from proftui.parsers.names import OPTIMIZER_STEP
from proftui.parsers.snapshot import unpickle
from proftui.parsers.snapshot.model import FINAL_BLOCKS, HISTORY, Frame, Snapshot

# A real snapshot takes 4.4 times its size in memory, and a second for 70 MB.
_MEMORY_PER_BYTE = 40
_LEAST_MEMORY = 256 << 20
_BYTES_PER_SECOND = 2 << 20
_LEAST_SECONDS = 3
_LARGEST_BYTES = 1 << 44
_REMEDY = "write it again with torch.cuda.memory._dump_snapshot()"


def read_snapshot(context: LoadContext) -> Snapshot:
    flat = _unpickle(context)
    try:
        histories = [_history(device, columns) for device, columns in flat["histories"].items()]
        history = pl.concat([conform(None, HISTORY), *histories], rechunk=True)
        blocks = pl.DataFrame(flat["blocks"], dict(FINAL_BLOCKS), orient="row")
        sizes = pl.concat([history["bytes"].abs(), history["reserved_change"].abs(), blocks["size"], blocks["bytes"]])
        if not sizes.is_between(0, _LARGEST_BYTES).all():
            raise ValueError
        stacks = [[Frame(_text(file), line, _text(name)) for file, line, name in stack] for stack in flat["stacks"]]
        first_ns = history["time_ns"].drop_nulls().sort().first() or 0
        ends = [1000 * time - first_ns for name, time in flat["range_ends"] if name.startswith(OPTIMIZER_STEP)]
        step_ends = pl.Series(ends, dtype=pl.Int64).unique().sort().to_list()
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        raise context.error(f"this snapshot is damaged: it has a value of the wrong kind; {_REMEDY}") from None
    if history.is_empty() and blocks.is_empty():
        raise context.error("this snapshot is empty: the process had no memory on a GPU; take it later")
    history = history.with_columns(pl.col("time_ns") - first_ns)
    return Snapshot(context.source, tuple(map(str, context.warnings)), history, blocks, stacks, step_ends)


def _text(written: str) -> str:
    return written.encode(errors="replace").decode()


def _unpickle(context: LoadContext) -> Any:
    data = context.whole(6)
    seconds = _LEAST_SECONDS + len(data) // _BYTES_PER_SECOND
    memory = min(_LEAST_MEMORY + _MEMORY_PER_BYTE * len(data), max(resources.free_memory() or 1 << 62, _LEAST_MEMORY))
    command = [sys.executable, "-I", "-S", unpickle.__file__, str(len(data)), str(seconds), str(memory)]
    child = subprocess.run(command, input=data, capture_output=True)
    if child.returncode == unpickle.REFUSED:
        raise context.error(f"{child.stdout.decode(errors='replace')}; {_REMEDY}")
    if child.returncode:
        raise context.error(f"reading this pickle takes more time or memory than any snapshot of its size; {_REMEDY}")
    return marshal.loads(child.stdout)


def _history(device: int, columns: dict[str, list[Any]]) -> pl.DataFrame:
    device_free = pl.Series(columns.pop("device_free"), dtype=pl.Int64)
    entries = pl.DataFrame([pl.Series(name, values, pl.Int64) for name, values in columns.items()])
    action = pl.col("action")
    size = pl.col("bytes").fill_null(0)

    def signed(gain: int, loss: int) -> pl.Expr:
        return pl.when(action == gain).then(size).when(action == loss).then(-size).otherwise(0)

    failures = rows_where(entries["action"] == unpickle.FAILED)
    history = entries.with_columns(
        device=device,
        time_ns=1000 * pl.col("time_us"),
        bytes=signed(unpickle.ALLOCATED, unpickle.FREED),
        reserved_change=signed(unpickle.RESERVED, unpickle.RELEASED),
        failed_bytes=pl.when(action == unpickle.FAILED).then(size),
        device_free_bytes=nulls(len(entries), pl.Int64).scatter(failures, device_free),
    )
    return conform(history.filter(action != unpickle.OTHER), HISTORY)
