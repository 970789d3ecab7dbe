"""Checking a frame against its contract, reading no more of it than the proof needs."""

from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from functools import reduce
from operator import or_, xor
from typing import Any

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.bitmaps import BITS, bitmaps
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.uniqueness import CHECKSUM, UniqueKeys, key_checksum, key_hash, repeated_keys
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY

EXAMPLES = 3
_RULES, _KEYS = "the rules", "the key"
EXACT_NUMBERS = (T.IntegralType, T.DecimalType)


def conform(frame: DataFrame, contract: Contract) -> DataFrame:
    """Of a frame that passes `pandera_check`, the columns in order and in size: engines widen sums differently."""
    return frame.select(*[_sized(column.name, column.type) for column in contract.columns])


def _sized(name: str, kind: T.DataType) -> Column:
    column = F.col(f"`{name}`")
    return column.cast(kind).alias(name) if isinstance(kind, EXACT_NUMBERS) else column


def _as_found(frame: DataFrame, contract: Contract) -> DataFrame:
    """With whatever columns it has. Only those are sized that lose nothing by it."""
    found = {field.name: field.dataType for field in frame.schema}
    wanted = {column.name: column.type for column in contract.columns}

    def sized(name: str) -> tuple[Column, T.DataType]:
        have, want = found[name], wanted.get(name)
        fits = isinstance(want, T.DecimalType) or isinstance(have, T.IntegralType)
        if fits and isinstance(have, EXACT_NUMBERS) and isinstance(want, EXACT_NUMBERS) and have != want:
            return _sized(name, want), want
        return F.col(f"`{name}`"), have

    columns = {name: sized(name) for name in dict.fromkeys([*wanted, *found]) if name in found}
    result = frame.select(*[column for column, _ in columns.values()])
    # pandera asks for the schema at each column, and Spark Connect 3.5 asks the server each time.
    schema = T.StructType([T.StructField(name, kind) for name, (_, kind) in columns.items()])
    result.__class__ = type("DataFrame", (type(result),), {"schema": schema})
    return result


def pandera_check(table: str, frame: DataFrame, contract: Contract) -> Check:
    """pandera's verdict on the columns, their types, and any custom check."""
    errors = contract.remainder.validate(_as_found(frame, contract)).pandera.errors
    failures = (failure for reasons in errors.values() for found in reasons.values() for failure in found)
    return Check.of("schema", [f"{table}: {failure['error']}" for failure in failures])


def examples(rows: DataFrame, personal: Collection[str]) -> str:
    shown = (
        ", ".join(f"{name}={'(personal)' if name in personal else value}" for name, value in row.asDict().items())
        for row in rows.take(EXAMPLES)
    )
    return "".join(f"\n    {text[:300]}" for text in shown)


@dataclass(frozen=True)
class Figures:
    """Of one year of a table."""

    rows: int
    totals: dict[str, Decimal]
    unknown: dict[str, int]


def measure(
    frame: DataFrame, contract: Contract, year_column: str | None, summed: Collection[str]
) -> dict[int, Figures]:
    """By year; under 0 in a table without years."""
    key, links = [c for c in contract.columns if c.name in contract.key[:1]], contract.references
    # A dimension's own unknown member is no cause for a warning.
    is_dimension = [c.type for c in key if c.name not in links] == [T.IntegerType()]
    real = F.col(contract.key[0]) != UNKNOWN_KEY if is_dimension else F.lit(True)
    is_unknown = {column: real & (F.col(column) == UNKNOWN_KEY) for column in links}

    def by_year(rows: DataFrame, measures: list[Column]) -> dict[int, list[Any]]:
        found = rows.groupBy(*filter(None, [year_column])).agg(*measures).collect()
        return {(row[0] or 0) if year_column else 0: list(row[-len(measures) :]) for row in found}

    with ThreadPoolExecutor(1) as thread:
        summing = thread.submit(by_year, frame, [F.count(F.lit(1)), *map(F.sum, summed)])
        unknown = {}
        if links:
            # As a filter, which the statistics answer wherever every member is known.
            unknown = by_year(frame.where(reduce(or_, is_unknown.values())), [*map(F.count_if, is_unknown.values())])
    return {
        year: Figures(
            rows,
            {name: Decimal(str(amount or 0)) for name, amount in zip(summed, sums, strict=True)},
            dict(zip(links, unknown.get(year, [0] * len(links)), strict=True)),
        )
        for year, (rows, *sums) in summing.result().items()
    }


def reconciled(table: str, years: Collection[Figures], expected: Mapping[str, Any]) -> Check:
    actual = {name: sum(f.rows if name == "rows" else f.totals[name] for f in years) for name in expected}
    wanted = {name: amount or 0 for name, amount in expected.items()}

    def agrees(name: str) -> bool:
        # Engines add floating-point numbers in any order.
        slack = abs(wanted[name]) * 1e-9 if isinstance(wanted[name], float) else 0
        return abs(actual[name] - Decimal(str(wanted[name]))) <= slack

    problems = [
        f"{table}: {n} adds up to {actual[n]}, but its inputs give {wanted[n]}" for n in wanted if not agrees(n)
    ]
    check = Check.of("reconciled", problems, ", ".join(f"{name} {actual[name]}" for name in expected))
    return check.comparing(**actual, **{f"{name} in the inputs": amount for name, amount in wanted.items()})


def _counted(name: str, rows: DataFrame, count: Column, checksum: Column) -> DataFrame:
    count, checksum = (F.coalesce(own, F.lit(0)).cast("long") for own in (count, checksum))
    return rows.agg(count.alias("count"), checksum.alias(CHECKSUM), F.lit(name).alias("what"))


def _added_up(counts: list[DataFrame]) -> tuple[Counter[str], int]:
    """Each name's count, if it has any, and the checksum of all."""
    rows = reduce(lambda one, other: one.union(other), counts).collect() if counts else []
    found = sum((Counter({what: count}) for count, _, what in rows), Counter())
    return found, reduce(xor, [checksum for _, checksum, _ in rows], 0)


@dataclass(frozen=True)
class Auditor:
    table: str
    contract: Contract
    year_column: str | None = None
    personal: Collection[str] = ()
    """The columns whose values no message may show."""
    unique_keys: UniqueKeys = field(default_factory=UniqueKeys)
    """Gains each proof, so that a table with the very keys of an earlier one needs none of its own."""

    def audit(self, frame: DataFrame, rows: int, dimensions: Mapping[str, DataFrame] | None = None) -> list[Check]:
        """`dimensions` holds, for each foreign key, a frame whose one column lists the keys that exist."""
        contract = self.contract
        dangling = {column: self._dangling(frame, column, members) for column, members in (dimensions or {}).items()}
        counted_rows = [(_RULES, each) for each in self._breaking_a_rule(frame)] + list(dangling.items())
        counts = [_counted(name, each, F.count(F.lit(1)), F.lit(0)) for name, each in counted_rows]
        proved = self.unique_keys.checksum(contract.key, rows)
        if contract.key:
            counts.append(self._distinct_keys(frame, by_checksum=proved is not None))
        # One query finds whether anything is wrong; what is wrong is asked only then.
        found, checksum = _added_up(counts if rows else [])
        broken = self._broken_rules(frame) if _RULES in found else []
        # As many hashes as rows prove the key unique.
        is_unique = not contract.key or (found[_KEYS] == rows and proved in (None, checksum))
        repeated = [] if is_unique else self._repeated(frame)
        if contract.key and not repeated:
            self.unique_keys.note(contract.key, rows, checksum)
        orphans = [
            self._breach(column, f"must be a key of {contract.references[column]}", found[column], each)
            for column, each in dangling.items()
            if column in found
        ]
        rules, key = len(contract.rules), ", ".join(contract.key)
        return [
            Check.of("schema", broken, f"{rows:,} rows keep {rules} rules").comparing(rows=rows, rules=rules),
            Check.of("keys", repeated, f"No key repeats in {rows:,} rows").comparing(rows=rows, key=key),
            Check.of("foreign_keys", orphans).comparing(**{"rows": rows, **contract.references}),
        ]

    def _distinct_keys(self, frame: DataFrame, by_checksum: bool) -> DataFrame:
        key = [column for column in self.contract.columns if column.name in self.contract.key]
        if by_checksum:
            return _counted(_KEYS, frame.select(key_checksum(key)), F.count(F.lit(1)), F.bit_xor(CHECKSUM))
        hashes = frame.select(key_hash(key).alias("hash"), key_checksum(key))
        blocks = bitmaps(hashes, F.col("hash"), F.bit_xor(CHECKSUM).alias(CHECKSUM))
        return _counted(_KEYS, blocks, F.sum(F.bit_count(BITS)), F.bit_xor(CHECKSUM))

    def _breaking_a_rule(self, frame: DataFrame) -> list[DataFrame]:
        """As filters, which an engine answers from Parquet's statistics wherever they rule a break out."""
        rules = self.contract.rules
        # The year is not in the files, and Apache Spark would pass on no filter that mentions it.
        groups = ([rule for rule in rules if (rule.column == self.year_column) == of_year] for of_year in (False, True))
        found = [frame.where(reduce(or_, [rule.broken for rule in group])) for group in groups if group]
        # The statistics leave NaN out, so they say nothing about such a row.
        floats = (c.name for c in self.contract.columns if c.checks and isinstance(c.type, T.DoubleType | T.FloatType))
        return found + [frame.where(F.isnan(name)) for name in floats if rules]

    def _broken_rules(self, frame: DataFrame) -> list[str]:
        rules = self.contract.rules
        counts = frame.agg(*[F.count_if(rule.broken).alias(f"rule_{n}") for n, rule in enumerate(rules)])
        return [
            self._breach(rule.column, rule.text, count, frame.where(rule.broken))
            for rule, count in zip(rules, counts.collect()[0], strict=True)
            if count
        ]

    def _dangling(self, frame: DataFrame, column: str, members: DataFrame) -> DataFrame:
        key, numbered = F.col(column), isinstance(self.contract.struct[column].dataType, T.IntegralType)
        rows = frame.join(members.toDF("_member"), key == F.col("_member"), "left_anti")
        return rows.where(key != UNKNOWN_KEY if numbered else key.isNotNull())

    def _breach(self, column: str, demand: str, count: int, rows: DataFrame) -> str:
        shown = examples(rows.select(*dict.fromkeys([*self.contract.key, column])), self.personal)
        return f"{self.table}: column {column} {demand}; broken in {counted(count, 'row')}, such as{shown}"

    def _repeated(self, frame: DataFrame) -> list[str]:
        key = self.contract.key
        repeated = repeated_keys(frame, key)
        if not (count := repeated.count()):
            return []
        found, shown = counted(count, "repeated key"), examples(repeated, self.personal)
        return [f"{self.table}: the key {', '.join(key)} must be unique; found {found}, such as{shown}"]
