"""A folder on this machine as a store."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from adventureworks_assets.storage.base import Stored


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class LocalStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def url(self, key: str = "") -> str:
        return str(self.root / key)

    def files(self, prefix: str) -> list[Stored]:
        paths = sorted((self.root / prefix).rglob("*"))
        return [file for path in paths if (file := self.stat(path.relative_to(self.root).as_posix()))]

    def folders(self, prefix: str) -> list[str]:
        return sorted(path.name for path in (self.root / prefix).glob("*") if path.is_dir())

    def stat(self, key: str) -> Stored | None:
        path = self.root / key
        if not path.is_file():
            return None
        info = path.stat()
        # The change time, unlike the modification time, cannot be set back by a copying tool.
        return Stored(key, info.st_size, info.st_ctime, f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}")

    def read(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except FileNotFoundError:
            return None

    def open(self, key: str) -> BinaryIO:
        return (self.root / key).open("rb")

    def write(self, key: str, content: bytes) -> None:
        draft = self._room_for(key).with_name(f".{Path(key).name}.tmp")
        draft.write_bytes(content)
        self.put(key, draft, durable=True)

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        if durable:
            flush_to_disk(file)
        file.replace(self._room_for(key))
        if durable:
            for folder in Path(key).parents:
                flush_to_disk(self.root / folder)

    def fetch(self, key: str, spare: Path) -> Path:
        return self.root / key

    def move(self, key: str, target: str) -> None:
        self.put(target, self.root / key)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)

    def clear(self, prefix: str) -> None:
        if (self.root / prefix).exists():
            shutil.rmtree(self.root / prefix)

    @contextmanager
    def lock(self, key: str, on_wait: Callable[[], None]) -> Iterator[Callable[[], None]]:
        # The operating system frees this lock when its holder dies, so a turn is never lost or stuck.
        lock = FileLock(self._room_for(key), thread_local=False)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield lambda: None
        finally:
            lock.release()

    def is_locked(self, key: str) -> bool:
        if not (self.root / key).exists():
            return False
        try:
            with FileLock(self.root / key, timeout=0):
                return False
        except Timeout:
            return True

    def _room_for(self, key: str) -> Path:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
