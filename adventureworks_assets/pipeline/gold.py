"""The gold step: transform, write and audit."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.digest import digest
from adventureworks_assets.lake.records import Partition, tally
from adventureworks_assets.phrases import counted
from adventureworks_assets.pipeline.draft import Draft, stage
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.quality.audit import audit
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.quality.contract import Contract


def gold_checks(table: Table) -> dict[str, str]:
    """The checks that apply to the table, with their descriptions."""
    assert table.contract
    contract = table.contract
    checks = [
        ("schema", True, "The columns, types and rules of the table's pandera model hold."),
        ("keys", contract.key, "The key is unique."),
        ("foreign_keys", contract.references, "Every foreign key has its row."),
        ("known_members", contract.references, "Warns of rows kept under an unknown member (key -1)."),
        ("reconciled", table.expected_totals or _sums(contract), "The totals equal those of the inputs."),
        ("safe_change", table.guard, "No change that may be a mistake is waiting to be accepted."),
    ]
    return {name: description for name, applies, description in checks if applies}


def build_gold(run: Run, table: Table, whole_inputs: dict[str, DataFrame], years: list[int]) -> Draft:
    scope, contract, catalog = Scope.of(run, table, years), run.contract(table), run.planner().catalog
    if not scope.rebuilt:
        return Draft.unchanged(run, table)

    def inputs_of(part: Scope) -> dict[str, DataFrame]:
        return {
            name: run.engine.for_grouping(part.inside(frame, year_column), year_column)
            if (year_column := table.year_column and catalog[name].year_column)
            else frame
            for name, frame in whole_inputs.items()
        }

    inputs = inputs_of(scope)
    checks = [run.review(table, table.guard(_published(run, table, scope), **inputs))] if table.guard else []
    require(checks)
    awaited = any(not catalog[name].contract and not run.lake.ledger.current(name) for name in inputs)
    # Before an extra table's first file, its columns are unknown and what follows from it is empty.
    results = [
        (part, run.engine.empty(contract.struct) if awaited else table(**inputs_of(part)))
        for part in scope.batches(_input_rows(run, table), run.engine.batch_rows)
    ]
    with ThreadPoolExecutor(1) as pool:
        expecting = pool.submit(lambda: {} if awaited else _expected_totals(run, table, inputs, scope))
        staged, frame = stage(run, table, contract, results)
    expected = expecting.result()
    dimensions = {
        column: whole_inputs[name].select(run.contract(catalog[name]).key)
        for column, name in contract.references.items()
    }
    audited = audit(table.key, frame, contract, table.year_column, dimensions, tuple(expected.keys() - {"rows"}))
    partitions = {part: Partition(fingerprint=fingerprint) for part, fingerprint in scope.rebuilt.items()}
    for year, rows in audited.rows.items():
        part = partitions[scope.slice_of(year)]
        part.rows += rows
        part.unknown = {column: part.unknown.get(column, 0) + n for column, n in audited.unknown[year].items()}
    unknown = [
        f"{table.key}: {counted(rows, 'row')} kept under -1: {column} is not in {contract.references[column]}"
        for column, rows in tally(scope.kept | partitions, "unknown").items()
    ]
    checks += [audited.schema, audited.keys, audited.foreign_keys, audited.reconciled(expected)]
    checks.append(Check.of("known_members", unknown, blocks=False))
    checks = [check for check in checks if check.name in gold_checks(table)]
    require(checks)
    sources = [
        name for source in catalog.inputs(table) if (b := run.lake.tables.build(source.key)) for name in b.sources
    ]
    return Draft(checks, scope, {table.key: (staged, partitions)}, sorted(set(sources)), lambda: _use_up(run, table))


def _input_rows(run: Run, table: Table) -> Counter[int]:
    builds = [run.lake.tables.build(source.key) for source in run.planner().catalog.inputs(table) if source.year_column]
    return sum((Counter({year: part.rows for year, part in b.partitions.items()}) for b in builds if b), Counter())


def _published(run: Run, table: Table, scope: Scope) -> DataFrame:
    if run.lake.tables.get(table.key) is None:
        return run.engine.empty(run.contract(table).struct)
    return scope.inside(run.table_frame(table.key), table.year_column)


def _use_up(run: Run, table: Table) -> None:
    """An accepted restatement is made once. If the same one comes again, it is asked about again."""
    accepted = run.lake.ledger.accepted
    for token in [token for token in accepted if token.startswith(f"{table.key}: restatement: ")]:
        accepted[f"done in run {run.run_id}: {token}"] = accepted.pop(token)
    run.lake.save_ledger()


def _sums(contract: Contract) -> dict[str, tuple[str, str]]:
    """For each column that declares it, the input and column that it is the sum of."""
    declared = {column.name: column.metadata.get("sum_of", "").partition(".") for column in contract.columns}
    return {name: (source, column) for name, (source, _, column) in declared.items() if source}


def _expected_totals(run: Run, table: Table, inputs: dict[str, DataFrame], scope: Scope) -> dict[str, Any]:
    catalog, sums = run.planner().catalog, _sums(run.contract(table))
    totals = table.expected_totals(**inputs).collect()[0].asDict() if table.expected_totals else {}
    for name in sorted({source for source, _ in sums.values()}):
        frame, source = inputs[name], catalog[name]
        if table.year_column and source.dated_by and not source.year_column:
            frame = scope.inside(frame.withColumn("_year", F.year(source.dated_by)), "_year")
        columns = {own: column for own, (summed, column) in sums.items() if summed == name}
        snapshot, part = run.lake.tables.get(source.key), [table.year_column, sorted(scope.rebuilt), scope.other_years]
        question = digest(source.key, snapshot and snapshot.files, part, columns)
        if question not in run.sums:
            added = frame.agg(*[F.sum(column).alias(own) for own, column in columns.items()])
            run.sums[question] = added.collect()[0].asDict()
        totals |= run.sums[question]
    return totals
