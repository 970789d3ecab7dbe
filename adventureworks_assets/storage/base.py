"""What the lake needs of a place that holds files. Keys are relative paths with forward slashes."""

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol


class Stored(NamedTuple):
    key: str
    size: int
    changed_at: float
    stamp: str
    """Differs whenever the content may have changed."""


class Store(Protocol):
    def url(self, key: str = "") -> str: ...

    def engine_url(self, key: str, embedded: bool) -> str:
        """The address for Sail, or for Apache Spark, where Hadoop has its own names for these places."""

    @property
    def options(self) -> dict[str, str]:
        """deltalake's `storage_options`. They hold secrets, which may run out: ask for each use."""

    @property
    def engine_variables(self) -> dict[str, str]:
        """What the environment must hold before the embedded engine first reads here."""

    def files(self, prefix: str) -> list[Stored]:
        """Every file under a folder; none if there is no such folder."""

    def folders(self, prefix: str) -> list[str]: ...

    def stat(self, key: str) -> Stored | None: ...

    def read(self, key: str) -> bytes | None: ...

    def open(self, key: str) -> BinaryIO:
        """A stream that can seek. Raises FileNotFoundError if there is no such file."""

    def write(self, key: str, content: bytes, durable: bool = True) -> None:
        """Replace a small file, all at once."""

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        """Move a local file in, all at once."""

    def flush(self, keys: Collection[str]) -> None:
        """Make files durable that were put without."""

    def fetch(self, key: str, spare: Path) -> Path:
        """A local path with the file's content; `spare` is used if a copy is needed."""

    def move(self, key: str, target: str) -> None: ...

    def delete(self, keys: Iterable[str]) -> None: ...

    def clear(self, prefix: str) -> None:
        """Delete a folder and all in it."""

    def lock(self, key: str, on_wait: Callable[[], None]) -> AbstractContextManager[Callable[[], None]]:
        """Wait for the lock. Yields a function that raises if it has been lost."""

    def is_locked(self, key: str) -> bool: ...
