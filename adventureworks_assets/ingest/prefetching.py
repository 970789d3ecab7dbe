"""Copying large new files while the command imports Dagster and Spark, which takes one core for seconds."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from adventureworks_assets.configuration import matches
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.sources.base import DATA_FILE, Entry
from adventureworks_assets.sources.limits import MIB

_SMALLEST = 16 * MIB
_MOST_BYTES = 4096 * MIB
"""Nothing can tell yet whether a file is for any table, so no more than this is copied in vain."""


@contextmanager
def prefetching(lake: Lake) -> Iterator[Inbox | None]:
    """With the lake's lock. None if the source cannot be listed, which the plan then finds and reports."""
    inbox = None
    with ThreadPoolExecutor(2) as pool:
        with suppress(LakehouseError):
            listed = Inbox(lake, has_lock=not lake.dry_run)
            for entry in _worth_it(lake, listed):
                listed.prefetch(entry.name, lake.scratch() / "file", pool)
            inbox = listed
        yield inbox


def _worth_it(lake: Lake, inbox: Inbox) -> Iterator[Entry]:
    room, seen = _MOST_BYTES, lake.ledger.files
    large = [entry for entry in inbox.entries.values() if entry.size > _SMALLEST and DATA_FILE.search(entry.name)]
    for entry in sorted(large, key=lambda entry: -entry.size):
        is_new = entry.name not in seen or seen[entry.name].stamp != entry.stamp
        if is_new and entry.size <= room and not matches(entry.name, lake.settings.configuration.ignore):
            room -= entry.size
            yield entry
