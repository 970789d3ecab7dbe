"""Given files, and the rows that PostgreSQL then holds. One server; a database for each test."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

import psycopg
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.serving import postgres_swap
from adventureworks_assets.serving.postgres import publish_to_postgres
from adventureworks_assets.serving.views import sql_type
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.published import parquet, publication, published_table
from adventureworks_assets_tests.support.servers import postgres, wait_until

pytestmark = pytest.mark.needs("postgres")
COLUMNS = {"id": "bigint", "note": "text", "year": "integer"}


class Database:
    def __init__(self, server, home, encoding="UTF8"):
        self.home, name = home, f"d{uuid4().hex}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"create database {name} encoding '{encoding}' locale 'C' template template0")
        self.url = f"{server.rpartition('/')[0]}/{name}"

    def sql(self, statement, *values):
        with psycopg.connect(self.url, client_encoding="UTF8") as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def file(self, notes):
        return parquet(self.home, id=list(notes), note=pa.array(notes.values(), pa.string()))

    def table(self, files, columns=COLUMNS, key=("id",), **fields):
        return published_table(self.home, columns, files, key=list(key), **fields)

    def publish(self, full=False, schema="s", **tables):
        chosen = Settings(lake=str(self.home), postgres_url=self.url, postgres_schema=schema)
        return publish_to_postgres(chosen, publication(**tables), full).message

    def rows(self):
        return self.sql("select * from s.t order by 1, 2")


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.fixture
def db(server, tmp_path):
    return Database(server, tmp_path)


@pytest.mark.parametrize("key", [["id"], []])
def test_an_append_copies_its_file_and_compaction_nothing(db, key):
    first, second, other = db.file({1: "a", 2: "b"}), db.file({3: "c"}), db.file({9: "z"})
    db.publish(t=db.table({2015: [other], 2016: [first], 2017: []}, key=key))
    appended = db.table({2015: [other], 2016: [first, second], 2017: []}, key=key)
    assert db.publish(t=appended) == "1 rows copied, 0 deleted."
    compacted = {2015: [other], 2016: [db.file({1: "a", 2: "b", 3: "c"})], 2017: []}
    assert db.publish(t=db.table(compacted, key=key, fingerprints=appended.build.fingerprints)).startswith("0 rows")
    compacted[2016].append(db.file({4: "d"}))
    assert db.publish(t=db.table(compacted, key=key)) == "1 rows copied, 0 deleted."
    assert db.rows() == [(1, "a", 2016), (2, "b", 2016), (3, "c", 2016), (4, "d", 2016), (9, "z", 2015)]


@pytest.mark.parametrize(
    ("case", "written"),
    [
        ("keyed", "1 rows copied, 2 deleted."),
        ("no key", "3 rows copied, 4 deleted."),
        ("file gone", "3 rows copied, 4 deleted."),
        ("file garbled", "4 rows copied, 5 deleted."),
        ("file swapped", "4 rows copied, 5 deleted."),
        ("row deleted by hand", "4 rows copied, 4 deleted."),
        ("full", "4 rows copied, 5 deleted."),
    ],
)
def test_a_correction_writes_its_rows_or_else_the_year_or_else_the_table(db, case, written):
    key = [] if case == "no key" else ["id", "year"]
    old, kept, other = db.file({1: "a", 2: "b", 3: "c"}), db.file({4: "d"}), db.file({9: "z"})
    db.publish(t=db.table({2015: [other], 2016: [old, kept]}, key=key))
    path = db.home / old
    if case == "file gone":
        path.unlink()
    if case == "file garbled":
        path.write_bytes(b"\xff" * 60 + path.read_bytes()[60:])
    if case == "file swapped":
        (db.home / db.file({7: "q"})).replace(path)
    if case == "row deleted by hand":
        db.sql("delete from s.t where id = 2")
    corrected = db.table({2015: [other], 2016: [db.file({1: "a", 2: None}), kept]}, key=key)
    assert db.publish(full=case == "full", t=corrected) == written
    assert db.rows() == [(1, "a", 2016), (2, None, 2016), (4, "d", 2016), (9, "z", 2015)]


PLACES = st.tuples(st.sampled_from([2015, 2016]), st.integers(0, 1), st.sampled_from(["a", "", None]))


@settings(max_examples=8)
@given(st.lists(st.dictionaries(st.integers(0, 5), PLACES), min_size=3, max_size=4), st.booleans())
def test_any_sequence_of_files_ends_in_their_rows(server, tmp_path_factory, versions, keyed):
    db, known = Database(server, tmp_path_factory.mktemp("lake")), {}
    for version in versions:
        groups, files = {}, {}
        for number, (year, part, note) in sorted(version.items()):
            groups.setdefault((year, part), {})[number] = note
        for (year, _), notes in groups.items():
            files.setdefault(year, []).append(known.setdefault((year, *notes.items()), db.file(notes)))
        db.publish(t=db.table(files, key=["id"] * keyed))
        assert db.rows() == [(number, note, year) for number, (year, _, note) in sorted(version.items())]


def test_a_short_load_fails_its_check_and_changes_nothing(db):
    db.publish(t=db.table({2016: [db.file({1: "a"})]}))
    table = db.table({2016: [db.file({2: "b"})]})
    table.build.partitions[2016].rows = 2
    with pytest.raises(Refusal, match="t took 1 rows, but 2 were built"):
        db.publish(t=table)
    assert db.rows() == [(1, "a", 2016)]


@pytest.mark.parametrize("changed", [False, True])
def test_the_state_of_release_0_3_opens(db, changed):
    table = db.table({2016: [db.file({1: "a"})]})
    db.publish(t=table)
    fingerprints = {str(year): text for year, text in table.build.fingerprints.items()}
    state = {"layout": digest(COLUMNS, ["id"], {}), "slices": fingerprints, "generated_sample": False}
    db.sql("update s._published set state = %s", Jsonb(state))
    db.sql("create view mine as table s.t")
    files = [db.file({1: "b"})] if changed else table.files[2016]
    assert db.publish(t=db.table({2016: files})) == f"{changed:d} rows copied, {changed:d} deleted."
    assert db.publish(t=db.table({2016: [*files, db.file({2: "c"})]})) == "1 rows copied, 0 deleted."
    assert db.rows() == [(1, "b" if changed else "a", 2016), (2, "c", 2016)]


@pytest.mark.parametrize(("encoding", "stand_in"), [("UTF8", "\ufffd"), ("LATIN1", "?"), ("SQL_ASCII", "?")])
def test_text_arrives_whatever_the_encodings(server, tmp_path, monkeypatch, encoding, stand_in):
    monkeypatch.setenv("PGCLIENTENCODING", "WIN1252")
    db, notes = Database(server, tmp_path, encoding), ["JÉSUS", "a\0b", "", None, '\\.\n"x",', "\\N"]
    db.publish(t=db.table({2016: [db.file(dict(enumerate(notes)))]}, description="Zoë's"))
    assert [note for _, note, _ in db.rows()] == [note and note.replace("\0", stand_in) for note in notes]


def test_text_that_the_database_cannot_hold_is_refused_without_showing_it(server, tmp_path):
    db = Database(server, tmp_path, "LATIN1")
    with pytest.raises(Refusal, match=r"LATIN1.*created with ENCODING 'UTF8'") as refusal:
        db.publish(t=db.table({2016: [db.file({1: "Łukasz"})]}))
    assert "ukasz" not in str(refusal.value)


def test_every_type_arrives_and_can_be_a_key(db):
    moment, nested = datetime(2016, 1, 2, 3, 4, 5, 6), {"a": [1.5, float("nan")], "b": "x\0"}
    values = {
        "tinyint": (pa.int8(), -3),
        "float": (pa.float32(), 0.5),
        "double": (pa.float64(), float("-inf")),
        "decimal(38,10)": (pa.decimal128(38, 10), Decimal("0.0000000001")),
        "boolean": (pa.bool_(), True),
        "binary": (pa.binary(), b"\0\xff"),
        "date": (pa.date32(), date(1900, 1, 1)),
        "timestamp": (pa.timestamp("us", "UTC"), moment.replace(tzinfo=UTC)),
        "timestamp_ntz": (pa.timestamp("us"), moment),
        "string": (pa.string(), '{"50%", NULL}'),
        "struct<a:array<double>,b:string>": (None, nested),
    }
    columns = {"n": "bigint"} | {kind: sql_type(kind) for kind in values}
    arrays = {kind: pa.array([value], arrow) for kind, (arrow, value) in values.items()}
    for n in (0, 1):
        table = db.table({0: [parquet(db.home, n=[n], **arrays)]}, columns, key=values)
        assert db.publish(t=table, empty=db.table({}, columns, key=[])) == f"1 rows copied, {n} deleted."
    *plain, _ = (value for _, value in values.values())
    assert db.rows() == [(1, *plain, '{"a":[1.5,NaN],"b":"x\\u0000"}')]


def test_descriptions_are_comments_and_follow_an_edit(db):
    files = {2016: [db.file({1: "a"})]}
    shown = "select obj_description('\"5% o''f\".t'::regclass), col_description('\"5% o''f\".t'::regclass, 2)"
    db.publish(schema="5% o'f", t=db.table(files, description="It's 100%", column_descriptions={"note": "a\\b"}))
    assert db.sql(shown) == [("It's 100%", "a\\b")]
    db.publish(schema="5% o'f", t=db.table(files, description="New"))
    assert db.sql(shown) == [("New", None)]


def star(db, member_columns):
    members = db.table({0: [db.file({1: "a"})]}, member_columns)
    return {"t": db.table({2016: [db.file({1: "sold"})]}, references={"id": "members"}), "members": members}


def test_a_table_made_anew_keeps_its_owner_grants_and_keys(db):
    db.publish(**star(db, {"id": "bigint"}))
    db.sql(
        'create role "BI tool"; create role clerk; create role keeper; alter table s.t owner to keeper;'
        'grant select on s.t to "BI tool" with grant option; grant select (id) on s.members to clerk, public;'
        "alter default privileges in schema s grant select on tables to clerk"
    )
    rights = """
        select relname, relowner::regrole, (select array_agg(a::text order by a::text) from unnest(relacl) a),
            (select array_agg(a::text order by a::text) from pg_attribute, unnest(attacl) a where attrelid = c.oid),
            (select array_agg(conname order by conname) from pg_constraint where conrelid = c.oid and contype != 'n')
        from pg_class c where relname in ('t', 'members') order by 1
    """
    db.sql("grant select on s.members to keeper")
    before = db.sql(rights)
    db.publish(**star(db, {"id": "bigint", "note": "text"}))
    assert db.sql(rights) == before and before[1][4] == ["t_id_fkey", "t_pkey"]
    assert db.sql("table s.members") == [(1, "a")]


def test_a_table_made_anew_keeps_the_indexes_that_still_apply(db):
    db.publish(t=db.table({2016: [db.file({1: "a"})]}))
    db.sql(
        """create unique index "by USING note" on s.t (lower(note) desc) where note not like ' USING %';"""
        "create index hashed on s.t using hash (id); create index yearly on s.t (year);"
        "create unique index one_each on s.t (length(note))"
    )
    indexes = "select indexname, indexdef from pg_indexes where tablename = 't' order by 1"
    kept = [index for index in db.sql(indexes) if index[0] not in ("one_each", "yearly")]
    message = db.publish(t=db.table({0: [db.file({1: "a", 2: "b"})]}, {"id": "bigint", "note": "text"}))
    assert message.endswith("Dropped the indexes that no longer apply: one_each, yearly.")
    assert db.sql(indexes) == kept and len(kept) == 3


@pytest.mark.parametrize(
    ("own", "message"),
    [("alter table s.t enable row level security", "row security"), ("create view mine as table s.t", "view mine")],
)
def test_a_table_is_not_made_anew_at_the_cost_of_a_view_or_a_policy(db, own, message):
    db.publish(**star(db, {"id": "bigint"}))
    db.sql(own)
    with pytest.raises(Refusal, match=message):
        db.publish(**star(db, {"id": "bigint", "note": "text"}))


def test_a_long_reader_stops_only_a_new_layout_and_queues_no_other_reader(db, monkeypatch):
    db.publish(**star(db, {"id": "bigint"}))
    wider = star(db, {"id": "bigint", "note": "text"})
    with ThreadPoolExecutor() as pool, psycopg.connect(db.url) as reader:
        reader.execute("table s.t")
        db.publish(full=True, **star(db, {"id": "bigint"}))
        with monkeypatch.context() as patch, pytest.raises(Unavailable, match="a reader held on"):
            patch.setattr(postgres_swap, "WAIT_SECONDS", 0.2)
            db.publish(**wider)
        publishing = pool.submit(db.publish, **wider)
        wait_until(lambda: db.sql("select 1 from pg_locks where not granted"), "the publish to wait")
        assert db.sql("table s.t") == [(1, "sold", 2016)] and not publishing.done()
        reader.rollback()
        publishing.result()
    assert db.sql("table s.members") == [(1, "a")]


def test_a_writer_s_lock_is_not_waited_on_for_ever(db, monkeypatch):
    monkeypatch.setattr(postgres_swap, "WAIT_SECONDS", 0.2)
    db.publish(t=db.table({2016: [db.file({1: "a"})]}))
    with psycopg.connect(db.url) as holder, pytest.raises(Unavailable, match="Another session holds a lock"):
        holder.execute("select from s.t for update")
        db.publish(t=db.table({2016: [db.file({1: "b"})]}))
