"""A lock on object storage, from conditional writes alone.

The holder rewrites one object every few seconds, and empties it when done. A waiter that sees it
unchanged for a whole lease, by its own clock, takes over. Every write names the version it replaces,
so of two rivals one fails.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from adventureworks_assets.errors import Unavailable

LEASE_SECONDS = 30.0


class _Lease:
    def __init__(self, objects: Any, key: str) -> None:
        self._objects, self._key = objects, key
        self._holder = uuid.uuid4().hex.encode()
        self._writing = threading.Lock()

    def _read(self) -> tuple[str | None, bytes]:
        try:
            found = self._objects.get(self._key)
        except FileNotFoundError:
            return None, b""
        return found.meta["e_tag"], bytes(found.bytes())

    def _write(self, version: str | None, content: bytes) -> None:
        self._objects.put(self._key, content, mode={"e_tag": version} if version else "create")

    def _heartbeat(self) -> bytes:
        # An S3 version is a hash of the content, so each beat has to differ.
        return self._holder + uuid.uuid4().hex.encode()

    def acquire(self, on_wait: Callable[[], None]) -> None:
        watched, since = None, time.monotonic()
        while True:
            version, content = self._read()
            if content.startswith(self._holder):
                return
            if not content or (version == watched and time.monotonic() - since > LEASE_SECONDS):
                with suppress(AlreadyExistsError, PreconditionError):
                    self._write(version, self._heartbeat())
                continue
            if watched is None:
                on_wait()
            if version != watched:
                watched, since = version, time.monotonic()
            time.sleep(0.5)

    def _replace_own(self, content: bytes) -> None:
        with self._writing:
            version, current = self._read()
            if not current.startswith(self._holder):
                raise Unavailable("This run stalled and another took over the lake. Run it again.")
            self._write(version, content)

    def renew(self) -> None:
        self._replace_own(self._heartbeat())

    def release(self) -> None:
        self._replace_own(b"")


@contextmanager
def hold_lease(objects: Any, key: str, on_wait: Callable[[], None]) -> Iterator[Callable[[], None]]:
    lease, done = _Lease(objects, key), threading.Event()
    lease.acquire(on_wait)

    def keep_alive() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            # A lost lease surfaces in the run itself, which renews before each commit.
            with suppress(BaseError, Unavailable):
                lease.renew()

    threading.Thread(target=keep_alive, daemon=True).start()
    try:
        yield lease.renew
    finally:
        done.set()
        with suppress(BaseError, Unavailable):
            lease.release()
