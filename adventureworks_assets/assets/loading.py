"""Finding the assets in table files, and the code that each rests on."""

import ast
import importlib
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import dagster as dg

from adventureworks_assets.digest import digest, folder_digest
from adventureworks_assets.errors import Refusal, describe
from adventureworks_assets.settings import variable

_ASSETS = Path(__file__).parent
_NOT_THE_USERS = (_ASSETS.parent, Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib")))


def table_modules(packages: tuple[str, ...], folder: Path | None) -> Iterator[ModuleType]:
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


def assets_in(module: ModuleType) -> list[dg.AssetsDefinition]:
    values = (each for value in vars(module).values() for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, dg.AssetsDefinition)]


def code_files(module: ModuleType) -> set[Path]:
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
            waiting += filter(None, map(sys.modules.get, _imports(current.__package__ or "", path)))
    return found


@cache
def _imports(package: str, path: Path) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
