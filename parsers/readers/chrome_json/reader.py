"""Read a Chrome trace's events block by block, on several threads."""

import re
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import replace
from itertools import chain
from typing import Any

import orjson
import polars as pl

from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import at_byte
from proftui.parsers.model import EventArgs
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.fields import Events, Fields, args_of
from proftui.parsers.readers.chrome_json.interning import InternTables
from proftui.parsers.readers.chrome_json.layout import MAX_EVENT_BYTES, Block, Layout, too_long
from proftui.parsers.readers.chrome_json.plain import Outcome, PlainReader

_JOINED_BLOCKS = 100  # the allocator cannot reuse many small buffers for a whole column
_TELLING_NAMES = 40
_NEARLY_ALL = 0.9
_MANY_EVENTS = 2_000_000
_NAME = re.compile(rb'"name"\s*:\s*"([^"]*)')
_END_OF_ARGS = re.compile(rb"\}\s*\}")
_Read = tuple[Block, Outcome | None, float]


def read_events(
    context: LoadContext, layout: Layout, fields: Fields, *, block_bytes: int | None = None, fast: bool | None = None
) -> Events:
    """Read every event. The fast reader is used where the file has more than one block, unless told."""
    interned = InternTables(fields)
    blocks = layout.blocks(context.chunks(block_bytes or context.choose_block_bytes()))
    first = next(blocks)

    suits_fast = not first.is_last and not _has_distinct_names(context.source.head)
    read = _Choice(layout, interned, suits_fast if fast is None else fast, may_switch=fast is None).read
    collector = _Collector(context, read)
    try:
        with closing(_read_ahead(chain([first], blocks), read, context)) as results:
            for block, outcome, share_read in results:
                collector.take(block, outcome)
                context.expect_events(collector.count / share_read, interned.signatures.memory + interned.inputs.memory)
        header = _header(context, layout, collector)
    except json_repair.TooDeepError:
        raise context.error(json_repair.TOO_DEEP) from None
    rows = collector.rows(fields)
    signature, signatures = interned.signatures.finish(rows["signature"])
    inputs, input_table = interned.inputs.finish(rows["inputs"])
    return Events(rows.with_columns(signature, inputs), signatures, input_table, header)


def _has_distinct_names(head: bytes) -> bool:
    """Judge by the file's whole head: the nodes of a graph repeat only from its second run on."""
    names = _NAME.findall(head)
    return len(names) >= _TELLING_NAMES and len(set(names)) > _NEARLY_ALL * len(names)


class _Choice:
    """Reads each block with the reader that suits it. The fast one gains nothing for as long as names never repeat."""

    def __init__(self, layout: Layout, interned: InternTables, starts_fast: bool, may_switch: bool) -> None:
        self._layout = layout
        self._interned = interned
        self._may_switch = may_switch
        self._turn = threading.Lock()
        self._read_fast = self._fast_reader() if starts_fast else None

    def _fast_reader(self) -> Callable[[Block], Outcome]:
        # A small trace need not pay for this import.
        from proftui.parsers.readers.chrome_json.fast.reader import FastReader

        return FastReader(self._layout, self._interned).read

    def read(self, block: Block) -> Outcome:
        with self._turn:  # two threads of pure Python would only fight over the GIL
            if self._read_fast is None and self._may_switch and not self._interned.signatures.seldom_repeats:
                self._read_fast = self._fast_reader()
            if self._read_fast is None:
                return PlainReader(block, self._layout, self._interned).read_all()
        return self._read_fast(block)


def read_args(source: Source, offset: int) -> EventArgs:
    """Read the arguments of the event at an offset that `read_events` gave. There are none if the file has changed."""
    size = 4096
    while not source.has_changed() and size <= 16 * MAX_EVENT_BYTES:
        text = source.read_at(offset, size)
        # Most events are sound and end with their arguments, and parsing is far quicker than scanning.
        if (end := _END_OF_ARGS.search(text)) and text.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                return EventArgs(args_of(orjson.loads(text[: end.end()])))
        try:
            found = json_repair.scan(text)
            if found.end < len(text) - 64 or len(text) < size:  # else the cut may have misled the mending
                return EventArgs(args_of(found.value()))
        except (json_repair.UnfinishedError, json_repair.UnreadableError):
            if len(text) < size:
                break
        size *= 16
    return EventArgs()


def _read_ahead(
    blocks: Iterator[Block], read: Callable[[Block], Outcome], context: LoadContext
) -> Generator[_Read, None, None]:
    """Each block in order, with its outcome, or None to read it again, and the share of the file that it completes.

    The threads take turns to fetch a block, so that each has its own in its core's cache.
    """

    def fetch_and_read(turn: threading.Event, next_turn: threading.Event) -> _Read | None:
        turn.wait()
        try:
            block, share = None if stopped.is_set() else next(blocks, None), context.share_read
        finally:
            next_turn.set()
        if block is None:
            return None
        if not block.starts_at_event:  # it will be joined to the one before
            return block, None, share
        try:
            return block, read(block), share
        except json_repair.TooDeepError:  # perhaps only because it starts inside a string
            return block, None, share

    queue: deque[Future[_Read | None]] = deque()
    pool, turn = ThreadPoolExecutor(context.jobs, "proftui-read"), threading.Event()
    turn.set()
    stopped = threading.Event()
    try:
        while True:
            while len(queue) < 2 * context.jobs:
                next_turn = threading.Event()
                queue.append(pool.submit(copy_context().run, fetch_and_read, turn, next_turn))
                turn = next_turn
            if (result := queue.popleft().result()) is None:
                return
            yield result
    finally:
        stopped.set()  # a task that was cancelled would never pass its turn on
        pool.shutdown()


class _Collector:
    """Takes outcomes in file order. One counts only if the block before it ended between two events."""

    def __init__(self, context: LoadContext, read: Callable[[Block], Outcome]) -> None:
        self._context, self._read = context, read
        self._frames: list[pl.DataFrame] = []
        self.count = self._joined = 0
        self.unfinished: Block | None = None
        self.tail: bytes | None = None

    def take(self, block: Block, outcome: Outcome | None) -> None:
        if self.tail is not None:
            self.tail += block.data[: max(0, MAX_EVENT_BYTES - len(self.tail))]
            return
        if self.unfinished:
            held, is_mid_event = len(self.unfinished.data), not (block.is_last or block.ends_at_event)
            block = replace(block, offset=self.unfinished.offset, data=self.unfinished.data + block.data)
            # To scan a long event anew with each block would take time that grows with the square of its size.
            if is_mid_event and held > json_repair.LONG_EVENT_BYTES and len(block.data) <= MAX_EVENT_BYTES:
                self.unfinished = block
                return
            outcome = self._read(block)
        outcome = outcome or self._read(block)
        for position, message, count in sorted(outcome.defects):
            self._context.warnings.count(message, count, at_byte(block.offset + position))
        if outcome.frames:
            frame = pl.concat(outcome.frames)
            if self.count > _MANY_EVENTS:  # even nulls take memory
                frame = pl.DataFrame([column for column in frame if has_values(column)])
            self._frames.append(frame.sort("offset") if len(outcome.frames) > 1 else frame)
            self.count += len(frame)
            if len(self._frames) >= self._joined + _JOINED_BLOCKS:
                self._frames[self._joined :] = [_concat(self._frames[self._joined :], rechunk=True)]
                self._joined += 1
        self.unfinished = None
        if outcome.closed is not None:
            self.tail = block.data[outcome.closed :]
        elif outcome.unfinished is not None:
            self.unfinished = Block(block.offset + outcome.unfinished, block.data[outcome.unfinished :], False)
            if len(self.unfinished.data) > MAX_EVENT_BYTES:
                raise self._context.error(too_long(self.unfinished.offset))

    def rows(self, fields: Fields) -> pl.DataFrame:
        numbers = dict.fromkeys(("offset", "ts_ns", "dur_ns", *fields.number_columns), pl.Int64)
        frames, self._frames = self._frames, []
        schema = {"signature": pl.UInt32, "inputs": pl.UInt32, **numbers}
        if not frames:
            return pl.DataFrame(schema=schema)
        return _concat(frames)


def _concat(frames: list[pl.DataFrame], rechunk: bool = False) -> pl.DataFrame:
    """Join frames of which some lack their empty columns. Filling those in is slow, so it is done only if needed."""
    are_alike = all(frame.columns == frames[0].columns for frame in frames)
    return pl.concat(frames, how="vertical" if are_alike else "diagonal", rechunk=rechunk)


def _header(context: LoadContext, layout: Layout, collector: _Collector) -> dict[str, Any]:
    """The keys around the events. Warns of a file that ends too early or too late."""
    warnings, tail = context.warnings, collector.tail
    if collector.unfinished:
        position = at_byte(collector.unfinished.offset)
        warnings.cut_short("the file is cut short: its last, partial event is lost", position)
    elif tail is None and layout.wrapping != "lines":
        warnings.cut_short("the file is cut short: the list of events is never closed, so later events may be missing")
    extra, header = (tail or b"")[1:], {}
    if layout.wrapping == "object":
        head = layout.head[layout.head.index(b"{") :]
        extra = b""
        for text in (head + (tail or b"]}"), head + b"]}"):
            try:
                found = json_repair.scan(text)
                header, extra = found.value(), text[found.end :]
            except (json_repair.UnfinishedError, json_repair.UnreadableError):
                warnings.warn("the text around the events is damaged or cut short: device and rank may be unknown")
                continue
            for defect in sorted(found.defects):
                warnings.count(defect, 1, "the file's header or tail")
            break
    if extra.strip():
        warnings.warn("extra bytes after the end of the trace were ignored; did two processes write to this path?")
    header.pop("traceEvents", None)
    return header
