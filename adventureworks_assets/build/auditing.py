"""A table's checks, on files that are not published yet or on those that are."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.gold import awaits_a_file, inputs_for
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.engine import in_partitions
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
    names += ["reconciled"] * bool(table.expected_totals or (contract and _sums(contract)))
    names += ["row_accounting", "quarantine", "superseded", "safe_change"] * table.from_files
    return {name: _DESCRIPTIONS[name] for name in names}


def stored(lake: Lake, key: str) -> Snapshot:
    if (snapshot := lake.tables.get(key)) is None:
        raise Refusal(f"{key} has not been built yet. Materialize it first.")
    return snapshot


def _sums(contract: Contract) -> dict[str, tuple[str, str]]:
    """For each column that declares it, the input and column that it is the sum of."""
    declared = {column.name: column.metadata.get("sum_of", "").partition(".") for column in contract.columns}
    return {name: (source, column) for name, (source, _, column) in declared.items() if source}


def expected_totals(
    lake: Lake, plan: Plan, table: Table, partitions: Collection[int], given: Mapping[str, DataFrame] | None = None
) -> dict[str, Any]:
    """What these partitions must add up to; or what the rows must that were made from the `given` inputs."""
    if "reconciled" not in checks_of(table) or awaits_a_file(lake, plan, table) or not table.contract:
        return {}
    whole = {name: lake.engine.table(stored(lake, plan.project[name].key)) for name in table.inputs}
    inputs, sums = given or inputs_for(lake, plan, table, whole, partitions, 0), _sums(table.contract)
    totals = table.expected_totals(**inputs).collect()[0].asDict() if table.expected_totals else {}
    for name in sorted({source for source, _ in sums.values()}):
        frame, source, build = inputs[name], plan.project[name], lake.tables.build(plan.project[name].key)
        columns = {own: column for own, (summed, column) in sums.items() if summed == name}
        aligned = bool(source.year_column) or not table.year_column
        parts = (
            [own for p, own in build.partitions.items() if own.rows and (p in partitions or not table.year_column)]
            if build
            else []
        )
        # What the input's commit recorded, which holds even if the engine were to miss a file.
        if aligned and not given and all(part.totals.keys() >= set(columns.values()) for part in parts):
            totals |= {own: sum(part.totals[column] for part in parts) for own, column in columns.items()}
            continue
        if not aligned and source.dated_by:
            frame = frame.where(in_partitions(F.year(source.dated_by), partitions, lake.settings.years))
        question = (
            source.key,
            str(build and build.built_at),
            str(sorted(partitions)),
            str(columns),
            bool(table.year_column),
        )
        if given or question not in plan.sums:
            plan.sums[question] = (
                frame.agg(*[F.sum(column).alias(own) for own, column in columns.items()]).collect()[0].asDict()
            )
        totals |= plan.sums[question]
    return totals


def audit(
    lake: Lake,
    plan: Plan,
    table: Table,
    contract: Contract,
    frame: DataFrame,
    rows: Mapping[int, int],
    expected: Mapping[str, Any],
) -> tuple[dict[int, Figures], list[Check]]:
    """`rows` are those that the frame's files hold, by year."""
    project, summed = plan.project, sorted(expected.keys() - {"rows"})
    referred = {} if table.history_of else {column: project[name] for column, name in contract.references.items()}
    dimensions = {
        column: (frame if other == table else lake.engine.table(stored(lake, other.key))).select(
            *project.contract(other, lake.ledger).key
        )
        for column, other in referred.items()
    }
    auditor = Auditor(table.key, contract, table.year_column, project.personal_columns)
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
