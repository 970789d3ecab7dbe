"""What a table's step gives the IO manager where one frame does not say it all. Nothing in it is computed yet."""

from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame

from adventureworks_assets.build.plan import RowChange
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.records import Partition
from adventureworks_assets.quality.checks import Check


@dataclass(frozen=True)
class Accounting:
    """What became of the rows that were read, in each partition of a silver table."""

    partitions: dict[int, Partition]
    checks: list[Check]
    quarantine: DataFrame | None = None
    """All of it, not only what is new."""

    def of(self, partition: int) -> dict[str, Any]:
        return self.partitions[partition].model_dump(include={"counts", "reasons", "nulled", "overruled"})


@dataclass(frozen=True)
class Replace:
    """For each batch of partitions, their new rows."""

    frames: dict[frozenset[int], DataFrame]
    accounting: Accounting | None = None
    share: RowChange | None = None
    """Of a table of sums that was merged, what the touched groups add to it. These are not its whole rows."""


@dataclass(frozen=True)
class Append:
    """Rows to add, in place of any that have one of the keys."""

    frame: DataFrame
    keys: Keys
    are_new: bool
    """No stored row has one of the keys, so none is looked for."""
    accounting: Accounting | None = None
    change: RowChange | None = None
    """By default, the rows that leave and those that are added."""
    inputs: dict[str, DataFrame] = field(default_factory=dict)
    """The rows that they were made from, to reconcile them with."""
