"""What the lake needs of a place that holds files. Keys are relative paths with forward slashes."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol


@dataclass(frozen=True)
class Stored:
    key: str
    size: int
    changed_at: float
    stamp: str
    """Differs whenever the content may have changed."""


class Store(Protocol):
    def url(self, key: str = "") -> str: ...

    def files(self, prefix: str) -> list[Stored]:
        """Every file under a folder; none if there is no such folder."""

    def folders(self, prefix: str) -> list[str]: ...

    def stat(self, key: str) -> Stored | None: ...

    def read(self, key: str) -> bytes | None: ...

    def open(self, key: str) -> BinaryIO: ...

    def write(self, key: str, content: bytes) -> None:
        """Replace a small file, all at once and durably."""

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        """Move a local file in, all at once."""

    def fetch(self, key: str, spare: Path) -> Path:
        """A local path with the file's content; `spare` is used if a copy is needed."""

    def move(self, key: str, target: str) -> None: ...

    def delete(self, keys: Iterable[str]) -> None: ...

    def clear(self, prefix: str) -> None:
        """Delete a folder and all in it."""

    def lock(self, key: str, on_wait: Callable[[], None]) -> AbstractContextManager[Callable[[], None]]:
        """Wait for a turn. Yields a function that raises if the turn has been lost."""

    def is_locked(self, key: str) -> bool: ...
