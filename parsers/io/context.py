"""One load in progress: what a parser reads from and reports to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from proftui.errors import InputError
from proftui.parsers.io import resources
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.io.source import Progress, Source
from proftui.parsers.io.warnings import ParseWarnings

_BYTES_PER_EVENT = 250  # at the peak of a load and a first view, with some margin
_SMALL = 16 << 20
_BLOCK_BYTES = 6 << 20
_LEAST_BYTES = 256 << 10
_COPIES_OF_A_BLOCK = 25  # that a thread holds at a time, or the allocator for it


@dataclass
class LoadContext:
    source: Source
    jobs: int = 1
    progress: Progress | None = None
    warnings: ParseWarnings = field(default_factory=ParseWarnings)
    _workspace: int = 0

    def chunks(self, size: int) -> Iterator[bytes]:
        for chunk in self.source.chunks(size, self.warnings.cut_short):
            checkpoint()
            if self.progress:
                self.progress(self.source.bytes_read, self.source.size)
            yield chunk

    def whole(self, cost: int) -> bytes:
        """The whole stream, for formats that cannot be read in blocks; parsing takes `cost` times its size."""
        chunks, size = [], 0
        for chunk in self.chunks(4 << 20):
            chunks.append(chunk)
            size += len(chunk)
            self.need_memory(int(cost * size / self.share_read))
        return b"".join(chunks)

    @property
    def share_read(self) -> float:
        return max(self.source.bytes_read, 1) / max(self.source.size, 1)

    @cached_property
    def _room(self) -> int | None:
        return resources.free_memory()

    def choose_block_bytes(self) -> int:
        """Choose the size of blocks. Big ones are quicker, but most of the memory must be left for events."""
        copies = _COPIES_OF_A_BLOCK * (self.jobs + 1)
        size = _BLOCK_BYTES if self._room is None else min(max(self._room // 3 // copies, _LEAST_BYTES), _BLOCK_BYTES)
        self._workspace = copies * size
        return size

    def expect_events(self, count: float, bytes_of_names: int = 0) -> None:
        """`count` is of the whole file. Names may stop being new at any point, so only those met so far count."""
        self.need_memory(int(count * _BYTES_PER_EVENT) + bytes_of_names, may_grow=bytes_of_names > _SMALL)

    def need_memory(self, size: int, may_grow: bool = False) -> None:
        """Refuse a file that will not fit now, and not after minutes of swapping or with an unexplained kill."""
        if size < _SMALL:
            return
        if lack := resources.lacks_memory(size + self._workspace, self._room, may_grow):
            raise self.error(f"this trace {lack}")

    def error(self, cause_and_remedy: str) -> InputError:
        """Make the error that refuses this file."""
        return InputError(f"{self.source.name}: {cause_and_remedy}")
