"""Reading new content into deliveries with a text copy, and noting each file that cannot be read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath

from adventureworks_assets.errors import LakehouseError, Refusal
from adventureworks_assets.ingest.bundling import Bundler
from adventureworks_assets.ingest.recognising import Candidate
from adventureworks_assets.ingest.text import bundling, read_again
from adventureworks_assets.ingest.workers import CORES, SmallFile, are_worth_it, read_in_workers
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, SourceFile, bronze_path, date_in
from adventureworks_assets.lake.session import start_early
from adventureworks_assets.phrases import counted
from adventureworks_assets.project import Project
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.evidence import Undecided
from adventureworks_assets.sources.reading.layout import NO_YEAR, Reading
from adventureworks_assets.sources.reading.matching import Match, Mismatch
from adventureworks_assets.sources.reading.reader import Contents, Unrelated
from adventureworks_assets.storage.local import LocalStore, flush_to_disk

# A sensor's tick has a minute. Larger files are only identified; their run finds out which years they hold.
_PREVIEW_BYTES = 256 * limits.MIB
_SMALL_BYTES = 4 * limits.MIB
# In a run that the daemon starts, each line is also an event.
_FILES_NAMED, _FILES_A_LINE = 50, 250


@dataclass(frozen=True)
class _Unread:
    """One table in a candidate: all of it, or a sheet."""

    candidate: Candidate
    name: str
    match: Match
    number: int | None


def _series(table: str, name: str) -> tuple[str, str]:
    return table, re.sub(r"\d+", "#", name)


def _is_named_the_other_way(name: str, reading: Reading) -> bool:
    """Whether its dates would lie in the month of its name only with day and month swapped."""
    named = date_in(name)
    return bool(named and reading.dates and all(day.month != named.month == day.day for day in reading.dates))


def _replaced_table(earlier: Delivery | None) -> str | None:
    return earlier.table if earlier and earlier.mode != "upsert" else None


class Intake:
    def __init__(self, lake: Lake, project: Project, preview_in: Path | None) -> None:
        self.lake, self.reader, self._project, self._ledger = lake, project.reader, project, lake.ledger
        self._preview, self._scratch = preview_in is not None, preview_in or lake.scratch()
        self.problems: dict[str, tuple[str | None, LakehouseError]] = {}
        self._bundler: Bundler[Delivery] | None = None
        """While files are read, unless it is for a preview."""
        self._spare_names, self._files_read = count(), count(1)

    def trouble(self, name: str, file: str, problem: LakehouseError, table: str | None = None) -> None:
        table = problem.table if isinstance(problem, Mismatch) else table or self.reader.likely_table(name)
        self.problems[name] = table if table and table in self._project else None, problem
        if seen := self._ledger.files.get(file):
            seen.stamp, seen.refused_stamp = "", seen.stamp or seen.refused_stamp

    def spare_path(self) -> Path:
        return self._scratch / str(next(self._spare_names))

    def identify(self, name: str, path: Path, earlier: Delivery | None) -> Contents:
        return self.reader.identify(name, path, _replaced_table(earlier))

    def deliver(self, candidates: Sequence[Candidate]) -> None:
        """Numbers go by name. A workbook's further sheets, and files that need their series' help, are read last."""
        if not candidates:
            return
        self._latest, self._batch = self._ledger.latest_by_path(), self._ledger.next_number
        new_bytes = sum(candidate.fetched.size for candidate in candidates)
        self._skips_rows = self._preview and new_bytes > _PREVIEW_BYTES
        numbered = dict(enumerate(sorted(candidates, key=lambda candidate: candidate.name), self._batch))
        with self._flushing(candidates), self._reading(new_bytes) as pool:
            done = set(self._read_small_files(numbered))
            rest = ((number, candidate) for number, candidate in numbered.items() if number not in done)
            # Small files stay in order, so that a bundle holds neighbours, and a search can pass over the others.
            largest_first = sorted(rest, key=lambda pair: -(pair[1].fetched.size // _SMALL_BYTES))
            left = [unread for own in pool.map(lambda pair: self._read_first(*pair), largest_first) for unread in own]
            habits, numbers = self._habits() if left else {}, count(self._batch + len(candidates))
            for unread in sorted(left, key=lambda unread: unread.name):
                table = unread.match.layout.table
                try:
                    self._read(unread, unread.number or next(numbers), habits.get(_series(table, unread.name), {}))
                except Refusal as problem:
                    self.trouble(unread.name, unread.candidate.entry.name, problem, table)
        self._ledger.deliveries.sort(key=lambda delivery: delivery.number)
        self._note_replaced_parts(candidates)

    @contextmanager
    def _flushing(self, candidates: Sequence[Candidate]) -> Iterator[None]:
        """Large files go to the disk while they are read, so that landing them need not wait with idle cores."""
        lands_here = isinstance(self.lake.store, LocalStore) and not (self._preview or self.lake.dry_run)
        large = [c.fetched.path for c in candidates if lands_here and c.fetched.size > _SMALL_BYTES]
        with ThreadPoolExecutor(1) as thread:
            flushed = thread.map(flush_to_disk, large)
            yield
            # The system reports a failed write only once.
            list(flushed)

    @contextmanager
    def _reading(self, new_bytes: int = 0) -> Iterator[ThreadPoolExecutor]:
        if not self._preview:
            start_early(self.lake.settings, self._ledger.delivered_bytes + new_bytes)
        with (
            nullcontext() if self._preview else bundling(self.lake) as self._bundler,
            ThreadPoolExecutor(CORES) as pool,
        ):
            yield pool

    def _read_small_files(self, numbered: dict[int, Candidate]) -> Iterator[int]:
        """Gives the numbers of those that the workers could read."""
        small = [
            SmallFile(number, own.name, own.fetched.path, _replaced_table(earlier))
            for number, own in numbered.items()
            if own.fetched.size < _SMALL_BYTES
            and not ((earlier := self._latest.get(own.name)) and earlier.sha256 == own.fetched.sha256)
        ]
        if self._preview or not are_worth_it(len(small)):
            return
        for read in read_in_workers(self.reader, small, self.spare_path()):
            arrived = {n: self._arrive(numbered[n], numbered[n].name, n, *own) for n, own in read.tables.items()}
            for numbers, files in read.bundles:
                self.lake.text_copies.add([arrived[number] for number in numbers], files)
            yield from arrived

    def _habits(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each series of files, the settings on which all that prove one agree."""
        shown: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for delivery in self._ledger.standing():
            for setting, value in delivery.reading.shown.items():
                shown[_series(delivery.table, delivery.name)][setting].add(value)
        return {
            series: {setting: min(values) for setting, values in own.items() if len(values) == 1}
            for series, own in shown.items()
        }

    def _read_first(self, number: int, candidate: Candidate) -> list[_Unread]:
        """Reads the first table in the file, and gives what is left to read."""
        tables: list[_Unread] = []
        try:
            tables += self._tables_in(candidate, number)
            if tables:
                self._read(tables[0], number, {})
        except Undecided:
            return tables
        except Refusal as problem:
            name, table = (tables[0].name, tables[0].match.layout.table) if tables else (candidate.name, None)
            self.trouble(name, candidate.entry.name, problem, table)
        return tables[1:]

    def _tables_in(self, candidate: Candidate, number: int | None) -> Iterator[_Unread]:
        """Of a workbook that is in the lake, only the sheets that are not."""
        path, sha256, earlier = candidate.name, candidate.fetched.sha256, self._latest.get(candidate.name)
        seen = self._ledger.files.get(candidate.entry.name, SourceFile(stamp=""))
        try:
            contents = self.identify(path, candidate.fetched.path, earlier)
        except Unrelated as why:
            seen.left_alone[path] = str(why)
            seen.hashes.pop(path, None)
            return
        seen.left_alone |= {f"{path}/{sheet}": why for sheet, why in contents.left_alone.items()}
        known = set()
        if earlier and earlier.sha256 == sha256:
            known = {d.reading.sheet for d in self._ledger.deliveries if d.sha256 == sha256 and not d.left_at}
        for match in contents.matches:
            if match.grid.sheet not in known:
                name = f"{path}/{match.grid.sheet}" if len(contents.matches) > 1 else path
                yield _Unread(candidate, name, match, number)
                number = None

    def _read(self, unread: _Unread, number: int, assumed: dict[str, str]) -> None:
        candidate, name, match = unread.candidate, unread.name, unread.match
        table, copy = match.layout.table, CopyFiles(self.spare_path())
        if self._skips_rows:
            years = dict.fromkeys([NO_YEAR, *self.lake.settings.years], 0)
            reading = Reading(version="unread", rows=0, years=years, kinds=dict.fromkeys(match.positions, "empty"))
        else:
            reading = self.reader.read(candidate.name, match, number, copy, assumed)
            if "date_order" in assumed.keys() & reading.assumed.keys() and _is_named_the_other_way(name, reading):
                others = {setting: value for setting, value in assumed.items() if setting != "date_order"}
                reading = self.reader.read(candidate.name, match, number, copy, others)
        delivery = self._arrive(candidate, name, number, table, reading)
        if self._bundler:
            self._bundler.add(delivery, table, reading, copy)
        else:
            copy.discard()

    def _arrive(self, candidate: Candidate, name: str, number: int, table: str, reading: Reading) -> Delivery:
        fetched = candidate.fetched
        delivery = Delivery(
            number=number,
            batch=self._batch,
            table=table,
            name=name,
            file=candidate.entry.name,
            origin=candidate.origin_of(name),
            sha256=fetched.sha256,
            bytes=fetched.size,
            seconds=round(candidate.seconds, 6),
            bytes_per_second=round(fetched.size / candidate.seconds),
            landed_at=datetime.now(UTC),
            path=bronze_path(table, fetched.sha256, candidate.name),
            reading=reading,
            dated=date_in(name),
        )
        self._ledger.deliveries.append(delivery)
        self._ledger.arriving[number] = fetched.path
        if not self._preview and ((read := next(self._files_read)) <= _FILES_NAMED or read % _FILES_A_LINE == 0):
            named = f"{name}: {counted(reading.rows, 'row')} of {table}"
            self.lake.report(f"read {named}" if read <= _FILES_NAMED else f"read {read:,} files so far")
        self._ledger.suspend_restore(table)
        return delivery

    def _note_replaced_parts(self, candidates: Sequence[Candidate]) -> None:
        """A whole takes the place of what was delivered as its parts, and sheets that of their whole workbook."""
        inside, entries = defaultdict(set), {candidate.entry.name: candidate.entry for candidate in candidates}
        for delivery in self._ledger.landed().standing():
            for folder in PurePosixPath(delivery.name).parents:
                inside[str(folder)].add(delivery.name)
        for new in (d for d in self._ledger.deliveries if d.number in self._ledger.arriving):
            whole = self._latest.get(new.source_path)
            if whole and whole.name == new.source_path != new.name and whole.sha256 != new.sha256:
                new.replaces.append(whole.name)
            new.replaces += sorted(inside[new.name].union(filter(self._latest.__contains__, entries[new.file].files)))

    def read_again(self, deliveries: Sequence[Delivery]) -> None:
        if deliveries:
            with self._reading() as pool:
                list(pool.map(self._read_again, deliveries))

    def _read_again(self, delivery: Delivery) -> None:
        try:
            if self._bundler:
                read_again(self.lake, self.reader, delivery, self._bundler)
            elif self.reader.would_read_otherwise(delivery.name, delivery.table, delivery.reading):
                delivery.reading.version = "unread"
        except Refusal as problem:
            self.trouble(delivery.name, "", problem, delivery.table)
