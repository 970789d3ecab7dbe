"""Dagster's SQLite event log, with its connection kept open.

The stock one builds an engine, connects, compiles and checkpoints for every event, which is half of a
small build's time. It leans on Dagster's internals, but the database is unchanged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher


@cache
def _engine(url: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(url, connect_args={"timeout": 60}, max_overflow=-1)
    # With a write-ahead log this is safe against a kill; a power cut can cost the last few events.
    sqlalchemy.event.listen(engine, "connect", lambda database, _: database.execute("pragma synchronous = normal"))
    return engine


class PooledSqliteEventLog(ConsolidatedSqliteEventLogStorage):
    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with _engine(self._conn_string).begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return sqlalchemy.inspect(_engine(self._conn_string)).has_table(table_name)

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
