"""A text file, packed or not, as UTF-8 chunks of whole lines."""

import codecs
import gzip
import math
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits

_CHUNK_BYTES = 4 * limits.MIB
_STRAY_ZEROS = 8
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le"]
# Windows-1252 decodes nearly any bytes, so UTF-8 text pasted into such a file would be garbled unseen.
_UTF8_ACCENT = re.compile(rb"\xc3[\x80-\xbf]")


def count_lines(chunk: bytes) -> int:
    return chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")


def _encoding_of(sample: bytes, among: list[str]) -> str:
    """The first that fits. By likelihood, UTF-8 with a few rare letters would pass for Windows-1252."""
    fitting = from_bytes(sample, cp_isolation=among, threshold=math.inf, preemptive_behaviour=False)
    if not fitting:
        raise Refusal("it is not text in UTF-8, UTF-16 or Windows-1252")
    return min((match.encoding for match in fitting), key=among.index)


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            lines, rest = rest + memoryview(block)[:end], block[end:]
        else:
            # A final CR may be half of a CRLF.
            end = (data := rest + block).rfind(b"\r", 0, -1) + 1
            lines, rest = data[:end], data[end:]
        _enforce_line_length(lines)
        _enforce_line_length(rest)
        if lines:
            yield lines
    if rest:
        yield rest + b"\n"


def _enforce_line_length(data: bytes) -> None:
    start = 0
    while len(data) - start > limits.LINE_BYTES:
        stop = start + limits.LINE_BYTES + 1
        end = data.rfind(b"\n", start, stop)
        end = end if end >= 0 else data.rfind(b"\r", start, stop)
        if end < 0:
            limits.enforce(stop - start, limits.LINE_BYTES, "a line's length in bytes")
        start = end + 1


def _without_padding(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Zero bytes at the end are padding after a whole line; in mid-line, the room kept for a copy that broke off."""
    zeros, last = 0, b""
    for block in blocks:
        if text := block.rstrip(b"\0"):
            yield bytes(zeros) + text if last else text.lstrip(b"\0")
            zeros, last = 0, text[-1:]
        zeros += len(block) - len(text)
        limits.enforce(zeros, limits.PADDING_BYTES, "its number of zero bytes in a row")
    if zeros > _STRAY_ZEROS and last not in (b"\n", b"\r", b"\x1a"):
        raise Refusal("it breaks off in mid-line and ends in zero bytes, like an unfinished copy; copy it again")


@dataclass(frozen=True)
class Content:
    """A file, or one part of a packed table folder."""

    path: Path
    part: tarfile.TarInfo | None = None

    @property
    def size(self) -> int:
        return self.part.size if self.part else self.path.stat().st_size

    @contextmanager
    def open(self) -> Iterator[Any]:
        if self.part is None:
            with self.path.open("rb") as file:
                yield file
        else:
            with tarfile.open(self.path, "r:") as packed:
                yield packed.extractfile(self.part)

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)


class TextStream:
    def __init__(self, content: Content) -> None:
        self.content, self._limit = content, limits.unpacked_limit(content.size)
        self._start = next(self._blocks(limits.MIB // 4), b"")

    def _blocks(self, size: int) -> Iterator[bytes]:
        with self.content.open() as file:
            packed, limit = file.peek(2).startswith(b"\x1f\x8b"), self._limit
            reader, total = gzip.GzipFile(fileobj=file) if packed else file, 0
            while block := reader.read(size):
                total += len(block)
                limits.enforce(total, limit, "its unpacked size in bytes")
                yield block

    def chunks(self, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
        """Plain ASCII needs no decoding, so the first chunk that is not ASCII shows the encoding."""
        blocks, encoding = self._blocks(size), None
        start = self._start.strip(b"\0")
        if 0 in start and start.count(0) > len(start) // 4:
            wide = codecs.iterdecode(blocks, _encoding_of(self._start[: min(len(start) + len(start) % 2, 8192)], _WIDE))
            blocks, encoding = (text.encode() for text in wide), "utf_8"
        for number, chunk in enumerate(_whole_lines(_without_padding(blocks))):
            if not chunk.isascii():
                encoding = encoding or _encoding_of(chunk, _NARROW)
                if encoding == "cp1252" and _UTF8_ACCENT.search(chunk):
                    raise UnicodeError
                chunk = chunk.decode(encoding).encode()
            yield chunk if number else chunk.removeprefix(codecs.BOM_UTF8)
