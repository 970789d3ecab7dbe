"""Dagster's SQLite storage, made cheap enough for a build of a few seconds.

The stock one connects, inspects the schema and builds its statements anew for every event, which costs more than
the rest of a small build. This is the only module that uses Dagster's internals. The databases are the stock ones,
row for row, and a test compares them. Each event is committed before Dagster goes on, so a kill loses none.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
import yaml
from alembic.script import ScriptDirectory
from dagster._core.events import ASSET_CHECK_EVENTS, ASSET_EVENTS
from dagster._core.instance import InstanceRef
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.runs.schema import RunStorageSqlMetadata
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._core.storage.schedules.schema import ScheduleStorageSqlMetadata
from dagster._core.storage.sql import ALEMBIC_SCRIPTS_LOCATION
from dagster._serdes import ConfigurableClassData
from filelock import FileLock

from adventureworks_assets.automation.instance import FOLDER

_ABANDONED_AFTER = timedelta(days=7)
_LATEST_ASSET_EVENTS = """
    select max(id) from event_logs where asset_key is not null group by asset_key, dagster_event_type, partition
"""
_LATEST_CHECKS = """
    select max(id) from asset_check_executions where execution_status != 'PLANNED'
    group by asset_key, check_name, partition
"""


class SqliteInstance(dg.DagsterInstance):
    """Named in `dagster.yaml`. As the instance's class it learns its folder, also when that is a temporary one."""

    def __init__(self, *arguments: Any, keep_runs: int | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.keep_runs = keep_runs

    def dispose(self) -> None:
        """The stock one leaves out the schedule storage, whose connection would then close at some later moment."""
        super().dispose()
        if self.schedule_storage:
            self.schedule_storage.dispose()

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {"keep_runs": dg.Field(int, is_required=False)}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, Any]:
        parts = {
            name: {"module_name": __name__, "class_name": kind.__name__, "config_yaml": yaml.dump({"base_dir": folder})}
            for name, kind, folder in [
                ("run_storage", PooledSqliteRuns, f"{base_dir}/history"),
                ("event_log_storage", PooledSqliteEventLog, base_dir),
                ("schedule_storage", PooledSqliteSchedules, f"{base_dir}/schedules"),
            ]
        }
        whole = ConfigurableClassData("dagster._core.storage.legacy_storage", "CompositeStorage", yaml.dump(parts))
        each = {name: ConfigurableClassData(**part) for name, part in parts.items()}
        return {**InstanceRef.config_defaults(base_dir), **each, "storage": whole}


@cache
def _schema_revision() -> str | None:
    package, _, folder = ALEMBIC_SCRIPTS_LOCATION.partition(":")
    return ScriptDirectory(str(Path(dg.__file__).parents[1] / package / folder)).get_current_head()


class _Pooled:
    """Connections that stay open, and no look at the migration scripts unless the database is new."""

    def _open(self, path: Path, schema: sqlalchemy.MetaData, *index: Callable[[], None]) -> None:
        def connect() -> sqlite3.Connection:
            database = sqlite3.connect(path, timeout=60, check_same_thread=False)
            # With a write-ahead log this is safe against a kill; a power cut can cost the last few events.
            database.execute("pragma synchronous = normal")
            return database

        path.parent.mkdir(parents=True, exist_ok=True)
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=connect, poolclass=sqlalchemy.QueuePool, max_overflow=-1
        )
        if self._is_whole():
            return
        with FileLock(path.with_suffix(".lock")):
            if self._is_whole():
                return
            with self.connect() as connection:
                connection.exec_driver_sql("pragma journal_mode = wal")
                connection.exec_driver_sql("begin")
                schema.create_all(connection)
            for step in index:
                step()
            # Last, so that a creation that was killed is taken up again.
            with self._transaction() as database:
                database.execute("create table alembic_version (version_num varchar(32) not null primary key)")
                database.execute("insert into alembic_version values (?)", [_schema_revision()])

    def _is_whole(self) -> bool:
        with self.connect() as connection:
            return sqlalchemy.inspect(connection).has_table("alembic_version")

    @contextmanager
    def connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        pooled = self._engine.raw_connection()
        try:
            database: Any = pooled.driver_connection
            with database:
                database.execute("begin immediate")
                yield database
        finally:
            pooled.close()

    def dispose(self) -> None:
        self._engine.dispose()


class PooledSqliteRuns(_Pooled, SqliteRunStorage):
    @classmethod
    def from_local(cls, base_dir: str, inst_data: ConfigurableClassData | None = None) -> Any:
        storage = cls(f"sqlite:///{base_dir}/runs.db", inst_data)
        storage._open(Path(base_dir, "runs.db"), RunStorageSqlMetadata, storage.migrate, storage.optimize)
        return storage

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Any:
        return cls.from_local(config_value["base_dir"], inst_data)

    def delete_run(self, run_id: str) -> None:
        """The stock one leaves the run's snapshots behind."""
        run = self.get_runs(dg.RunsFilter(run_ids=[run_id]))
        super().delete_run(run_id)
        with self._transaction() as database:
            database.executemany(
                "delete from snapshots where snapshot_id = ? "
                "and not exists (select 1 from runs where instr(run_body, snapshots.snapshot_id))",
                [[name] for each in run for name in (each.job_snapshot_id, each.execution_plan_snapshot_id)],
            )


class PooledSqliteSchedules(_Pooled, SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Any:
        path = Path(config_value["base_dir"], "schedules.db")
        storage = cls(f"sqlite:///{path}", inst_data)
        storage._open(path, ScheduleStorageSqlMetadata, storage.migrate, storage.optimize)
        return storage


class PooledSqliteEventLog(_Pooled, ConsolidatedSqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._columns: dict[str, set[str]] = {}
        super().__init__(base_dir, inst_data)
        self._open(Path(self.get_db_path()), SqlEventLogStorageMetadata, self.reindex_events, self.reindex_assets)

    def _init_db(self) -> None:
        """Left to `_open`."""

    def _connect(self) -> Any:
        return self.connect()

    def _columns_of(self, table: str) -> set[str]:
        if not self._columns.get(table):
            with self.connect() as connection:
                names = connection.exec_driver_sql("select name from pragma_table_info(?)", (table,))
                self._columns[table] = set(names.scalars())
        return self._columns[table]

    def has_table(self, table_name: str) -> bool:
        return bool(self._columns_of(table_name))

    def has_asset_key_col(self, column_name: str) -> bool:
        return column_name in self._columns_of("asset_keys")

    def store_event(self, event: dg.EventLogEntry) -> None:
        row = self._event_to_row(event)
        row["timestamp"] = _stored_time(row["timestamp"])
        with self._transaction() as database:
            row["id"] = _insert(database, "event_logs", row)
            if event.dagster_event_type in ASSET_EVENTS and row["asset_key"]:
                self._index_asset_event(database, event, row)
            elif event.dagster_event_type in ASSET_CHECK_EVENTS:
                _index_check_event(database, event.get_dagster_event(), row)

    def _index_asset_event(self, database: sqlite3.Connection, event: dg.EventLogEntry, row: dict[str, Any]) -> None:
        database.executemany(
            "insert into asset_event_tags (event_id, asset_key, key, value, event_timestamp) values (?, ?, ?, ?, ?)",
            [
                (row["id"], row["asset_key"], *tag, row["timestamp"])
                for tag in self._tags_for_asset_event(event).items()
            ],
        )
        if event.get_dagster_event().is_step_materialization:
            # Written out, because serializing the event a second time would double its cost.
            record = f'{{"__class__": "EventLogRecord", "event_log_entry": {row["event"]}, "storage_id": {row["id"]}}}'
            values = {"last_materialization": record, "last_run_id": event.run_id}
        elif not (values := self._get_asset_entry_values(event, row["id"], True)):
            return
        values["last_materialization_timestamp"] = row["timestamp"]
        _upsert(database, "asset_keys", {"asset_key": row["asset_key"]}, values)

    def delete_events(self, run_id: str) -> None:
        """The stock one leaves the run's checks behind."""
        super().delete_events(run_id)
        with self._transaction() as database:
            database.execute("delete from asset_check_executions where run_id = ?", [run_id])

    def runs_with_latest_results(self) -> set[str]:
        """The runs from which the UI has the present state of some asset, partition or check."""
        query = f"""
            select run_id from event_logs where id in ({_LATEST_ASSET_EVENTS})
            union select run_id from asset_check_executions where id in ({_LATEST_CHECKS})
        """
        with self.connect() as connection:
            return set(connection.exec_driver_sql(query).scalars())

    def delete_runless_events(self, before: datetime) -> None:
        """Such as changes of freshness. The latest of each kind stays."""
        with self._transaction() as database:
            for table, time, latest in [
                ("event_logs", "timestamp", _LATEST_ASSET_EVENTS),
                ("asset_check_executions", "evaluation_event_timestamp", _LATEST_CHECKS),
            ]:
                old = f"run_id = '' and {time} < ? and id not in ({latest})"
                deleted = database.execute(f"select id from {table} where {old}", [_stored_time(before)]).fetchall()
                database.executemany(f"delete from {table} where id = ?", deleted)
                if table == "event_logs":
                    database.executemany("delete from asset_event_tags where event_id = ?", deleted)

    # The stock watcher waits for the database file to change, which an open log puts off.
    @cached_property
    def _poller(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._poller.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._poller.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        if "_poller" in vars(self):
            self._poller.close()
        super().dispose()


def _index_check_event(database: sqlite3.Connection, event: dg.DagsterEvent, row: dict[str, Any]) -> None:
    check: Any = event.event_specific_data
    key = {"asset_key": check.asset_key.to_string(), "check_name": check.check_name, "run_id": row["run_id"]}
    values = {
        "evaluation_event": row["event"],
        "evaluation_event_timestamp": row["timestamp"],
        "evaluation_event_storage_id": row["id"],
    }
    if event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED:
        for partition in check.partitions_subset.get_partition_keys() if check.partitions_subset else [None]:
            planned = {"partition": partition, "execution_status": "PLANNED"}
            _insert(database, "asset_check_executions", key | values | planned)
    elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
        target = check.target_materialization_data
        key["partition"] = check.partition
        values["execution_status"] = "SUCCEEDED" if check.passed else "FAILED"
        values["materialization_event_storage_id"] = target.storage_id if target else None
        if row["run_id"]:
            _upsert(database, "asset_check_executions", key, values)
        else:
            _insert(database, "asset_check_executions", key | values)


def _stored_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S.%f")


def _insert(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> int | None:
    statement = f"insert into {table} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
    return database.execute(statement, list(row.values())).lastrowid


def _upsert(database: sqlite3.Connection, table: str, key: dict[str, Any], values: dict[str, Any]) -> None:
    changes, where = ", ".join(f"{name} = ?" for name in values), " and ".join(f"{name} is ?" for name in key)
    if not database.execute(f"update {table} set {changes} where {where}", [*values.values(), *key.values()]).rowcount:
        _insert(database, table, key | values)


# What Dagster has no public call for.


def step_failures(instance: dg.DagsterInstance, run_id: str) -> list[dg.DagsterEvent]:
    records = instance.get_records_for_run(run_id, of_type=dg.DagsterEventType.STEP_FAILURE).records
    return [record.event_log_entry.get_dagster_event() for record in records]


def cancel_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """For a run whose process ends before Dagster can say so."""
    if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
        instance.report_run_canceled(run, "The run was interrupted.")


def prune_runs(instance: dg.DagsterInstance) -> int:
    """Delete what is older than the last `keep_runs` runs of a lake's own instance. Returns how many runs went."""
    events = instance.event_log_storage
    if not (isinstance(instance, SqliteInstance) and isinstance(events, PooledSqliteEventLog)):
        return 0
    home, keep = Path(instance.root_directory), instance.keep_runs
    if home.name != FOLDER or not keep or keep < 0 or instance.get_runs_count() <= keep:
        return 0
    records = instance.get_run_records()
    needed, abandoned = events.runs_with_latest_results(), datetime.now(UTC) - _ABANDONED_AFTER
    old = [
        record.dagster_run.run_id
        for record in records[keep:]
        if record.dagster_run.run_id not in needed
        and (record.dagster_run.is_finished or record.update_timestamp < abandoned)
    ]
    for run_id in old:
        instance.delete_run(run_id)
        # Logs and outputs, where the user has turned them on.
        shutil.rmtree(home / "storage" / run_id, ignore_errors=True)
    events.delete_runless_events(before=records[keep - 1].create_timestamp)
    return len(old)
