"""A project: its settings, and its tables in an order in which they can be built."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import dagster as dg
from pyspark.sql import DataFrame

from adventureworks_assets.assets.loading import load_tables
from adventureworks_assets.assets.table import Table
from adventureworks_assets.assets.validation import problems_of
from adventureworks_assets.digest import code_digest, digest, files_digest
from adventureworks_assets.domain import domain_of
from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.history import history_contract
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.phrases import bullets
from adventureworks_assets.quality.contract import TYPES, Contract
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
        loaded = load_tables(self.domain.table_packages, settings.tables and settings.tables.resolve())
        self.plain_assets, self._code = loaded.plain_assets, loaded.code
        self._by_name: dict[str, Table] = {}
        for table in loaded.tables:
            self._add(table)
        self._digests = {file: files_digest(file) for file in self.code_files}
        self._declared = frozenset(self._by_name)
        for name, rule in settings.configuration.extra.items():
            if not rule.one_per_file:
                self._add(Table("silver", name, _unchanged, None, optional=True, history=rule.history))
        self.include(delivered)
        if problems := list(problems_of(self)):
            raise Refusal(bullets("The tables cannot be loaded:", problems))

    def _add(self, table: Table) -> None:
        if self._by_name.setdefault(table.name, table) is not table or table.name in RESERVED:
            place = f"{table.file}: " if table.file else ""
            raise Refusal(f"{place}The table name {table.name} is taken. Give the new table another.")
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
            circle = " > ".join(self[name].label for name in error.args[1])
            raise Refusal(f"These tables depend on each other: {circle}") from None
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
            "personal" in c.metadata,
        )
        for c in contract.source_columns
    )
    added = tuple(column.name for column in contract.columns if column not in contract.source_columns)
    return Layout(
        table.name, fields, tuple(contract.key), table.name_hint, table.dated_by, bool(table.year_column), added=added
    )
