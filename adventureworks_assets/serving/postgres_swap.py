"""Putting tables that were made anew in the place of the earlier ones, with the same readers and no long queue."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import psycopg
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.serving.views import identifier

WAIT_SECONDS = 30.0
"""For locks that others hold."""
# New readers queue behind a request for an exclusive lock, so each request is brief, with a pause after it.
_REQUEST_MILLISECONDS, _PAUSE_SECONDS = 250, 1.0
_GRANTS = """
    select privilege_type, name, case grantee when 0 then 'public' else grantee::regrole::text end, is_grantable
    from (
        select null::text as name, coalesce(relacl, acldefault('r', relowner)) as acl
        from pg_class where oid = %(table)s::regclass
        union all
        select attname::text, attacl from pg_attribute
        where attrelid = %(table)s::regclass and attname in (
            select attname from pg_attribute where attrelid = %(columns_of)s::regclass and not attisdropped
        )
    ) as lists, aclexplode(acl)
"""
# With each definition from USING on.
_INDEXES = """
    select relname, indisunique, substring(pg_get_indexdef(oid) from '^(?:[^"]|"[^"]*")*? (USING .*)$')
    from pg_index join pg_class on oid = indexrelid
    where indrelid = %s::regclass and indisvalid and not indisprimary order by 1
"""


def limit_lock_waits(cursor: Any, milliseconds: float | None = None) -> None:
    cursor.execute(f"set local lock_timeout = {round(milliseconds or WAIT_SECONDS * 1000)}")


def swap(cursor: Any, schema: str, outdated: Sequence[str], aside: Mapping[str, str]) -> list[str]:
    """Drop the `outdated` tables, and give each that was loaded `aside` its own name. Returns the indexes lost."""
    indexes: dict[str, str | None] = {}
    for name in outdated:
        if name in aside:
            old, new = identifier(schema, name), identifier(schema, aside[name])
            for index, is_unique, definition in cursor.execute(_INDEXES, [old]).fetchall():
                indexes[index] = _copy_index(cursor, new, is_unique, definition)
            _hand_over(cursor, old, new)
    if outdated:
        _drop(cursor, schema, outdated)
    for index, copy in indexes.items():
        if copy:
            cursor.execute(f"alter index {identifier(schema, copy)} rename to {identifier(index)}")
    for name, temporary in aside.items():
        cursor.execute(f"alter table {identifier(schema, temporary)} rename to {identifier(name)}")
        key_name = name.encode()[:58].decode(errors="ignore") + "_pkey"
        if not cursor.execute("select to_regclass(%s)", [identifier(schema, key_name)]).fetchone()[0]:
            index = identifier(schema, f"{temporary}_pkey")
            cursor.execute(f"alter index if exists {index} rename to {identifier(key_name)}")
    return [index for index, copy in indexes.items() if not copy]


def _copy_index(cursor: Any, table: str, is_unique: bool, definition: str) -> str | None:
    """Before the swap, so that no reader waits for it. None if the new columns or rows do not allow it."""
    name = f"_new_{uuid4().hex}"
    try:
        with cursor.connection.transaction():
            cursor.execute(f"create {'unique ' * is_unique}index {name} on {table} {definition}")
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.IntegrityError):
        return None
    return name


def _hand_over(cursor: Any, old: str, new: str) -> None:
    [(owner, has_row_security)] = cursor.execute(
        "select relowner::regrole::text, relrowsecurity from pg_class where oid = %s::regclass", [old]
    )
    if has_row_security:
        raise Refusal(
            f"PostgreSQL keeps its earlier figures: the columns of {old} have changed, and a new table would lack "
            "its row security. Drop the table, run again, then restore its policies and grants."
        )
    cursor.execute(f"alter table {new} owner to {owner}")
    # Default privileges may have given the new table readers that the old one was denied.
    for role in {role for _, _, role, _ in cursor.execute(_GRANTS, {"table": new, "columns_of": new})}:
        cursor.execute(f"revoke all on {new} from {role}")
    for privilege, column, role, passes_on in cursor.execute(_GRANTS, {"table": old, "columns_of": new}).fetchall():
        columns = f" ({identifier(column)})" if column else ""
        cursor.execute(f"grant {privilege}{columns} on {new} to {role}{' with grant option' * passes_on}")


def _drop(cursor: Any, schema: str, names: Sequence[str]) -> None:
    busy = psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected
    attempts = Retrying(
        retry=retry_if_exception_type(busy),
        stop=stop_after_delay(WAIT_SECONDS),
        wait=wait_fixed(_PAUSE_SECONDS),
        reraise=True,
    )
    limit_lock_waits(cursor, _REQUEST_MILLISECONDS)
    try:
        for attempt in attempts:
            # Going back to the savepoint frees the locks that the attempt did get.
            with attempt, cursor.connection.transaction():
                cursor.execute(f"drop table {', '.join(identifier(schema, name) for name in names)}")
    except busy:
        raise Unavailable(
            f"PostgreSQL keeps its earlier figures: {', '.join(names)} must be made anew or dropped, but a reader "
            f"held on for {WAIT_SECONDS:.0f} seconds. End its query or transaction, and run again."
        ) from None
    limit_lock_waits(cursor)
