"""Gold in PostgreSQL: what changed, in one transaction, inside one schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.lake.records import Publication, PublishedTable
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.serving.postgres_rows import Loaded, TableWriter, column_types
from adventureworks_assets.serving.postgres_swap import limit_lock_waits, swap
from adventureworks_assets.serving.views import identifier
from adventureworks_assets.settings import Settings, variable

STATE = "_published"
_WAYS_OUT: dict[type, str] = {
    psycopg.errors.UntranslatableCharacter: "Use a database that was created with ENCODING 'UTF8'.",
    psycopg.errors.LockNotAvailable: "Another session holds a lock in this schema. End it, and run again.",
    psycopg.errors.DependentObjectsStillExist: "It has to be made anew: drop what depends on it, and run again.",
}


def _gold(publication: Publication) -> dict[str, PublishedTable]:
    return {key.removeprefix("gold/"): table for key, table in publication.tables.items() if key.startswith("gold/")}


def publish_to_postgres(settings: Settings, publication: Publication, full: bool) -> Check:
    with _cursor(settings) as cursor:
        return _Transaction(cursor, settings).publish(_gold(publication), publication.generated, full)


def check_postgres(settings: Settings, publication: Publication) -> Check:
    with _cursor(settings) as cursor:
        built = {name: table.build.rows for name, table in _gold(publication).items()}
        count = "select count(*) from {}".format
        held = {name: cursor.execute(count(identifier(settings.postgres_schema, name))).fetchone()[0] for name in built}
    problems = [
        f"PostgreSQL: {n} holds {held[n]:,} rows, but {built[n]:,} were built" for n in built if held[n] != built[n]
    ]
    return Check.of("reconciled", problems).comparing(rows_held=sum(held.values()), rows_built=sum(built.values()))


@contextmanager
def _cursor(settings: Settings) -> Iterator[Any]:
    assert settings.postgres_url
    url = settings.postgres_url.get_secret_value()
    try:
        # COPY is sent as UTF-8, whatever the database, the URL or PGCLIENTENCODING would choose.
        options = {"connect_timeout": 15} | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
    except psycopg.Error:
        # The library's message would repeat the URL.
        raise Refusal(f"{variable('postgres_url')} is not a URL such as postgresql://user:password@host/db.") from None
    try:
        with psycopg.connect(**options) as connection:  # type: ignore[arg-type]
            yield connection.cursor()
    except psycopg.Error as error:
        # The rest of a server's message can quote a row, and so personal data.
        cause = error.diag.message_primary or str(error).strip()
        if isinstance(error, psycopg.errors.DependentObjectsStillExist):
            cause += f" ({error.diag.message_detail})"
        cause = cause.replace(str(options.get("password") or url), "***")
        kind = Unavailable if isinstance(error, psycopg.OperationalError) else Refusal
        raise kind(f"PostgreSQL keeps its earlier figures: {cause}. {_WAYS_OUT.get(type(error), '')}".strip()) from None


def _loaded(table: PublishedTable, generated: bool) -> Loaded:
    return Loaded(
        layout=digest(table.columns, table.key, table.references),
        slices=table.build.fingerprints,
        files=table.files,
        rows=table.build.rows,
        descriptions=digest(table.description, table.column_descriptions),
        generated_sample=generated,
    )


class _Transaction:
    def __init__(self, cursor: Any, settings: Settings) -> None:
        self._cursor, self._schema, self._home = cursor, settings.postgres_schema, settings.home

    def _name(self, table: str) -> str:
        return identifier(self._schema, table)

    def publish(self, tables: dict[str, PublishedTable], generated: bool, full: bool) -> Check:
        had, wanted = self._open_state(), {name: _loaded(table, generated) for name, table in tables.items()}
        new = {name for name in tables if name not in had or had[name].layout != wanted[name].layout}
        # A table that is made anew or dropped takes the foreign keys to it along, and so the tables that have them.
        changed = new | (had.keys() - tables.keys())
        while more := {name for name in tables.keys() - new if changed & set(tables[name].references.values())}:
            new, changed = new | more, changed | more
        # Loaded under another name, so that readers of the earlier table do not wait for the load.
        aside = {name: f"_new_{uuid4().hex}" for name in tables if name in new}
        writers = {
            name: TableWriter(self._cursor, self._name(aside.get(name, name)), table, self._home)
            for name, table in tables.items()
        }
        for name, temporary in aside.items():
            self._create(temporary, tables[name], writers[name])
        lost = swap(self._cursor, self._schema, [name for name in had if name in changed], aside)
        problems = []
        for name, writer in writers.items():
            if name not in new:
                if not full and writer.update(had[name]):
                    continue
                writer.replace()
            if writer.copied != (built := tables[name].build.rows):
                problems.append(f"PostgreSQL: {name} took {writer.copied:,} rows, but {built:,} were built")
        copied, deleted = sum(w.copied for w in writers.values()), sum(w.deleted for w in writers.values())
        note = f" Dropped the indexes that no longer apply: {', '.join(lost)}." * bool(lost)
        check = Check.of("reconciled", problems, f"{copied:,} rows copied, {deleted:,} deleted.{note}")
        require([check])
        self._cursor.execute("set constraints all immediate")
        for name, table in tables.items():
            if name in new:
                self._add_references(name, tables)
            if name in new or had[name].descriptions != wanted[name].descriptions:
                self._describe(name, table)
        self._save_state(wanted)
        return check

    def _open_state(self) -> dict[str, Loaded]:
        """What this schema's tables were loaded from. A table that someone dropped is loaded anew."""
        limit_lock_waits(self._cursor)
        self._cursor.execute("select pg_advisory_xact_lock(hashtext(%s))", [self._schema])
        # Asked first, because even `if not exists` needs the right to create schemas.
        if not self._cursor.execute("select from pg_namespace where nspname = %s", [self._schema]).rowcount:
            self._cursor.execute(f"create schema {identifier(self._schema)}")
        self._cursor.execute(f"create table if not exists {self._name(STATE)} (name text primary key, state jsonb)")
        present = self._cursor.execute(
            "select tablename from pg_tables where schemaname = %s", [self._schema]
        ).fetchall()
        states = self._cursor.execute(f"select name, state from {self._name(STATE)}").fetchall()
        return {name: Loaded.model_validate(state) for name, state in states if (name,) in present}

    def _save_state(self, states: dict[str, Loaded]) -> None:
        self._cursor.execute(f"delete from {self._name(STATE)}")
        with self._cursor.copy(f"copy {self._name(STATE)} from stdin") as copy:
            for name, state in states.items():
                copy.write_row([name, state.model_dump_json(by_alias=True)])

    def _create(self, name: str, table: PublishedTable, writer: TableWriter) -> None:
        columns = ", ".join(f"{identifier(column)} {kind}" for column, kind in column_types(table).items())
        self._cursor.execute(f"create table {self._name(name)} ({columns})")
        writer.load()
        # After the load, when one pass builds it.
        if table.key:
            self._cursor.execute(
                f"alter table {self._name(name)} add primary key ({', '.join(map(identifier, table.key))})"
            )
        self._cursor.execute(f"analyze {self._name(name)}")

    def _add_references(self, name: str, tables: dict[str, PublishedTable]) -> None:
        """Deferred, so that a later load may go in any order."""
        for column, dimension in tables[name].references.items():
            if dimension in tables and len(tables[dimension].key) == 1:
                self._cursor.execute(
                    f"alter table {self._name(name)} add foreign key ({identifier(column)}) "
                    f"references {self._name(dimension)} deferrable initially deferred"
                )

    def _describe(self, name: str, table: PublishedTable) -> None:
        described = {f"table {self._name(name)}": table.description} | {
            f"column {self._name(name)}.{identifier(column)}": table.column_descriptions.get(column, "")
            for column in table.columns
        }
        comments = (f"comment on {what} is {sql.quote(text, self._cursor)}" for what, text in described.items())
        self._cursor.execute(";".join(comments))
