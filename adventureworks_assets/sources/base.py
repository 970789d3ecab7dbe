"""What every kind of source offers."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path
from typing import Protocol

from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.settings import variable
from adventureworks_assets.sources import limits

CANNOT_CONSUME = f"Consume mode cannot delete from an HTTP source. Unset {variable('consume')}."
DATA_FILE = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|xlsx|xlsm|xls|parquet)(\.gz)?$")
_TEMPORARY = ("*.part", "*.partial", "*.filepart", "*.crdownload", "*.download", "*.tmp", "*.temp", "*.swp")
_SYSTEM = (".*", "~*", "*~", "*.lock", "*.bak", "__macosx", "$recycle.bin", "thumbs.db", "desktop.ini")
_HIDDEN = re.compile("|".join(map(translate, _TEMPORARY + _SYSTEM)))


@dataclass(frozen=True)
class Entry:
    name: str
    """The path within the source."""
    origin: str
    """Where it is, without secrets."""
    stamp: str | None = None
    """Changes with the content. None where only a request can tell."""
    size: int = 0
    changed_at: float = 0
    path: Path | None = None
    """Set if the file can be read where it is."""
    files: tuple[str, ...] = ()
    """Of a table folder, the paths within the source of all its files."""


@dataclass(frozen=True)
class Fetched:
    path: Path
    sha256: str
    size: int
    stamp: str


class Source(Protocol):
    def entries(self) -> list[Entry]: ...

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        """Copy a file to `target`; None if it is unchanged since `known_stamp`."""

    def remove(self, entry: Entry, sha256: str) -> None:
        """Delete a file, unless its content is no longer this."""


Timed = tuple[Fetched | None, float]
"""With the seconds that it took."""


def fetch_timed(source: Source, entry: Entry, target: Path, known_stamp: str | None) -> Timed:
    started = time.perf_counter()
    return source.fetch(entry, target, known_stamp), time.perf_counter() - started


def fetch_what_can_be(entries: Mapping[str, tuple[Source, Entry]], folder: Path) -> dict[str, Timed]:
    """What goes wrong with a file is left for a second try to report."""
    fetched = {}
    for n, (name, (source, entry)) in enumerate(entries.items()):
        with suppress(LakehouseError, OSError):
            fetched[name] = fetch_timed(source, entry, folder / str(n), None)
    return fetched


def is_hidden(name: str) -> bool:
    """Hidden, temporary and lock files, and all in folders so named."""
    return any(map(_HIDDEN.match, name.lower().split("/")))


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def save(chunks: Iterable[bytes], target: Path, stamp: str, limit: int = limits.FILE_BYTES) -> Fetched:
    hasher, size = hashlib.sha256(), 0
    with target.open("wb") as file:
        for chunk in chunks:
            size += len(chunk)
            limits.enforce(size, limit, "its size in bytes")
            hasher.update(chunk)
            file.write(chunk)
    return Fetched(target, hasher.hexdigest(), size, stamp)
