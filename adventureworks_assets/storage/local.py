"""A folder on this machine as a store."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import attrgetter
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


def _stored(key: str, info: os.stat_result) -> Stored:
    # The change time, unlike the modification time, cannot be set back by a copying tool.
    return Stored(key, info.st_size, info.st_ctime, f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}")


class LocalStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def url(self, key: str = "") -> str:
        return str(self.root / key)

    def engine_url(self, key: str, embedded: bool) -> str:
        return self.url(key) if embedded else f"file://{self.url(key)}"

    @property
    def options(self) -> dict[str, str]:
        return {}

    @property
    def engine_variables(self) -> dict[str, str]:
        return {}

    def files(self, prefix: str) -> list[Stored]:
        found: list[Stored] = []
        self._walk(f"{prefix}/".replace("//", "/").lstrip("/"), found)
        return found

    def _walk(self, folder: str, found: list[Stored]) -> None:
        try:
            entries = sorted(os.scandir(f"{self.root}/{folder}"), key=attrgetter("name"))
        except (FileNotFoundError, NotADirectoryError):
            return
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False):
                    self._walk(f"{folder}{entry.name}/", found)
                elif entry.is_file():
                    found.append(_stored(folder + entry.name, entry.stat()))
            except FileNotFoundError:
                # A run has deleted it meanwhile.
                continue

    def folders(self, prefix: str) -> list[str]:
        return sorted(path.name for path in (self.root / prefix).glob("*") if path.is_dir())

    def stat(self, key: str) -> Stored | None:
        path = self.root / key
        return _stored(key, path.stat()) if path.is_file() else None

    def read(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except FileNotFoundError:
            return None

    def open(self, key: str) -> BinaryIO:
        return (self.root / key).open("rb")

    def write(self, key: str, content: bytes, durable: bool = True) -> None:
        aside = self._room_for(key).with_name(f".{Path(key).name}.tmp")
        aside.write_bytes(content)
        self.put(key, aside, durable)

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        if durable:
            flush_to_disk(file)
        file.replace(self._room_for(key))
        if durable:
            for folder in Path(key).parents:
                flush_to_disk(self.root / folder)

    def flush(self, keys: Collection[str]) -> None:
        """Each folder is flushed once, however many of them it holds."""
        folders = {str(folder) for key in keys for folder in Path(key).parents}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(flush_to_disk, [self.root / key for key in (*keys, *folders)]))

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
        # The operating system frees this lock when its holder dies, so it is never lost or stuck.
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
