"""Looking at the whole source before anything changes: what is new, and everything that is wrong."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import LakehouseError, Refusal, Unavailable
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import TEXT_CACHE, Delivery, Ledger, Sighting, bronze_path
from adventureworks_assets.phrases import at_most, bullets, counted
from adventureworks_assets.pipeline.origin import Origin
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.base import Entry, Fetched
from adventureworks_assets.sources.reading.matching import Mismatch
from adventureworks_assets.sources.reading.reader import Reader, Unrelated

_FETCHES_AT_ONCE = 6
_LOOK_BEFORE_COPYING = 64 * limits.MIB
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Arrival:
    delivery: Delivery
    text: Path
    file: Path | None = None
    """None for a file already in bronze that was read again."""


@dataclass
class Survey:
    ledger: Ledger
    """As it will be once every arrival has landed."""
    origin: Origin | None
    entries: dict[str, Entry] = field(default_factory=dict)
    arrivals: list[Arrival] = field(default_factory=list)
    problems: dict[str, LakehouseError] = field(default_factory=dict)
    troubled_tables: set[str] = field(default_factory=set)

    @property
    def left_alone(self) -> list[str]:
        sightings = self.ledger.sightings.items()
        return [
            f"{name}: {seen.note}" for name, seen in sightings if seen.outcome != "delivered" and name in self.entries
        ]

    def consumable(self, table: str) -> list[Entry]:
        return [
            self.entries[name]
            for name, seen in self.ledger.sightings.items()
            if name in self.entries and seen.table == table and seen.outcome in ("delivered", "copy")
            if seen.stamp == self.entries[name].stamp
        ]

    def error(self) -> LakehouseError | None:
        if not self.problems:
            return None
        causes = [f"{name}: {problem}" for name, problem in sorted(self.problems.items())]
        message = bullets("Nothing was loaded, because:", causes)
        if self.left_alone:
            message += "\n" + bullets("Left alone:", at_most(20, self.left_alone))
        passing = any(isinstance(problem, Unavailable) for problem in self.problems.values())
        return Unavailable(message) if passing else Refusal(message)


def is_known(entry: Entry, ledger: Ledger, rules: str) -> bool:
    """Whether the file's stamp shows, without reading it, that the lake has dealt with it."""
    return entry.stamp is not None and entry.stamp == _known_stamp(entry, ledger, rules)


def _known_stamp(entry: Entry, ledger: Ledger, rules: str) -> str | None:
    seen = ledger.sightings.get(entry.name)
    return seen.stamp if seen and (seen.outcome != "unrelated" or seen.rules == rules) else None


def outdated_readings(lake: Lake, ledger: Ledger, intake: Reader) -> list[Delivery]:
    cached = {f"{TEXT_CACHE}/{name}" for name in lake.store.folders(TEXT_CACHE)}
    current = {delivery.number for delivery in ledger.current()}
    return [
        delivery
        for delivery in ledger.in_use()
        if (delivery.reading.rows and delivery.text_folder not in cached)
        or (delivery.number in current and intake.would_read_otherwise(delivery.name, delivery.table, delivery.reading))
    ]


def _in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True)
class _Copy:
    entry: Entry
    fetched: Fetched
    seconds: float


class Surveyor:
    def __init__(
        self,
        lake: Lake,
        scratch: Path,
        report: Callable[[str], None] = lambda _: None,
        read_limit: int | None = None,
        before_reading: Callable[[], object] = lambda: None,
    ) -> None:
        """Past `read_limit` bytes in all, files are taken to hold every year, unread: enough to plan by."""
        self._lake, self._scratch, self._report, self._read_limit = lake, scratch, report, read_limit
        self._unread, self._before_reading = False, before_reading
        self._catalog = Catalog(lake.settings, lake.ledger)
        self._intake = self._catalog.reader
        self._standing = {d.name: d for d in lake.ledger.current() if not d.adds}
        self._cores = min(os.cpu_count() or 1, 8)

    def survey(self, origin: Origin | None, entries: list[Entry], waiting: set[str], full: bool) -> Survey:
        """Without an origin only bronze is looked at. Files named in `waiting` are left for a later run."""
        self._found = found = Survey(self._lake.ledger.model_copy(deep=True), origin, {e.name: e for e in entries})
        ledger = found.ledger
        if origin:
            ledger.source, ledger.base_url, ledger.generated = (origin.location, origin.base_url, origin.generated)
            ledger.sightings = {name: seen for name, seen in ledger.sightings.items() if name in found.entries}
            self._take_in([entry for entry in entries if entry.name not in waiting])
        arrived = {arrival.delivery.number for arrival in found.arrivals}
        again = ledger.current() * full + outdated_readings(self._lake, ledger, self._intake)
        again = list({d.number: d for d in again if d.number not in arrived}.values())
        self._prepare_to_read([delivery.bytes for delivery in again])
        self._add(_in_parallel(self._read_again, again, self._cores))
        self._require_tables()
        return found

    def _take_in(self, entries: list[Entry]) -> None:
        ledger, rules = self._found.ledger, self._intake.rules
        copies = self._fetch_all(
            [(e, _known_stamp(e, ledger, rules)) for e in entries if not is_known(e, ledger, rules)]
        )
        # A file that counted as a copy counts for itself once its twin is replaced or withdrawn.
        fetched, staying = {copy.entry.name for copy in copies}, self._staying(copies)
        orphans: list[tuple[Entry, str | None]] = [
            (entry, None)
            for entry in entries
            if (seen := ledger.sightings.get(entry.name)) and entry.name not in fetched
            if seen.outcome == "copy" and seen.sha256 not in staying
        ]
        new = sorted(self._sort_out(copies + self._fetch_all(orphans)), key=lambda copy: copy.entry.name)
        scan = max((delivery.number for delivery in ledger.deliveries), default=0) + 1
        self._prepare_to_read([copy.fetched.size for copy in new])
        largest_first = sorted(enumerate(new, scan), key=lambda pair: -pair[1].fetched.size)
        self._add(_in_parallel(lambda pair: self._read(pair[0], pair[1], scan), largest_first, self._cores))
        self._describe_copies()

    def _staying(self, copies: list[_Copy]) -> set[str]:
        """The contents that still count once these files have replaced theirs."""
        changed = {copy.entry.name: copy.fetched.sha256 for copy in copies}
        current = self._found.ledger.current()
        return {d.sha256 for d in current if d.adds or changed.get(d.name, d.sha256) == d.sha256}

    def _fetch_all(self, wanted: list[tuple[Entry, str | None]]) -> list[_Copy]:
        return [copy for copy in _in_parallel(lambda pair: self._fetch(*pair), wanted, _FETCHES_AT_ONCE) if copy]

    def _fetch(self, entry: Entry, known_stamp: str | None) -> _Copy | None:
        assert self._found.origin
        started = time.perf_counter()
        try:
            if self._intake.is_ignored(entry.name):
                raise Unrelated("the configuration ignores it")
            if entry.path and entry.size > _LOOK_BEFORE_COPYING:
                self._intake.identify(entry.name, entry.path, getattr(self._standing.get(entry.name), "table", None))
            limits.enforce(entry.size, limits.FILE_BYTES, "its size in bytes")
            fetched = self._found.origin.source.fetch(entry, self._new_folder() / "file", known_stamp)
        except Unrelated as why:
            self._note(entry.name, Sighting(stamp=entry.stamp or "", outcome="unrelated", note=str(why)))
        except (FileNotFoundError, PermissionError) as error:
            self._trouble(entry.name, Unavailable(f"it cannot be read ({error.strerror})"))
        except LakehouseError as problem:
            self._trouble(entry.name, problem)
        else:
            if fetched:
                if not entry.path or fetched.size > _LOOK_BEFORE_COPYING:
                    self._report(f"fetched {entry.name} ({fetched.size / 1e6:,.1f} MB)")
                return _Copy(entry, fetched, time.perf_counter() - started)
        return None

    def _sort_out(self, copies: list[_Copy]) -> list[_Copy]:
        """The files with content that the lake should take; the others are only noted."""
        ledger, consume = self._found.ledger, self._lake.settings.consume
        withdrawn = {d.sha256 for d in ledger.deliveries if d.withdrawn_at} - {d.sha256 for d in ledger.current()}
        # In consume mode earlier content counts anew, unless nothing came between.
        latest = {delivery.table: delivery.sha256 for delivery in ledger.current()}
        counted, new = set(latest.values()) if consume else self._staying(copies), []
        for copy in sorted(copies, key=lambda copy: (len(copy.entry.name), copy.entry.name)):
            name, sha256 = copy.entry.name, copy.fetched.sha256
            seen, standing = (
                Sighting(stamp=copy.fetched.stamp, outcome="copy", sha256=sha256),
                self._standing.get(name),
            )
            stayed = name in ledger.sightings and ledger.sightings[name].sha256 == sha256
            if standing and standing.sha256 == sha256 and (stayed or not consume):
                seen.outcome, seen.table = "delivered", standing.table
            elif sha256 in withdrawn:
                seen.outcome, seen.note = "withdrawn", "this content was withdrawn"
            elif sha256 not in counted or (standing and not consume) or not copy.fetched.size:
                counted.add(sha256)
                new.append(copy)
                continue
            self._note(name, seen)
        return new

    def _describe_copies(self) -> None:
        twins = {delivery.sha256: delivery for delivery in self._found.ledger.current()}
        for seen in self._found.ledger.sightings.values():
            if seen.outcome == "copy" and (twin := twins.get(str(seen.sha256))):
                seen.table, seen.note = twin.table, f"it has the same content as {twin.name}"
            elif seen.outcome == "copy":
                seen.outcome, seen.note = "unrelated", "its columns are those of no table"

    def _read(self, number: int, copy: _Copy, scan: int) -> Arrival | None:
        name, fetched, text, table = copy.entry.name, copy.fetched, self._new_folder(), None
        try:
            match = self._intake.identify(name, fetched.path, getattr(self._standing.get(name), "table", None)).matches[
                0
            ]
            table = match.layout.table
            reading = self._intake.read(name, match, number, text, {})
        except Unrelated as why:
            self._note(name, Sighting(stamp=fetched.stamp, outcome="unrelated", note=str(why)))
            return None
        except Refusal as problem:
            self._trouble(name, problem, table)
            return None
        self._report(f"read {name}: {counted(reading.rows, 'row')} of {table}")
        self._note(name, Sighting(stamp=fetched.stamp, outcome="delivered", table=table, sha256=fetched.sha256))
        delivery = Delivery(
            number=number,
            scan=scan,
            table=table,
            name=name,
            origin=copy.entry.origin,
            sha256=fetched.sha256,
            bytes=fetched.size,
            seconds=round(copy.seconds, 6),
            bytes_per_second=round(fetched.size / copy.seconds),
            landed_at=datetime.now(UTC),
            path=bronze_path(table, fetched.sha256, name),
            reading=reading,
            adds=self._lake.settings.consume,
        )
        return Arrival(delivery, text, fetched.path)

    def _read_again(self, delivery: Delivery) -> Arrival | None:
        text = self._new_folder()
        if self._unread:
            reading = delivery.reading.model_copy(update={"version": "unread"})
            return Arrival(delivery.model_copy(update={"reading": reading}), text)
        try:
            path = verified_copy(self._lake, delivery, self._new_folder() / "file")
            reading = self._intake.read_again(
                delivery.name, delivery.table, delivery.reading, path, delivery.number, text
            )
        except Refusal as problem:
            self._trouble(delivery.name, problem, delivery.table)
            return None
        self._report(f"read {delivery.name} again from bronze")
        return Arrival(delivery.model_copy(update={"reading": reading}), text)

    def _prepare_to_read(self, sizes: list[int]) -> None:
        if sizes:
            self._before_reading()
        self._unread = self._read_limit is not None and sum(sizes) > self._read_limit

    def _require_tables(self) -> None:
        found = self._found
        if found.origin and any(isinstance(problem, Unavailable) for problem in found.problems.values()):
            return
        catalog = Catalog(self._lake.settings, found.ledger)
        for table in catalog.silver:
            if not (table.optional or found.ledger.current(table.name) or table.name in found.troubled_tables):
                columns = ", ".join(column.name for column in catalog.contract(table, found.ledger).source_columns)
                self._trouble(table.name, Refusal(f"no file was found for this table (columns: {columns})"), table.name)
            try:
                catalog.contract(table, found.ledger)
            except Refusal as conflict:
                self._trouble(table.name, conflict, table.name)

    def _add(self, arrivals: list[Arrival | None]) -> None:
        self._found.arrivals += sorted(filter(None, arrivals), key=lambda arrival: arrival.delivery.number)
        self._found.ledger.record([arrival.delivery for arrival in self._found.arrivals])

    def _note(self, name: str, seen: Sighting) -> None:
        self._found.ledger.sightings[name] = seen.model_copy(update={"rules": self._intake.rules})

    def _trouble(self, name: str, problem: LakehouseError, table: str | None = None) -> None:
        self._found.problems[name] = problem
        table = problem.table if isinstance(problem, Mismatch) else table or self._intake.likely_table(name)
        self._found.troubled_tables |= {table} if table else set()

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))


def verified_copy(lake: Lake, delivery: Delivery, spare: Path) -> Path:
    path = lake.store.fetch(delivery.path, spare) if lake.store.stat(delivery.path) else None
    if path is None or file_sha256(path) != delivery.sha256:
        raise Refusal(f"its bronze copy {delivery.path} is missing or has changed; put it back")
    return path
