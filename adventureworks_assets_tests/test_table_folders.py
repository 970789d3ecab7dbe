"""Finding files in a folder or a bucket, and folders that are one table."""

import json
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.bucket import BucketSource
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets.sources.opening import open_source
from adventureworks_assets.storage import LocalStore, open_store
from adventureworks_assets_tests.support import clouds
from adventureworks_assets_tests.support.reading import SALES, Desk, sale

PART = "part-0000{}-3f1c9a52-0a1b-4c2d-8e3f-5a6b7c8d9e0f-c000.csv"


class Shelf(Desk):
    def __init__(self, folder, kind):
        super().__init__(folder / "source")
        self.folder.mkdir()
        self.copy, self.kind = folder / "copy", kind

    def source(self, inner=""):
        root = self.folder / inner
        return FolderSource(root, True) if self.kind == "folder" else BucketSource(LocalStore(root), True)

    def names(self, inner=""):
        return [entry.name for entry in self.source(inner).entries()]

    def fetch(self, inner=""):
        (entry,) = self.source(inner).entries()
        return entry, self.source(inner).fetch(entry, self.copy, None)

    def rows(self, *columns, inner=""):
        entry, fetched = self.fetch(inner)
        return sorted(tuple(row[name] for name in columns) for row in self.read(entry.name, path=fetched.path)[1])


@pytest.fixture(params=["folder", "bucket"])
def shelf(tmp_path, request):
    return Shelf(tmp_path, request.param)


def arrow(*rows):
    return pa.Table.from_pylist([dict(zip(SALES, row, strict=True)) for row in rows])


@pytest.mark.parametrize("inner", ["", "web"])
def test_a_delta_table_is_read_by_its_log(shelf, inner):
    table, odd = shelf.folder / "web", sale("2 %20/é", "2017-03-04")
    write_deltalake(table, arrow(sale(8), sale(9)), partition_by=["OrderNumber"])
    before = shelf.fetch(inner)[0]
    write_deltalake(table, arrow(sale(1), odd), mode="overwrite")
    assert shelf.rows("order_number", "_year", inner=inner) == [("SO1", 2016), (odd[2], 2017)]
    entry, fetched = shelf.fetch(inner)
    assert entry.name == "web" and entry.stamp != before.stamp
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert shelf.fetch(inner)[1].sha256 == fetched.sha256


def test_a_delta_table_may_gain_a_column_or_be_empty(shelf):
    table = shelf.folder / "web"
    write_deltalake(table, arrow(sale(1)).drop_columns("StockDate"))
    write_deltalake(table, arrow(sale(2)), mode="append", schema_mode="merge")
    assert shelf.rows("order_number", "stock_date") == [("SO1", None), ("SO2", date(2015, 12, 20))]
    DeltaTable(table).delete()
    assert shelf.rows("order_number") == []


def test_a_delta_table_that_cannot_be_read_whole_is_refused(shelf):
    table = shelf.folder / "web"
    write_deltalake(table, arrow(sale(1), sale(2)), configuration={"delta.enableDeletionVectors": "true"})
    assert len(shelf.rows("order_number")) == 2
    log = next(table.glob("_delta_log/*.json"))
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    vector = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1, "sizeInBytes": 36}
    whole = log.read_text()
    next(action["add"] for action in actions if "add" in action)["deletionVector"] = vector | {"cardinality": 1}
    for content, cause in ("\n".join(map(json.dumps, actions)), "deletion vectors"), ('{"add": ', "cannot be read"):
        log.write_text(content)
        with pytest.raises(Refusal, match=cause):
            shelf.fetch()
    log.write_text(whole)
    next(table.glob("*.parquet")).unlink()
    with pytest.raises(Refusal, match="which is not there"):
        shelf.fetch()


@pytest.mark.parametrize("inner", ["", "web"])
def test_columns_in_folder_names_are_read(shelf, inner):
    rows = arrow(sale(1), sale(2, "2016-02-16"), [*sale(3)[:1], None, *sale(3)[2:]])
    pq.write_to_dataset(rows, shelf.folder / "web", partition_cols=["StockDate", "OrderDate"])
    assert shelf.rows("order_number", "order_date", "stock_date", inner=inner) == [
        ("SO1", date(2016, 1, 15), date(2015, 12, 20)),
        ("SO2", date(2016, 2, 16), date(2015, 12, 20)),
        ("SO3", date(2016, 1, 15), None),
    ]


def test_the_parts_of_a_job_are_one_entry_once_it_has_finished(shelf):
    shelf.put(f"web/{PART.format(0)}", SALES, sale(1))
    shelf.put(f"web/{PART.format(1)}", b"")
    shelf.put(f"web/{PART.format(2)}", SALES[::-1], sale(2)[::-1], ["cut", "off"], sale(3)[::-1])
    shelf.put(f"web/_temporary/0/{PART.format(3)}", SALES, sale(4))
    assert shelf.names() == []
    shutil.rmtree(shelf.folder / "web/_temporary")
    shelf.put("web/_SUCCESS", b"")
    assert shelf.rows("_line", "order_number") == [(2, "SO1"), (4, "SO2"), (5, None), (6, "SO3")]


def test_parts_without_headers_are_refused(shelf):
    for n in 0, 1:
        shelf.put(f"sales/{PART.format(n)}", sale(n, quantity=5))
    with pytest.raises(Refusal, match="different headers, or none"):
        shelf.rows()


def test_files_that_are_only_filed_like_a_table_stand_for_themselves(shelf):
    names = ["old/year=2015/Sales.xlsx", "part-00000.csv", "year=2016/Returns.csv", "year=2016/Sales.csv"]
    for name in names:
        shelf.put(name, b"a")
    assert shelf.names() == names


def test_a_table_that_has_changed_is_neither_fetched_nor_removed(shelf):
    shelf.put(f"web/{PART.format(0)}", SALES, sale(1))
    entry, fetched = shelf.fetch()
    shelf.put(f"web/{PART.format(1)}", SALES, sale(2))
    with pytest.raises(Unavailable, match="still being written"):
        shelf.source().fetch(entry, shelf.copy, None)
    shelf.source().remove(entry, fetched.sha256)
    assert len(shelf.rows("order_number")) == 2
    entry, fetched = shelf.fetch()
    shelf.put("web/notes.txt", b"a")
    shelf.source().remove(entry, fetched.sha256)
    assert shelf.names() == ["web/notes.txt"]


def test_a_lake_is_known_by_its_ledger_or_lock(shelf):
    for name in "a/_meta/ledger.json", "a/x.csv", "b/_meta/lock", "b/x.csv", "c/_meta/notes.txt", "c/x.csv":
        shelf.put(name, b"a")
    assert shelf.names() == ["c/_meta/notes.txt", "c/x.csv"]
    with pytest.raises(Refusal, match="is a lake"):
        shelf.names("a")


def test_linked_folders_are_read_once(tmp_path):
    shelf = Shelf(tmp_path, "folder")
    for name in "real/a.csv", "../elsewhere/b.csv", "../beside.csv":
        shelf.put(name, b"a")
    links = {"source/alias": "source/real", "source/more": "elsewhere", "elsewhere/back": "source", "source/up": "."}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert shelf.names() == ["more/b.csv", "real/a.csv"]


def test_typed_parquet_gives_the_values_that_text_would(tmp_path):
    desk = Desk(tmp_path)
    columns = {
        "Photo": pa.array([b"\xff\xfe", None, None, None]),
        "CustomerKey": pa.array([1, 2**40, None, None]),
        "FirstName": pa.array(["Zoë".encode(), b"Al", b"Li", None]),
        "BirthDate": pa.array([date(1980, 3, 4), None, None, None]),
        "Income": pa.array([Decimal("90.125"), None, None, None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "x.parquet")
    _, (first, large, keyless) = desk.read("x.parquet")
    assert (first["first_name"], first["birth_date"], first["income"]) == ("Zoë", date(1980, 3, 4), Decimal("90.125"))
    assert (large["customer_key"], large["written"]["customer_key"]) == (None, str(2**40))
    assert keyless["customer_key"] is None


def test_a_table_folder_on_s3_packs_as_it_does_on_disk(tmp_path, monkeypatch):
    shelf = Shelf(tmp_path, "folder")
    write_deltalake(shelf.folder / "web", arrow(sale(1), sale("2 %")), partition_by=["OrderNumber"])
    with clouds.s3() as (url, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        clouds.make_anew(url)
        store = open_store(url)
        for file in LocalStore(shelf.folder).files(""):
            store.write(f"raw/{file.key}", (shelf.folder / file.key).read_bytes())
        store.write("raw.zip", b"")
        assert [e.name for e in open_source(f"{url}/raw.zip", None, Settings(lake="x"), False, False).entries()] == [
            "raw.zip"
        ]
        for location in f"{url}/raw", f"{url}/raw/web":
            source = open_source(location, None, Settings(lake="x"), False, False)
            (entry,) = source.entries()
            fetched = source.fetch(entry, tmp_path / "download", None)
            assert (entry.name, fetched.sha256) == ("web", shelf.fetch()[1].sha256)
        source.remove(entry, fetched.sha256)
        assert store.files("raw") == []
