"""The Parquet files of a text copy. An engine reads a column that one lacks as null."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from adventureworks_assets.parquet_files import ParquetFiles
from adventureworks_assets.sources.limits import MIB
from adventureworks_assets.sources.reading.layout import DELIVERY, YEAR

# In memory. An engine pays for each row group, and a search for a few keys for each row of those that it opens.
_GROUP_BYTES = 4 * MIB


class CopyFiles(ParquetFiles):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, _GROUP_BYTES)

    def encodings(self, types: dict[str, Any]) -> dict[str, Any]:
        # As small as a dictionary would make them, and cheaper both to write and to read.
        numbers = [name for name, kind in types.items() if kind in (pa.int32(), pa.int64(), pa.date32())]
        # Compression does even better with those that hardly change.
        packed = [name for name in numbers if name not in (DELIVERY, YEAR)]
        return {
            "use_dictionary": [name for name, kind in types.items() if kind != pa.string() and name not in numbers],
            "column_encoding": dict.fromkeys(packed, "DELTA_BINARY_PACKED"),
            "compression": {name: "none" if name in packed else "snappy" for name in types},
            "write_statistics": [name for name, kind in types.items() if not pa.types.is_dictionary(kind)],
        }
