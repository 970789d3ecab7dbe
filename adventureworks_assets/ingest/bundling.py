"""Small text copies that are made together share their files, because an engine pays for each file in every query."""

from collections.abc import Callable
from pathlib import Path
from threading import get_ident
from typing import Generic, TypeVar

from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.layout import Reading

Member = TypeVar("Member")
_GROUPS = 16
# Each holds up to a row group in memory.
_MOST_OPEN = 64


class Bundler(Generic[Member]):
    def __init__(self, store: Callable[[list[Member], list[Path]], None]) -> None:
        """`store` is given the members and the files of each finished bundle."""
        self._store = store
        self._open: dict[object, tuple[list[Member], CopyFiles]] = {}

    def add(self, member: Member, table: str, reading: Reading, copy: CopyFiles) -> None:
        """A copy is small if it has not filled a row group. Each thread has its own bundles, so that none waits."""
        if copy.groups:
            self._finish([member], copy)
        elif reading.rows:
            alike = get_ident(), table, *reading.kinds.items()
            members, shared = self._open.setdefault(alike, ([], copy))
            if members:
                shared.take(copy)
            members.append(member)
            if shared.groups >= _GROUPS or len(self._open) > _MOST_OPEN:
                self._finish(*self._open.pop(alike))

    def close(self) -> None:
        while self._open:
            self._finish(*self._open.popitem()[1])

    def _finish(self, members: list[Member], copy: CopyFiles) -> None:
        copy.close()
        self._store(members, copy.paths)
