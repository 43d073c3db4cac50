"""One load in progress: what a parser reads from and reports to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from proftui.errors import InputError
from proftui.parsers import machine
from proftui.parsers.cancellation import checkpoint
from proftui.parsers.notices import Notices
from proftui.parsers.source import Progress, Source

_BYTES_PER_EVENT = 250  # at the peak of a load and a first view, with some margin
_SMALL = 16 << 20
_BLOCK_BYTES, _SMALLEST_BLOCK = 4 << 20, 256 << 10
_COPIES_OF_A_BLOCK = 25  # that a thread holds at a time, or the allocator for it


@dataclass
class Reading:
    source: Source
    jobs: int = 1
    progress: Progress | None = None
    notices: Notices = field(default_factory=Notices)
    _workspace: int = 0

    def chunks(self, size: int) -> Iterator[bytes]:
        for chunk in self.source.chunks(size, self.notices.say):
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
        return machine.free_memory()

    def choose_block_bytes(self) -> int:
        """Big blocks are quicker, but the room to work on them should leave most of the memory to events."""
        copies = _COPIES_OF_A_BLOCK * (self.jobs + 1)
        size = (
            _BLOCK_BYTES if self._room is None else min(max(self._room // 3 // copies, _SMALLEST_BLOCK), _BLOCK_BYTES)
        )
        self._workspace = copies * size
        return size

    def expect_events(self, count: float) -> None:
        self.need_memory(int(count * _BYTES_PER_EVENT))

    def need_memory(self, size: int) -> None:
        """Refuse now, not after minutes of swapping or with a kill that explains nothing."""
        if size < _SMALL:
            return
        size += self._workspace
        if self._room is not None and size > self._room:
            raise self.refusal(
                f"this trace needs about {size / 1e6:,.0f} MB of memory, and {max(self._room, 0) / 1e6:,.0f} MB "
                "is available; raise the limit, use a bigger machine, or record fewer steps"
            )

    def refusal(self, cause_and_remedy: str) -> InputError:
        return InputError(f"{self.source.name}: {cause_and_remedy}")
