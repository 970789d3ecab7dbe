"""Where a row came from, and what it was in earlier deliveries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyspark.sql.functions as F
from pyspark.sql import Row

from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.precedence import OUTCOME, REASON
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, in_order
from adventureworks_assets.lake.records import LOADED
from adventureworks_assets.project import Project
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE

_MOST_ROWS = 1_000


@dataclass(frozen=True)
class Traced:
    delivery: Delivery
    line: int
    outcome: str
    values: dict[str, Any]


def _source_table(project: Project, name: str) -> str:
    """A gold table stands for the one that its first input comes from."""
    own = name.lower().replace("/", ".").rpartition(".")[2]
    while own in project and not project[own].from_files and project[own].inputs and not project[own].is_mart:
        own = project[own].inputs[0]
    if own not in project or not project[own].from_files:
        raise Refusal(f"{name} is not read from files. Trace one of: {', '.join(t.name for t in project.from_files)}.")
    return own


def trace(lake: Lake, project: Project, name: str, key: Sequence[str]) -> list[Traced]:
    """`key` holds the values of the table's key, or its first ones. Earliest first."""
    name, ledger = _source_table(project, name), lake.ledger
    lake.engine.start()
    delivered = Delivered(lake, project, ledger)
    contract = delivered.contract(name)
    columns = sorted(contract.identity, key=lambda c: contract.key.index(c.name) if contract.key else 0)
    if len(key) > len(columns):
        raise Refusal(f"The key of {name} is {', '.join(column.name for column in columns)}.")
    every = in_order(d for d in ledger.deliveries if d.table == name and not d.left_at)
    rows = delivered.text(name, every)
    for column, value in zip(columns, key, strict=False):
        given = F.lit(value.upper() if "ignore_case" in column.metadata else value)
        rows = rows.withColumn("_given", given).where(
            f"`{column.name}` = try_cast(_given as {column.type.simpleString()})"
        )
    found = rows.take(_MOST_ROWS + 1)
    if not 0 < len(found) <= _MOST_ROWS:
        raise Refusal(f"{'Too many rows' if found else 'No row'} of {name} under {' '.join(key)} in any delivery.")
    among = delivered.judged_among(name, delivered.keys(name, rows)) if contract.key else delivered.judged(name)
    judged = among.suspects.select(DELIVERY, LINE, OUTCOME, REASON).collect() if among.suspects else []
    outcomes = {(number, line): ": ".join(filter(None, why)) for number, line, *why in judged}
    counting = {delivery.number for delivery in ledger.counting(name)}

    def traced(delivery: Delivery, row: Row) -> Traced:
        outcome = "withdrawn" if delivery.withdrawn_at else "replaced"
        if delivery.number in counting:
            outcome = outcomes.get((delivery.number, row[LINE]), LOADED)
        return Traced(delivery, row[LINE], outcome, {c.name: row[c.name] for c in contract.source_columns})

    places = {delivery.number: place for place, delivery in enumerate(every)}
    found.sort(key=lambda row: (places[row[DELIVERY]], row[LINE]))
    return [traced(every[places[row[DELIVERY]]], row) for row in found]
