"""What the lake remembers of builds, publications and failures."""

from collections import Counter
from datetime import datetime
from decimal import Decimal

from pydantic import AliasChoices, BaseModel, Field

from adventureworks_assets.quality.checks import Check

REST = 0
"""The partition of all rows outside the lake's years; in a table without years, the whole table."""
READ, LOADED, DUPLICATE, SUPERSEDED, DELETED, QUARANTINED = (
    "read loaded duplicate superseded deleted quarantined".split()
)
RESOLVED = "resolved"
"""Of the quarantined rows, those whose key a later delivery has loaded."""
ADDED_UP = "added_up"
"""Of the loaded rows, those that went into another row of their key."""


class Partition(BaseModel):
    fingerprint: str = ""
    """Of the code and the inputs that it was built from."""
    rows: int = 0
    totals: dict[str, Decimal] = {}
    unknown: dict[str, int] = {}
    """For each foreign key, the rows that point at the unknown member."""
    counts: dict[str, int] = Field(default={}, validation_alias=AliasChoices("counts", "fates"))
    """In silver, what became of the rows that were read."""
    reasons: dict[str, int] = {}
    """Why rows are in quarantine, of those that no later delivery has resolved."""
    nulled: dict[str, int] = {}
    """Why values of optional columns were left out."""
    overruled: list[str] = []
    """Examples of which file overrules which."""


class Build(BaseModel):
    """Travels in each Delta commit, so that a table and its record cannot part. The aliases are lake format 1's."""

    partitions: dict[int, Partition] = Field(validation_alias=AliasChoices("partitions", "slices"))
    run_id: str
    built_at: datetime
    sources: list[str] = []
    checks: list[Check] = Field(default=[], validation_alias=AliasChoices("checks", "findings"))
    ledger_serial: int = 0
    last_delivery: int = 0
    as_of: datetime | None = None
    """For a restored table, the moment whose deliveries it holds."""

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
    lineage: str = ""
    """Shared by publications between which rows were only added."""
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
    """The fingerprint that each asset without a table was last made from."""


class Verified(BaseModel):
    """Saves reading files again. Losing it costs only time."""

    stamps: dict[str, str] = {}
    """Of each derived file, when its checksum last held."""
    mirrored: dict[str, str] = {}
    checksums: dict[str, str] = {}
    """Of the warehouse and the dashboard, whose names cannot carry one."""


class Bundles(BaseModel):
    """Losing it costs only time."""

    by_copy: dict[str, tuple[str, int]] = {}
    """For each text copy that shares a folder, that folder and the number of copies in it."""


class UpToDate(BaseModel):
    state: str = ""
    """Of the code, the settings, the source and the lake, when a run last left nothing to do."""
    code_files: list[str] = []


class Alerted(BaseModel):
    failing: bool = False
    """The webhook has been told that the sensor fails."""


class Failure(BaseModel):
    message: str
    at: datetime
    needs_a_person: bool


class Failures(BaseModel):
    by_asset: dict[str, Failure] = {}
    unfinished: list[str] = []
    """The assets of runs that did not succeed. The UI shows them as failed until they are materialized again."""
    years: list[int] = []


class Links(BaseModel):
    by_name: dict[str, tuple[str, str]] = {}
    """Each linked table's format and location."""
