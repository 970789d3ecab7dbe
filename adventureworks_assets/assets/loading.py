"""Finding the assets in table files, and the code that each rests on."""

import ast
import importlib
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import dagster as dg

from adventureworks_assets.assets.keys import key_text
from adventureworks_assets.assets.table import TABLES, Table
from adventureworks_assets.configuration import TABLE_NAME
from adventureworks_assets.digest import digest, folder_digest
from adventureworks_assets.errors import Refusal, describe
from adventureworks_assets.settings import variable

_ASSETS = Path(__file__).parent
_NOT_THE_USERS = (_ASSETS.parent, Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib")))


@dataclass
class Loaded:
    tables: list[Table] = field(default_factory=list)
    plain_assets: list[dg.AssetsDefinition] = field(default_factory=list)
    """The user's own `@dg.asset` and `@dg.asset_check` definitions."""
    code: dict[dg.AssetsDefinition | str, set[Path]] = field(default_factory=dict)
    """The files behind each plain asset, and behind each table by its name."""


def load_tables(packages: tuple[str, ...], folder: Path | None) -> Loaded:
    loaded, homes = Loaded(), dict[dg.AssetsDefinition, list[ModuleType]]()
    for module in _table_modules(packages, folder):
        for asset in _assets_in(module):
            homes.setdefault(asset, []).append(module)
    for asset, modules in homes.items():
        table = TABLES.get(asset)
        # An edit to a file that only imports a table does not change that table.
        own = [module for module in modules if table and table.file == Path(module.__file__ or "")]
        code = {file for module in own or modules for file in _code_files(module)}
        tables = [table] if table else list(_plain_tables(asset))
        loaded.tables += tables
        loaded.code |= {each.name: code for each in tables}
        if not table:
            _count_in_plain_integers()
            loaded.plain_assets.append(asset)
            loaded.code[asset] = code
    for path in sorted(folder.glob("[!_.]*.sql")) if folder else ():
        from adventureworks_assets.assets.sql_table import sql_table

        loaded.tables.append(sql_table(path))
        loaded.code[path.stem] = {path}
    return loaded


@cache
def _count_in_plain_integers() -> None:
    """On Spark Connect 3.5 `count()` is a NumPy number, and Dagster refuses a check's result that is made from it."""
    from pyspark.sql.connect.dataframe import DataFrame

    count = DataFrame.count
    DataFrame.count = lambda self: int(count(self))  # type: ignore[method-assign]


def _table_modules(packages: tuple[str, ...], folder: Path | None) -> Iterator[ModuleType]:
    for package in map(importlib.import_module, packages):
        for found in pkgutil.iter_modules(package.__path__):
            yield importlib.import_module(f"{package.__name__}.{found.name}")
    if folder and not folder.is_dir():
        raise Refusal(f"{variable('tables')} names {folder}, which is not a folder.")
    if folder:
        yield from _import_folder(folder, f"own_tables_{digest(folder, folder_digest(folder))}")


@cache
def _import_folder(folder: Path, package: str) -> list[ModuleType]:
    """As a package, so that its files can import each other."""
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package], modules = module_from_spec(spec), []
    importlib.invalidate_caches()
    # Python would trust cached bytecode after an edit within the same second.
    with patch.object(sys, "dont_write_bytecode", True):
        for path in sorted(folder.glob("[!_.]*.py")):
            try:
                modules.append(importlib.import_module(f"{package}.{path.stem}"))
            except Exception as error:
                own = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_relative_to(folder)]
                place = f"{own[-1].filename}, line {own[-1].lineno}" if own else path
                raise Refusal(f"{place}: {describe(error)}") from None
    return modules


def _assets_in(module: ModuleType) -> list[dg.AssetsDefinition]:
    values = (each for value in vars(module).values() for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, dg.AssetsDefinition)]


def _plain_tables(asset: dg.AssetsDefinition) -> Iterator[Table]:
    """A plain asset is a gold table, unless it says that it returns nothing."""
    stores = any(getattr(output.dagster_type, "display_name", "") != "Nothing" for output in asset.op.outs.values())
    for spec in map(asset.get_asset_spec, sorted(asset.keys)) if stores else ():
        name = key_text(spec.key)
        if list(spec.key.path[:-1]) not in ([], ["gold"]) or not re.fullmatch(TABLE_NAME, spec.key.path[-1]):
            raise Refusal(f'The asset {name} cannot be stored. Give it key_prefix="gold" and a name in lower case.')
        if spec.partitions_def and "partition_expr" not in spec.metadata:
            raise Refusal(f'The asset {name} has partitions, so it needs metadata={{"partition_expr": YEAR_COLUMN}}.')
        inputs = tuple(dep.asset_key.path[-1] for dep in spec.deps)
        yield Table(
            "gold", spec.key.path[-1], None, None, inputs=inputs, year_column=spec.metadata.get("partition_expr")
        )


def _code_files(module: ModuleType) -> set[Path]:
    """The module's file, and those of the tables, helpers and other code of the user's that it imports."""
    found: set[Path] = set()
    waiting = [module]
    while waiting:
        current = waiting.pop()
        path = Path(getattr(current, "__file__", None) or "")
        beside_tables = path.is_relative_to(_ASSETS) and (path.parent != _ASSETS or path.name.startswith("_"))
        if (
            path.suffix == ".py"
            and path not in found
            and (beside_tables or not any(map(path.is_relative_to, _NOT_THE_USERS)))
        ):
            found.add(path)
            waiting += filter(None, map(sys.modules.get, _imports(current.__package__ or "", path.read_bytes())))
    return found


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but not into expressions, which are most of a file and hold no import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@cache
def _imports(package: str, source: bytes) -> list[str]:
    names = []
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
