"""S3 or Azure storage as a store. Credentials come from the environment, as for deltalake and Sail."""

import io
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from obstore.exceptions import BaseError
from obstore.store import from_url

from adventureworks_assets.errors import Refusal, Unavailable, redact
from adventureworks_assets.storage.base import Stored
from adventureworks_assets.storage.lease import LEASE_SECONDS, hold_lease


class _RangeReader(io.RawIOBase):
    """Lets pyarrow read a Parquet footer without the whole object."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return bytes(self._reader.read(size) if size >= 0 else self._reader.readall())

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._reader.seek(offset, whence)

    def tell(self) -> int:
        return self._reader.tell()


class CloudStore:
    def __init__(self, location: str) -> None:
        if "?" in location:
            raise Refusal("Give a SAS token in AZURE_STORAGE_SAS_TOKEN, not in the URL.")
        self._location = location.rstrip("/")
        retries: Any = {"max_retries": 6, "retry_timeout": timedelta(seconds=60)}
        with self._reaching():
            self._objects = from_url(self._location, retry_config=retries)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except BaseError as error:
            cause = redact(str(error)).partition("\n")[0]
            raise Unavailable(f"Cannot use {self._location}: {cause}") from None

    def url(self, key: str = "") -> str:
        return f"{self._location}/{key}".rstrip("/")

    def files(self, prefix: str) -> list[Stored]:
        with self._reaching():
            return [_stored(meta) for page in self._objects.list(prefix or None) for meta in page]

    def folders(self, prefix: str) -> list[str]:
        with self._reaching():
            found = self._objects.list_with_delimiter(prefix)["common_prefixes"]
        return sorted(folder.rpartition("/")[2] for folder in found)

    def stat(self, key: str) -> Stored | None:
        try:
            with self._reaching():
                return _stored({**self._objects.head(key), "path": key})
        except FileNotFoundError:
            return None

    def read(self, key: str) -> bytes | None:
        try:
            with self._reaching():
                return bytes(self._objects.get(key).bytes())
        except FileNotFoundError:
            return None

    def open(self, key: str) -> BinaryIO:
        from obstore import open_reader

        with self._reaching():
            reader: Any = _RangeReader(open_reader(self._objects, key))
        return reader

    def write(self, key: str, content: bytes) -> None:
        with self._reaching():
            self._objects.put(key, content)

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        with self._reaching():
            self._objects.put(key, file)
        file.unlink()

    def fetch(self, key: str, spare: Path) -> Path:
        with self._reaching(), spare.open("wb") as file:
            for chunk in self._objects.get(key).stream():
                file.write(chunk)
        return spare

    def move(self, key: str, target: str) -> None:
        with self._reaching():
            self._objects.rename(key, target)

    def delete(self, keys: Iterable[str]) -> None:
        if doomed := list(keys):
            with self._reaching():
                self._objects.delete(doomed)

    def clear(self, prefix: str) -> None:
        self.delete(file.key for file in self.files(prefix))

    @contextmanager
    def lock(self, key: str, on_wait: Callable[[], None]) -> Iterator[Callable[[], None]]:
        with ExitStack() as turn:
            try:
                with self._reaching():
                    renew = turn.enter_context(hold_lease(self._objects, key, on_wait))
            except FileNotFoundError:
                raise Unavailable(f"Cannot use {self._location}: there is no such bucket or container.") from None
            yield self._reaching()(renew)

    def is_locked(self, key: str) -> bool:
        lease = self.stat(key)
        return bool(lease and lease.size and time.time() - lease.changed_at < LEASE_SECONDS)


def _stored(meta: Any) -> Stored:
    tag = str(meta["e_tag"]).strip('"')
    modified = meta["last_modified"].timestamp()
    return Stored(meta["path"], meta["size"], modified, f"{meta['size']}:{tag}:{int(modified)}")
