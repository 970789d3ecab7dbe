"""What the command can begin while it imports Dagster, which takes one core for seconds: above all, copying."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate

from adventureworks_assets.configuration import matches
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Served
from adventureworks_assets.sources.base import DATA_FILE, Entry
from adventureworks_assets.sources.limits import MIB

_LARGE_BYTES = 16 * MIB
_MOST_BYTES = 4096 * MIB
"""Nothing can tell yet whether a file is for any table, so no more than this is copied in vain."""


@contextmanager
def prefetching(lake: Lake) -> Iterator[Inbox | None]:
    """With the lake's lock. None if the source cannot be listed, which the plan then finds and reports."""
    with ExitStack() as running:
        inbox = None
        with suppress(LakehouseError):
            opened, seen = Inbox(lake, has_lock=not lake.dry_run), lake.ledger.files
            # A manifest tells no sizes, and one that cannot be reached is not to be waited for twice.
            entries = () if opened.is_web else opened.entries.values()
            if new := [e for e in entries if e.name not in seen or seen[e.name].stamp != e.stamp]:
                _begin(lake, opened, new, running)
            inbox = opened
        yield inbox


def _begin(lake: Lake, inbox: Inbox, new: list[Entry], running: ExitStack) -> None:
    ignored = lake.settings.configuration.ignore
    likely = [entry for entry in new if DATA_FILE.search(entry.name) and not matches(entry.name, ignored)]
    sizes = accumulate(entry.size for entry in likely)
    chosen = [entry for entry, size in zip(likely, sizes, strict=True) if size <= _MOST_BYTES]
    threads = running.enter_context(ThreadPoolExecutor(2))
    for entry in sorted((entry for entry in chosen if entry.size > _LARGE_BYTES), key=lambda entry: -entry.size):
        inbox.prefetch([entry.name], lake.scratch(), threads)
    if published := lake.load(Served).warehouse:
        lake.tables.prefetch(published.tables, running.enter_context(ThreadPoolExecutor(1)))

    from adventureworks_assets.ingest import workers
    from adventureworks_assets.lake.session import start_early

    small = [entry.name for entry in chosen if entry.path and entry.size <= _LARGE_BYTES]
    if workers.are_worth_it(len(small)):
        pool = running.enter_context(workers.running())
        for names in workers.in_shares(small):
            inbox.prefetch(names, lake.scratch(), pool)
    running.callback(inbox.cancel_prefetching)
    start_early(lake.settings, lake.ledger.delivered_bytes + sum(entry.size for entry in likely))
