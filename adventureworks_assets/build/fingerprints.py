"""What each partition would be built from. It is current if it was built from just that.

Fingerprints follow from the ledger and the code alone, so a whole plan is known before anything is built.
"""

from collections.abc import Mapping
from pathlib import Path

from adventureworks_assets.assets.table import Table
from adventureworks_assets.digest import code_digest, digest
from adventureworks_assets.ingest.judging import drawn_on
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.lake.records import REST, Publication
from adventureworks_assets.project import Project

WAREHOUSE, DASHBOARD, POSTGRES = "gold/warehouse", "gold/dashboard", "gold/postgres"
Fingerprints = dict[int, str]


def partitions_of(table: Table, years: range) -> list[int]:
    return [REST, *years] if table.year_column else [REST]


def partition_of(table: Table, year: int, years: range) -> int:
    return year if table.year_column and year in years else REST


def stored_keys(table: Table) -> list[str]:
    return [f"quarantine/{table.name}", table.key] if table.from_files else [table.key]


def stored_fingerprints(lake: Lake, key: str) -> Fingerprints:
    build = lake.tables.build(key)
    return build.fingerprints if build else {}


def fingerprints(project: Project, ledger: Ledger, table: Table, inputs: Mapping[str, Fingerprints]) -> Fingerprints:
    """`inputs` holds those of the other tables, by name."""
    years = project.settings.years
    made_of: dict[int, list[object]] = {part: [] for part in partitions_of(table, years)}
    if table.from_files:
        _add_deliveries(made_of, project, ledger, table)
    if table.history_of:
        made_of[REST] += [
            (d.number, d.content, d.dated, d.holds_from, d.corrects) for d in ledger.remembered(table.history_of)
        ]
    for name in project.upstream(table):
        for part, own in made_of.items():
            yearly = table.year_column and project[name].year_column
            back = [year if year in years else REST for year in range(part - table.years_back, part + 1)]
            own.append([inputs[name].get(year) for year in back] if yearly else inputs[name])
    version = project.code_version(table)
    # The rest is whatever no year holds, so it changes with the years.
    bounds = (years.start, years.stop) if table.year_column else None
    return {part: digest(version, own, part or bounds) for part, own in made_of.items()}


def _add_deliveries(made_of: dict[int, list[object]], project: Project, ledger: Ledger, table: Table) -> None:
    contract, years = project.contract(table, ledger), project.settings.years
    counting = {delivery.number for delivery in ledger.counting(table.name)}
    for own in made_of.values():
        own.append((project.settings.max_bad_percent, contract.key))
    filled: set[int] = set()
    for d in drawn_on(ledger, table.name, contract):
        parts = {partition_of(table, year, years) for year in d.reading.years} or {REST}
        filled |= parts
        # A row that deletes need not say in which year.
        for part in filled if d.reading.deletions else parts:
            made_of[part].append((d.number, d.content, d.mode, d.number in counting))


def serving_version(project: Project) -> str:
    dashboard = project.domain.dashboard
    return code_digest(Path(__file__).parents[1] / "serving", *([dashboard.folder] if dashboard else []))


def warehouse_fingerprint(lake: Lake, project: Project) -> str:
    """Of the very files that its views would read, and where they are."""
    snapshots = [lake.tables.get(key) for table in project.tables for key in stored_keys(table)]
    contents = [each and (each.key, each.files, stored_fingerprints(lake, each.key)) for each in snapshots]
    return digest(serving_version(project), lake.settings.home, contents)


def output_fingerprints(project: Project, published: Publication | None) -> dict[str, str]:
    """Of what is made from the published figures, which compacting their files does not change."""
    settings = project.settings
    figures = digest(serving_version(project), published and [t.build.fingerprints for t in published.tables.values()])
    outputs = {DASHBOARD: figures} if project.domain.dashboard else {}
    if url := settings.postgres_url:
        outputs[POSTGRES] = digest(figures, url.get_secret_value(), settings.postgres_schema)
    return outputs
