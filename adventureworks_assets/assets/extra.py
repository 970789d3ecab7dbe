"""Tables that the configuration adds: their names, and the contracts inferred from their files."""

from collections.abc import Iterable

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.configuration import Configuration
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.quality.contract import TYPES, Contract
from adventureworks_assets.sources.reading.inference import merge_kinds
from adventureworks_assets.sources.reading.layout import Kind, snake_case
from adventureworks_assets.sources.reading.reader import extra_rule

GRAIN = "One row per distinct row of the table's files, with inferred types."


def unchanged(rows: DataFrame) -> DataFrame:
    return rows


def extra_table(name: str) -> Table:
    return Table("silver", name, unchanged, None, optional=True)


def inferred_contract(table: str, deliveries: Iterable[Delivery], configuration: Configuration) -> Contract:
    files = [(delivery.name, delivery.reading.kinds) for delivery in deliveries]
    # A Delta table needs a column even before its first file.
    kinds: dict[str, Kind] = merge_kinds(files) or {"no_file_yet": "text"}
    found = extra_rule(files[-1][0], configuration) if files else None
    key = [snake_case(name) for name in found[1].key] if found else []
    if missing := [name for name in key if name not in kinds]:
        raise Refusal(f"{files[-1][0]}: the key column {missing[0]} of {table} is missing")
    return Contract.of_types(GRAIN, {name: TYPES[kind] for name, kind in kinds.items()}, key)
