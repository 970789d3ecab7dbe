"""Checking a frame against its contract, reading no more of it than the proof needs."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.uniqueness import distinct_marks, mark_of, repeated_keys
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
    schema: Check
    keys: Check
    foreign_keys: Check

    def reconciled(self, expected: Mapping[str, Any]) -> Check:
        actual = {**self.totals, "rows": self.rows.total()}
        problems = [
            f"{self.table}: {name} adds up to {actual[name]}, but its inputs give {amount or 0}"
            for name, amount in expected.items()
            if actual[name] != (amount or 0)
        ]
        return Check.of("reconciled", problems, ", ".join(f"{name} {actual[name]}" for name in expected))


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
    # A dimension's own unknown member is no cause for a warning.
    real = F.col(contract.key[0]) != UNKNOWN_KEY if is_dimension else F.lit(True)
    links, key = dimensions or {}, [(F.col(name), contract.struct[name].dataType) for name in contract.key]
    measures = {
        "rows": F.count(F.lit(1)),
        **{f"unknown_{column}": F.count_if(real & (F.col(column) == UNKNOWN_KEY)) for column in links},
        **{f"sum_{name}": F.sum(name) for name in summed},
    }
    by_year = frame.groupBy(*filter(None, [year_column])).agg(*[m.alias(name) for name, m in measures.items()])
    with ThreadPoolExecutor() as pool:
        marks = pool.submit(lambda: distinct_marks(frame, mark_of(key)) if key else None)
        broken = pool.submit(_broken_rules, table, frame, contract, year_column)
        dangling = [pool.submit(_dangling, table, frame, contract, *link) for link in links.items()]
        years = {(row[year_column] or 0) if year_column else 0: row for row in by_year.collect()}

    def total(measure: str) -> Any:
        return sum(row[measure] or 0 for row in years.values())

    unique = marks.result() in (None, total("rows"))
    return Audit(
        table,
        rows=Counter({year: row["rows"] for year, row in years.items()}),
        unknown={year: {column: row[f"unknown_{column}"] for column in links} for year, row in years.items()},
        totals={name: total(f"sum_{name}") for name in summed},
        schema=Check.of("schema", broken.result(), f"{total('rows'):,} rows keep {len(contract.rules)} rules"),
        keys=Check.of("keys", [] if unique else _repeated(table, frame, contract.key)),
        foreign_keys=Check.of("foreign_keys", [problem for each in dangling for problem in each.result()]),
    )


def _broken_rules(table: str, frame: DataFrame, contract: Contract, year_column: str | None) -> list[str]:
    """Asked as a filter, which an engine answers from Parquet's statistics wherever they rule a break out."""
    # The year is not in the files, and Apache Spark would pass on no filter that mentions it.
    stored = [rule for rule in contract.rules if rule.column != year_column]
    groups = filter(None, [stored, [rule for rule in contract.rules if rule.column == year_column]])
    found = [frame.where(reduce(or_, [rule.broken for rule in rules])) for rules in groups]
    # The statistics leave NaN out, so they say nothing about such a row.
    floats = (c.name for c in contract.columns if c.checks and isinstance(c.type, T.DoubleType | T.FloatType))
    found += [frame.where(F.isnan(name)) for name in floats if contract.rules]
    if not found or not reduce(lambda one, other: one.union(other), found).count():
        return []
    counts = frame.agg(*[F.count_if(rule.broken).alias(f"rule_{n}") for n, rule in enumerate(contract.rules)])
    return [
        _breach(table, contract, rule.column, rule.text, count, frame.where(rule.broken))
        for rule, count in zip(contract.rules, counts.collect()[0], strict=True)
        if count
    ]


def _dangling(table: str, frame: DataFrame, contract: Contract, column: str, members: DataFrame) -> list[str]:
    key = F.col(column)
    rows = frame.join(members.toDF("_member"), key == F.col("_member"), "left_anti").where(key != UNKNOWN_KEY)
    demand, count = f"must be a key of {contract.references[column]}", rows.count()
    return [_breach(table, contract, column, demand, count, rows)] if count else []


def _breach(table: str, contract: Contract, column: str, demand: str, count: int, rows: DataFrame) -> str:
    shown = examples(rows.select(*dict.fromkeys([*contract.key, column])))
    return f"{table}: column {column} {demand}; broken in {counted(count, 'row')}, such as{shown}"


def _repeated(table: str, frame: DataFrame, key: list[str]) -> list[str]:
    repeated = repeated_keys(frame, key)
    if not (count := repeated.count()):
        return []
    found = counted(count, "repeated key")
    return [f"{table}: the key {', '.join(key)} must be unique; found {found}, such as{examples(repeated)}"]
