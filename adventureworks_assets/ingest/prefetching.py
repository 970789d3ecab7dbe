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
            seen = lake.ledger.files
            new = [e for e in listed.entries.values() if e.name not in seen or seen[e.name].stamp != e.stamp]
            for entry in _worth_it(lake, new):
                listed.prefetch(entry.name, lake.scratch() / "file", pool)
            if new:
                from adventureworks_assets.lake.session import start_early

                start_early(lake.settings)
            inbox = listed
        yield inbox


def _worth_it(lake: Lake, entries: list[Entry]) -> Iterator[Entry]:
    large = [entry for entry in entries if entry.size > _SMALLEST and DATA_FILE.search(entry.name)]
    room = _MOST_BYTES
    for entry in sorted(large, key=lambda entry: -entry.size):
        if entry.size <= room and not matches(entry.name, lake.settings.configuration.ignore):
            room -= entry.size
            yield entry
