"""Where each delivery's text copy is kept: in a folder of its own, or in a bundle with others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from adventureworks_assets.digest import digest
from adventureworks_assets.lake.checksums import sealed_name
from adventureworks_assets.lake.damage import Inspector
from adventureworks_assets.lake.ledger import TEXT_CACHE, Delivery
from adventureworks_assets.lake.records import Bundles
from adventureworks_assets.storage import Store


class TextCopies:
    def __init__(self, store: Store, inspector: Callable[[], Inspector], bundles: Bundles) -> None:
        self._store, self._inspector, self.bundles = store, inspector, bundles

    @cached_property
    def whole(self) -> dict[str, list[str]]:
        """The files in each folder that is undamaged. Listed once, since there may be thousands."""
        return self._inspector().text_copies()

    def _place(self, name: str) -> tuple[str, int]:
        """Its folder, and how many copies share that."""
        return self.bundles.by_copy.get(name, (name, 1))

    def __contains__(self, name: str) -> bool:
        return self._place(name)[0] in self.whole

    def holding(self, delivery: Delivery) -> list[str]:
        return self.whole[self._place(delivery.text_folder)[0]]

    def add(self, deliveries: Sequence[Delivery], parts: Sequence[Path]) -> None:
        """A folder is named after all that it holds, so a record that is out of date cannot lead to other rows."""
        names = [delivery.text_folder for delivery in deliveries]
        folder, keys = f"{TEXT_CACHE}/bundle-{digest(names)}" if len(names) > 1 else names[0], []
        self._store.clear(folder)
        for n, part in enumerate(parts, 1):
            keys.append(f"{folder}/{sealed_name(f'{n}-of-{len(parts)}', part.open('rb'))}")
            self._store.put(keys[-1], part)
        self._inspector().trust(keys)
        self.whole[folder] = keys
        self.bundles.by_copy.update(dict.fromkeys(names, (folder, len(names))))
        self.bundles.by_copy.pop(folder, None)

    def files(self, deliveries: Iterable[Delivery]) -> tuple[list[str], list[tuple[list[str], list[int]]]]:
        """The files of which all rows are wanted; and those of each other bundle, with its wanted deliveries."""
        wanted = defaultdict(list)
        for delivery in deliveries:
            if delivery.reading.rows:
                wanted[self._place(delivery.text_folder)].append(delivery.number)
        return (
            [key for (folder, size), numbers in wanted.items() if len(numbers) == size for key in self.whole[folder]],
            [(self.whole[folder], numbers) for (folder, size), numbers in wanted.items() if len(numbers) < size],
        )

    def keep_only(self, deliveries: Iterable[Delivery]) -> None:
        names = {delivery.text_folder for delivery in deliveries}
        self.bundles.by_copy = {name: place for name, place in self.bundles.by_copy.items() if name in names}
        in_use = {self._place(name)[0] for name in names}
        for folder in {f"{TEXT_CACHE}/{name}" for name in self._store.folders(TEXT_CACHE)} - in_use:
            self._store.clear(folder)
