"""A prefix in object storage as a source."""

from pathlib import Path

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.sources.base import Entry, Fetched, is_hidden
from adventureworks_assets.storage import Store


class BucketSource:
    def __init__(self, store: Store, may_be_empty: bool) -> None:
        """A store cannot tell an empty prefix from a mistyped one, so the caller says which to expect."""
        self._store, self._may_be_empty = store, may_be_empty

    def entries(self) -> list[Entry]:
        files = self._store.files("")
        if not (files or self._may_be_empty):
            raise Unavailable(f"There is no file under {self._store.url()}/. Check the source's spelling.")
        # A lake inside the source must not feed itself, or another.
        lakes = tuple({file.key.partition("/_meta/")[0] + "/" for file in files if "/_meta/" in file.key})
        return [
            Entry(file.key, self._store.url(file.key), file.stamp, file.size, file.changed_at)
            for file in files
            if not is_hidden(file.key) and not file.key.startswith(lakes)
        ]

    def _is_unchanged(self, entry: Entry) -> bool:
        now = self._store.stat(entry.name)
        return now is not None and now.stamp == entry.stamp

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        path = self._store.fetch(entry.name, target)
        if not self._is_unchanged(entry):
            raise Unavailable("it was replaced while it was being fetched; run again")
        return Fetched(path, file_sha256(path), path.stat().st_size, str(entry.stamp))

    def remove(self, entry: Entry, sha256: str) -> None:
        if self._is_unchanged(entry):
            self._store.delete([entry.name])
