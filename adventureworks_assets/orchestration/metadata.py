"""What the UI shows about an asset: schemas, lineage, files, counts and a preview."""

from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import tally
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.quality.contract import Contract

_PREVIEW_ROWS = 5
_FILES_SHOWN = 100


def column_schema(contract: Contract, as_text: bool = False) -> dict[str, Any]:
    columns = [
        dg.TableColumn(
            column.name,
            "string" if as_text else column.type.simpleString(),
            column.description or None,
            dg.TableColumnConstraints(nullable=as_text or column.nullable, unique=contract.key == [column.name]),
        )
        for column in (contract.source_columns if as_text else contract.columns)
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def column_lineage(table: Table, catalog: Catalog) -> dict[str, Any]:
    assert table.contract
    inputs, lineage = catalog.inputs(table), {}
    for column in table.contract.columns:
        namesakes = [f"{s.name}.{column.name}" for s in inputs if s.contract and column.name in s.contract.names]
        sources = [source.partition(".") for source in column.metadata.get("sources", namesakes)]
        lineage[column.name] = [dg.TableColumnDep(catalog[name].key.split("/"), own) for name, _, own in sources]
    return {"dagster/column_lineage": dg.TableColumnLineage({name: deps for name, deps in lineage.items() if deps})}


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    """A table value, not Markdown, so that a cell's text stays text."""
    records = [
        dg.TableRecord({name: None if cell is None else str(cell) for name, cell in row.items()}) for row in rows
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in rows[0]]))


def delivery_metadata(deliveries: list[Delivery]) -> dict[str, Any]:
    files = [
        delivery.model_dump(include={"name", "origin", "sha256", "bytes", "seconds", "bytes_per_second", "run_id"})
        | {
            "rows": delivery.reading.rows,
            "years": ", ".join(str(year) for year in delivery.reading.years if year),
            "extra_columns": ", ".join(delivery.reading.extra_columns),
        }
        for delivery in deliveries[-_FILES_SHOWN:]
    ]
    counts = {"dagster/row_count": sum(delivery.reading.rows for delivery in deliveries), "file_count": len(deliveries)}
    return counts | ({"files": _table(files)} if files else {})


def stored_metadata(run: Run, key: str) -> dict[str, Any]:
    snapshot = run.lake.tables.get(key)
    assert snapshot and snapshot.build
    metadata: dict[str, Any] = {
        "dagster/row_count": snapshot.build.rows,
        "dagster/uri": run.lake.store.url(key),
        "delta_version": snapshot.version,
        **{f"rows_{fate}": rows for fate, rows in tally(snapshot.build.partitions, "counts").items()},
    }
    if run.lake.ledger.generated:
        metadata["data"] = "generated sample"
    if snapshot.year_column:
        metadata["rows_by_year"] = {
            str(year): part.rows for year, part in snapshot.build.partitions.items() if part.rows
        }
    return metadata | ({"preview": _table(_first_rows(run, snapshot))} if snapshot.files else {})


def _first_rows(run: Run, snapshot: Snapshot) -> list[dict[str, Any]]:
    year, keys = max(snapshot.files.items())
    with run.lake.store.open(keys[0]) as content:
        file = pq.ParquetFile(content, buffer_size=1 << 16, pre_buffer=False)
        rows = next(file.iter_batches(_PREVIEW_ROWS, use_threads=False)).to_pylist()
    return [({snapshot.year_column: year} if snapshot.year_column else {}) | row for row in rows]
