"""Bringing one PostgreSQL table up to date, by writing only the rows that changed."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from adventureworks_assets.lake.records import REST, PublishedTable
from adventureworks_assets.serving.views import NESTED, identifier, literal, select_all, stream

Files = dict[int, list[str]]
# Comparing the files of a large year spills to disk past this.
_MEMORY = "1GB"


class Loaded(BaseModel):
    """What a table holds, as noted beside it. A field that an earlier release did not note is None."""

    layout: str
    fingerprints: dict[int, str] = Field(alias="slices")
    files: Files | None = None
    rows: int | None = None
    descriptions: str | None = None
    generated_sample: bool = False


def column_types(table: PublishedTable) -> dict[str, str]:
    """Nested values are JSON in a text column, because `jsonb` refuses some of them, such as NaN."""
    return {name: "text" if kind == NESTED else kind for name, kind in table.columns.items()}


class TableWriter:
    def __init__(self, cursor: Any, name: str, table: PublishedTable, home: Path) -> None:
        self._cursor, self._name, self._table, self._home = cursor, name, table, home
        self.copied = self.deleted = 0

    def load(self) -> None:
        self.copied, self.deleted = self._copy(self._select(self._table.files)), 0

    def replace(self) -> None:
        """DELETE, not TRUNCATE, so that readers go on seeing the earlier rows until the commit."""
        deleted = self._cursor.execute(f"delete from {self._name}").rowcount
        self.load()
        self.deleted = deleted

    def update(self, had: Loaded) -> bool:
        """False, with nothing written, if the table or its earlier files are not as they were noted."""
        if had.files is None or had.rows is None:
            return had.fingerprints == self._table.build.fingerprints
        damage = duckdb.Error, OSError, pa.ArrowException, psycopg.errors.UniqueViolation
        with suppress(*damage), self._cursor.connection.transaction():
            self._write_changes(had.files, had.fingerprints)
            if had.rows - self.deleted + self.copied == self._table.build.rows:
                return True
            raise psycopg.Rollback
        return False

    def _write_changes(self, earlier: Files, fingerprints: dict[int, str]) -> None:
        table = self._table
        whole_years: Files = {}
        gone: Files = {}
        added: Files = {}
        for year in earlier.keys() | table.files.keys():
            before, now = set(earlier.get(year, [])), set(table.files.get(year, []))
            # Compaction changes the files, but not what they were built from.
            if before == now or _built_from(fingerprints, year) == _built_from(table.build.fingerprints, year):
                continue
            if before <= now or (now and table.key and all(map(self._is_readable, before - now))):
                gone[year], added[year] = sorted(before - now), sorted(now - before)
            else:
                whole_years[year] = sorted(now)
        # Every delete comes first, because a row may have moved to another year.
        if whole_years:
            years = ", ".join(map(str, whole_years))
            where = f" where {identifier(table.year_column)} in ({years})" if table.year_column else ""
            self.deleted += self._cursor.execute(f"delete from {self._name}{where}").rowcount
        old, new = self._select(gone), self._select(added)
        if any(gone.values()):
            self.deleted += self._delete_keys(f"{old} except {new}")
            self.copied += self._copy(f"{new} except {old}")
        elif any(added.values()):
            self.copied += self._copy(new)
        if any(whole_years.values()):
            self.copied += self._copy(self._select(whole_years))

    def _is_readable(self, key: str) -> bool:
        try:
            pq.read_metadata(self._home / key)
        except (OSError, pa.ArrowException):
            return False
        return True

    def _select(self, files: Files) -> str:
        """The rows of some files, in the form that PostgreSQL reads."""
        # PostgreSQL's text cannot hold a NUL.
        stand_in = "\ufffd" if self._cursor.connection.info.parameter_status("server_encoding") == "UTF8" else "?"
        forms = {
            "text": f"replace({{}}, chr(0), {literal(stand_in)})",
            "bytea": r"'\x' || hex({})",
            NESTED: "to_json({})::text",
        }
        columns = (
            f"{forms.get(kind, '{}').format(identifier(name))} as {identifier(name)}"
            for name, kind in self._table.columns.items()
        )
        rows = select_all(self._table.model_copy(update={"files": files}), self._home)
        return f"select {', '.join(columns)} from ({rows})"

    def _copy(self, query: str) -> int:
        with (
            stream(query, memory_limit=_MEMORY) as rows,
            self._cursor.copy(f"copy {self._name} from stdin (format csv)") as copy,
        ):
            for batch in rows:
                text = io.BytesIO()
                arrow_csv.write_csv(batch, text, arrow_csv.WriteOptions(include_header=False))
                copy.write(text.getbuffer())
        return self._cursor.rowcount

    def _delete_keys(self, query: str) -> int:
        """The keys go as arrays, since a temporary table would need a right of its own."""
        key, types, deleted = self._table.key, column_types(self._table), 0
        arrays = _listed(f"${n}::text[]::{types[name]}[]" for n, name in enumerate(key, 1))
        statement = (
            f"delete from {self._name} where ({_listed(map(identifier, key))}) in (select * from unnest({arrays}))"
        )
        texts = _listed(f"{identifier(name)}::text" for name in key)
        with stream(f"select {texts} from ({query})", memory_limit=_MEMORY) as keys:
            for batch in keys:
                values = [column.to_pylist() for column in batch.columns]
                deleted += psycopg.RawCursor(self._cursor.connection).execute(statement, values).rowcount
        return deleted


def _built_from(fingerprints: dict[int, str], year: int) -> tuple[int, str | None]:
    partition = year if year in fingerprints else REST
    return partition, fingerprints.get(partition)


def _listed(parts: Iterable[str]) -> str:
    return ", ".join(parts)
