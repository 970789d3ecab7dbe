"""A step's checked files, ready to commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.delta import Staged
from adventureworks_assets.lake.records import Build, Slice
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.quality.audit import conform, pandera_problems
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.findings import Finding, require


@dataclass
class Draft:
    """What a step hands to the IO manager. With nothing staged, the table is already current."""

    findings: list[Finding]
    scope: Scope | None = None
    staged: dict[str, tuple[Staged, dict[int, Slice]]] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    afterwards: Callable[[], None] = lambda: None

    @classmethod
    def unchanged(cls, run: Run, table: Table) -> "Draft":
        build = run.lake.tables.build(table.key)
        return cls(build.findings if build else [])

    def publish(self, run: Run) -> None:
        for key in list(self.staged):
            assert self.scope
            staged, slices = self.staged.pop(key)
            before = run.lake.tables.get(key)
            stored = before.build.slices if before and before.build else {}
            kept = {part: stored[part] for part in stored if part in self.scope.kept}
            build = Build(
                slices=kept | slices,
                run_id=run.run_id,
                built_at=datetime.now(UTC),
                sources=self.sources,
                findings=[] if key.startswith("quarantine/") else self.findings,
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
        require([Finding.of("schema", pandera_problems(table.key, frame, contract.remainder))])
        # A row that the transformation put in another year must not be filed under this one.
        own = part.inside(frame, table.year_column)
        files += run.engine.stage(own, contract.struct, table.year_column, part.only_year).files
    staged = Staged(contract.struct.json(), table.year_column, files)
    return staged, run.engine.read(staged.by_year, contract.struct, table.year_column)
