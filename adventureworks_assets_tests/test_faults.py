import errno

import pytest
from deltalake import DeltaTable

from adventureworks_assets.storage import LocalStore
from adventureworks_assets_tests.support.chaos import Chaos
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import sale


@pytest.mark.parametrize(("trial", "count"), [("kills", 6), ("rivals", 4), ("overwrites", 4)])
def test_chaos_in_short(built, trial, count):
    chaos = Chaos(built)
    with chaos.watched():
        getattr(chaos, trial)(count)


@pytest.mark.parametrize("place", ["bronze/sales", "gold/fact_sales", "warehouse.duckdb"])
def test_a_full_disk_leaves_the_warehouse_and_the_next_run_clears_up(built, clean_tables, monkeypatch, place):
    put, full = LocalStore.put, []

    def filling(store, key, *arguments, **options):
        if full or key.startswith(place):
            full.append(key)
            raise OSError(errno.ENOSPC, "No space left on device")
        put(store, key, *arguments, **options)

    built.append("Sales_2016", sale("N1"))
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "put", filling)
        patch.setattr("time.sleep", lambda _: None)
        assert "No space left" in built.refused()
    assert built.tables() == clean_tables
    built.run()
    assert built.totals() == totals_in(built.source)
    assert not (built.lake / "_work").exists()


def test_files_that_a_dead_run_never_committed_are_cleared(built, monkeypatch):
    def dying(*_, **__):
        raise OSError("the commit failed")

    before = set((built.lake / "silver").rglob("*.parquet"))
    built.append("Sales_2016", sale("N1"))
    commit = DeltaTable.create_write_transaction
    monkeypatch.setattr(
        DeltaTable,
        "create_write_transaction",
        lambda table, *a, **k: (dying if "/silver/" in table.table_uri else commit)(table, *a, **k),
    )
    assert "the commit failed" in built.refused()
    assert set((built.lake / "silver").rglob("*.parquet")) == before


def test_an_open_reader_blocks_no_run_and_keeps_its_own_figures(built):
    both = "select (select sum(revenue) from gold.fact_sales), (select sum(revenue) from gold.daily_sales)"
    with built.connect() as reader:
        before = reader.execute(both).fetchall()
        built.append("Sales_2016", sale("N1"))
        built.process("adventureworks", "run")
        assert reader.execute(both).fetchall() == before != built.query(both)
