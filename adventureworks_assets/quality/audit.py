"""Checking a frame against its contract, in as few scans as possible."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.quality.contract import Contract, Rule
from adventureworks_assets.quality.findings import Finding
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY

EXAMPLES = 3
_EXACT_NUMBERS = (T.IntegralType, T.DecimalType)


def conform(frame: DataFrame, contract: Contract) -> DataFrame:
    """Order the columns, and size exact numbers as the contract does: engines widen sums differently."""
    found = {field.name: field.dataType for field in frame.schema}
    wanted = {column.name: column.type for column in contract.columns}

    def sized(name: str) -> Column:
        have, want = found[name], wanted.get(name)
        fits = isinstance(want, T.DecimalType) or isinstance(have, T.IntegralType)
        if fits and isinstance(have, _EXACT_NUMBERS) and isinstance(want, _EXACT_NUMBERS) and have != want:
            return F.col(name).cast(want).alias(name)
        return F.col(name)

    return frame.select(*[sized(name) for name in dict.fromkeys([*wanted, *found]) if name in found])


def pandera_problems(table: str, frame: DataFrame, schema: Any) -> list[str]:
    """pandera's verdict on the columns, their types, and any custom check."""
    # pandera asks for the schema at each column, and Spark Connect 3.5 asks the server each time.
    frame.__class__ = type("DataFrame", (type(frame),), {"schema": frame.schema})
    errors = schema.validate(frame).pandera.errors
    failures = (failure for reasons in errors.values() for found in reasons.values() for failure in found)
    return [f"{table}: {failure['error']}" for failure in failures]


def key_hash(key: list[str]) -> Column:
    return F.xxhash64(*key)


def examples(rows: DataFrame) -> str:
    shown = (", ".join(f"{name}={value}" for name, value in row.asDict().items()) for row in rows.take(EXAMPLES))
    return "".join(f"\n    {text[:300]}" for text in shown)


@dataclass
class Audit:
    table: str
    rows: Counter[int]
    """By year; under 0 in a table without years."""
    unknown: dict[int, dict[str, int]]
    """By year, the rows of each foreign key that point at the unknown member."""
    totals: dict[str, Any]
    schema: Finding
    keys: Finding
    foreign_keys: Finding

    def reconciled(self, expected: Mapping[str, Any]) -> Finding:
        actual = {**self.totals, "rows": self.rows.total()}
        problems = [
            f"{self.table}: {name} adds up to {actual[name]}, but its inputs give {amount or 0}"
            for name, amount in expected.items()
            if actual[name] != (amount or 0)
        ]
        return Finding.of("reconciled", problems, ", ".join(f"{name} {actual[name]}" for name in expected))


def audit(
    table: str,
    frame: DataFrame,
    contract: Contract,
    year_column: str | None = None,
    dimensions: Mapping[str, DataFrame] | None = None,
    summed: tuple[str, ...] = (),
) -> Audit:
    """`dimensions` holds, for each foreign key, a frame whose one column lists the keys that exist."""
    is_dimension = [c.type for c in contract.columns if c.name in contract.key] == [T.IntegerType()]
    joined, links = frame, []
    for column, members in (dimensions or {}).items():
        joined = joined.join(members.toDF(f"_{column}"), F.col(column) == F.col(f"_{column}"), "left")
        links.append(_foreign_key(column, contract.references[column]))
    # A dimension's own unknown member is no cause for a warning.
    real = F.col(contract.key[0]) != UNKNOWN_KEY if is_dimension else F.lit(True)
    rules = contract.rules + links
    measures = {
        "rows": F.count(F.lit(1)),
        **{f"broken_{n}": F.count_if(rule.broken) for n, rule in enumerate(rules)},
        **{f"unknown_{link.column}": F.count_if(real & (F.col(link.column) == UNKNOWN_KEY)) for link in links},
        **{f"sum_{name}": F.sum(name) for name in summed},
    }
    by_year = joined.groupBy(*filter(None, [year_column])).agg(*[m.alias(name) for name, m in measures.items()])
    with ThreadPoolExecutor(1) as pool:
        distinct = pool.submit(_distinct_marks, frame, contract)
        years = {(row[year_column] or 0) if year_column else 0: row for row in by_year.collect()}

    def total(measure: str) -> Any:
        return sum(row[measure] or 0 for row in years.values())

    def problems(among: list[Rule]) -> list[str]:
        return [
            f"{table}: column {rule.column} {rule.text}; {count:,} rows break this, such as"
            + examples(joined.where(rule.broken).select(*dict.fromkeys([*contract.key, rule.column])))
            for n, rule in enumerate(rules)
            if rule in among and (count := total(f"broken_{n}"))
        ]

    unique = distinct.result() in (None, total("rows"))
    return Audit(
        table,
        rows=Counter({year: row["rows"] for year, row in years.items()}),
        unknown={year: {link.column: row[f"unknown_{link.column}"] for link in links} for year, row in years.items()},
        totals={name: total(f"sum_{name}") for name in summed},
        schema=Finding.of(
            "schema", problems(contract.rules), f"{total('rows'):,} rows keep {len(contract.rules)} rules"
        ),
        keys=Finding.of("keys", [] if unique else _repeated_keys(table, frame, contract.key)),
        foreign_keys=Finding.of("foreign_keys", problems(links)),
    )


def _foreign_key(column: str, dimension: str) -> Rule:
    return Rule(
        column, f"must be a key of {dimension}", lambda key: (key != UNKNOWN_KEY) & F.col(f"_{column}").isNull()
    )


def _distinct_marks(frame: DataFrame, contract: Contract) -> int | None:
    """Equal keys leave equal marks, so as many marks as rows proves the key unique, in little time and memory.

    A mark is the key's hash. Where the key ends in a number, such as an order's line, 64 neighbours share a
    hash and take a bit each.
    """
    if not contract.key:
        return None
    *first, last = contract.key
    if not isinstance(contract.struct[last].dataType, T.IntegralType):
        return frame.select(key_hash(contract.key)).distinct().count()
    bits = F.expr(f"bit_or(shiftleft(1L, cast(`{last}` & 63 as int)))").alias("bits")
    marks = frame.groupBy(F.xxhash64(*first, F.shiftright(last, 6))).agg(bits)
    return marks.agg(F.sum(F.bit_count("bits"))).collect()[0][0] or 0


def _repeated_keys(table: str, frame: DataFrame, key: list[str]) -> list[str]:
    repeated = frame.groupBy(*key).agg(F.count(F.lit(1)).alias("rows")).where(F.col("rows") > 1)
    if not (count := repeated.count()):
        return []
    return [f"{table}: the key {', '.join(key)} must be unique; {count:,} keys repeat, such as{examples(repeated)}"]
