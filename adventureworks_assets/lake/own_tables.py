"""Tables that users save from a query or link from outside."""

import re
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from deltalake import write_deltalake
from deltalake.exceptions import DeltaError

from adventureworks_assets.configuration import TABLE_NAME
from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.links import open_link
from adventureworks_assets.lake.names import LINKED, SAVED, delta_keys, dotted
from adventureworks_assets.lake.records import Links
from adventureworks_assets.settings import is_url

Mode = Literal["error", "append", "overwrite", "ignore"]


def _own_name(lake: Lake, name: str, schema: str) -> str:
    bare = name.lower().removeprefix(f"{schema}.")
    if not re.fullmatch(TABLE_NAME, bare):
        raise Refusal(f"{name!r} cannot name a {schema} table. Use a letter, then letters, digits and underscores.")
    taken = [*delta_keys(lake), *(f"{LINKED}/{link}" for link in lake.load(Links).by_name)]
    if rivals := [key for key in taken if key.endswith(f"/{bare}") and key != f"{SAVED}/{bare}" * (schema == SAVED)]:
        raise Refusal(f"The name {bare} is taken by {dotted(rivals[0])}.")
    return bare


def save(lake: Lake, name: str, rows: Any, mode: Mode) -> str:
    """`rows` is an Arrow stream."""
    key = f"{SAVED}/{_own_name(lake, name, SAVED)}"
    before = lake.tables.get(key)
    if before and mode == "error":
        raise Refusal(f"{dotted(key)} exists. Choose --mode append, overwrite or ignore.")
    if before and mode == "ignore":
        return f"{dotted(key)} exists and was left as it is."
    for field in rows.schema:
        if pa.types.is_time(field.type) or pa.types.is_interval(field.type) or pa.types.is_duration(field.type):
            raise Refusal(f"Delta has no type for column {field.name} ({field.type}). Cast it to text or a number.")
    # A timestamp without a zone would raise the table past Delta reader version 1.
    utc = pa.timestamp("us", "UTC")
    schema = pa.schema([field.with_type(utc) if pa.types.is_timestamp(field.type) else field for field in rows.schema])
    lake.renew_lock()
    try:
        if before and mode == "append":
            _require_same_columns(key, pa.schema(before.delta.schema().to_arrow()), schema)
            write_deltalake(lake.store.url(key), rows.cast(schema), mode="append", storage_options=lake.store.options)
        else:
            write_deltalake(
                lake.store.url(key),
                rows.cast(schema),
                mode="overwrite",
                schema_mode="overwrite",
                storage_options=lake.store.options,
            )
    except DeltaError as error:
        raise Refusal(f"Cannot save {dotted(key)}: {redact(str(error))}") from None
    finally:
        lake.tables.forget(key)
    return f"Saved {dotted(key)}."


def _require_same_columns(key: str, stored: Any, new: Any) -> None:
    """The library would cast silently, and so round 1.5 into a whole-number column."""

    def fits(have: Any, want: Any) -> bool:
        if pa.types.is_decimal(want):
            return pa.types.is_integer(have) or (pa.types.is_decimal(have) and have.scale <= want.scale)
        return have == want or pa.types.is_nested(want) or (pa.types.is_integer(have) and pa.types.is_integer(want))

    if sorted(stored.names) != sorted(new.names) or not all(fits(f.type, stored.field(f.name).type) for f in new):
        theirs, ours = (", ".join(f"{field.name} {field.type}" for field in schema) for schema in (stored, new))
        raise Refusal(f"Cannot append: {dotted(key)} has ({theirs}), but the query gives ({ours}).")


def link(lake: Lake, name: str, location: str) -> str:
    bare, path = _own_name(lake, name, LINKED), Path(location).expanduser().resolve()
    if is_url(location) or (path / "_delta_log").is_dir():
        kind = "delta"
    elif path.exists():
        kind = "parquet" if path.suffix == ".parquet" or any(path.rglob("*.parquet")) else "csv"
    else:
        raise Refusal(f"{location} does not exist.")
    place = redact(location) if is_url(location) else str(path)
    open_link(kind, place)
    lake.save(Links(by_name=lake.load(Links).by_name | {bare: (kind, place)}))
    return f"Linked {LINKED}.{bare} to the {kind} data in {place}."


def drop(lake: Lake, name: str) -> str:
    (schema, _, bare), links = name.lower().rpartition("."), lake.load(Links)
    if schema in ("", LINKED) and bare in links.by_name:
        _, place = links.by_name.pop(bare)
        lake.save(links)
        return f"Dropped the link {LINKED}.{bare}. The data in {place} is untouched."
    found = [key for key in delta_keys(lake) if key == f"{schema or key.partition('/')[0]}/{bare}"]
    if not found:
        raise Refusal(f"There is no saved or linked table {name}.")
    if not found[0].startswith(f"{SAVED}/"):
        raise Refusal(f"{dotted(found[0])} belongs to the pipeline and cannot be dropped.")
    # The log goes first, so that a kill leaves no table with missing files.
    lake.store.clear(f"{found[0]}/_delta_log")
    lake.store.clear(found[0])
    return f"Dropped {dotted(found[0])} and deleted its data."
