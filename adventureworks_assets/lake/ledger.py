"""The record of every delivery, and which of them count. With bronze, it is all that a lake needs to be rebuilt."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from posixpath import basename
from typing import Any, Literal

from pydantic import BaseModel, Field

from adventureworks_assets.configuration import Mode
from adventureworks_assets.digest import digest
from adventureworks_assets.sources.reading.layout import Reading

LAKE_FORMAT = 2
TEXT_CACHE = "_cache/text"
_PATH_DATE = re.compile(
    r"""
    # What only looks like a date is matched too, so that no part of it is taken for one: ids, and years written last.
    [0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12} | (?=\d*[a-f]+\d+[a-f])[0-9a-f]{7,}
    | (?<!\d)\d\d?[-.]\d\d?[-.]\d{4}(?!\d)
    | (?<!\d)(?P<year>19[7-9]\d|2[01]\d\d) (?P<gap>[-_./ ]?)
      # With one digit, only where it cannot be the number of a part or a copy.
      (?P<month>0[1-9]|1[0-2]|(?<=-)[1-9]|(?<=[_./])[1-9](?=(?P=gap)\d|/))
      ((?P=gap)(?P<day>0[1-9]|[12]\d|3[01]|(?<!\d)[1-9]) (\d{4}|[-_t ]?\d{6}(\d{3})?)?)? (?!\d)
    """,
    re.VERBOSE | re.IGNORECASE,
)


def bronze_path(table: str, sha256: str, name: str) -> str:
    file_name = re.sub(r"[^\w.-]+", "_", basename(name), flags=re.ASCII)[-120:].lstrip("._")
    return f"bronze/{table}/{sha256[:16]}/{file_name or 'file'}"


def date_in(path: str) -> date | None:
    """The last date in a path that has its year first and at least a month."""
    for found in reversed(list(_PATH_DATE.finditer(re.sub(r"(?i)\w*(year|month|day)=", "", path)))):
        with suppress(ValueError):
            return date(int(found["year"] or 0), int(found["month"] or 0), int(found["day"] or 1))
    return None


class Delivery(BaseModel):
    number: int
    batch: int
    """Shared by the files that arrived together."""
    table: str
    name: str
    """The path within the source; that of a member or a sheet goes on from its file's."""
    file: str
    """The source's file that held it."""
    origin: str
    sha256: str
    bytes: int
    seconds: float
    bytes_per_second: int
    run_id: str = ""
    landed_at: datetime
    path: str
    reading: Reading
    mode: Mode = "replace"
    dated: date | None = None
    replaces: list[str] = []
    """Names beside its own whose deliveries it takes the place of."""
    state: Literal["new", "held", "published"] = "new"
    """A held delivery failed or waits."""
    consumed: bool = False
    holds_from: date | None = None
    corrects: bool = False
    """In a table with history, its values take the place of those before it."""
    format: int = LAKE_FORMAT
    """That of the lake when it landed, whose rules it keeps."""
    withdrawn_at: datetime | None = None
    withdrawn_before: list[tuple[datetime, datetime]] = []
    """From when to when, of each withdrawal that was undone."""
    left_at: datetime | None = None
    """When its file left the source, with the delivery held."""

    def __hash__(self) -> int:
        return self.number

    @property
    def source_path(self) -> str:
        """Its name, less the sheet's."""
        return self.name.removesuffix(f"/{self.reading.sheet}") if self.reading.sheet else self.name

    @property
    def snapshot(self) -> tuple[int, date | None] | None:
        """Snapshots that came together under one date are parts of one."""
        return (self.batch, self.dated) if self.mode == "snapshot" else None

    @property
    def content(self) -> str:
        """Names the rows that the delivery gives, which depend on how it was read too."""
        how = self.reading
        return _content(self.sha256, how.version, repr((how.sheet, how.renamed, how.assumed, how.delete_when)))

    @property
    def text_folder(self) -> str:
        """Names its text copy, which lies there unless it is in a bundle."""
        return f"{TEXT_CACHE}/{self.number}-{self.content}"


_content = lru_cache(maxsize=None)(digest)


class SourceFile(BaseModel):
    """What became of a file in the source, so that it is not read again while it stays the same."""

    stamp: str
    refused_stamp: str = ""
    """In place of the stamp, for a file that could not be read: each run tries it again."""
    sha256: str = ""
    rules: str = ""
    """The matching rules under which this was decided."""
    hashes: dict[str, str] = {}
    """Of the file, or of each member, that is or repeats a delivery."""
    left_alone: dict[str, str] = {}
    """What is not loaded of it, and why."""


class Ledger(BaseModel):
    format: int = LAKE_FORMAT
    serial: int = 0
    """Rises with each save. Tables record it, which shows an older ledger up."""
    source: str | None = None
    base_url: str | None = None
    first_year: int | None = None
    generated: bool = False
    deliveries: list[Delivery] = []
    files: dict[str, SourceFile] = {}
    withdrawn_unread: dict[str, str] = {}
    """By its hash, the file of each content that could not be read, and was withdrawn for that."""
    restored: dict[str, datetime] = {}
    """For a restored table, the moment whose deliveries count."""
    suspended: dict[str, datetime] = {}
    """The restores that a delivery ends if it is published."""
    shown: dict[str, str] = {}
    """The waiting changes that a run has shown, by their digest."""
    accepted: dict[str, str] = {}
    arriving: dict[int, Path] = Field(default={}, exclude=True)
    """The fetched files of the deliveries that are not in bronze yet. Until they are, they are not saved."""

    def landed(self) -> "Ledger":
        waiting = {d.file for d in self.deliveries if d.number in self.arriving}
        files = {name: seen for name, seen in self.files.items() if name not in waiting}
        return self.only(lambda d: d.number not in self.arriving, files=files)

    def only(self, wanted: Callable[[Delivery], object], **changes: Any) -> "Ledger":
        """As it would be with just these deliveries."""
        return self.model_copy(update={"deliveries": list(filter(wanted, self.deliveries)), **changes})

    def up_to(self, number: int) -> "Ledger":
        return self.only(lambda delivery: delivery.number <= number)

    def standing(self, table: str | None = None) -> list[Delivery]:
        """All that were not taken back, replaced ones too, in the order in which they count."""
        return in_order(d for d in self.deliveries if table in (None, d.table) and self._stands(d))

    def _stands(self, delivery: Delivery) -> bool:
        moment, gone_at = self.restored.get(delivery.table), delivery.withdrawn_at or delivery.left_at
        if moment is None:
            return gone_at is None
        was_out = any(start <= moment < end for start, end in delivery.withdrawn_before)
        return delivery.landed_at <= moment and (gone_at is None or gone_at > moment) and not was_out

    def suspend_restore(self, table: str) -> None:
        if table in self.restored:
            self.suspended[table] = self.restored.pop(table)

    def resume_restores(self) -> None:
        """Those whose deliveries have left unpublished."""
        for table in [name for name in self.suspended if all(d.state == "published" for d in self.standing(name))]:
            self.restored[table] = self.suspended.pop(table)

    @property
    def delivered_bytes(self) -> int:
        return sum(delivery.bytes for delivery in self.deliveries)

    def latest_by_path(self) -> dict[str, Delivery]:
        """Whatever is restored."""
        return {d.source_path: d for d in self.deliveries if not (d.withdrawn_at or d.left_at)}

    @property
    def next_number(self) -> int:
        return max((delivery.number for delivery in self.deliveries), default=0) + 1

    def replaced(self) -> dict[int, Delivery]:
        """For each replaced delivery's number, the one that took its place. It can be another table's."""
        successors: dict[int, Delivery] = {}
        latest: dict[str, Delivery] = {}
        # A run asks hundreds of times, and of thousands of names few recur.
        replacing = [name for d in self.deliveries if d.replaces for name in d.replaces]
        mentions = Counter([d.name for d in self.deliveries] + replacing)
        recurring = {name for name, count in mentions.items() if count > 1}
        for delivery in self.deliveries if recurring else ():
            if (
                (delivery.name in recurring or delivery.replaces)
                and delivery.mode != "upsert"
                and self._stands(delivery)
            ):
                for name in (delivery.name, *delivery.replaces):
                    if earlier := latest.pop(name, None):
                        successors[earlier.number] = delivery
                latest[delivery.name] = delivery
        return successors

    def counting(self, table: str) -> list[Delivery]:
        """Those whose rows the table holds, in the order in which they overrule each other."""
        replaced = self.replaced()
        found = [delivery for delivery in self.standing(table) if delivery.number not in replaced]
        snapshots = [delivery.snapshot for delivery in found]
        last = next(filter(None, reversed(snapshots)), None)
        return found[snapshots.index(last) :] if last else found

    def current(self) -> list[Delivery]:
        tables = sorted({delivery.table for delivery in self.deliveries})
        return sorted((d for table in tables for d in self.counting(table)), key=lambda d: d.number)

    def remembered(self, table: str) -> list[Delivery]:
        """Those that history and lacking columns draw on. In format 1, a replacement was always a correction."""
        replaced = self.replaced()
        return [d for d in self.standing(table) if d.number not in replaced or replaced[d.number].format > 1]

    def known_stamp(self, name: str, rules: str) -> str | None:
        """The stamp that would show, without reading the file, that the lake has dealt with it."""
        seen = self.files.get(name)
        return seen.stamp if seen and (not seen.left_alone or seen.rules == rules) else None

    def forget_files(self, hashes: set[str]) -> None:
        """Have the next run look again at the files with this content."""
        self.files = {name: seen for name, seen in self.files.items() if hashes.isdisjoint(seen.hashes.values())}

    @property
    def left_alone(self) -> list[str]:
        return sorted(f"{name}: {why}" for seen in self.files.values() for name, why in seen.left_alone.items())


def in_order(deliveries: Iterable[Delivery]) -> list[Delivery]:
    """By arrival, except that one with a date goes before those of its table with a later date."""
    places: list[tuple[int, date, int, Delivery]] = []
    on_time: dict[str, list[tuple[date, int]]] = defaultdict(list)
    for n, new in enumerate(sorted(deliveries, key=lambda d: (d.batch, d.dated or date.min, d.number))):
        place, earlier = n, on_time[new.table]
        if new.dated and earlier and new.dated < earlier[-1][0]:
            _, place = earlier[bisect_right(earlier, (new.dated, n))]
        elif new.dated:
            earlier.append((new.dated, n))
        places.append((place, new.dated or date.min, n, new))
    return [place[-1] for place in sorted(places)]
