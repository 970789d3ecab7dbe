"""The right kind of source for a location."""

import re
from pathlib import Path

from adventureworks_assets.settings import Settings, is_url
from adventureworks_assets.sources.base import Source, is_zip
from adventureworks_assets.sources.bucket import BucketSource
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets.storage import open_store

# Not .jsonl or .txt, in which manifests are written too.
_ONE_FILE = re.compile(r"(?i)\.(zip|csv|tsv|xlsx|xlsm|parquet)(\.gz)?$")


def is_manifest(location: str) -> bool:
    """Whether files come over HTTP. The URL of a zip archive is its own list of one file."""
    if is_url(location):
        return location.startswith(("http://", "https://"))
    return Path(location).is_file() and not _ONE_FILE.search(location)


def open_source(location: str, base_url: str | None, settings: Settings, may_be_empty: bool, has_lock: bool) -> Source:
    if is_manifest(location):
        from adventureworks_assets.sources.web import WebSource

        return WebSource(location, base_url, settings)
    if is_url(location):
        prefix, _, file = location.rpartition("/")
        if is_zip(file) and not prefix.endswith("/"):
            return BucketSource(open_store(prefix), may_be_empty, only=file)
        return BucketSource(open_store(location), may_be_empty)
    if _ONE_FILE.search(location) and (Path(location).is_file() or (may_be_empty and not Path(location).exists())):
        return FolderSource(Path(location).parent, has_lock, only=Path(location).name)
    return FolderSource(Path(location), has_lock)
