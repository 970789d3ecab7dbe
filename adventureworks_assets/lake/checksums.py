"""Derived files carry their checksum in their name, so that a commit or a listing is all the record they need."""

import re
from typing import BinaryIO

import xxhash

from adventureworks_assets.storage import Store

_SEALED = re.compile(r"-xxh([0-9a-f]{16})\.parquet$")


def checksum(content: BinaryIO) -> str:
    hasher = xxhash.xxh3_64()
    with content:
        while chunk := content.read(1 << 20):
            hasher.update(chunk)
    return hasher.hexdigest()


def sealed_name(stem: str, content: BinaryIO) -> str:
    return f"{stem}-xxh{checksum(content)}.parquet"


def is_sealed(key: str) -> bool:
    return bool(_SEALED.search(key))


def is_intact(store: Store, key: str) -> bool:
    """A file that another tool or format 1 wrote has no checksum; it is intact if all of it can be read."""
    if sealed := _SEALED.search(key):
        return checksum(store.open(key)) == sealed[1]
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with store.open(key) as content:
            return all(len(batch) for batch in pq.ParquetFile(content).iter_batches())
    except (pa.ArrowException, OSError):
        return False
