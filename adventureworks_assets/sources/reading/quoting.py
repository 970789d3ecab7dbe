r"""Quotes as Spark writes them, `\"`, turned into the standard's `""`.

A parser's escape character will not do: it would also eat the backslashes of unquoted cells, which Spark leaves alone.
"""

import re

_STANDARD, _ESCAPED = rb'"(?:[^"]|"")*+"', rb'"(?:[^"\\]|\\.)*+"'


class Quoting:
    def __init__(self, delimiter: str) -> None:
        self._separator = re.escape(delimiter.encode())
        self._escapes = False

    def standard(self, chunk: bytes) -> bytes:
        if b"\\" not in chunk:
            return chunk
        if not self._escapes and b'\\"' in chunk and not self._fits(chunk, _STANDARD):
            self._escapes = any(map(self._only_escapes_fit, [chunk, *chunk.splitlines()]))
        if not self._escapes:
            return chunk
        cell = rb"(?s)(?<![^%b\r\n])%b(?=[%b\r\n])" % (self._separator, _ESCAPED, self._separator)
        return re.sub(cell, lambda found: re.sub(rb'\\(["\\])', _unescaped, found[0]), chunk)

    def _only_escapes_fit(self, text: bytes) -> bool:
        """`"C:\\temp\\"` is a whole cell by the standard, and so proves nothing."""
        return b'\\"' in text and not self._fits(text, _STANDARD) and self._fits(text, _ESCAPED)

    def _fits(self, text: bytes, quoted: bytes) -> bool:
        cell = rb'(?:%b|[^"%b\r\n]*+)' % (quoted, self._separator)
        return bool(re.fullmatch(rb"(?s)%b(?:[%b\r\n]%b)*+" % (cell, self._separator, cell), text))


def _unescaped(found: re.Match[bytes]) -> bytes:
    return b'""' if found[1] == b'"' else found[1]
