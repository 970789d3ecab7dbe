"""The last steps: the warehouse, once every table is current, and what is made from it."""

import json
from collections.abc import Callable
from datetime import UTC, datetime

import dagster as dg
from pyspark.sql.types import StructType

from adventureworks_assets.build.auditing import stored
from adventureworks_assets.build.fingerprints import (
    DASHBOARD,
    WAREHOUSE,
    output_fingerprints,
    serving_version,
    stored_keys,
    warehouse_fingerprint,
)
from adventureworks_assets.build.planning import load_project, preview
from adventureworks_assets.build.selection import is_published, is_served
from adventureworks_assets.digest import digest
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import DELETED, SUPERSEDED, Failures, Publication, PublishedTable, Served, tally
from adventureworks_assets.project import Project
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.quarantine import QUARANTINE
from adventureworks_assets.serving.views import NESTED, sql_type
from adventureworks_assets.serving.warehouse import check_warehouse, publish_warehouse

_MART_ROWS = 1_000_000
"""A larger mart is a view like the facts, so that publishing costs the same at any size."""


def publish(lake: Lake, project: Project, again: bool, instance: dg.DagsterInstance | None = None) -> Check:
    """For a lake in which no table is stale."""
    if is_published(lake, project) and not again:
        return check_warehouse(lake, lake.publication())
    tables = _tables(lake, project)
    marts = [t.key for t in project.tables if t.is_mart and _fits_in_the_file(tables[t.key])]
    publication = Publication(
        fingerprint=warehouse_fingerprint(lake, project),
        lineage=_lineage(lake, project, tables, marts),
        published_at=datetime.now(UTC),
        generated=lake.ledger.generated,
        tables=tables,
    )
    check = publish_warehouse(lake, publication, marts, again, instance)
    lake.report(f"built {WAREHOUSE}")
    return check


def republish(lake: Lake) -> None:
    """After upkeep has rewritten files: point the warehouse at them, if no table is stale and nothing failed."""
    project = load_project(lake)
    settled = all(delivery.state == "published" for delivery in lake.ledger.standing())
    if settled and not lake.load(Failures).by_asset and not preview(lake, project).work:
        publish(lake, project, again=False)


def _fits_in_the_file(mart: PublishedTable) -> bool:
    # Only a view keeps the type of a nested column.
    return mart.build.rows <= _MART_ROWS and NESTED not in mart.columns.values()


def _lineage(lake: Lake, project: Project, tables: dict[str, PublishedTable], marts: list[str]) -> str:
    """A DuckDB file keeps traces of deleted rows, so whatever takes a row away has to change this."""
    ledger, counts = lake.ledger, [tally(table.build.partitions, "counts") for table in tables.values()]
    return digest(
        (serving_version(project), lake.settings.home, [project.code_version(table) for table in project.tables]),
        (marts, {key: table.model_dump(exclude={"version", "build", "files"}) for key, table in tables.items()}),
        sorted(delivery.number for delivery in set(ledger.deliveries) - set(ledger.current())),
        [(own[DELETED], own[SUPERSEDED]) for own in counts],
    )


def _tables(lake: Lake, project: Project) -> dict[str, PublishedTable]:
    tables = {}
    for table in project.tables:
        own = project.contract(table, lake.ledger) if table.layer == "silver" else table.contract
        for key in stored_keys(table):
            contract, snapshot = own if key == table.key else QUARANTINE, stored(lake, key)
            assert snapshot.build
            fields = StructType.fromJson(json.loads(snapshot.schema_json))
            tables[key] = PublishedTable(
                version=snapshot.version,
                build=snapshot.build,
                columns={field.name: sql_type(field.dataType.simpleString()) for field in fields},
                key=contract.key if contract else [],
                references=contract.references if contract else {},
                description=contract.grain if contract else "",
                column_descriptions={c.name: c.description for c in contract.columns} if contract else {},
                year_column=snapshot.year_column,
                files=snapshot.files,
            )
    return tables


def serve(lake: Lake, project: Project, key: str, make: Callable[[Publication], Check], again: bool) -> Check:
    """Make one output of the published warehouse, unless it already shows that one."""
    publication = lake.publication()
    fingerprint = output_fingerprints(project, publication)[key]
    if not again and is_served(lake, key, fingerprint):
        return Check.of("reconciled", [], "Unchanged since it was checked.")
    check = make(publication)
    if key == DASHBOARD:
        lake.inspector.seal(lake.dashboard_path)
    served = lake.load(Served)
    served.outputs[key] = fingerprint
    lake.save(served)
    lake.report(f"built {key}")
    return check
