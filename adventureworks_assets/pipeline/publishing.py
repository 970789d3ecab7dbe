"""The last steps: the warehouse, once every table is current, and what is made from it."""

from collections.abc import Callable
from datetime import UTC, datetime

from adventureworks_assets.lake.records import Publication, PublishedTable, Served
from adventureworks_assets.pipeline.planning import WAREHOUSE, Planner, stored_keys
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.quarantine import QUARANTINE
from adventureworks_assets.serving.views import sql_type
from adventureworks_assets.serving.warehouse import MART_ROWS, publish_warehouse


def publish(run: Run) -> tuple[Publication, Check]:
    """For a lake in which no table is stale."""
    planner = run.planner()
    fingerprint = planner.warehouse_fingerprint()
    if planner.shows(WAREHOUSE, fingerprint) and not run.options.full:
        return run.lake.publication(), Check.of("complete", [], "Unchanged since it was checked.")
    publication = Publication(
        fingerprint=fingerprint,
        published_at=datetime.now(UTC),
        generated=run.lake.ledger.generated,
        tables=_tables(run, planner),
    )
    marts = [t.key for t in planner.catalog.gold if t.is_mart and publication.tables[t.key].build.rows <= MART_ROWS]
    return publication, publish_warehouse(run.lake, publication, {key: run.table_frame(key) for key in marts})


def republish(run: Run) -> None:
    """After upkeep has rewritten files: point the warehouse at them, if no table is stale."""
    if not run.planner().tables_plan().stale:
        publish(run)


def _tables(run: Run, planner: Planner) -> dict[str, PublishedTable]:
    tables = {}
    for table in planner.catalog.tables:
        for key in stored_keys(table):
            contract, snapshot = (run.contract(table) if key == table.key else QUARANTINE, run.lake.tables.get(key))
            assert snapshot and snapshot.build
            types = {column.name: column.type.simpleString() for column in contract.columns}
            tables[key] = PublishedTable(
                version=snapshot.version,
                build=snapshot.build,
                columns={name: sql_type(kind) for name, kind in types.items()},
                key=contract.key,
                references=contract.references,
                description=contract.grain,
                column_descriptions={column.name: column.description for column in contract.columns},
                year_column=snapshot.year_column,
                files=snapshot.files,
            )
    return tables


def serve(run: Run, key: str, make: Callable[[Publication], Check]) -> Check:
    """Make one output of the published warehouse, unless it already shows that one."""
    publication = run.lake.publication()
    fingerprint = run.planner().output_fingerprints()[key]
    if not run.options.full and run.planner().shows(key, fingerprint):
        return Check.of("reconciled", [], "Unchanged since it was checked.")
    check = make(publication)
    served = run.lake.load(Served)
    served.outputs[key] = fingerprint
    run.lake.save(served)
    return check
