"""A folder on this machine as a source."""

import os
from contextlib import suppress
from pathlib import Path

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.sources.base import Entry, Fetched, is_hidden, save
from adventureworks_assets.sources.limits import MIB
from adventureworks_assets.storage import LocalStore

_CLAIMED = ".adventureworks-consuming."


def _cannot_list(error: OSError) -> None:
    raise Unavailable(f"Cannot read the source folder {error.filename}: {error.strerror}.")


class FolderSource:
    def __init__(self, root: Path, has_lock: bool) -> None:
        """Only with the lake's turn is a file that was set aside for deletion known to be a dead run's."""
        self._root, self._store, self._has_lock = root, LocalStore(root), has_lock

    def entries(self) -> list[Entry]:
        found = []
        for folder, subfolders, files in os.walk(self._root, onerror=_cannot_list):
            # A lake inside the source must not feed itself.
            subfolders[:] = [
                name for name in subfolders if not is_hidden(name) and not Path(folder, name, "_meta").exists()
            ]
            for name in files:
                path = Path(folder, name)
                if self._has_lock and name.startswith(_CLAIMED):
                    path = _hand_back(path)
                key = path.relative_to(self._root).as_posix()
                if not is_hidden(key) and (file := self._store.stat(key)):
                    found.append(Entry(key, str(path), file.stamp, file.size, file.changed_at, path))
        return sorted(set(found), key=lambda entry: entry.name)

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        with self._store.open(entry.name) as file:
            fetched = save(iter(lambda: file.read(MIB), b""), target, str(entry.stamp))
        after = self._store.stat(entry.name)
        if after is None or after.stamp != entry.stamp:
            raise Unavailable("it is still being written; run again when it is whole")
        return fetched

    def remove(self, entry: Entry, sha256: str) -> None:
        # Renamed first, so that the file compared is the file deleted, whatever a writer does meanwhile.
        path = self._root / entry.name
        with suppress(FileNotFoundError):
            claimed = path.rename(path.with_name(_CLAIMED + path.name))
            if file_sha256(claimed) == sha256:
                claimed.unlink()
            else:
                _hand_back(claimed)


def _hand_back(claimed: Path) -> Path:
    """Return a file that was set aside for deletion, under another name if its own is taken again."""
    path = claimed.with_name(claimed.name.removeprefix(_CLAIMED))
    while path.exists():
        path = path.with_name(f"0-{path.name}")
    with suppress(FileNotFoundError):
        claimed.rename(path)
    return path
