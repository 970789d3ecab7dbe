"""The lake's Delta tables: their state, and commits of files that an engine has already written."""

import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import TableNotFoundError
from deltalake.transaction import AddAction, create_table_with_add_actions

from adventureworks_assets.lake.records import REST, Build
from adventureworks_assets.storage import Store

BUILD_KEY = "adventureworks"
_JOURNALS = "_work/commits"


@dataclass(frozen=True)
class DataFile:
    key: str
    year: int
    size: int
    rows: int


@dataclass(frozen=True)
class Staged:
    """Parquet files that no reader sees yet."""

    schema_json: str
    year_column: str | None
    files: list[DataFile]

    @property
    def by_year(self) -> dict[int, list[str]]:
        years = sorted({file.year for file in self.files})
        return {year: [file.key for file in self.files if file.year == year] for year in years}


def carrying(build: Build | None) -> CommitProperties:
    return CommitProperties(custom_metadata={BUILD_KEY: build.model_dump_json()} if build else None)


def build_in(commit: dict[str, Any]) -> Build | None:
    return Build.model_validate_json(commit[BUILD_KEY]) if BUILD_KEY in commit else None


def _shape(schema_json: str) -> list[tuple[str, Any]]:
    return [(field["name"], field["type"]) for field in json.loads(schema_json)["fields"]]


class Snapshot:
    """One version of one table."""

    def __init__(self, key: str, delta: DeltaTable) -> None:
        self.key, self.delta = key, delta
        self.version = delta.version()
        self.schema_json = delta.schema().to_json()
        self.year_column: str | None = next(iter(delta.metadata().partition_columns), None)

    @cached_property
    def build(self) -> Build | None:
        """None if another tool wrote last; the table is then rebuilt."""
        return build_in(next(iter(self.delta.history(1)), {}))

    @cached_property
    def files(self) -> dict[int, list[str]]:
        by_year: dict[int, list[str]] = {}
        for path in sorted(map(unquote, self.delta.get_add_actions().column("path").to_pylist())):
            by_year.setdefault(year_in(path, self.year_column), []).append(f"{self.key}/{path}")
        return by_year

    def has_shape(self, schema_json: str) -> bool:
        return _shape(self.schema_json) == _shape(schema_json)


def year_in(path: str, year_column: str | None) -> int:
    """From the partition folder. A null year counts as REST, where the audit then finds it."""
    value = path.rpartition(f"{year_column}=")[2].partition("/")[0] if year_column else ""
    return int(value) if value.isdigit() else REST


class Tables:
    def __init__(self, store: Store, renew_lock: Callable[[], None]) -> None:
        self._store, self._renew_lock = store, renew_lock
        self._snapshots: dict[str, Snapshot | None] = {}

    def get(self, key: str) -> Snapshot | None:
        if key not in self._snapshots:
            try:
                exists = "_delta_log" in self._store.folders(key)
                url, options = self._store.url(key), self._store.options
                self._snapshots[key] = Snapshot(key, DeltaTable(url, storage_options=options)) if exists else None
            except TableNotFoundError:
                self._snapshots[key] = None
        return self._snapshots[key]

    def build(self, key: str) -> Build | None:
        snapshot = self.get(key)
        return snapshot.build if snapshot else None

    def forget(self, key: str | None = None) -> None:
        self._snapshots = {name: seen for name, seen in self._snapshots.items() if key not in (None, name)}

    def commit(self, key: str, staged: Staged, build: Build, kept_years: set[int]) -> None:
        """Replace all of the table but `kept_years` with the staged files, in one transaction."""
        before, name, year_column = self.get(key), uuid.uuid4().hex, staged.year_column
        paths = {
            file: f"{year_column}={file.year}/" * bool(year_column) + f"part-{name}-{n}.parquet"
            for n, file in enumerate(staged.files)
        }
        journal = f"{_JOURNALS}/{name}.json"
        self._store.write(journal, json.dumps({"table": key, "paths": list(paths.values())}).encode())
        for file, path in paths.items():
            self._store.move(file.key, f"{key}/{path}")
        actions: list[Any] = [_addition(file, path, year_column) for file, path in paths.items()]
        schema, partition_by = Schema.from_json(staged.schema_json), [year_column] if year_column else []
        self._renew_lock()
        self.forget(key)
        if before is None or before.year_column != year_column:
            create_table_with_add_actions(
                self._store.url(key),
                schema,
                actions,
                "overwrite",
                partition_by,
                storage_options=self._store.options,
                commit_properties=carrying(build),
            )
        else:
            replaced = [str(year) for year in before.files if year not in kept_years]
            partly = len(replaced) < len(before.files)
            before.delta.create_write_transaction(
                actions,
                "append" if partly and not replaced else "overwrite",
                schema,
                partition_by,
                [(str(year_column), "in", replaced)] if partly and replaced else None,
                commit_properties=carrying(build),
            )
        self._store.delete([journal])

    def clear_uncommitted(self) -> None:
        """Delete files that a run moved into a table but did not live to commit."""
        for journal in self._store.files(_JOURNALS):
            if journal.key.endswith(".json"):
                intent = json.loads(self._store.read(journal.key) or b"")
                snapshot = self.get(intent["table"])
                live = {key for keys in snapshot.files.values() for key in keys} if snapshot else set()
                moved = {f"{intent['table']}/{path}" for path in intent["paths"]}
                self._store.delete(key for key in moved - live if self._store.stat(key))


def _addition(file: DataFile, path: str, year_column: str | None) -> AddAction:
    partition = {year_column: str(file.year)} if year_column else {}
    return AddAction(path, file.size, partition, int(time.time() * 1000), True, json.dumps({"numRecords": file.rows}))
