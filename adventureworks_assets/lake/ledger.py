"""The record of every delivery. With bronze, it is all that a lake needs to be rebuilt."""

import json
import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.layout import Reading

LAKE_FORMAT = 1
TEXT_CACHE = "_cache/text"


def bronze_path(table: str, sha256: str, name: str) -> str:
    file_name = re.sub(r"[^\w.-]+", "_", name.rpartition("/")[2], flags=re.ASCII)[-120:].lstrip("._")
    return f"bronze/{table}/{sha256[:16]}/{file_name or 'file'}"


class Delivery(BaseModel):
    number: int
    scan: int
    """Shared by the files that arrived together."""
    table: str
    name: str
    origin: str
    sha256: str
    bytes: int
    seconds: float
    bytes_per_second: int
    run_id: str = ""
    landed_at: datetime
    path: str
    reading: Reading
    adds: bool = False
    """Delivered in consume mode: it replaces nothing, and nothing replaces it."""
    admitted: bool = False
    """Silver has been built from it."""
    withdrawn_at: datetime | None = None

    @property
    def content(self) -> str:
        """Names the rows that the delivery gives, which depend on how it was read too."""
        return digest(self.sha256, self.reading.version, self.reading.renamed, self.reading.assumed)

    @property
    def text_folder(self) -> str:
        return f"{TEXT_CACHE}/{self.number}-{self.content}"


class Sighting(BaseModel):
    """What became of a file in the source, so that it is not read again while it stays the same."""

    stamp: str
    outcome: Literal["delivered", "copy", "withdrawn", "unrelated"]
    note: str = ""
    table: str | None = None
    sha256: str | None = None
    rules: str = ""
    """The matching rules under which this was decided."""


class Ledger(BaseModel):
    format: int = LAKE_FORMAT
    source: str | None = None
    base_url: str | None = None
    first_year: int | None = None
    """That with which sales were last built."""
    generated: bool = False
    deliveries: list[Delivery] = []
    sightings: dict[str, Sighting] = {}
    accepted: dict[str, str] = {}
    """Changes that a person accepted, with what they were told."""

    @classmethod
    def parse(cls, content: bytes) -> "Ledger":
        try:
            stored = json.loads(content)
            if stored["format"] > LAKE_FORMAT:
                raise Refusal(f"The lake has format {stored['format']}; this release reads {LAKE_FORMAT}. Upgrade.")
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise Refusal("The lake's _meta/ledger.json is damaged. Put back a copy of it.") from None

    def current(self, table: str | None = None) -> list[Delivery]:
        """The deliveries that count, oldest first."""
        standing = [d for d in self.deliveries if not d.withdrawn_at and table in (None, d.table)]
        latest = {(d.table, d.name): d.number for d in standing if not d.adds}
        return [d for d in standing if d.adds or latest[d.table, d.name] == d.number]

    def replacements(self, table: str | None = None) -> list[tuple[Delivery, Delivery]]:
        """Each file that silver was last built from, with its successor, while that awaits review."""
        built = {(d.table, d.name): d for d in self.deliveries if d.admitted and not d.adds and not d.withdrawn_at}
        waiting = (d for d in self.current(table) if not d.admitted and not d.adds)
        return [(built[d.table, d.name], d) for d in waiting if (d.table, d.name) in built]

    def in_use(self) -> list[Delivery]:
        return self.current() + [earlier for earlier, _ in self.replacements()]

    def record(self, deliveries: list[Delivery]) -> None:
        by_number = {delivery.number: delivery for delivery in [*self.deliveries, *deliveries]}
        self.deliveries = [by_number[number] for number in sorted(by_number)]
