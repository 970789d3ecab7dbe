import os
import shutil
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from adventureworks_assets.lake.session import open_session
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import sale


@pytest.fixture
def corrected(built):
    built.append("Sales_2016", sale("N1"))
    built.run()
    return built


def assert_another_delta_reader_agrees(project):
    spark = open_session(Settings.load(lake=str(project.lake)))
    tables = project.tables(("silver", "gold", "quarantine"))
    assert len(tables) == 41
    # Sail's Delta reader cannot find a table whose path has an accent.
    plain = project.folder.with_name("plain")
    shutil.copytree(project.lake, plain)
    for name, columns in tables.items():
        frame = spark.read.format("delta").load(str(plain / name.replace(".", "/")))
        assert len(frame.collect()) == len(next(iter(columns.values()))), name


def test_history(corrected):
    lines = corrected.totals()[3]
    newest, oldest = corrected.cli("table", "history", "silver.sales").splitlines()[2:]
    assert f"{lines:,}" in newest and f"{lines - 1:,}" in oldest
    assert "Sales_2016.csv" in newest and "Sales_2015.csv" not in newest
    assert corrected.lake.joinpath("_meta/ledger.json").read_text().count(newest.split()[5]) == 1


def test_restore_after_optimize_holds_until_the_inputs_change(corrected, clean_tables):
    totals = corrected.totals()
    assert "rewritten" in corrected.cli("table", "optimize", "silver.sales", "--z-order", "product_key,customer_key")
    corrected.cli("table", "optimize")
    assert (corrected.totals(), corrected.rebuilt_by()) == (totals, set())
    assert "follows from other tables" in corrected.refused("table", "restore", "gold.fact_sales", "--version", 0)
    corrected.cli("table", "restore", "silver.sales", "--version", 0)
    corrected.run()
    assert corrected.tables() == clean_tables
    assert_another_delta_reader_agrees(corrected)
    corrected.append("Sales_2017", sale("N2", "6/15/2017"))
    corrected.run()
    assert corrected.totals() == totals_in(corrected.source)


def test_a_delivery_that_is_never_published_ends_no_restore(corrected, clean_tables):
    corrected.cli("table", "restore", "silver.sales", "--version", 0)
    for name in ("taken away.csv", "withdrawn.csv"):
        corrected.deliver(name, sale(name[:4], product=9))
        assert "has no price" in corrected.refused()
        if name == "withdrawn.csv":
            corrected.cli("withdraw", name)
        (corrected.source / name).unlink()
        corrected.run()
        assert corrected.tables() == clean_tables


def test_an_old_copy_waits_also_beside_a_restore(built):
    built.deliver("a.csv", sale("N1"))
    built.deliver("b 2016-07.csv", sale("N1", quantity=2))
    built.run()
    built.cli("table", "restore", "silver.sales", "--version", 0)
    built.deliver("copy.csv", sale("N1"), sale("N2"))
    assert "would bring back 1 row" in built.refused()


def test_withdraw_brings_back_the_delivery_before_and_its_bytes_stay_out(corrected, clean_tables):
    corrected.cli("withdraw", "AdventureWorks_Sales_2016.csv")
    assert "Nothing is pending" in corrected.cli("status")
    corrected.file("Sales_2016").touch()
    assert "this content was withdrawn" in corrected.run()
    assert corrected.tables() == clean_tables
    assert "only delivery" in corrected.refused("withdraw", "AdventureWorks_Products.csv")
    assert "No delivery" in corrected.refused("withdraw", "nothing.csv")
    corrected.cli("withdraw", "AdventureWorks_Sales_2016.csv", "--undo")
    assert corrected.totals() == totals_in(corrected.source)


def test_withdrawing_a_year_s_only_file_empties_the_year(built):
    built.cli("withdraw", built.file("Sales_2015").name)
    assert built.query("select distinct order_year from gold.fact_sales order by 1") == [(2016,), (2017,)]
    assert built.value("select sum(orders) from gold.daily_sales where year = 2015") == 0


def test_vacuum_at_both_retentions(corrected):
    totals, stray = corrected.totals(), corrected.lake / "silver/sales/order_year=2016/old.parquet"
    stray.write_bytes(b"")
    os.utime(stray, (time.time() - 8 * 86_400,) * 2)
    assert "1 file removed" in corrected.cli("table", "vacuum")
    assert not stray.exists()
    files = set(corrected.lake.rglob("*.parquet"))
    assert "silver/sales/order_year=2016" in corrected.cli("table", "vacuum", "--retain-hours", 0, "--dry-run")
    with pytest.raises(AssertionError, match="Aborted"):
        corrected.cli("table", "vacuum", "--retain-hours", 0, typed="n\n")
    assert set(corrected.lake.rglob("*.parquet")) == files
    corrected.cli("table", "vacuum", "--retain-hours", 0, typed="y\n")
    assert "vacuum has removed" in corrected.refused("table", "restore", "silver.sales", "--version", 0)
    assert (corrected.totals(), corrected.rebuilt_by()) == (totals, set())
    assert_another_delta_reader_agrees(corrected)


def test_vacuum_spares_what_the_published_warehouse_reads(built, clean_tables):
    built.append("Sales_2016", sale("N1"))
    built.append("Sales_2017", sale("N2", "6/15/2017"))
    assert "still to build" in built.refused("run", "--year", 2016)
    assert built.versions()["silver.sales"] == 1
    built.cli("table", "vacuum", "--retain-hours", 0, "--yes")
    assert built.tables() == clean_tables


def test_link_and_drop(built):
    rows, outside = pa.table({"n": [1, 2]}), built.folder / "outside"
    write_deltalake(outside / "delta", rows)
    pq.write_to_dataset(rows, outside / "parquet")
    (outside / "csv").mkdir()
    (outside / "csv/a.csv").write_text("n\n1\n")
    (outside / "csv/b.csv").write_text("later,n\nx,2\n")
    files = set(outside.rglob("*"))
    for kind in ("delta", "parquet", "csv"):
        built.cli("table", "link", f"my_{kind}", outside / kind)
        assert built.cli("sql", f"select sum(n) s from linked.my_{kind}", "--format", "csv") == "s\n3\n"
        assert ("later" in built.cli("sql", f"from my_{kind}")) == (kind == "csv")
        built.cli("table", "drop", f"my_{kind}")
        assert "does not exist" in built.refused("sql", f"from my_{kind}")
    assert set(outside.rglob("*")) == files
    built.cli("sql", "select now()::timestamp as moment", "--save", "mine")
    assert DeltaTable(built.lake / "saved/mine").protocol().min_reader_version == 1
    built.cli("table", "drop", "mine")
    assert not (built.lake / "saved/mine").exists()
    assert "belongs to the pipeline" in built.refused("table", "drop", "gold.fact_sales")
