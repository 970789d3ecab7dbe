"""Gold in PostgreSQL: changed years only, by COPY, in one transaction, inside one schema."""

import io
from typing import Any

import psycopg
import pyarrow.csv as arrow_csv
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Jsonb

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.lake.records import REST, Publication, PublishedTable
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.serving.views import column_list, identifier, stream_table
from adventureworks_assets.settings import Settings, variable

STATE = "_published"


def publish_to_postgres(settings: Settings, publication: Publication, full: bool) -> Check:
    assert settings.postgres_url
    url = settings.postgres_url.get_secret_value()
    try:
        options = {"connect_timeout": 15} | conninfo_to_dict(url)
    except psycopg.Error:
        # The library's message would repeat the URL.
        raise Refusal(f"{variable('postgres_url')} is not a URL such as postgresql://user:password@host/db.") from None
    tables = {key.removeprefix("gold/"): table for key, table in publication.tables.items() if key.startswith("gold/")}
    try:
        with psycopg.connect(**options) as connection:  # type: ignore[arg-type]
            return _Transaction(connection.cursor(), settings).publish(tables, publication.generated, full)
    except psycopg.Error as error:
        cause = str(error).strip().replace(str(options.get("password") or url), "***")
        kind = Unavailable if isinstance(error, psycopg.OperationalError) else Refusal
        raise kind(f"PostgreSQL keeps its earlier figures: {cause}") from None


class _Transaction:
    def __init__(self, cursor: Any, settings: Settings) -> None:
        self._cursor, self._schema, self._home = cursor, settings.postgres_schema, settings.home

    def _name(self, table: str) -> str:
        return identifier(self._schema, table)

    def publish(self, tables: dict[str, PublishedTable], generated: bool, full: bool) -> Check:
        known = self._open_state()
        layouts = {name: digest(table.columns, table.key, table.references) for name, table in tables.items()}
        # A dimension that is made anew takes the foreign keys to it along, and so its facts.
        new = {name for name in tables if known.get(name, {}).get("layout") != layouts[name]}
        new |= {name for name, table in tables.items() if new & set(table.references.values())}
        if outdated := [name for name in known if name in new or name not in tables]:
            self._cursor.execute(f"drop table if exists {', '.join(map(self._name, outdated))}")
        self._cursor.execute(f"delete from {self._name(STATE)}")
        problems, copied = [], 0
        for name, table in tables.items():
            wanted = {str(year): part.fingerprint for year, part in table.build.partitions.items()}
            had = {} if name in new or full else known[name]["slices"]
            changed = [int(year) for year in wanted if had.get(year) != wanted[year]]
            if name in new:
                self._create(name, table)
            rows, expected = (self._replace(name, table, changed), sum(table.build.partitions[y].rows for y in changed))
            if rows != expected:
                problems.append(f"PostgreSQL: {name} took {rows:,} rows, but {expected:,} were built")
            copied += rows
            state = Jsonb({"layout": layouts[name], "slices": wanted, "generated_sample": generated})
            self._cursor.execute(f"insert into {self._name(STATE).replace('%', '%%')} values (%s, %s)", [name, state])
        check = Check.of("reconciled", problems, f"{copied:,} rows copied.")
        require([check])
        self._add_keys({name: table for name, table in tables.items() if name in new}, tables)
        return check

    def _open_state(self) -> dict[str, Any]:
        """What this schema's tables were loaded from. A table that someone dropped is loaded anew."""
        self._cursor.execute("select pg_advisory_xact_lock(hashtext(%s))", [self._schema])
        # Asked first, because even `if not exists` needs the right to create schemas.
        if not self._cursor.execute("select from pg_namespace where nspname = %s", [self._schema]).rowcount:
            self._cursor.execute(f"create schema {identifier(self._schema)}")
        self._cursor.execute(f"create table if not exists {self._name(STATE)} (name text primary key, state jsonb)")
        present = self._cursor.execute(
            "select tablename from pg_tables where schemaname = %s", [self._schema]
        ).fetchall()
        states = self._cursor.execute(f"select name, state from {self._name(STATE)}").fetchall()
        return {name: state for name, state in states if (name,) in present}

    def _create(self, name: str, table: PublishedTable) -> None:
        self._cursor.execute(f"create table {self._name(name)} ({column_list(table)})")

    def _replace(self, name: str, table: PublishedTable, changed: list[int]) -> int:
        """DELETE, not TRUNCATE, so that readers go on seeing the earlier rows until the commit."""
        if not changed:
            return 0
        kept = [year for year in table.build.partitions if year != REST and year not in changed]
        if REST not in changed:
            kept += [year for year in table.files if year not in table.build.partitions]
        others = f" where {identifier(str(table.year_column))} not in ({', '.join(map(str, kept))})" if kept else ""
        self._cursor.execute(f"delete from {self._name(name)}{others}")
        part = table.model_copy(update={"files": {y: keys for y, keys in table.files.items() if y not in kept}})
        with (
            stream_table(part, self._home) as rows,
            self._cursor.copy(f"copy {self._name(name)} from stdin (format csv)") as copy,
        ):
            for batch in rows:
                text = io.BytesIO()
                arrow_csv.write_csv(batch, text, arrow_csv.WriteOptions(include_header=False))
                copy.write(text.getbuffer())
        return self._cursor.rowcount

    def _add_keys(self, new: dict[str, PublishedTable], tables: dict[str, PublishedTable]) -> None:
        """After the first load, when one pass builds each. Deferred, so that a later one may go in any order."""
        self._cursor.execute("set constraints all immediate")
        for name, table in new.items():
            if table.key:
                columns = ", ".join(map(identifier, table.key))
                self._cursor.execute(f"alter table {self._name(name)} add primary key ({columns})")
        for name, table in new.items():
            for column, dimension in table.references.items():
                if dimension in tables:
                    self._cursor.execute(
                        f"alter table {self._name(name)} add foreign key ({identifier(column)}) "
                        f"references {self._name(dimension)} deferrable initially deferred"
                    )
            self._cursor.execute(f"analyze {self._name(name)}")
