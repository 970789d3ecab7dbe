"""What the UI shows about an asset: schemas, lineage, files, counts and a preview."""

from dataclasses import asdict
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.lake.delta import Snapshot, rows_in
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import REST, tally
from adventureworks_assets.project import Project
from adventureworks_assets.quality.contract import Contract

_PREVIEW_ROWS = 5
_FILES_SHOWN = 100
_FILE_FIELDS = {"name", "origin", "mode", "sha256", "bytes", "seconds", "bytes_per_second", "run_id"}


def column_schema(contract: Contract, delivered: bool = False) -> dict[str, Any]:
    """As `delivered`, a table has no added column and keeps no rule yet."""
    columns = [
        dg.TableColumn(
            column.name,
            column.type.simpleString(),
            column.description or None,
            dg.TableColumnConstraints(delivered or column.nullable, not delivered and contract.key == [column.name]),
        )
        for column in (contract.source_columns if delivered else contract.columns)
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def column_lineage(table: Table, project: Project) -> dict[str, Any]:
    if not (table.contract and table.layer == "gold"):
        return {}
    contracts = {name: contract for name in table.inputs if (contract := project[name].contract)}
    lineage = {}
    for column in table.contract.columns:
        namesakes = [f"{name}.{column.name}" for name, contract in contracts.items() if column.name in contract.names]
        sources = [source.partition(".") for source in column.metadata.get("sources", namesakes)]
        lineage[column.name] = [dg.TableColumnDep(project.asset_key(name), own) for name, _, own in sources]
    return {"dagster/column_lineage": dg.TableColumnLineage({name: deps for name, deps in lineage.items() if deps})}


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    """A table value, not Markdown, so that a cell's text stays text."""
    records = [
        dg.TableRecord({name: None if cell is None else str(cell) for name, cell in row.items()}) for row in rows
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in rows[0]]))


def delivery_metadata(deliveries: list[Delivery], year: int | None = None) -> dict[str, Any]:
    """Of all deliveries, or of those with rows in one year."""
    own = [delivery for delivery in deliveries if year is None or year in delivery.reading.years]
    rows = sum(delivery.reading.rows if year is None else delivery.reading.years[year] for delivery in own)
    metadata: dict[str, Any] = {"dagster/row_count": rows, "file_count": len(own)}
    if year is not None:
        metadata["dagster/partition_row_count"] = rows
    if own:
        metadata["files"] = _table([_file(delivery) for delivery in own[-_FILES_SHOWN:]])
    return metadata


def _file(delivery: Delivery) -> dict[str, Any]:
    read = {"rows": delivery.reading.rows, "extra_columns": ", ".join(delivery.reading.extra_columns)}
    return delivery.model_dump(include=_FILE_FIELDS) | read


def stored_metadata(lake: Lake, plan: Plan, table: Table, snapshot: Snapshot) -> dict[str, Any]:
    metadata: dict[str, Any] = {"dagster/uri": lake.store.url(snapshot.key), "delta_version": snapshot.version}
    if lake.ledger.generated:
        metadata["data"] = "generated sample"
    if difference := plan.differences.get(snapshot.key):
        # Each year's materialization carries these too.
        span = "_in_all_years" if snapshot.year_column else ""
        metadata |= {f"rows_{what}{span}": rows for what, rows in asdict(difference).items()}
    if not table.contract and snapshot.key == table.key:
        metadata |= column_schema(Contract.of_frame(table.key, lake.engine.table(snapshot)))
    if snapshot.year_column:
        return metadata | {"rows_in_all_years": snapshot.rows}
    counts = tally(snapshot.build.partitions, "counts") if snapshot.build else {}
    return metadata | _rows(lake, plan, table, snapshot, REST) | {f"rows_{what}": rows for what, rows in counts.items()}


def year_metadata(lake: Lake, plan: Plan, table: Table, snapshot: Snapshot, year: int) -> dict[str, Any]:
    metadata = _rows(lake, plan, table, snapshot, year)
    metadata["dagster/partition_row_count"] = rows = metadata.pop("dagster/row_count")
    # The overview shows the latest year's count as the asset's, and that year may be empty.
    metadata |= {"dagster/row_count": rows} if rows else {}
    if part := snapshot.build and snapshot.build.partitions.get(year):
        metadata |= {f"rows_{what}": count for what, count in part.counts.items() if count}
        metadata |= {name: f"{amount:,}" for name, amount in part.totals.items()}
    return metadata


def _rows(lake: Lake, plan: Plan, table: Table, snapshot: Snapshot, year: int) -> dict[str, Any]:
    files = [file for file in snapshot.data_files if file.year == year]
    count: dict[str, Any] = {"dagster/row_count": rows_in(files)}
    # Without a contract, nothing says which columns are personal.
    if not (files and table.contract):
        return count
    with lake.store.open(files[0].key) as content:
        file = pq.ParquetFile(content, buffer_size=1 << 16, pre_buffer=False)
        shown = [name for name in file.schema_arrow.names if name not in plan.project.personal_columns]
        rows = next(file.iter_batches(_PREVIEW_ROWS, columns=shown, use_threads=False)).to_pylist()
    return count | ({"preview": _table(rows)} if shown else {})
