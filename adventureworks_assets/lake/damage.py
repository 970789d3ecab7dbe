"""Finding derived files that are missing, cut off or garbled."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from posixpath import dirname

from adventureworks_assets.lake.checksums import checksum, is_intact
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.ledger import TEXT_CACHE
from adventureworks_assets.lake.records import Verified
from adventureworks_assets.storage import Store, Stored


class Inspector:
    """Reads a file only if its stamp has changed since it was last found intact."""

    def __init__(self, store: Store, home: Store, verified: Verified) -> None:
        self._store, self._home, self.verified = store, home, verified

    def trust(self, keys: Iterable[str]) -> None:
        """Of files whose checksum was just taken."""
        self.verified.stamps |= {key: file.stamp for key in keys if (file := self._store.stat(key))}

    def is_intact(self, file: Stored) -> bool:
        if self.verified.stamps.get(file.key) != file.stamp:
            self.verified.stamps.pop(file.key, None)
            if not is_intact(self._store, file.key):
                return False
            self.verified.stamps[file.key] = file.stamp
        return True

    def damage_in(self, snapshot: Snapshot) -> dict[int, str]:
        """For each year that is not as its commit recorded, what is wrong."""
        present, damage, rows = {file.key: file for file in self._store.files(snapshot.key)}, {}, Counter[int]()
        for file in snapshot.data_files:
            rows[file.year] += file.rows
            if file.key not in present:
                damage[file.year] = f"{file.key} is missing"
            elif present[file.key].size != file.size or not self.is_intact(present[file.key]):
                damage[file.year] = f"{file.key} is cut off or garbled"
        if snapshot.build and not (snapshot.build.rows == rows.total() and snapshot.is_as_committed):
            cause = f"the Delta log of {snapshot.key} is not as it was written"
            damage |= dict.fromkeys([*rows, *snapshot.build.partitions], cause)
        return damage

    def text_copies(self) -> dict[str, list[str]]:
        """The files of each text copy that is whole, by folder."""
        folders: dict[str, list[Stored]] = {}
        for file in self._store.files(TEXT_CACHE):
            folders.setdefault(dirname(file.key), []).append(file)
        return {
            folder: [file.key for file in files]
            for folder, files in folders.items()
            if all(f"-of-{len(files)}-" in file.key and self.is_intact(file) for file in files)
        }

    def not_mirrored(self, keys: Iterable[str]) -> list[str]:
        """Of a lake in object storage, the files without an intact copy beside the warehouse."""
        mirror = Inspector(self._home, self._home, Verified(stamps=self.verified.mirrored))
        missing = [key for key in keys if not ((file := self._home.stat(key)) and mirror.is_intact(file))]
        self.verified.mirrored = mirror.verified.stamps
        return missing

    def seal(self, output: Path) -> None:
        """Of the warehouse or the dashboard, just written."""
        if file := self._home.stat(output.name):
            self.verified.checksums[output.name] = checksum(self._home.open(output.name))
            self.verified.stamps[output.name] = file.stamp

    def is_copy_of(self, output: Path, copy: Path) -> bool:
        """As it was when it was sealed."""
        return self.verified.checksums.get(output.name) == checksum(copy.open("rb"))

    def is_sealed(self, output: Path) -> bool:
        file = self._home.stat(output.name)
        return file is not None and (
            self.verified.stamps.get(output.name) == file.stamp or self.is_copy_of(output, output)
        )
