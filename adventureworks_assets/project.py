"""A project: its settings, and its tables in an order in which they can be built."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import dagster as dg
from pyspark.sql import DataFrame

from adventureworks_assets.assets.loading import assets_in, code_files, table_modules
from adventureworks_assets.assets.table import TABLES, Table
from adventureworks_assets.configuration import TABLE_NAME
from adventureworks_assets.digest import code_digest, digest, files_digest
from adventureworks_assets.domain import domain_of
from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.history import history_contract
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.phrases import bullets
from adventureworks_assets.quality.contract import TYPES, ColumnSpec, Contract
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.reading.inference import merge_kinds
from adventureworks_assets.sources.reading.layout import Field, Kind, Layout, snake_case
from adventureworks_assets.sources.reading.reader import Reader, extra_rule

RESERVED = frozenset({"warehouse", "dashboard", "postgres", "context", "config", "lake", "plan"})
EXTRA_GRAIN = "One row per distinct row of the table's files, with inferred types."
_ROW_RULES = [Path(__file__).with_name(package) for package in ("quality", "ingest", "build")]


class Project:
    def __init__(self, settings: Settings, delivered: Iterable[str] = ()) -> None:
        """`delivered` names tables that have or will have files. With `one_per_file`, only that makes them known."""
        self.settings, self.domain = settings, domain_of(settings)
        self.plain_assets: list[dg.AssetsDefinition] = []
        """The user's own `@dg.asset` and `@dg.asset_check` definitions."""
        self._by_name: dict[str, Table] = {}
        self._code: dict[dg.AssetsDefinition | str, set[Path]] = {}
        self._load()
        self._digests = {file: files_digest(file) for file in self.code_files}
        self._declared = frozenset(self._by_name)
        for name, rule in settings.configuration.extra.items():
            if not rule.one_per_file:
                self._add(Table("silver", name, _unchanged, None, optional=True, history=rule.history))
        self.include(delivered)
        if problems := list(self._problems()):
            raise Refusal(bullets("The tables cannot be loaded:", problems))

    def _load(self) -> None:
        folder = self.settings.tables and self.settings.tables.resolve()
        modules = list(table_modules(self.domain.table_packages, folder))
        for module in modules:
            for asset in assets_in(module):
                table = TABLES.get(asset)
                if table and table.name not in self._code and table.file == Path(module.__file__ or ""):
                    self._code[table.name] = code_files(module)
                elif not table:
                    self._code[asset] = self._code.get(asset, set()) | code_files(module)
        for asset in dict.fromkeys(asset for module in modules for asset in assets_in(module)):
            if asset in TABLES:
                self._add(TABLES[asset])
            else:
                self.plain_assets.append(asset)
                for table in _plain_tables(asset):
                    self._add(table)
                    self._code[table.name] = self._code[asset]

    def _add(self, table: Table) -> None:
        if self._by_name.setdefault(table.name, table) is not table or table.name in RESERVED:
            raise Refusal(f"The table name {table.name} is taken. Give the new table another.")
        if table.history:
            contract = history_contract(table.contract) if table.contract and table.contract.key else None
            own = Table("silver", f"{table.name}_history", table.transform, contract, table.file, (table.name,))
            self._add(replace(own, history_of=table.name))

    def include(self, delivered: Iterable[str]) -> None:
        """Make an extra table of each of these names that no table has."""
        for name in sorted(set(delivered) - self._by_name.keys() - RESERVED):
            self._add(Table("silver", name, _unchanged, None, optional=True))
        graph = {name: [n for n in self.upstream(table) if n in self._by_name] for name, table in self._by_name.items()}
        try:
            self.tables = [self._by_name[name] for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            raise Refusal(f"These tables depend on each other: {' > '.join(error.args[1])}") from None
        self.from_files = [table for table in self.tables if table.from_files]

    def __getitem__(self, name: str) -> Table:
        return self._by_name[name]

    def asset_key(self, name: str) -> dg.AssetKey:
        plain = (key for asset in self.plain_assets for key in asset.keys if key.path[-1] == name)
        return next(plain, dg.AssetKey([self[name].layer, name]))

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def upstream(self, table: Table) -> list[str]:
        """Its inputs, and the tables that its foreign keys refer to."""
        referred = table.contract.references.values() if table.contract and not table.history_of else ()
        return [name for name in dict.fromkeys([*table.inputs, *referred]) if name != table.name]

    def code_version(self, of: Table | dg.AssetsDefinition) -> str:
        files = self._code.get((of.history_of or of.name) if isinstance(of, Table) else of, ())
        return digest(sorted(self._digests[file] for file in files), code_digest(*_ROW_RULES))

    def contract(self, table: Table, ledger: Ledger) -> Contract:
        """Of a silver table. An extra table's is inferred from its files."""
        if table.contract:
            return table.contract
        if table.history_of:
            return history_contract(self.contract(self[table.history_of], ledger))
        files = [(delivery.name, delivery.reading.kinds) for delivery in ledger.counting(table.name)]
        rules = self.settings.configuration
        rule = rules.extra.get(table.name) or next(
            (found[1] for f, _ in files if (found := extra_rule(f, rules))), None
        )
        key = [snake_case(name) for name in rule.key] if rule else []
        # A Delta table needs a column even before its first file.
        kinds: dict[str, Kind] = merge_kinds(files) or dict.fromkeys(key or ["no_file_yet"], "text")
        if missing := [name for name in key if name not in kinds]:
            raise Refusal(f"{files[-1][0]}: the key column {missing[0]} of {table.name} is missing")
        return Contract.of_types(EXTRA_GRAIN, {name: TYPES[kind] for name, kind in kinds.items()}, key)

    @cached_property
    def reader(self) -> Reader:
        layouts = [_layout(table, table.contract) for table in self.from_files if table.contract]
        return Reader(self.settings, layouts, RESERVED | self._declared)

    @cached_property
    def personal_columns(self) -> frozenset[str]:
        columns = (column for table in self.tables if table.contract for column in table.contract.columns)
        return frozenset(column.name for column in columns if "personal" in column.metadata) | {"row_text"}

    @property
    def code_files(self) -> set[Path]:
        return set().union(*self._code.values())

    def _problems(self) -> Iterator[str]:
        asked = {name: table for table in self.tables for name in table.asks}
        for name, answer in self.settings.configuration.answers.items():
            allowed = ["ask", *(["forward", "restate"] if name in asked and asked[name].history else ["accept"])]
            if name not in asked:
                yield f"[answers] has {name}, which no table asks. They ask: {', '.join(asked) or 'nothing'}"
            elif answer not in allowed:
                yield f"[answers] {name} must be one of {', '.join(allowed)}"
        for table in self.tables:
            yield from (f"{table.key}: {problem}" for problem in self._problems_of(table))

    def _problems_of(self, table: Table) -> Iterator[str]:
        yield from (
            f"it takes {name}, but there is no table of that name" for name in self.upstream(table) if name not in self
        )
        if table.years_back and (table.years_back < 0 or not table.year_column):
            yield "years_back needs by_year, and cannot be negative"
        if table.history and (table.year_column or not self.contract(table, Ledger()).key):
            yield "history needs a key, and does not go with by_year"
        if not table.contract or table.history_of:
            return
        named = [*table.contract.key, table.year_column, table.dated_by, table.reports]
        yield from (f"it has no column {name}" for name in named if name and name not in table.contract.names)
        for column in table.contract.columns:
            flaws = column.flaws(table.from_files and column in table.contract.source_columns)
            yield from (f"column {column.name}: {flaw}" for flaw in flaws)
            yield from self._problems_of_sources(table, column)

    def _problems_of_sources(self, table: Table, column: ColumnSpec) -> Iterator[str]:
        for source in column.metadata.get("sources", ()):
            name, _, own = source.partition(".")
            if name not in self or ((contract := self[name].contract) and own not in contract.names):
                yield f"{column.name} is made from {source}, but there is no such column"
            elif "sum_of" in column.metadata and name not in table.inputs:
                yield f"{column.name} is the sum of {source}, but {name} is not an input"
        if (name := column.metadata.get("references", "")) in self:
            referred = self.contract(self[name], Ledger()) if self[name].layer == "silver" else self[name].contract
            if not referred or len(referred.key) != 1:
                yield f"{column.name} refers to {name}, whose key is not one column"


def _unchanged(rows: DataFrame) -> DataFrame:
    return rows


def _layout(table: Table, contract: Contract) -> Layout:
    fields = tuple(
        Field(
            c.name,
            c.kind,
            c.earliest_year,
            not c.is_optional,
            c.metadata.get("aliases", ()),
            "ignore_case" in c.metadata,
        )
        for c in contract.source_columns
    )
    added = tuple(column.name for column in contract.columns if column not in contract.source_columns)
    return Layout(
        table.name, fields, tuple(contract.key), table.name_hint, table.dated_by, bool(table.year_column), added=added
    )


def _plain_tables(asset: dg.AssetsDefinition) -> Iterator[Table]:
    """A plain asset is a gold table, unless it says that it returns nothing."""
    stores = any(getattr(output.dagster_type, "display_name", "") != "Nothing" for output in asset.op.outs.values())
    for spec in asset.specs if stores else ():
        name = spec.key.to_user_string()
        if list(spec.key.path[:-1]) not in ([], ["gold"]) or not re.fullmatch(TABLE_NAME, spec.key.path[-1]):
            raise Refusal(f'The asset {name} cannot be stored. Give it key_prefix="gold" and a name in lower case.')
        if spec.partitions_def and "partition_expr" not in spec.metadata:
            raise Refusal(f'The asset {name} has partitions, so it needs metadata={{"partition_expr": YEAR_COLUMN}}.')
        inputs = tuple(dep.asset_key.path[-1] for dep in spec.deps)
        yield Table(
            "gold", spec.key.path[-1], None, None, inputs=inputs, year_column=spec.metadata.get("partition_expr")
        )
