"""Data outside the lake, opened where it is."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.storage import open_store


def open_link(kind: str, location: str) -> Any:
    try:
        if kind == "delta":
            store = open_store(location)
            return DeltaTable(store.url(), storage_options=store.options).to_pyarrow_dataset()
        root = Path(location)
        paths = [root] if root.is_file() else sorted(root.rglob(f"*.{kind}"))
        files = [str(p) for p in paths if not any(part[0] in "._" for part in p.relative_to(root).parts)]
        if not files:
            raise Refusal(f"{location} holds no {kind} file.")
        form = ds.CsvFileFormat(arrow_csv.ParseOptions(newlines_in_values=True)) if kind == "csv" else kind
        options = {"format": form, "partitioning": "hive", "partition_base_dir": location}
        # Left to itself, the library takes the columns of the first file only.
        first = ds.dataset(files, **options)
        schemas = [first.schema, *(part.physical_schema for part in first.get_fragments())]
        return ds.dataset(files, pa.unify_schemas(schemas, promote_options="permissive"), **options)
    except (DeltaError, OSError, pa.ArrowException) as error:
        raise Refusal(f"Cannot read {location} as {kind}: {redact(str(error))}") from None
