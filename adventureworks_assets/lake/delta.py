"""The lake's Delta tables: their state, and commits of files that an engine has already written."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from posixpath import basename
from typing import Any
from urllib.parse import unquote

from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Unavailable, redact
from adventureworks_assets.lake.records import REST, Build
from adventureworks_assets.storage import Store

BUILD_KEY, _CHECKSUM_KEY = "adventureworks", "adventureworks_checksum"
_JOURNALS = "_work/commits"
_CHECKPOINT_INTERVAL = 10
"""At the library's 100, replaying the logs would come to take a fifth of a small delivery."""
_CHANGE_NO_ROW = {"OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES"}


@dataclass(frozen=True)
class DataFile:
    key: str
    year: int
    size: int
    rows: int
    ranges: dict[str, tuple[Any, Any]] = field(default_factory=dict, compare=False)
    """The least and greatest value of its key and date columns."""

    @property
    def name(self) -> str:
        return basename(self.key)


def rows_in(files: Sequence[DataFile]) -> int:
    return sum(file.rows for file in files)


def by_year(files: Sequence[DataFile]) -> dict[int, list[str]]:
    grouped: dict[int, list[str]] = {}
    for file in sorted(files, key=lambda file: (file.year, file.key)):
        grouped.setdefault(file.year, []).append(file.key)
    return grouped


def year_in(path: str, year_column: str | None) -> int:
    """From the partition folder. A null year counts as REST, where the audit then finds it."""
    value = path.rpartition(f"{year_column}=")[2].partition("/")[0] if year_column else ""
    return int(value) if value.isdigit() else REST


def carrying(build: Build | None, files: Sequence[DataFile] | None = None) -> CommitProperties:
    metadata = {BUILD_KEY: build.model_dump_json(exclude_defaults=True)} if build else {}
    if files is not None:
        metadata[_CHECKSUM_KEY] = _checksum(metadata[BUILD_KEY], files)
    return CommitProperties(custom_metadata=metadata or None)


def _checksum(record: str, files: Sequence[DataFile]) -> str:
    """A Delta log has none of its own, and can be cut off or garbled and still be read."""

    def exact(file: DataFile) -> dict[str, tuple[Any, Any]]:
        return {name: ends for name, ends in file.ranges.items() if type(ends[0]) in (int, str, date)}

    return digest(record, sorted(digest(file.name, file.rows, exact(file)) for file in files))


def build_in(commit: dict[str, Any]) -> Build | None:
    try:
        return Build.model_validate_json(commit[BUILD_KEY])
    except (KeyError, ValueError):
        return None


def _is_upkeep(commit: dict[str, Any]) -> bool:
    return BUILD_KEY not in commit and commit.get("operation") in _CHANGE_NO_ROW


def _shape(schema_json: str) -> list[tuple[str, Any]]:
    return [(column["name"], column["type"]) for column in json.loads(schema_json)["fields"]]


class Snapshot:
    """One version of one table."""

    def __init__(self, key: str, delta: DeltaTable) -> None:
        self.key, self.delta = key, delta
        self.version = delta.version()
        self.schema_json = delta.schema().to_json()
        self.year_column: str | None = next(iter(delta.metadata().partition_columns), None)

    @cached_property
    def _last(self) -> dict[str, Any]:
        return next(iter(self.delta.history(1)), {})

    @cached_property
    def commit(self) -> dict[str, Any]:
        """The last that can have changed a row. Another tool's upkeep is passed over."""
        commits = self.delta.history() if _is_upkeep(self._last) else [self._last]
        return next((commit for commit in commits if not _is_upkeep(commit)), {})

    @cached_property
    def build(self) -> Build | None:
        """None if another tool wrote last; the table is then rebuilt."""
        return build_in(self.commit)

    @cached_property
    def data_files(self) -> list[DataFile]:
        actions = self.delta.get_add_actions(flatten=True)
        names = actions.column_names
        ranged = [name.removeprefix("min.") for name in names if name.startswith("min.")]
        wanted = ["path", "size_bytes", "num_records", *(f"{end}.{name}" for name in ranged for end in ("min", "max"))]
        return [
            DataFile(
                f"{self.key}/{unquote(path)}",
                year_in(unquote(path), self.year_column),
                size,
                rows or 0,
                {name: (ends[2 * n], ends[2 * n + 1]) for n, name in enumerate(ranged) if ends[2 * n] is not None},
            )
            for path, size, rows, *ends in zip(*(actions.column(name).to_pylist() for name in wanted), strict=True)
        ]

    @cached_property
    def is_as_committed(self) -> bool:
        """After another tool's upkeep, only the number of rows can tell."""
        last = self._last
        return _CHECKSUM_KEY not in last or last[_CHECKSUM_KEY] == _checksum(last.get(BUILD_KEY, ""), self.data_files)

    @property
    def files(self) -> dict[int, list[str]]:
        return by_year(self.data_files)

    @property
    def rows(self) -> int:
        return rows_in(self.data_files)

    def has_shape(self, schema_json: str, year_column: str | None) -> bool:
        return (_shape(self.schema_json), self.year_column) == (_shape(schema_json), year_column)


@dataclass(frozen=True)
class Commit:
    schema_json: str
    year_column: str | None
    added: list[DataFile]
    """Written where no reader sees them."""
    kept: list[DataFile]
    build: Build


class _Uncommitted(Snapshot):
    """What a commit would have made, in a dry run."""

    def __init__(self, key: str, commit: Commit) -> None:
        self.key, self.version, self.schema_json, self.year_column = key, -1, commit.schema_json, commit.year_column
        self.build, self.data_files, self.is_as_committed = commit.build, commit.kept + commit.added, True


class Tables:
    def __init__(self, store: Store, renew_lock: Callable[[], None], dry_run: bool) -> None:
        self._store, self._renew_lock, self._dry_run = store, renew_lock, dry_run
        self._snapshots: dict[str, Snapshot | None] = {}
        self._opening: dict[str, Future[Snapshot | None]] = {}
        self.unreadable: set[str] = set()
        """The tables whose Delta log is damaged."""

    def open(self, key: str, version: int | None = None) -> Snapshot:
        return Snapshot(key, DeltaTable(self._store.url(key), version, self._store.options))

    def get(self, key: str) -> Snapshot | None:
        if key not in self._snapshots:
            opening = self._opening.pop(key, None)
            self._snapshots[key] = opening.result() if opening else self._open_if_whole(key)
        return self._snapshots[key]

    def prefetch(self, keys: Iterable[str], threads: Executor) -> None:
        """Replaying a log leaves the interpreter free."""
        self._opening = {key: threads.submit(self._open_if_whole, key) for key in keys if key not in self._snapshots}

    def _open_if_whole(self, key: str) -> Snapshot | None:
        if "_delta_log" not in self._store.folders(key):
            return None
        try:
            snapshot = self.open(key)
            snapshot.build, snapshot.data_files  # noqa: B018
        except (DeltaError, TableNotFoundError, ValueError, OSError) as error:
            # A store that does not answer is no cause to throw a log away; this raises if that is the trouble.
            logs = self._store.files(f"{key}/_delta_log")
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                raise Unavailable(f"Cannot read {key}: {redact(str(error))}") from None
            self.unreadable |= {key} if logs else set()
            return None
        return snapshot

    def build(self, key: str) -> Build | None:
        snapshot = self.get(key)
        return snapshot.build if snapshot else None

    def forget(self, key: str | None = None) -> None:
        self._snapshots = {name: seen for name, seen in self._snapshots.items() if key not in (None, name)}
        self._opening = {name: own for name, own in self._opening.items() if key not in (None, name)}
        self.unreadable = {name for name in self.unreadable if key not in (None, name)}

    def commit(self, key: str, commit: Commit) -> None:
        """Make the table the kept and the added files, in one transaction."""
        if self._dry_run:
            self._snapshots[key] = _Uncommitted(key, commit)
            return
        before, year_column = self.get(key), commit.year_column
        paths = {file: f"{year_column}={file.year}/" * bool(year_column) + file.name for file in commit.added}
        journal = f"{_JOURNALS}/{uuid.uuid4().hex}.json"
        self._store.write(journal, json.dumps({"table": key, "paths": list(paths.values())}).encode(), durable=False)
        for file, path in paths.items():
            self._store.move(file.key, f"{key}/{path}")
        actions: list[Any] = [_addition(file, path, year_column) for file, path in paths.items()]
        schema, partition_by = Schema.from_json(commit.schema_json), [year_column] if year_column else []
        record = carrying(commit.build, commit.kept + commit.added)
        self._renew_lock()
        if key in self.unreadable:
            self._store.clear(f"{key}/_delta_log")
        self.forget(key)
        if before is None or not before.has_shape(commit.schema_json, year_column):
            url, options = self._store.url(key), self._store.options
            create_table_with_add_actions(
                url, schema, actions, "overwrite", partition_by, storage_options=options, commit_properties=record
            )
        else:
            actions += [_removal(file, key, year_column) for file in set(before.data_files) - set(commit.kept)]
            before.delta.create_write_transaction(actions, "append", schema, partition_by, commit_properties=record)
        self._store.delete([journal])
        if (after := self.get(key)) and (after.version + 1) % _CHECKPOINT_INTERVAL == 0:
            # The commit stands, and a checkpoint only saves time.
            with suppress(DeltaError, OSError):
                after.delta.create_checkpoint()

    def clear_uncommitted(self) -> None:
        """Delete files that a run moved into a table but did not live to commit."""
        for journal in self._store.files(_JOURNALS):
            # Without its journal a file is only clutter, which vacuum removes.
            with suppress(ValueError, KeyError, TypeError):
                intent = json.loads(self._store.read(journal.key) or b"")
                snapshot = self.get(intent["table"])
                live = {file.key for file in snapshot.data_files} if snapshot else set()
                moved = {f"{intent['table']}/{path}" for path in intent["paths"]}
                self._store.delete(key for key in moved - live if self._store.stat(key))


def _partition(file: DataFile, year_column: str | None) -> dict[str, str | None]:
    return {year_column: str(file.year)} if year_column else {}


def _addition(file: DataFile, path: str, year_column: str | None) -> AddAction:
    least, greatest = ({name: ends[n] for name, ends in file.ranges.items()} for n in (0, 1))
    statistics = json.dumps({"numRecords": file.rows, "minValues": least, "maxValues": greatest}, default=str)
    return AddAction(path, file.size, _partition(file, year_column), int(time.time() * 1000), True, statistics)


def _removal(file: DataFile, table: str, year_column: str | None) -> RemoveAction:
    path = file.key.removeprefix(f"{table}/")
    return RemoveAction(path, True, int(time.time() * 1000), file.size, _partition(file, year_column))
