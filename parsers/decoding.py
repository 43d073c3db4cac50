"""Compressed or re-encoded bytes to a stream of UTF-8."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

_FEEDS = (1 << 20, 1 << 10, 1)
_LONGEST_MAGIC = 6


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


# Each library is imported when a file needs it: together they would add 10 ms to every start.
def _gzip() -> tuple[_Decompressor, type[Exception]]:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP), igzip_lib.IsalError  # type: ignore[return-value]


def _bzip2() -> tuple[_Decompressor, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _xz() -> tuple[_Decompressor, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(), lzma.LZMAError


def _zstd() -> tuple[_Decompressor, type[Exception]]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor(), zstd.ZstdError


@dataclass(frozen=True)
class Codec:
    name: str
    magic: tuple[bytes, ...]
    start: Callable[[], tuple[_Decompressor, type[Exception]]]


_CODECS = (
    Codec("gzip", (b"\x1f\x8b",), _gzip),
    Codec("bzip2", (b"BZh",), _bzip2),
    Codec("xz", (b"\xfd7zXZ\x00",), _xz),
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), _zstd),  # pzstd opens with a skippable frame
)
SUFFIX = r"\.(?:gz|bz2|xz|zst)"
"""Matches what these add to a file's name. Only content decides how a file is read."""


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in _CODECS if head.startswith(codec.magic)), None)


class _CorruptError(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


def decompress(
    codec: Codec, read_at: Callable[[int, int], bytes], size: int, warn: Callable[[str], None]
) -> Iterator[bytes]:
    """Yield all that can be inflated, at most `size` bytes at a time."""
    done, faults = 0, [0]
    held = bytearray()
    # A failing call keeps its output to itself, so a fault is approached again in ever smaller steps.
    while len(faults) <= len(_FEEDS):
        skip = done
        try:
            for chunk in _members(codec, read_at, size, warn, faults):
                chunk, skip = chunk[skip:], max(0, skip - len(chunk))
                done += len(chunk)
                if len(faults) > 1:
                    held += chunk
                else:
                    yield chunk
                if len(held) >= size:
                    yield bytes(held)
                    held.clear()
            break
        except _CorruptError as fault:
            faults.append(fault.offset)
    if held:
        yield bytes(held)
    if len(faults) > 1:
        warn(f"the {codec.name} stream is corrupt: the rest is lost, and what came before it may be wrong")


def _members(
    codec: Codec,
    read_at: Callable[[int, int], bytes],
    size: int,
    warn: Callable[[str], None],
    slower_from: list[int],
) -> Iterator[bytes]:
    """From each offset in `slower_from` on, the input is fed in the next smaller steps."""
    offset = fed_from = 0
    while (head := read_at(offset, _LONGEST_MAGIC)).startswith(codec.magic):
        decompressor, error = codec.start()
        while not decompressor.eof:
            data, starved = b"", False
            if decompressor.needs_input:
                data = read_at(offset, _FEEDS[sum(offset >= place for place in slower_from) - 1])
                fed_from, offset, starved = offset, offset + len(data), not data
            try:
                chunk = decompressor.decompress(data, size)
            except error:
                raise _CorruptError(fed_from) from None
            if chunk:
                yield chunk
            elif starved and not decompressor.eof:
                warn(f"the {codec.name} stream is cut short")
                return
        offset -= len(decompressor.unused_data)
    if head.strip(b"\0"):
        warn(f"bytes after the end of the {codec.name} stream were ignored")


def encoding_of(head: bytes) -> str | None:
    """The text encoding to convert from, or None for plain UTF-8 and binary files."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:16:2], head[1:16:2]
    if len(odd) == 8 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 8 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def to_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
