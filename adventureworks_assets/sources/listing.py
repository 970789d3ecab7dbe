"""What a folder and a bucket share: from a list of files to entries, and fetching a table folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from posixpath import basename

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.sources.base import Entry, Fetched, save
from adventureworks_assets.sources.table_folder import Opener, TableFolder, split_tables
from adventureworks_assets.storage import Stored

LAKE_SIGNS = ("_meta/ledger.json", "_meta/lock")


def lake_as_source(location: str) -> Refusal:
    return Refusal(f"The source {location} is a lake. Give the folder of the files that it was built from.")


class Listing:
    def __init__(self, files: Iterable[Stored], url: Callable[[str], str]) -> None:
        self._files, self._url = {file.key: file for file in files}, url
        self._single, tables = split_tables({key: file.size for key, file in self._files.items()})
        source_name = basename(url("").rstrip("/"))
        self._tables = {table.name(source_name): table for table in tables}

    def entries(self, root: Path | None = None) -> list[Entry]:
        files = (self._files[key] for key in self._single)
        single = [Entry(f.key, self._url(f.key), f.stamp, f.size, f.changed_at, root and root / f.key) for f in files]
        return sorted(single + [self._entry(name) for name in self._tables], key=lambda entry: entry.name)

    def _entry(self, name: str) -> Entry:
        table = self._tables[name]
        files = [self._files[key] for key in table.sizes]
        stamp, changed_at = digest([(f.key, f.stamp) for f in files]), max(f.changed_at for f in files)
        origin = self._url(table.prefix.rstrip("/"))
        return Entry(name, origin, stamp, sum(table.sizes.values()), changed_at, files=tuple(table.sizes))

    def unchanged_table(self, entry: Entry) -> TableFolder | None:
        return self._tables[entry.name] if entry.name in self._tables and self._entry(entry.name) == entry else None


def folder_of(entry: Entry) -> str:
    """Where a table folder's files lie within the source."""
    return entry.name if entry.files[0].startswith(f"{entry.name}/") else ""


def fetch_table(entry: Entry, target: Path, list_again: Callable[[], Listing], open_file: Opener) -> Fetched:
    if table := list_again().unchanged_table(entry):
        fetched = save(table.packed(open_file), target, str(entry.stamp))
        if list_again().unchanged_table(entry):
            return fetched
    raise Unavailable("it is still being written; run again when it is whole")


def deletion_order(entry: Entry) -> list[str]:
    """A Delta log goes last: without it, files that it had removed would pass for data."""
    return sorted(entry.files, key=lambda key: "_delta_log/" in key)
