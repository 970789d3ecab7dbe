"""What the lake remembers of builds, publications and failures."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel

from adventureworks_assets.quality.checks import Check

REST = 0
"""The slice with all rows outside the delivered years; in a table without years, the whole table."""
SOURCE = "source"


class Partition(BaseModel):
    fingerprint: str
    """Of the code and the inputs that it was built from."""
    rows: int = 0
    counts: dict[str, int] = {}
    reasons: dict[str, int] = {}
    quarantined_by_delivery: dict[int, int] = {}
    overruled: list[str] = []
    """Examples of which file overrules which."""
    unknown: dict[str, int] = {}


class Build(BaseModel):
    """Travels in each Delta commit, so that a table and its record cannot part."""

    partitions: dict[int, Partition]
    run_id: str
    built_at: datetime
    sources: list[str] = []
    checks: list[Check] = []
    held_for: str | None = None
    """After a restore: the inputs under which this version stays."""

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.partitions.values())

    @property
    def fingerprints(self) -> dict[int, str]:
        return {year: part.fingerprint for year, part in self.partitions.items()}


def tally(partitions: dict[int, Partition], field: str) -> Counter:
    return sum((Counter(getattr(part, field)) for part in partitions.values()), Counter())


def set_aside_by_reason(partitions: dict[int, Partition]) -> list[tuple[str, int]]:
    """The commonest first."""
    return sorted(tally(partitions, "reasons").items(), key=lambda pair: (-pair[1], pair[0]))


class PublishedTable(BaseModel):
    version: int
    build: Build
    columns: dict[str, str]
    """Each column's SQL type."""
    key: list[str]
    references: dict[str, str]
    description: str = ""
    column_descriptions: dict[str, str] = {}
    year_column: str | None
    files: dict[int, list[str]]


class Publication(BaseModel):
    fingerprint: str
    published_at: datetime
    generated: bool
    tables: dict[str, PublishedTable]

    @property
    def files(self) -> set[str]:
        return {key for table in self.tables.values() for keys in table.files.values() for key in keys}

    @property
    def checks(self) -> list[Check]:
        return [check for table in self.tables.values() for check in table.build.checks]

    @property
    def warnings(self) -> list[str]:
        return [line for check in self.checks if not check.passed for line in check.message.splitlines()]


class Served(BaseModel):
    warehouse: Publication | None = None
    unconfirmed: list[Publication] = []
    """Noted before the warehouse file is swapped, so that vacuum spares them even after a kill."""
    outputs: dict[str, str] = {}
    """For what follows from the warehouse, the fingerprint that it shows."""


class Failure(BaseModel):
    message: str
    at: datetime
    needs_a_person: bool


class Failures(BaseModel):
    by_asset: dict[str, Failure] = {}
    """Under SOURCE, a failure to list the source."""


class Links(BaseModel):
    by_name: dict[str, tuple[str, str]] = {}
    """Each linked table's format and location."""
