"""Read a Chrome trace's events block by block, on several threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from itertools import chain
from typing import Any

import polars as pl

from proftui.parsers.events import lenient
from proftui.parsers.events.layout import MAX_EVENT_BYTES, Block, Layout
from proftui.parsers.events.plain import Outcome, PlainReader
from proftui.parsers.events.table import Catalogues, Event, Events, Fields
from proftui.parsers.notices import at_byte
from proftui.parsers.reading import Reading
from proftui.parsers.source import Source

_Read = tuple[Block, Outcome | None, float]


def read_events(
    reading: Reading,
    layout: Layout,
    fields: Fields,
    *,
    block_bytes: int | None = None,
    fast: bool | None = None,
) -> Events:
    """Read every event. The fast reader is used where the file has more than one block, unless told."""
    catalogues = Catalogues(fields)
    blocks = layout.blocks(reading.chunks(block_bytes or reading.choose_block_bytes()))
    first = next(blocks)

    def read(block: Block) -> Outcome:
        return PlainReader(block, layout, catalogues).read_all()

    if fast or (fast is None and not first.is_last):
        from proftui.parsers.events.fast import FastReader  # a small trace need not pay for its import

        read = FastReader(layout, catalogues).read

    collector = _Collector(reading, read)
    try:
        with closing(_read_ahead(chain([first], blocks), read, reading)) as results:
            for block, outcome, share_read in results:
                collector.take(block, outcome)
                reading.expect_events(collector.count / share_read)
        header = _header(reading, layout, collector)
    except lenient.TooDeepError:
        raise reading.refusal(
            f"the JSON nests more than {lenient.MAX_DEPTH} deep, which no profiler writes; check the file"
        ) from None
    rows = collector.rows(fields)
    kind, kinds = catalogues.kinds.finish(rows["kind"])
    inputs, input_table = catalogues.inputs.finish(rows["inputs"])
    return Events(rows.with_columns(kind, inputs), kinds, input_table, header)


def read_event(source: Source, offset: int) -> Event | None:
    """The whole event at an offset that `read_events` gave, or None if the file has changed."""
    size = 4096
    while not source.has_changed() and size <= 16 * MAX_EVENT_BYTES:
        text = source.read_at(offset, size)
        try:
            found = lenient.scan(text)
            if found.end < len(text) - 64 or len(text) < size:  # else the cut may have misled the mending
                event: Event = found.value()
                return event
        except (lenient.UnfinishedError, lenient.UnreadableError):
            if len(text) < size:
                break
        size *= 16
    return None


def _read_ahead(
    blocks: Iterator[Block], read: Callable[[Block], Outcome], reading: Reading
) -> Generator[_Read, None, None]:
    """Each block in order, with its outcome, or None to read it again, and the share of the file that it completes.

    The threads take turns to fetch a block, so that each has its own in its core's cache.
    """

    def fetch_and_read(turn: threading.Event, next_turn: threading.Event) -> _Read | None:
        turn.wait()
        try:
            block, share = None if stopped.is_set() else next(blocks, None), reading.share_read
        finally:
            next_turn.set()
        if block is None:
            return None
        try:
            return block, read(block), share
        except lenient.TooDeepError:  # perhaps only because it starts inside a string
            return block, None, share

    queue: deque[Future[_Read | None]] = deque()
    pool, turn = ThreadPoolExecutor(reading.jobs, "proftui-read"), threading.Event()
    turn.set()
    stopped = threading.Event()
    try:
        while True:
            while len(queue) < 2 * reading.jobs:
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

    def __init__(self, reading: Reading, read: Callable[[Block], Outcome]) -> None:
        self._reading, self._read = reading, read
        self._frames: list[pl.DataFrame] = []
        self.count = 0
        self.unfinished: Block | None = None
        self.tail: bytes | None = None

    def take(self, block: Block, outcome: Outcome | None) -> None:
        if self.tail is not None:
            self.tail += block.data[: max(0, MAX_EVENT_BYTES - len(self.tail))]
            return
        if self.unfinished:
            block = Block(self.unfinished.offset, self.unfinished.data + block.data, block.is_last)
            outcome = self._read(block)
        outcome = outcome or self._read(block)
        for position, message, count in sorted(outcome.faults):
            self._reading.notices.count(message, count, at_byte(block.offset + position))
        if outcome.frames:
            frame = pl.concat(outcome.frames)
            self._frames.append(frame.sort("offset") if len(outcome.frames) > 1 else frame)
            self.count += len(frame)
        self.unfinished = None
        if outcome.closed is not None:
            self.tail = block.data[outcome.closed :]
        elif outcome.unfinished is not None:
            self.unfinished = Block(block.offset + outcome.unfinished, block.data[outcome.unfinished :], False)
            if len(self.unfinished.data) > MAX_EVENT_BYTES:
                raise self._reading.refusal(
                    f"the event at {at_byte(self.unfinished.offset)} is over {MAX_EVENT_BYTES >> 20} MB, "
                    "which no profiler writes; check the file"
                )

    def rows(self, fields: Fields) -> pl.DataFrame:
        numbers = dict.fromkeys(("offset", "ts_ns", "dur_ns", *fields.number_columns), pl.Int64)
        frames, self._frames = self._frames, []
        return pl.concat(frames) if frames else pl.DataFrame(schema={"kind": pl.UInt32, "inputs": pl.UInt32, **numbers})


def _header(reading: Reading, layout: Layout, collector: _Collector) -> dict[str, Any]:
    """The keys around the events. Warns of a file that ends too early or too late."""
    notices, tail = reading.notices, collector.tail
    if collector.unfinished:
        notices.count("the file is cut short: its last, partial event is lost", 1, at_byte(collector.unfinished.offset))
    elif tail is None and layout.wrapping != "lines":
        notices.say("the file is cut short: the list of events is never closed, so later events may be missing")
    extra, header = (tail or b"")[1:], {}
    if layout.wrapping == "object":
        head = layout.head[layout.head.index(b"{") :]
        extra = b""
        for text in (head + (tail or b"]}"), head + b"]}"):
            try:
                found = lenient.scan(text)
                header, extra = found.value(), text[found.end :]
            except (lenient.UnfinishedError, lenient.UnreadableError):
                notices.say("the text around the events is damaged or cut short: device and rank may be unknown")
                continue
            for fault in sorted(found.faults):
                notices.count(fault, 1, "the file's header or tail")
            break
    if extra.strip():
        notices.say("extra bytes after the end of the trace were ignored; did two processes write to this path?")
    header.pop("traceEvents", None)
    return header
