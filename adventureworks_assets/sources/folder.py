"""A folder on this machine as a source."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.sources.base import Entry, Fetched, is_hidden, save
from adventureworks_assets.sources.limits import MIB
from adventureworks_assets.sources.listing import (
    LAKE_SIGNS,
    Listing,
    deletion_order,
    fetch_table,
    folder_of,
    lake_as_source,
)
from adventureworks_assets.storage import LocalStore, Stored

_CLAIMED = ".adventureworks-consuming."


def _cannot_list(error: OSError) -> None:
    raise Unavailable(f"Cannot read the source folder {error.filename}: {error.strerror}.")


def _is_lake(folder: Path) -> bool:
    return any(os.access(folder / sign, os.F_OK) for sign in LAKE_SIGNS)


class FolderSource:
    def __init__(self, root: Path, has_lock: bool, only: str | None = None) -> None:
        """Only under the lake's lock is a file that was set aside for deletion known to be a dead run's."""
        self._root, self._store, self._has_lock, self._only = root, LocalStore(root), has_lock, only

    def entries(self) -> list[Entry]:
        if self._only:
            return Listing(filter(None, [self._store.stat(self._only)]), self._url).entries(self._root)
        if _is_lake(self._root):
            raise lake_as_source(str(self._root))
        return self._listing("", self._has_lock).entries(self._root)

    def _url(self, key: str) -> str:
        return os.path.normpath(self._root.absolute() / key)

    def _listing(self, folder: str, hands_back: bool = False) -> Listing:
        return Listing(self._files(self._root / folder, hands_back), self._url)

    def _files(self, top: Path, hands_back: bool) -> Iterator[Stored]:
        """Linked folders come last and each folder once, so that a link neither loops nor renames what is there."""
        starts, seen = [top], set()
        for start in starts:
            for folder, subfolders, files in os.walk(start, onerror=_cannot_list):
                here, real = Path(folder), Path(folder).resolve()
                # A lake inside the source must not feed itself, or another.
                if real in seen or real in top.resolve().parents or _is_lake(here):
                    subfolders.clear()
                    continue
                seen.add(real)
                subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
                starts += [here / name for name in subfolders if (here / name).is_symlink()]
                if "_temporary" in subfolders:
                    subfolders.remove("_temporary")
                    yield Stored(f"{(here / '_temporary').relative_to(self._root).as_posix()}/", 0, 0, "")
                for name in files:
                    path = _hand_back(here / name) if hands_back and name.startswith(_CLAIMED) else here / name
                    if file := self._store.stat(path.relative_to(self._root).as_posix()):
                        yield file

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        if entry.files:
            return fetch_table(entry, target, lambda: self._listing(folder_of(entry)), self._store.open)
        with self._store.open(entry.name) as file:
            fetched = save(iter(lambda: file.read(MIB), b""), target, str(entry.stamp))
        after = self._store.stat(entry.name)
        if after is None or after.stamp != entry.stamp:
            raise Unavailable("it is still being written; run again when it is whole")
        return fetched

    def remove(self, entry: Entry, sha256: str) -> None:
        if entry.files:
            self._remove_table(entry, sha256)
            return
        # Renamed first, so that the file compared is the file deleted, whatever a writer does meanwhile.
        path = self._root / entry.name
        with suppress(FileNotFoundError):
            claimed = path.rename(path.with_name(_CLAIMED + path.name))
            if file_sha256(claimed) == sha256:
                claimed.unlink()
            else:
                _hand_back(claimed)

    def _remove_table(self, entry: Entry, sha256: str) -> None:
        folder, hasher = folder_of(entry), hashlib.sha256()
        if (self._root / folder).is_dir() and (table := self._listing(folder).unchanged_table(entry)):
            for chunk in table.packed(self._store.open):
                hasher.update(chunk)
            if hasher.hexdigest() == sha256 and self._listing(folder).unchanged_table(entry):
                self._store.delete(deletion_order(entry))


def _hand_back(claimed: Path) -> Path:
    """Return a file that was set aside for deletion, under another name if its own is taken again."""
    path = claimed.with_name(claimed.name.removeprefix(_CLAIMED))
    while path.exists():
        path = path.with_name(f"0-{path.name}")
    with suppress(FileNotFoundError):
        claimed.rename(path)
    return path
