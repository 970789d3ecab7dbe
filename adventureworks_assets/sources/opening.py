"""The right kind of source for a location."""

from pathlib import Path

from adventureworks_assets.settings import Settings, is_url
from adventureworks_assets.sources.base import Source
from adventureworks_assets.sources.bucket import BucketSource
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets.storage import open_store


def is_manifest(location: str) -> bool:
    return location.startswith(("http://", "https://")) or (not is_url(location) and Path(location).is_file())


def open_source(location: str, base_url: str | None, settings: Settings, may_be_empty: bool, has_lock: bool) -> Source:
    if is_manifest(location):
        from adventureworks_assets.sources.web import WebSource

        return WebSource(location, base_url, settings)
    if is_url(location):
        return BucketSource(open_store(location), may_be_empty)
    return FolderSource(Path(location), has_lock)
