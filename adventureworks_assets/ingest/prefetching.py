"""What the command can begin while it imports Dagster, which takes one core for seconds: above all, large copies."""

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
                _start_processes(lake, len(new))
            inbox = listed
        yield inbox


def _start_processes(lake: Lake, files: int) -> None:
    from adventureworks_assets.ingest import workers
    from adventureworks_assets.lake.session import start_early

    if workers.are_worth_it(files):
        workers.start_workers()
    start_early(lake.settings)


def _worth_it(lake: Lake, entries: list[Entry]) -> Iterator[Entry]:
    large = [entry for entry in entries if entry.size > _SMALLEST and DATA_FILE.search(entry.name)]
    room = _MOST_BYTES
    for entry in sorted(large, key=lambda entry: -entry.size):
        if entry.size <= room and not matches(entry.name, lake.settings.configuration.ignore):
            room -= entry.size
            yield entry
