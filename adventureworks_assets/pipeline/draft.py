"""A step's checked files, ready to commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.delta import Staged
from adventureworks_assets.lake.records import Build, Partition
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.quality.audit import conform, pandera_problems
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.quality.contract import Contract


@dataclass
class Draft:
    """What a step hands to the IO manager. With nothing staged, the table is already current."""

    checks: list[Check]
    scope: Scope | None = None
    staged: dict[str, tuple[Staged, dict[int, Partition]]] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    afterwards: Callable[[], None] = lambda: None

    @classmethod
    def unchanged(cls, run: Run, table: Table) -> "Draft":
        build = run.lake.tables.build(table.key)
        return cls(build.checks if build else [])

    def publish(self, run: Run) -> None:
        for key in list(self.staged):
            assert self.scope
            staged, partitions = self.staged.pop(key)
            before = run.lake.tables.get(key)
            stored = before.build.partitions if before and before.build else {}
            kept = {part: stored[part] for part in stored if part in self.scope.kept}
            build = Build(
                partitions=kept | partitions,
                run_id=run.run_id,
                built_at=datetime.now(UTC),
                sources=self.sources,
                checks=[] if key.startswith("quarantine/") else self.checks,
            )
            run.lake.tables.commit(key, staged, build, self.scope.kept_years(set(before.files if before else ())))
            if not self.staged:
                self.afterwards()


def stage(
    run: Run, table: Table, contract: Contract, batches: Sequence[tuple[Scope, DataFrame]]
) -> tuple[Staged, DataFrame]:
    """Write a transformation's results where no reader sees them, and read them back for the audit."""
    files = []
    for part, result in batches:
        frame = conform(result, contract)
        require([Check.of("schema", pandera_problems(table.key, frame, contract.remainder))])
        # A row that the transformation put in another year must not be filed under this one.
        own = part.inside(frame, table.year_column)
        files += run.engine.stage(own, contract.struct, table.year_column, part.only_year).files
    staged = Staged(contract.struct.json(), table.year_column, files)
    return staged, run.engine.read(staged.by_year, contract.struct, table.year_column)
