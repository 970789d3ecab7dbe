"""S3 or Azure storage as a store."""

import io
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path, PurePosixPath
from posixpath import dirname
from typing import Any, BinaryIO

from obstore.exceptions import BaseError
from obstore.store import from_url

from adventureworks_assets.errors import Refusal, Unavailable, redact
from adventureworks_assets.storage.access import Access
from adventureworks_assets.storage.base import Stored
from adventureworks_assets.storage.lease import LEASE_SECONDS, hold_lease

MOST_PARTS = 10_000
"""Of one upload to S3."""
_LEAST_PART_BYTES = 5 << 20
_READ_BYTES = 1 << 20


class _RangeReader(io.RawIOBase):
    """Fetches only what is read, such as a Parquet footer, and all of it from one version of the object."""

    def __init__(self, objects: Any, key: str, reaching: Callable[[], AbstractContextManager[None]]) -> None:
        self._objects, self._key, self._reaching = objects, key, reaching
        self._meta, self._position = objects.head(key), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        end = self._meta["size"] if size < 0 else min(self._position + size, self._meta["size"])
        if end <= self._position:
            return b""
        with self._reaching():
            options = {"range": (self._position, end), "if_match": self._meta["e_tag"]}
            content = bytes(self._objects.get(self._key, options=options).bytes())
        self._position = end
        return content

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._meta["size"])[whence]
        return self._position


class CloudStore:
    def __init__(self, access: Access) -> None:
        self._access, self._location = access, access.url
        retries: Any = {"max_retries": 6, "retry_timeout": timedelta(minutes=3)}
        with self._reaching():
            self._objects = from_url(self._location, retry_config=retries, **access.arguments)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except BaseError as error:
            cause = redact(str(error)).partition("\n")[0]
            raise Unavailable(f"Cannot use {self._location}: {cause}") from None

    def url(self, key: str = "") -> str:
        return f"{self._location}/{key}".rstrip("/")

    def engine_url(self, key: str, embedded: bool) -> str:
        return self.url(key) if embedded else f"{self._access.hadoop_url}/{key}".rstrip("/")

    @property
    def options(self) -> dict[str, str]:
        return self._access.options

    @property
    def engine_variables(self) -> dict[str, str]:
        return self._access.variables

    def _listed(self, prefix: str) -> list[Stored]:
        with self._reaching():
            return [_stored(meta) for page in self._objects.list(prefix or None, chunk_size=1000) for meta in page]

    def files(self, prefix: str) -> list[Stored]:
        """Consoles and Hadoop note a folder as an empty object, which a listing shows just like an empty file."""
        listed = self._listed(prefix)
        folders = {"", prefix.strip("/")}
        for folder in {dirname(file.key) for file in listed}:
            folders |= {folder, *map(str, PurePosixPath(folder).parents)}
        unsure = [file.key for file in listed if not file.size and file.key not in folders]
        with ThreadPoolExecutor(16) as pool:
            empty_files = {file.key for file in pool.map(self.stat, unsure) if file}
        return [file for file in listed if file.size or file.key in empty_files]

    def folders(self, prefix: str) -> list[str]:
        """Only those with content: in ADLS Gen2 a folder outlasts its files."""
        inside = (file.key.removeprefix(prefix).lstrip("/") for file in self._listed(prefix) if file.size)
        return sorted({path.partition("/")[0] for path in inside if "/" in path})

    def stat(self, key: str) -> Stored | None:
        try:
            with self._reaching():
                found = self._objects.get(key, options={"head": True})
        except FileNotFoundError:
            return None
        is_folder = found.attributes.get("hdi_isfolder", "").lower() == "true" or key.endswith("_$folder$")
        return None if is_folder else _stored({**found.meta, "path": key})

    def read(self, key: str) -> bytes | None:
        try:
            with self._reaching():
                return bytes(self._objects.get(key).bytes())
        except FileNotFoundError:
            return None

    def open(self, key: str) -> BinaryIO:
        with self._reaching():
            return io.BufferedReader(_RangeReader(self._objects, key, self._reaching), _READ_BYTES)

    def write(self, key: str, content: bytes, durable: bool = True) -> None:
        with self._reaching():
            self._objects.put(key, content)

    def put(self, key: str, file: Path, durable: bool = False) -> None:
        part_bytes = max(_LEAST_PART_BYTES, math.ceil(file.stat().st_size / MOST_PARTS))
        with self._reaching():
            # Few at once, so that on a slow line each part is through before the client gives up on an answer.
            self._objects.put(key, file, chunk_size=part_bytes, max_concurrency=4)
        file.unlink()

    def flush(self, keys: Collection[str]) -> None:
        """An object is durable once it is there."""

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
            self._require_deletes()
            with self._reaching():
                self._objects.delete(doomed)

    def clear(self, prefix: str) -> None:
        self.delete(file.key for file in self._listed(prefix))
        self._remove_folders(prefix)

    def _remove_folders(self, prefix: str) -> None:
        """ADLS Gen2 keeps emptied folders, and deletes only one that has no other in it."""
        with self._reaching():
            folders = self._objects.list_with_delimiter(prefix)["common_prefixes"]
        for folder in folders:
            self._remove_folders(folder)
            # One that stays does no harm.
            with suppress(BaseError, FileNotFoundError):
                self._objects.delete(folder)

    def _require_deletes(self) -> None:
        # obstore and deltalake delete by Blob Batch, in a form that OneLake rejects.
        if self._location.split("/")[2].endswith(".fabric.microsoft.com"):
            raise Refusal(
                f"Files in OneLake cannot be deleted from here, so {self._location} can be a source, but not in "
                "consume mode and not the lake. Keep the lake in ADLS Gen2, and add a shortcut to it in Fabric."
            )

    @contextmanager
    def lock(self, key: str, on_wait: Callable[[], None]) -> Iterator[Callable[[], None]]:
        self._require_deletes()
        with ExitStack() as held:
            try:
                with self._reaching():
                    renew = held.enter_context(hold_lease(self._objects, key, on_wait))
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
