"""Published tables made from given rows, with no run."""

import os
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from adventureworks_assets.lake.records import Build, Partition, Publication, PublishedTable

DUCKDB1 = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "adventureworks-ci/duckdb1")
"""Where .ci/run installs it."""


def parquet(home, **columns):
    key = f"{uuid4().hex}.parquet"
    pq.write_table(pa.table(columns), home / key)
    return key


def published_table(home, columns, files, fingerprints=None, **fields):
    """`files` by year. Unless given, a year's fingerprint changes with its files."""
    partitions = {
        year: Partition(
            fingerprint=(fingerprints or {}).get(year, str(keys)),
            rows=sum(pq.read_metadata(home / key).num_rows for key in keys),
        )
        for year, keys in ({0: []} | files).items()
    }
    build = Build(partitions=partitions, run_id="test", built_at=datetime.now(UTC))
    fields = {"key": [], "references": {}, "year_column": "year" if "year" in columns else None} | fields
    return PublishedTable(
        version=0, build=build, columns=columns, files={y: k for y, k in files.items() if k}, **fields
    )


def publication(**gold):
    tables = {f"gold/{name}": table for name, table in gold.items()}
    return Publication(fingerprint="test", published_at=datetime.now(UTC), generated=False, tables=tables)
