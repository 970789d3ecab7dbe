"""Small text copies that are made together share their files, because an engine pays for each file in every query."""

from threading import get_ident

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.sources.reading.copy_files import CopyFiles

_GROUPS = 16
# Each holds up to a row group in memory.
_MOST_OPEN = 64


class Bundler:
    def __init__(self, lake: Lake) -> None:
        # Listed now, because a listing would trip over the threads that write them anew.
        lake.text_copies.whole  # noqa: B018
        self._lake = lake
        self._open: dict[object, tuple[list[Delivery], CopyFiles]] = {}

    def add(self, delivery: Delivery, copy: CopyFiles) -> None:
        """A copy is small if it has not filled a row group. Each thread has its own bundles, so that none waits."""
        if copy.groups:
            self._store([delivery], copy)
        elif delivery.reading.rows:
            alike = get_ident(), delivery.table, *delivery.reading.kinds.items()
            members, shared = self._open.setdefault(alike, ([], copy))
            if members:
                shared.take(copy)
            members.append(delivery)
            if shared.groups >= _GROUPS or len(self._open) > _MOST_OPEN:
                self._store(*self._open.pop(alike))

    def close(self) -> None:
        while self._open:
            self._store(*self._open.popitem()[1])
        self._lake.save(self._lake.text_copies.bundles)

    def _store(self, deliveries: list[Delivery], copy: CopyFiles) -> None:
        copy.close()
        self._lake.text_copies.add(deliveries, copy.paths)
