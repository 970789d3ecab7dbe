"""A lake: its store, its ledger and records, and the turns that runs take on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

from pydantic import BaseModel

from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.lake.delta import Tables
from adventureworks_assets.lake.ledger import TEXT_CACHE, Ledger
from adventureworks_assets.lake.records import Failure, Failures, Publication, Served
from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore, Store, open_store

WORK = "_work"
_LEDGER, _LOCK = "_meta/ledger.json", "_meta/lock"
_OWN_FOLDERS = "_meta", "_cache", "_dagster", WORK, "bronze", "silver", "gold", "quarantine", "saved"
Record = TypeVar("Record", bound=BaseModel)


class Lake:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = open_store(settings.lake)
        self.home = LocalStore(settings.home)
        self.warehouse_path = settings.home / "warehouse.duckdb"
        self.dashboard_path = settings.home / "dashboard.html"
        self.renew_lock: Callable[[], None] = lambda: None
        self.tables = Tables(self.store, lambda: self.renew_lock())

    @cached_property
    def ledger(self) -> Ledger:
        stored = self.store.read(_LEDGER)
        return Ledger() if stored is None else Ledger.parse(stored)

    def save_ledger(self) -> None:
        content = self.ledger.model_dump_json(indent=1).encode()
        if content != self.store.read(_LEDGER):
            self.renew_lock()
            self.store.write(_LEDGER, content)

    def _store_for(self, kind: type[BaseModel]) -> Store:
        # What was served is a fact about this machine's warehouse file, so it is kept beside it.
        return self.home if kind is Served else self.store

    def load(self, kind: type[Record]) -> Record:
        return kind.model_validate_json(self._store_for(kind).read(_record_key(kind)) or "{}")

    def save(self, record: BaseModel) -> None:
        self._store_for(type(record)).write(_record_key(type(record)), record.model_dump_json().encode())

    def require_delivery(self) -> None:
        if not self.ledger.deliveries:
            raise Refusal(f"There is no lake in {self.settings.lake} yet. Run: adventureworks run")

    def owns(self, location: str) -> bool:
        """Whether a resolved path or a URL is among the lake's own files."""
        roots = self.settings.lake, self.settings.home
        return f"{location}/".startswith(tuple(f"{root}/{folder}/" for root in roots for folder in _OWN_FOLDERS))

    def require_outside(self, path: Path) -> None:
        """Of a file that a user asks to be written."""
        place, home = path.resolve(), self.settings.home
        if self.owns(str(place)):
            raise Refusal(f"{path} is among the lake's own files. Choose a place outside them.")
        for source in map(Path, filter(None, [self.settings.source, self.ledger.source])):
            # A run passes over a lake that lies in its source.
            if place.is_relative_to(source) and not (home.is_relative_to(source) and place.is_relative_to(home)):
                raise Refusal(f"{path} is in the source, where the next run would load it. Choose a place outside it.")

    def publication(self) -> Publication:
        self.require_delivery()
        if published := self.load(Served).warehouse:
            return published
        raise Refusal(f"Nothing is published in {self.settings.lake} yet. Run: adventureworks run")

    def note_failure(self, asset: str, error: BaseException) -> None:
        failure = Failure(message=describe(error), at=datetime.now(UTC), needs_a_person=isinstance(error, Refusal))
        # The fault itself matters more than a full disk's refusal to record it.
        with suppress(OSError, LakehouseError):
            self.save(Failures(by_asset=self.load(Failures).by_asset | {asset: failure}))

    def clear_failures(self, mended: Callable[[str], bool] = lambda asset: True) -> None:
        failures = self.load(Failures).by_asset
        left = {asset: failure for asset, failure in failures.items() if not mended(asset)}
        if left != failures:
            self.save(Failures(by_asset=left))

    def scratch(self) -> Path:
        """A new local folder, on the warehouse's disk, that lasts until the turn ends."""
        (self.settings.home / WORK).mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(dir=self.settings.home / WORK))

    def is_busy(self) -> bool:
        return self.store.is_locked(_LOCK)

    @contextmanager
    def lock(self, report: Callable[[str], None]) -> Iterator[None]:
        """Sole right to change the lake. What was read before it is forgotten."""
        with self.store.lock(_LOCK, lambda: report("waiting for another run on this lake")) as self.renew_lock:
            self._tidy()
            try:
                yield
            finally:
                with suppress(OSError, LakehouseError):
                    self.renew_lock()
                    self._tidy()

    def _tidy(self) -> None:
        vars(self).pop("ledger", None)
        self.tables.forget()
        in_use = {delivery.text_folder for delivery in self.ledger.in_use()}
        self.tables.clear_uncommitted()
        self.store.clear(WORK)
        self.home.clear(WORK)
        for name in self.store.folders(TEXT_CACHE):
            if f"{TEXT_CACHE}/{name}" not in in_use:
                self.store.clear(f"{TEXT_CACHE}/{name}")


def load_settings(**options: Any) -> Settings:
    """`Settings.load`, with the lake's last first year unless one is set."""
    settings = Settings.load(**options)
    if "first_year" in settings.model_fields_set:
        return settings
    return Settings.load(**options | {"first_year": Lake(settings).ledger.first_year})


def _record_key(kind: type[BaseModel]) -> str:
    return f"_meta/{kind.__name__.lower()}.json"
