"""A lake: its store, tables and engine, its one ledger, and the lock that a run holds on it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from pydantic import BaseModel

from adventureworks_assets.errors import LakehouseError, Refusal
from adventureworks_assets.lake.damage import Inspector
from adventureworks_assets.lake.delta import Tables
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.lake.migration import parse_ledger
from adventureworks_assets.lake.records import Alerted, Bundles, Links, Publication, Served, UpToDate, Verified
from adventureworks_assets.lake.text_copies import TextCopies
from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore, Store, open_store

if TYPE_CHECKING:
    from adventureworks_assets.lake.engine import Engine

WORK = "_work"
LEDGER, LEDGER_COPY, _LOCK = "_meta/ledger.json", "bronze/_ledger.json", "_meta/lock"
BUILT_LAYERS = "silver", "gold", "quarantine"
_OWN_FOLDERS = "_meta", "_cache", "_dagster", WORK, "bronze", *BUILT_LAYERS, "saved"
_OF_THIS_MACHINE = Served, Verified, UpToDate, Alerted
Record = TypeVar("Record", bound=BaseModel)


class Lake:
    def __init__(
        self, settings: Settings, report: Callable[[str], None] = lambda _: None, dry_run: bool = False
    ) -> None:
        """In a dry run, commits and records stay in memory."""
        self.settings, self.report, self.dry_run = settings, report, dry_run
        self.store = open_store(settings.lake)
        self.home = LocalStore(settings.home)
        self.warehouse_path = settings.home / "warehouse.duckdb"
        self.dashboard_path = settings.home / "dashboard.html"
        self.renew_lock: Callable[[], None] = lambda: None
        self.tables = Tables(self.store, lambda: self.renew_lock(), dry_run)
        self._saved_ledger: str | None = None

    @cached_property
    def engine(self) -> "Engine":
        from adventureworks_assets.lake.engine import Engine

        return Engine(self.settings, self.store, WORK)

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self.store, self.home, self.load(Verified))

    @cached_property
    def text_copies(self) -> TextCopies:
        return TextCopies(self.store, lambda: self.inspector, self.load(Bundles))

    @cached_property
    def ledger(self) -> Ledger:
        """The newer of the ledger and its copy beside bronze."""
        stored, spare = self.store.read(LEDGER), self.store.read(LEDGER_COPY)
        own = parse_ledger(stored, self.tables.get)
        copy = own if spare == stored else parse_ledger(spare, self.tables.get)
        self._saved_ledger = _entries(own) if own and copy is own else None
        if copy and (own is None or own.serial < copy.serial):
            self.report(f"the ledger was lost, damaged or older; using its copy {LEDGER_COPY}")
            return copy
        if own is None and (stored or any(map(self.store.folders, ["bronze", *BUILT_LAYERS]))):
            raise Refusal(
                f"The ledger of {self.settings.lake} is lost or damaged, and so is its copy. Put back {LEDGER} from a "
                "backup. Without one, load the source and the files under bronze/ into a new lake."
            )
        return own or Ledger()

    def save_ledger(self) -> None:
        if not self.dry_run and (entries := _entries(self.ledger.landed())) != self._saved_ledger:
            self.ledger.serial += 1
            content = f'{{"serial":{self.ledger.serial},{entries.removeprefix("{")}'
            self.renew_lock()
            for key in (LEDGER_COPY, LEDGER):
                self.store.write(key, content.encode())
            self._saved_ledger = entries

    def require_current_ledger(self) -> None:
        for name in self.store.folders("silver"):
            if (build := self.tables.build(f"silver/{name}")) and build.ledger_serial > self.ledger.serial:
                raise Refusal(
                    f"The ledger is older than silver.{name}, so it may lack deliveries. Put back the newer {LEDGER}. "
                    "To go back to this one, delete the lake's silver folder and run again."
                )

    def _store_for(self, kind: type[BaseModel]) -> Store:
        return self.home if kind in _OF_THIS_MACHINE else self.store

    def load(self, kind: type[Record]) -> Record:
        try:
            return kind.model_validate_json(self._store_for(kind).read(_record_key(kind)) or "{}")
        except ValueError:
            if kind is Links:
                raise Refusal(f"The lake's {_record_key(kind)} is damaged. Put it back, or delete it.") from None
            return kind()

    def save(self, record: BaseModel) -> None:
        store, key = self._store_for(type(record)), _record_key(type(record))
        content = record.model_dump_json().encode()
        if not self.dry_run and store.read(key) != content:
            store.write(key, content)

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
        sources = self.settings.source, self.ledger.source, *self.settings.further_sources.values()
        for source in map(Path, filter(None, sources)):
            # A run passes over a lake that lies in its source.
            if place.is_relative_to(source) and not (home.is_relative_to(source) and place.is_relative_to(home)):
                raise Refusal(f"{path} is in the source, where the next run would load it. Choose a place outside it.")

    def publication(self) -> Publication:
        if published := self.load(Served).warehouse:
            return published
        self.require_delivery()
        raise Refusal(f"Nothing is published in {self.settings.lake} yet. Run: adventureworks run")

    def scratch(self) -> Path:
        """A new local folder, on the warehouse's disk, that lasts as long as the lock."""
        (folder := self.spare_path()).mkdir(parents=True)
        return folder

    def spare_path(self) -> Path:
        """For such a folder, where it may not be needed."""
        return self.settings.home / WORK / uuid4().hex

    def is_busy(self) -> bool:
        return self.store.is_locked(_LOCK)

    @contextmanager
    def lock(self) -> Iterator["Lake"]:
        """The sole right to change the lake. What was read before it is forgotten."""
        with self.store.lock(_LOCK, lambda: self.report("waiting for another run on this lake")) as self.renew_lock:
            for name in ("ledger", "inspector", "text_copies"):
                vars(self).pop(name, None)
            self.tables.forget()
            self.require_current_ledger()
            self._tidy()
            try:
                yield self
            finally:
                with suppress(OSError, LakehouseError):
                    self.renew_lock()
                    self._tidy()
                    self.save(self.inspector.verified)

    def _tidy(self) -> None:
        self.tables.clear_uncommitted()
        self.store.clear(WORK)
        self.home.clear(WORK)
        saved = parse_ledger(self.store.read(LEDGER), self.tables.get) if self.dry_run else self.ledger.landed()
        # A dry run has saved neither its deliveries nor its bundles.
        copies = TextCopies(self.store, lambda: self.inspector, self.load(Bundles))
        copies.keep_only(saved.standing() if saved else [])
        self.save(copies.bundles)


def load_settings(**options: Any) -> Settings:
    """`Settings.load`, with the lake's last first year unless one is set."""
    settings = Settings.load(**options)
    if "first_year" not in settings.model_fields_set:
        store = open_store(settings.lake)
        for key in (LEDGER_COPY, LEDGER):
            with suppress(ValueError, KeyError, TypeError):
                return Settings.load(**options | {"first_year": json.loads(store.read(key) or b"")["first_year"]})
    return settings


def _entries(ledger: Ledger) -> str:
    """Apart from the serial, so that one dump serves both to compare and to save."""
    return ledger.model_dump_json(exclude={"serial"})


def _record_key(kind: type[BaseModel]) -> str:
    return f"_meta/{kind.__name__.lower()}.json"
