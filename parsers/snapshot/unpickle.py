"""A script that turns a snapshot on standard input into flat lists, marshalled to standard output.

It runs in a process of its own, under limits on time and memory. Even a pickle of plain data can make `pickle` allocate
gigabytes, overflow its stack, or hash a shared tuple for years. It imports only the standard library.
"""

import gc
import marshal
import os
import pickle
import resource
import sys
from typing import Any, NoReturn

REFUSED = 3
"""The exit status with which standard output holds the reason."""
_DEEPEST = 400
ALLOCATED, FREED, RESERVED, RELEASED, FAILED, OTHER = range(6)
_ACTIONS = {
    "alloc": ALLOCATED,
    "free_completed": FREED,
    "segment_alloc": RESERVED,
    "segment_map": RESERVED,
    "segment_free": RELEASED,
    "segment_unmap": RELEASED,
    "oom": FAILED,
}


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        _refuse(f"this pickle names the object {module:.60}.{name:.60}, and a snapshot holds only plain data")


def _refuse(reason: str) -> NoReturn:
    sys.stdout.buffer.write(reason.encode(errors="replace"))
    sys.stdout.flush()
    os._exit(REFUSED)


class _Stacks:
    """Numbers the distinct stacks. A snapshot shares its frames, so their identities tell stacks apart."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, ...], int] = {}
        self._by_content: dict[tuple[tuple[str, int, str], ...], int] = {}

    def number(self, frames: list[Any]) -> int:
        key = tuple(map(id, frames))
        number = self._numbers.get(key)
        if number is None:
            python = (frame for frame in frames if str.endswith(frame["filename"], (".py", ">", ".ipynb")))
            stack = tuple(
                (each["filename"][:500], int(each["line"]), str.__str__(each["name"])[:200]) for each in python
            )
            number = self._numbers[key] = self._by_content.setdefault(stack[:_DEEPEST], len(self._by_content))
        return number

    @property
    def all(self) -> list[tuple[tuple[str, int, str], ...]]:
        return list(self._by_content)


def _history(entries: list[Any], stacks: _Stacks) -> dict[str, list[Any]]:
    actions = [_ACTIONS.get(entry["action"], OTHER) for entry in entries]
    number = stacks.number
    return {
        "action": actions,
        "address": [entry.get("addr") for entry in entries],
        "bytes": [entry.get("size") for entry in entries],
        "time_us": [entry.get("time_us") for entry in entries],
        "stack": [
            number(entry.get("frames", ())) if action in (ALLOCATED, FAILED) else None
            for action, entry in zip(actions, entries, strict=True)
        ],
        "device_free": [entries[row].get("device_free") for row, action in enumerate(actions) if action == FAILED],
    }


def _final_blocks(segments: list[Any], stacks: _Stacks) -> list[tuple[int, int, int, int, int | None, bool]]:
    """List each block's device, address, size, requested size, stack if it is live, and whether it can expand."""
    blocks = []
    for segment in segments:
        address = int(segment["address"])
        for block in segment["blocks"]:
            oldest_layout = (block.get("history") or [{}])[0]
            size = int(block["size"])
            requested = int(block.get("requested_size") or oldest_layout.get("real_size") or size)
            frames = block.get("frames") or oldest_layout.get("frames", ())
            stack = None if block["state"] == "inactive" else stacks.number(frames)
            device = int(segment.get("device", 0))
            blocks.append((device, address, size, requested, stack, bool(segment.get("is_expandable"))))
            address += size
    return blocks


def _flatten(snapshot: Any, size: int) -> dict[str, Any]:
    if isinstance(snapshot, list):  # as `torch.cuda.memory_snapshot` gives it
        snapshot = {"segments": snapshot}
    segments = snapshot["segments"]
    histories = snapshot.get("device_traces", ())
    # Each takes bytes of the file, unless a list is used many times over.
    if sum(map(len, histories)) + sum(len(segment["blocks"]) for segment in segments) > size:
        _refuse("this pickle repeats its lists, as no snapshot does")
    stacks = _Stacks()
    marks = snapshot.get("external_annotations", ())
    return {
        "histories": {device: _history(entries, stacks) for device, entries in enumerate(histories) if entries},
        "blocks": _final_blocks(segments, stacks),
        "range_ends": [
            (str.__str__(mark["name"])[:200], int(mark["time_us"])) for mark in marks if mark["stage"] == "END"
        ],
        "stacks": stacks.all,
    }


def _limit(which: int, wanted: int) -> None:
    _, hard = resource.getrlimit(which)
    wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(which, (wanted, wanted))


def main(size: int, seconds: int, memory_bytes: int) -> None:
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_CPU, seconds)
    _limit(resource.RLIMIT_AS, memory_bytes)
    gc.disable()  # which makes loading three times as fast
    try:
        snapshot = _PlainData(sys.stdin.buffer).load()
        sys.stdout.buffer.write(marshal.dumps(_flatten(snapshot, size)))
    except MemoryError:
        _refuse("reading this pickle takes more memory than is free, or than any snapshot of its size")
    except Exception as error:
        _refuse(f"this snapshot is damaged or cut short ({type(error).__name__})")
    sys.stdout.flush()
    os._exit(0)  # freeing millions of objects would only take time


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
