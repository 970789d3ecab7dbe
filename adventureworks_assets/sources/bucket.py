"""A prefix in object storage as a source."""

from pathlib import Path

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.sources.base import Entry, Fetched
from adventureworks_assets.sources.listing import (
    LAKE_SIGNS,
    Listing,
    deletion_order,
    fetch_table,
    folder_of,
    lake_as_source,
)
from adventureworks_assets.storage import Store


class BucketSource:
    def __init__(self, store: Store, may_be_empty: bool, only: str | None = None) -> None:
        """A store cannot tell an empty prefix from a mistyped one, so the caller says which to expect."""
        self._store, self._may_be_empty, self._only = store, may_be_empty, only

    def entries(self) -> list[Entry]:
        files = list(filter(None, [self._store.stat(self._only)])) if self._only else self._store.files("")
        if not (files or self._may_be_empty):
            place = self._store.url(self._only) if self._only else f"under {self._store.url()}/"
            raise Unavailable(f"There is no file {place}. Check the source's spelling.")
        lakes = {f.key.removesuffix(sign) for f in files for sign in LAKE_SIGNS if f"/{f.key}".endswith(f"/{sign}")}
        if "" in lakes:
            raise lake_as_source(self._store.url())
        # A lake inside the source must not feed itself, or another.
        return Listing((file for file in files if not file.key.startswith(tuple(lakes))), self._store.url).entries()

    def _listing(self, entry: Entry) -> Listing:
        return Listing(self._store.files(folder_of(entry)), self._store.url)

    def _is_unchanged(self, entry: Entry) -> bool:
        now = self._store.stat(entry.name)
        return now is not None and now.stamp == entry.stamp

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        if entry.files:
            spare = target.with_name(f"{target.name}.part")
            try:
                return fetch_table(
                    entry, target, lambda: self._listing(entry), lambda key: self._store.fetch(key, spare).open("rb")
                )
            finally:
                spare.unlink(missing_ok=True)
        path = self._store.fetch(entry.name, target)
        if not self._is_unchanged(entry):
            raise Unavailable("it was replaced while it was being fetched; run again")
        return Fetched(path, file_sha256(path), path.stat().st_size, str(entry.stamp))

    def remove(self, entry: Entry, sha256: str) -> None:
        if entry.files:
            if self._listing(entry).unchanged_table(entry):
                self._store.delete(deletion_order(entry))
        elif self._is_unchanged(entry):
            self._store.delete([entry.name])
