"""Looking at the whole source before any table changes: what is new, and everything that is wrong.

New deliveries enter the ledger as `arriving`. Their bronze asset lands them.
"""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from adventureworks_assets.errors import LakehouseError, Refusal, Unavailable
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.judging import drawn_on
from adventureworks_assets.ingest.recognising import Candidate, Recogniser, let_go, path_of
from adventureworks_assets.ingest.text import needs_reading, read_again, store_text
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger, SourceFile, bronze_path, date_in
from adventureworks_assets.lake.session import start_early
from adventureworks_assets.phrases import at_most, bullets, counted
from adventureworks_assets.project import Project
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.archive import is_archive, members
from adventureworks_assets.sources.base import Entry
from adventureworks_assets.sources.reading.evidence import Undecided
from adventureworks_assets.sources.reading.layout import NO_YEAR, Reading
from adventureworks_assets.sources.reading.matching import Match, Mismatch
from adventureworks_assets.sources.reading.reader import Unrelated

_FETCHES_AT_ONCE, _CORES = 6, min(os.cpu_count() or 1, 8)
_LOOK_BEFORE_COPYING = 64 * limits.MIB
# A sensor's tick has a minute. Larger files are only identified; their run finds out which years they hold.
_PREVIEW_BYTES = 256 * limits.MIB
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Scan:
    inbox: Inbox | None = None
    problems: dict[str, tuple[str | None, LakehouseError]] = field(default_factory=dict)
    """By file, with its table if that is known."""
    tables: set[str] = field(default_factory=set)
    """Those with a delivery that was renamed, read again or let go."""

    def troubles(self, table: str) -> bool:
        return any(own in (None, table) for own, _ in self.problems.values())

    def error(self, ledger: Ledger) -> LakehouseError:
        causes = [f"{name}: {problem}" for name, (_, problem) in sorted(self.problems.items()) if name]
        message = bullets("Nothing was published, because:", causes) if causes else str(self.problems[""][1])
        if causes and ledger.left_alone:
            message += "\n" + bullets("Left alone:", at_most(20, ledger.left_alone))
        passing = any(isinstance(problem, Unavailable) for _, problem in self.problems.values())
        return Unavailable(message) if passing else Refusal(message)


def known_stamp(name: str, ledger: Ledger, rules: str) -> str | None:
    """The stamp that would show, without reading the file, that the lake has dealt with it."""
    seen = ledger.files.get(name)
    return seen.stamp if seen and (not seen.left_alone or seen.rules == rules) else None


def changed_entries(inbox: Inbox, ledger: Ledger, rules: str) -> list[Entry]:
    return [e for e in inbox.entries.values() if e.stamp is None or e.stamp != known_stamp(e.name, ledger, rules)]


def _in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def _series(name: str) -> str:
    return re.sub(r"\d+", "#", name)


class Scanner:
    def __init__(self, lake: Lake, project: Project, preview_in: Path | None = None) -> None:
        """A preview takes no lock and writes only into the given folder. It is enough to plan by."""
        self._lake, self._project, self._ledger, self._reader = lake, project, lake.ledger, project.reader
        self._preview, self._scratch, self._unread = preview_in is not None, preview_in or lake.scratch(), False
        self._found = Scan()

    def scan(self, inbox: Inbox | None, postponed: Collection[str] = (), full: bool = False) -> Scan:
        """Without an inbox only bronze is looked at. Files named in `postponed` are left for a later run."""
        self._found.inbox = inbox
        if inbox:
            names = {delivery.number: (delivery.name, delivery.left_at) for delivery in self._ledger.deliveries}
            self._take_in(inbox, postponed)
            self._found.tables = {
                d.table for d in self._ledger.deliveries if names.get(d.number, (d.name, None)) != (d.name, d.left_at)
            }
        self._project.include(delivery.table for delivery in self._ledger.deliveries)
        self._refresh_text(full)
        self._require_tables()
        if inbox and not self._found.problems:
            self._ledger.source, self._ledger.base_url = inbox.location, inbox.base_url
        return self._found

    def _take_in(self, inbox: Inbox, postponed: Collection[str]) -> None:
        ledger, entries = self._ledger, inbox.entries
        ledger.generated = inbox.generated
        ledger.files = {name: seen for name, seen in ledger.files.items() if name in entries}
        let_go(ledger, entries, [])
        # A copy takes the place of its original once that has gone.
        gone = {d.sha256 for d in ledger.current() if d.file not in entries and not d.consumed}
        ledger.files = {n: seen for n, seen in ledger.files.items() if gone.isdisjoint(seen.hashes.values())}
        stamps = {name: known_stamp(name, ledger, self._reader.rules) for name in entries}
        before = dict(ledger.files)
        changed = [entry for entry in changed_entries(inbox, ledger, self._reader.rules) if entry.name not in postponed]
        self._recogniser = Recogniser(ledger, bool, self._can_return)
        fetched = _in_parallel(lambda entry: self._fetch(inbox, entry, stamps[entry.name]), changed, _FETCHES_AT_ONCE)
        candidates = [candidate for each in fetched for candidate in each]
        files = dict(ledger.files)
        let_go(ledger, entries, candidates)
        ledger.files |= {c.entry.name: files[c.entry.name] for c in candidates}
        names, opened = {c.name for c in candidates}, {c.entry.name for c in candidates}
        self._recogniser = Recogniser(
            ledger, lambda d: path_of(d) in names if d.file in opened else d.file in entries, self._can_return
        )
        new = []
        for candidate in sorted(candidates, key=lambda c: (date_in(c.name) or date.min, len(c.name), c.name)):
            seen, why = ledger.files[candidate.entry.name], self._recogniser.why_not_new(candidate)
            seen.hashes[candidate.name] = candidate.fetched.sha256
            earlier = before.get(candidate.entry.name)
            if why:
                seen.left_alone[candidate.name] = why
            elif why is None or (
                self._recogniser.latest[candidate.name].reading.sheet and (not earlier or earlier.left_alone)
            ):
                # A workbook that is in the lake may have sheets that today's rules would take.
                new.append(candidate)
        self._deliver(sorted(new, key=lambda candidate: candidate.name))

    def _can_return(self, name: str) -> bool:
        table = self._reader.likely_table(name)
        has_history = table is not None and table in self._project and self._project[table].history
        return has_history or self._lake.settings.configuration.form_of(name).mode == "snapshot"

    def _fetch(self, inbox: Inbox, entry: Entry, stamp: str | None) -> list[Candidate]:
        started, rules = time.perf_counter(), self._reader.rules
        try:
            if self._reader.is_ignored(entry.name):
                raise Unrelated("the configuration ignores it")
            if entry.path and entry.size > _LOOK_BEFORE_COPYING and not is_archive(entry.name, entry.path):
                self._reader.identify(entry.name, entry.path, self._earlier_table(entry.name))
            limits.enforce(entry.size, limits.FILE_BYTES, "its size in bytes")
            if not (fetched := inbox.fetch(entry.name, self._new_folder() / "file", stamp)):
                return []
            seconds, contents = time.perf_counter() - started, members(entry.name, fetched, self._new_folder())
            if not contents:
                raise Unrelated("it is an empty archive")
        except Unrelated as why:
            left_alone = {entry.name: str(why)}
            self._ledger.files[entry.name] = SourceFile(stamp=entry.stamp or "", rules=rules, left_alone=left_alone)
            return []
        except (FileNotFoundError, PermissionError, LakehouseError) as error:
            unreadable = Unavailable(f"it cannot be read ({getattr(error, 'strerror', '')})")
            self._trouble(entry.name, entry.name, error if isinstance(error, LakehouseError) else unreadable)
            return []
        if not entry.path or fetched.size > _LOOK_BEFORE_COPYING:
            self._lake.report(f"fetched {entry.name} ({fetched.size / 1e6:,.1f} MB)")
        ignored = {name: "the configuration ignores it" for name, _ in contents if self._reader.is_ignored(name)}
        self._ledger.files[entry.name] = SourceFile(
            stamp=fetched.stamp, sha256=fetched.sha256, rules=rules, left_alone=ignored
        )
        return [Candidate(name, entry, own, seconds) for name, own in contents if name not in ignored]

    def _deliver(self, candidates: list[Candidate]) -> None:
        """Numbers go by name. A workbook's further sheets, and files that need their series' help, are read last."""
        self._batch = max((delivery.number for delivery in self._ledger.deliveries), default=0) + 1
        self._prepare_to_read([candidate.fetched.size for candidate in candidates])
        largest_first = sorted(enumerate(candidates, self._batch), key=lambda pair: -pair[1].fetched.size)
        later = _in_parallel(lambda pair: self._identify(*pair), largest_first, _CORES)
        habits: dict[tuple[str, str], dict[str, set[str]]] = {}
        for delivery in self._ledger.standing() if any(later) else ():
            for setting, value in delivery.reading.shown.items():
                habits.setdefault((delivery.table, _series(delivery.name)), {}).setdefault(setting, set()).add(value)
        numbers = count(self._batch + len(candidates))
        for number, candidate, name, match in sorted((each for own in later for each in own), key=lambda each: each[2]):
            habit = habits.get((match.layout.table, _series(name)), {})
            assumed = {setting: next(iter(values)) for setting, values in habit.items() if len(values) == 1}
            try:
                self._read(number or next(numbers), candidate, name, match, assumed)
            except Refusal as problem:
                self._trouble(name, candidate.entry.name, problem, match.layout.table)
        self._ledger.deliveries.sort(key=lambda delivery: delivery.number)
        self._note_replaced_parts()

    def _identify(self, number: int, candidate: Candidate) -> list[tuple[int, Candidate, str, Match]]:
        """Reads the first table in the file, and gives what is left to read."""
        path, seen = candidate.name, self._ledger.files.get(candidate.entry.name, SourceFile(stamp=""))
        try:
            contents = self._reader.identify(path, candidate.fetched.path, self._earlier_table(path))
        except Unrelated as why:
            seen.left_alone[path] = str(why)
            seen.hashes.pop(path, None)
            return []
        except Refusal as problem:
            self._trouble(path, candidate.entry.name, problem)
            return []
        seen.left_alone |= {f"{path}/{sheet}": why for sheet, why in contents.left_alone.items()}
        own = self._recogniser.latest.get(path)
        same = own and own.sha256 == candidate.fetched.sha256
        known = {d.reading.sheet for d in self._ledger.deliveries if own and d.sha256 == own.sha256} if same else set()
        several = len(contents.matches) > 1
        named = [
            (f"{path}/{m.grid.sheet}" if several else path, m) for m in contents.matches if m.grid.sheet not in known
        ]
        further = [(0, candidate, name, match) for name, match in named[1:]]
        for name, match in named[:1]:
            try:
                self._read(number, candidate, name, match, {})
            except Undecided:
                return [(number, candidate, name, match), *further]
            except Refusal as problem:
                self._trouble(name, candidate.entry.name, problem, match.layout.table)
        return further

    def _read(self, number: int, candidate: Candidate, name: str, match: Match, assumed: dict[str, str]) -> None:
        table, fetched, text, settings = match.layout.table, candidate.fetched, self._new_folder(), self._lake.settings
        if self._unread:
            years, kinds = dict.fromkeys([NO_YEAR, *settings.years], 0), dict.fromkeys(match.positions, "empty")
            reading = Reading.model_validate({"version": "unread", "rows": 0, "years": years, "kinds": kinds})
        else:
            reading = self._reader.read(candidate.name, match, number, text, assumed)
        delivery = Delivery(
            number=number,
            batch=self._batch,
            table=table,
            name=name,
            file=candidate.entry.name,
            origin=candidate.entry.origin + name.removeprefix(candidate.entry.name),
            sha256=fetched.sha256,
            bytes=fetched.size,
            seconds=round(candidate.seconds, 6),
            bytes_per_second=round(fetched.size / candidate.seconds),
            landed_at=datetime.now(UTC),
            path=bronze_path(table, fetched.sha256, candidate.name),
            reading=reading,
            mode="upsert" if settings.consume else "replace",
            dated=date_in(name),
        )
        if not self._preview:
            store_text(self._lake, delivery, text)
            self._lake.report(f"read {name}: {counted(reading.rows, 'row')} of {table}")
        self._ledger.deliveries.append(delivery)
        self._ledger.arriving[number] = fetched.path
        self._ledger.restored.pop(table, None)

    def _note_replaced_parts(self) -> None:
        """A whole takes the place of what was delivered as its parts, and sheets that of their whole workbook."""
        inside: dict[str, set[str]] = {}
        entries = self._found.inbox.entries if self._found.inbox else {}
        for delivery in self._ledger.landed().standing():
            for folder in Path(delivery.name).parents:
                inside.setdefault(folder.as_posix(), set()).add(delivery.name)
        for new in (d for d in self._ledger.deliveries if d.number in self._ledger.arriving):
            whole = self._recogniser.latest.get(path_of(new))
            if whole and whole.name == path_of(new) != new.name and whole.sha256 != new.sha256:
                new.replaces.append(whole.name)
            parts = inside.get(new.name, set()) | (self._recogniser.latest.keys() & entries[new.file].files)
            new.replaces += sorted(parts)

    def _refresh_text(self, full: bool) -> None:
        lake, ledger, needed = self._lake, self._ledger, []
        for delivery in ledger.deliveries:
            if delivery.state != "published":
                forms = (
                    lake.settings.configuration.form_of(name)
                    for name in (delivery.name, path_of(delivery), delivery.file)
                )
                delivery.mode = next((form.mode for form in forms if form.mode), delivery.mode)
        for table in self._project.from_files:
            drawn = drawn_on(ledger, table.name, table.contract) if table.contract else ledger.counting(table.name)
            needed += ledger.remembered(table.name) if table.history else drawn
        again = [
            d for d in needed if d.number not in ledger.arriving and (full or needs_reading(lake, self._reader, d))
        ]
        self._found.tables |= {delivery.table for delivery in again}
        self._prepare_to_read([delivery.bytes for delivery in again])
        _in_parallel(self._read_again, again, _CORES)

    def _read_again(self, delivery: Delivery) -> None:
        try:
            if not self._preview:
                read_again(self._lake, self._reader, delivery)
            elif self._reader.would_read_otherwise(delivery.name, delivery.table, delivery.reading):
                delivery.reading.version = "unread"
        except Refusal as problem:
            self._trouble(delivery.name, "", problem, delivery.table)

    def _prepare_to_read(self, sizes: list[int]) -> None:
        if sizes and not self._preview:
            start_early(self._lake.settings)
        self._unread = self._preview and sum(sizes) > _PREVIEW_BYTES

    def _require_tables(self) -> None:
        if any(isinstance(problem, Unavailable) for _, problem in self._found.problems.values()):
            return
        troubled = {table for table, _ in self._found.problems.values()}
        for table in self._project.from_files:
            try:
                columns = ", ".join(c.name for c in self._project.contract(table, self._ledger).source_columns)
                if not (table.optional or self._ledger.counting(table.name) or table.name in troubled):
                    raise Refusal(f"no file was found for this table (columns: {columns})")
            except Refusal as problem:
                self._trouble(table.name, "", problem, table.name)

    def _earlier_table(self, name: str) -> str | None:
        earlier = self._recogniser.latest.get(name)
        return earlier.table if earlier and earlier.mode != "upsert" else None

    def _trouble(self, name: str, file: str, problem: LakehouseError, table: str | None = None) -> None:
        table = problem.table if isinstance(problem, Mismatch) else table or self._reader.likely_table(name)
        self._found.problems[name] = table if table and table in self._project else None, problem
        if seen := self._ledger.files.get(file):
            seen.stamp = ""

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))
