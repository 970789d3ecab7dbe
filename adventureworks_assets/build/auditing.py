"""A table's checks, on files that are not published yet or on those that are."""

from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import DataFile, Snapshot
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import (
    ADDED_UP,
    DELETED,
    DUPLICATE,
    LOADED,
    QUARANTINED,
    READ,
    SUPERSEDED,
    Partition,
    tally,
)
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.audit import Auditor, Figures, measure, reconciled
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.contract import Contract

_OUTCOMES = LOADED, DUPLICATE, SUPERSEDED, DELETED, QUARANTINED
_DESCRIPTIONS = {
    "schema": "The columns, types and rules of the table's pandera model hold.",
    "keys": "The key is unique, across all years.",
    "foreign_keys": "Every foreign key has its row.",
    "known_members": "Warns of rows kept under an unknown member (key -1).",
    "reconciled": "The totals equal those of the inputs.",
    "row_accounting": f"Rows read = {' + '.join(_OUTCOMES)}.",
    "quarantine": "Warns of rows set aside and values left empty; blocks past the limit for a file.",
    "superseded": "Warns of rows that a later file overruled.",
    "safe_change": "No change that may be a mistake is waiting for an answer.",
}
WARNINGS = "known_members", "superseded"


def checks_of(table: Table) -> dict[str, str]:
    """The names of the checks that apply to a table, with their descriptions."""
    contract, names = table.contract, ["schema"]
    names += ["keys"] * bool(table.from_files or table.history_of or (contract and contract.key))
    names += ["foreign_keys", "known_members"] * bool(contract and contract.references and not table.history_of)
    names += ["reconciled"] * bool(table.expected_totals or (contract and contract.sums))
    names += ["row_accounting", "quarantine", "superseded", "safe_change"] * table.from_files
    return {name: _DESCRIPTIONS[name] for name in names}


def stored(lake: Lake, key: str) -> Snapshot:
    if (snapshot := lake.tables.get(key)) is None:
        raise Refusal(f"{key} has not been built yet. Materialize it first.")
    return snapshot


def rows_by_year(files: list[DataFile]) -> Counter[int]:
    return sum((Counter({file.year: file.rows}) for file in files), Counter())


def audit(
    lake: Lake,
    plan: Plan,
    table: Table,
    contract: Contract,
    frame: DataFrame,
    files: list[DataFile],
    expected: Mapping[str, Any],
) -> tuple[dict[int, Figures], list[Check]]:
    """Of a frame on these files."""
    rows = rows_by_year(files)
    project, summed = plan.project, sorted(expected.keys() - {"rows"})
    referred = {} if table.history_of else {column: project[name] for column, name in contract.references.items()}
    dimensions = {
        column: (frame if other == table else lake.engine.table(stored(lake, other.key))).select(
            *project.contract(other, lake.ledger).key
        )
        for column, other in referred.items()
    }
    auditor = Auditor(table.key, contract, table.year_column, project.personal_columns, plan.unique_keys)
    with ThreadPoolExecutor(1) as pool:
        checking = pool.submit(auditor.audit, frame, sum(rows.values()), dimensions)
        figures = {year: Figures(count, {}, {}) for year, count in rows.items()}
        if rows and (summed or dimensions):
            figures = measure(frame, contract, table.year_column, summed)
    return figures, [*checking.result(), reconciled(table.key, figures.values(), expected)]


def known_members(table: Table, contract: Contract, partitions: dict[int, Partition]) -> Check:
    unknown = tally(partitions, "unknown")
    lines = [
        f"{table.key}: {counted(rows, 'row')} kept under -1: {column} is not in {contract.references[column]}"
        for column, rows in unknown.items()
    ]
    check = Check.of("known_members", lines, "Every row has a known member.", blocks=False)
    return check.comparing(**{f"rows with an unknown {column}": unknown[column] for column in contract.references})


def row_accounting(table: Table, partitions: dict[int, Partition], built: Collection[int]) -> Check:
    """Each number has its own source: the reader, the written files, and the judging."""

    def equation(counts: Mapping[str, int]) -> str:
        return f"{counts.get(READ, 0):,} read = " + " + ".join(f"{counts.get(end, 0):,} {end}" for end in _OUTCOMES)

    for part in partitions.values():
        part.counts[LOADED] = part.rows + part.counts.get(ADDED_UP, 0)
    problems = [
        f"{table.key}{f' {year}' * bool(year)}: it is not true that {equation(part.counts)}"
        for year, part in partitions.items()
        if year in built and part.counts.get(READ, 0) != sum(part.counts.get(end, 0) for end in _OUTCOMES)
    ]
    counts = tally(partitions, "counts")
    return Check.of("row_accounting", problems, equation(counts)).comparing(
        **{n: counts[n] for n in (READ, *_OUTCOMES)}
    )
