"""All tables, in an order in which they can be built."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from types import ModuleType

from adventureworks_assets.assets import gold, silver
from adventureworks_assets.assets.extra import extra_table, inferred_contract
from adventureworks_assets.assets.table import Table
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.settings import Settings, variable
from adventureworks_assets.sources.reading.layout import Field, Layout
from adventureworks_assets.sources.reading.reader import Reader

RESERVED = frozenset({"warehouse", "dashboard", "postgres", "context", "config", "lake"})


def _modules(own_folder: Path | None) -> Iterator[ModuleType]:
    for package in (silver, gold):
        for found in pkgutil.iter_modules(package.__path__):
            yield importlib.import_module(f"{package.__name__}.{found.name}")
    if own_folder and not own_folder.is_dir():
        raise Refusal(f"{variable('tables')} names {own_folder}, which is not a folder.")
    for path in sorted(own_folder.glob("[!_.]*.py")) if own_folder else []:
        spec = importlib.util.spec_from_file_location(f"own_tables_{path.stem}", path)
        assert spec and spec.loader
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        yield module


@cache
def declared_tables(own_folder: Path | None) -> tuple[Table, ...]:
    found = (value for module in _modules(own_folder) for value in vars(module).values())
    return tuple({id(table): table for table in found if isinstance(table, Table)}.values())


class Catalog:
    def __init__(self, settings: Settings, ledger: Ledger, arriving: Iterable[str] = ()) -> None:
        """`arriving` names extra tables whose first file is not in the ledger yet."""
        self._settings, self._configuration = settings, settings.configuration
        declared = declared_tables(settings.tables and settings.tables.resolve())
        configured = [name for name, rule in self._configuration.extra.items() if not rule.one_per_file]
        delivered = {*arriving, *(delivery.table for delivery in ledger.deliveries)}
        extras = configured + sorted(delivered - {*configured, *RESERVED, *(table.name for table in declared)})
        self._by_name: dict[str, Table] = {}
        for table in (*declared, *map(extra_table, extras)):
            if self._by_name.setdefault(table.name, table) is not table or table.name in RESERVED:
                raise Refusal(f"The table name {table.name} is taken. Give the new table another.")
        graph = {table.name: [source.name for source in self.inputs(table)] for table in self._by_name.values()}
        try:
            self.tables = [self._by_name[name] for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            raise Refusal(f"These tables depend on each other: {' > '.join(error.args[1])}") from None
        self.silver = [table for table in self.tables if table.layer == "silver"]
        self.gold = [table for table in self.tables if table.layer == "gold"]
        for table in self.gold:
            self._require_sources(table)

    def _require_sources(self, table: Table) -> None:
        assert table.contract
        for column in table.contract.columns:
            for source in column.metadata.get("sources", ()):
                name, _, own = source.partition(".")
                found = self._by_name.get(name)
                if found is None or (found.contract and own not in found.contract.names):
                    raise Refusal(f"{table.key}: {column.name} is made from {source}, but there is no such column.")
                if "sum_of" in column.metadata and name not in table.parameters:
                    raise Refusal(f"{table.key}: {column.name} is the sum of {source}, but {name} is not an input.")

    def __getitem__(self, name: str) -> Table:
        return self._by_name[name]

    def inputs(self, table: Table) -> list[Table]:
        names = table.parameters if table.layer == "gold" else []
        if unknown := [name for name in names if name not in self._by_name]:
            raise Refusal(f"{table.key} takes {unknown[0]}, but there is no table of that name.")
        return [self._by_name[name] for name in names]

    def contract(self, table: Table, ledger: Ledger) -> Contract:
        return table.contract or inferred_contract(table.name, ledger.current(table.name), self._configuration)

    @property
    def reader(self) -> Reader:
        return Reader(self._settings, self.layouts, RESERVED | {t.name for t in self.tables if t.contract})

    @property
    def layouts(self) -> list[Layout]:
        return [
            Layout(
                table.name,
                tuple(Field(c.name, c.kind, c.earliest_year, not c.nullable) for c in table.contract.source_columns),
                tuple(table.contract.key),
                table.name_hint,
                table.dated_by,
                bool(table.year_column),
            )
            for table in self.silver
            if table.contract
        ]
