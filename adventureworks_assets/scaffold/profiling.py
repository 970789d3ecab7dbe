"""Looking into every file of a source, in archives and table folders too."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.archive import members
from adventureworks_assets.sources.base import DATA_FILE, Entry, Source
from adventureworks_assets.sources.opening import open_source
from adventureworks_assets.sources.reading.formats import is_table_folder
from adventureworks_assets.sources.reading.profile import Profile, profile

NOT_DATA = "it is no CSV, Parquet, JSON Lines or xlsx file"
_MAY_BE_DATA = re.compile(r"(?i)(\.(txt|dat|psv|tab|json|zip)|(^|/)[^./]*)(\.gz)?$")
_ROWS_IN_MEMORY = 5_000_000


@dataclass(frozen=True)
class File:
    """Or one sheet of it."""

    name: str
    profile: Profile

    @property
    def base_name(self) -> str:
        return PurePosixPath(self.name).name


@dataclass
class Contents:
    files: list[File] = field(default_factory=list)
    left_alone: dict[str, str] = field(default_factory=dict)
    """By name, with the reason."""


def profile_source(settings: Settings, skips: Callable[[str], bool], report: Callable[[str], None]) -> Contents:
    source = open_source(str(settings.source), settings.base_url, settings, may_be_empty=False, has_lock=False)
    entries, contents = [entry for entry in source.entries() if not skips(entry.name)], Contents()
    for entry in entries:
        try:
            if not (entry.files or DATA_FILE.search(entry.name) or _MAY_BE_DATA.search(entry.name)):
                raise Refusal(NOT_DATA)
            report(f"reading {entry.name}")
            _profile_entry(source, entry, settings, _ROWS_IN_MEMORY // len(entries), contents)
        except Refusal as why:
            contents.left_alone[entry.name] = str(why)
    return contents


def _profile_entry(source: Source, entry: Entry, settings: Settings, most_rows: int, contents: Contents) -> None:
    limits.enforce(entry.size, limits.FILE_BYTES, "its size in bytes")
    with TemporaryDirectory() as scratch:
        fetched = source.fetch(entry, Path(scratch, "file"), None)
        assert fetched
        inside = members(entry.name, fetched, Path(scratch))
        for name, member in inside:
            try:
                found = _tables_in(name, member.path, settings, max(most_rows // len(inside), 100))
                contents.files += [File(name, each) for each in found]
            except Refusal as why:
                contents.left_alone[name] = str(why)


def _tables_in(name: str, path: Path, settings: Settings, most_rows: int) -> list[Profile]:
    if DATA_FILE.search(name) or is_table_folder(path):
        found = profile(name, path, settings, most_rows)
        # A sheet without rows is a title or a note.
        if tables := [each for each in found if each.headers and (each.reading.rows or not each.reading.sheet)]:
            return tables
        raise Refusal("it holds no rows")
    with path.open("rb") as file:
        is_json_array = file.read(100).lstrip().startswith(b"[")
    # Prose and JSON documents split at commas too, but not into even rows.
    found = profile(name, path, settings, most_rows) if _MAY_BE_DATA.search(name) and not is_json_array else []
    if found and all(
        len(p.headers) > 1 and len(p.rows) >= max(2, 0.99 * min(p.reading.rows, most_rows)) for p in found
    ):
        return found
    raise Refusal(NOT_DATA)
