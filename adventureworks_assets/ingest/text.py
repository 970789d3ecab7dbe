"""The text copies of deliveries: keeping them in the lake, and reading them as a frame."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.bundling import Bundler
from adventureworks_assets.lake.engine import union
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.verify import verified_copy
from adventureworks_assets.quality.contract import TYPES, ColumnSpec, Contract
from adventureworks_assets.quality.faults import written
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.layout import DELETED, DELIVERY, FAULT, LINE, RAW, YEAR, Kind, parsed
from adventureworks_assets.sources.reading.reader import Reader

PLACE = {DELIVERY: T.IntegerType(), LINE: T.LongType(), YEAR: T.IntegerType()}
_MARKS = {FAULT: T.StringType(), RAW: T.StringType(), DELETED: T.BooleanType()}


def needs_reading(lake: Lake, reader: Reader, delivery: Delivery) -> bool:
    lost = delivery.reading.rows and delivery.text_folder not in lake.text_copies
    return bool(lost) or reader.would_read_otherwise(delivery.name, delivery.table, delivery.reading)


@contextmanager
def bundling(lake: Lake) -> Iterator[Bundler[Delivery]]:
    # Listed now, because a listing would trip over the threads that write them anew.
    lake.text_copies.whole  # noqa: B018
    try:
        with closing(Bundler(lake.text_copies.add)) as bundler:
            yield bundler
    finally:
        lake.save(lake.text_copies.bundles)


def read_again(lake: Lake, reader: Reader, delivery: Delivery, bundler: Bundler[Delivery]) -> None:
    path, copy = (
        lake.ledger.arriving.get(delivery.number) or verified_copy(lake, delivery),
        CopyFiles(lake.spare_path()),
    )
    delivery.reading = reader.read_again(delivery.name, delivery.table, delivery.reading, path, delivery.number, copy)
    bundler.add(delivery, delivery.table, delivery.reading, copy)
    lake.report(f"read {delivery.name} again from bronze")


def readable(lake: Lake, reader: Reader, deliveries: Iterable[Delivery]) -> list[Delivery]:
    """A run keeps only the text that its tables need up to date. This does so for other deliveries."""
    deliveries = list(deliveries)
    if outdated := [delivery for delivery in deliveries if needs_reading(lake, reader, delivery)]:
        with bundling(lake) as bundler:
            for delivery in outdated:
                try:
                    read_again(lake, reader, delivery, bundler)
                except Refusal as problem:
                    raise Refusal(f"{delivery.name}: {problem}") from None
    return deliveries


def stored_rows(lake: Lake, deliveries: Sequence[Delivery], types: dict[str, T.DataType]) -> DataFrame:
    schema = T.StructType([T.StructField(*field) for field in (PLACE | types).items()])
    files, partly = lake.text_copies.files(deliveries)
    frames = [lake.engine.read_parquet(keys, schema).where(F.col(DELIVERY).isin(own)) for keys, own in partly]
    if files or not frames:
        frames.append(lake.engine.read_parquet(files, schema))
    # Without the alias Sail merges this union into any that is made from it, and a filter then loses its columns.
    return lake.engine.sized(union(frames).alias("text"), sum(delivery.reading.rows for delivery in deliveries))


def text_frame(lake: Lake, contract: Contract, deliveries: Sequence[Delivery]) -> DataFrame:
    """Each row's values, its cells as written, and where it stood."""
    types: dict[str, T.DataType] = dict(_MARKS)
    columns = []
    for column in contract.source_columns:
        # The files of an extra table can each have a narrower kind than the table.
        kinds = {column.kind, *(d.reading.kinds.get(column.name, "text") for d in deliveries)} - {"text", "empty"}
        types |= {column.name: T.StringType()} | {parsed(column.name, kind): TYPES[kind] for kind in kinds}
        columns += [_value(column, sorted(kinds)).alias(column.name), F.col(column.name).alias(written(column.name))]
    stored = stored_rows(lake, deliveries, types)
    deleted = F.when(F.col(DELETED), True) if any(d.reading.deletions for d in deliveries) else F.lit(None)
    return stored.select(*columns, *PLACE, FAULT, RAW, deleted.cast("boolean").alias(DELETED))


def _value(column: ColumnSpec, kinds: list[Kind]) -> Column:
    values = [F.col(column.name)] * (column.kind == "text")
    for kind in kinds:
        stored = F.col(parsed(column.name, kind))
        values.append(stored if TYPES[kind] == column.type else stored.cast(column.type))
    value, placeholders = F.coalesce(*values) if len(values) > 1 else values[0], column.metadata.get("placeholders")
    return F.when(~F.upper(value).isin(*placeholders), value) if placeholders and column.kind == "text" else value
