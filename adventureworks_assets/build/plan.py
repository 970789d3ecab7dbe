"""The plan of one run: for each table and year, whether to skip, append or replace."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.fingerprints import Fingerprints
from adventureworks_assets.ingest.changes import Wait
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.scan import Scan
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.records import REST
from adventureworks_assets.project import Project
from adventureworks_assets.quality.uniqueness import UniqueKeys

LARGEST_APPEND = 0.1
"""Of a table's rows. Replacing years is cheaper for more than that."""


@dataclass(frozen=True)
class Options:
    """What a run is asked to do."""

    full: bool = False
    accept: bool = False
    effective: date | None = None
    settled_only: bool = False
    """Leave files that may still be growing for a later run."""
    offline: bool = False
    """Work from bronze, without a look at the source."""
    rebuild: bool = False
    """Build what is selected, also where it is current."""
    assets: Collection[str] | None = None
    """The keys of the selected assets; by default, whatever is stale."""
    years: Collection[int] | None = None

    def selects(self, key: str) -> bool:
        return self.assets is None or key in self.assets


@dataclass(frozen=True)
class Work:
    """What is to be done to one table."""

    fingerprints: Fingerprints
    """Of the partitions to build."""
    appends: bool = False
    """Take in only the rows that changed. Otherwise those partitions are replaced."""


@dataclass(frozen=True)
class RowChange:
    """What some keys gave a table before an append, and what they give it now."""

    before: DataFrame | None
    """None if they are all new."""
    after: DataFrame
    keys: Keys


@dataclass(frozen=True)
class Difference:
    added: int = 0
    changed: int = 0
    removed: int = 0


@dataclass
class Plan:
    project: Project
    options: Options
    scan: Scan
    delivered: Delivered
    waits: dict[str, list[Wait]] = field(default_factory=dict)
    work: dict[str, Work] = field(default_factory=dict)
    """By asset key. A table that is not here is skipped."""
    fingerprints: dict[str, Fingerprints] = field(default_factory=dict)
    """By name, of each table once this run is done."""
    assets: dict[str, set[int]] = field(default_factory=dict)
    """The assets that a run has to select, with their years."""
    left: dict[str, set[int]] = field(default_factory=dict)
    """The tables that are still stale after this run, with their years."""
    empty_years: set[int] = field(default_factory=set)
    """Those in which no delivery has a row."""
    repairs: list[str] = field(default_factory=list)
    """What is damaged, in words."""
    damaged: dict[str, set[int]] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """The fingerprints of the user's assets and checks that store nothing."""
    # Filled in as the run goes.
    earlier: dict[str, Snapshot] = field(default_factory=dict)
    """The version that each table had before, if that was whole."""
    row_changes: dict[str, RowChange] = field(default_factory=dict)
    shares: dict[str, RowChange] = field(default_factory=dict)
    differences: dict[str, Difference] = field(default_factory=dict)
    sums: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What an input adds up to; all its marts are held to the same."""
    unique_keys: UniqueKeys = field(default_factory=UniqueKeys)
    blamed: set[int] = field(default_factory=set)
    """The numbers of the deliveries that made a step fail."""

    def work_for(self, table: Table) -> Work | None:
        """None also once it is done, so that a retried step does not append twice."""
        return None if table.key in self.differences else self.work.get(table.key)

    def still_to_build(self) -> dict[str, set[int]]:
        undone = {key: set(work.fingerprints) for key, work in self.work.items() if key not in self.differences}
        return self.left | undone | {self.project[name].key: set() for name in self.waits}

    @property
    def years(self) -> list[int]:
        return sorted(set().union(*self.assets.values()) - {REST})


def listed(assets: dict[str, set[int]]) -> list[str]:
    def spans(years: set[int]) -> str:
        firsts, lasts = (sorted(year for year in years if year + step not in years) for step in (-1, 1))
        return ", ".join(f"{a} to {b}" if b > a else str(a) for a, b in zip(firsts, lasts, strict=True))

    spanned = {key: spans(years - {REST}) for key, years in assets.items() if not key.startswith("quarantine/")}
    return [f"{key} ({years})" if years else key for key, years in spanned.items()]
