"""Small text copies that share their files."""

import pytest

from adventureworks_assets.ingest import bundling, intake
from adventureworks_assets.lake.lake import Lake, load_settings
from adventureworks_assets.sources.reading import copy_files
from adventureworks_assets.storage import LocalStore, local
from adventureworks_assets_tests.support.mishaps import harm
from adventureworks_assets_tests.support.project import sale

NEW_SALES = "select order_number, order_quantity from silver.sales where order_number like 'N_' order by all"


@pytest.fixture
def bundled(built, monkeypatch):
    """With one reading thread, so that the three files share one bundle."""
    monkeypatch.setattr(intake, "CORES", 1)
    built.deliver("Sales a.csv", sale("N1"))
    built.deliver(
        "Sales b.csv",
        sale("N2", quantity="2.0"),
        *(sale(f"NB{n}", product=201) for n in range(9)),
        sale("N9", quantity="two"),
    )
    built.deliver("Sales c.csv", sale("N3", day="7/15/2016", quantity=3))
    built.run()
    return built


def copies(project):
    """Where the copies of the three files lie."""
    with project.active():
        lake = Lake(load_settings())
        own = [d for d in lake.ledger.current() if d.name.startswith("Sales ")]
        return {project.lake / key for delivery in own for key in lake.text_copies.holding(delivery)}


def test_a_bundle_gives_only_the_rows_of_the_deliveries_that_count(bundled):
    (shared,) = copies(bundled)
    assert bundled.query(NEW_SALES) == [("N1", 1), ("N2", 2), ("N3", 3)]
    assert bundled.query("select source_file, source_line, row_text from quarantine.sales") == [
        ("Sales b.csv", 12, "6/15/2016,1/20/2015,N9,200,11000,1,1,two")
    ]
    bundled.deliver("Sales a.csv", sale("N4", quantity=4))
    bundled.run_accepting()
    assert bundled.query(NEW_SALES) == [("N2", 2), ("N3", 3), ("N4", 4)]
    assert shared in copies(bundled)
    tables = bundled.tables()
    bundled.run("--full")
    assert (bundled.tables(), len(copies(bundled))) == (tables, 1)
    assert "missing" not in bundled.cli("verify")


@pytest.mark.parametrize("what", ["bundle", "record"])
def test_a_damaged_bundle_or_record_is_found_and_made_again(bundled, what):
    harm(min(copies(bundled)) if what == "bundle" else bundled.lake / "_meta/bundles.json", "garbled")
    assert "the text copy of Sales c.csv is missing or damaged" in bundled.refused("verify")
    bundled.run()
    bundled.cli("verify")
    assert bundled.query(NEW_SALES) == [("N1", 1), ("N2", 2), ("N3", 3)]


def test_bundles_of_several_row_groups_and_files_lose_no_row(built, monkeypatch):
    monkeypatch.setattr(intake, "CORES", 1)
    monkeypatch.setattr(copy_files, "_GROUP_BYTES", 200)
    monkeypatch.setattr(bundling, "_GROUPS", 2)
    for n in range(1, 10):
        # The spelled number comes late, and needs a column that the bundle's first file lacks.
        built.deliver(f"Sales {n}.csv", sale(f"N{n}", quantity="4.0" if n == 4 else n))
    built.run()
    assert built.query(NEW_SALES) == [(f"N{n}", n) for n in range(1, 10)]
    assert 1 < len({path.parent for path in copies(built)}) < len(copies(built)) < 9


def test_bronze_and_each_folder_above_it_reach_the_disk_before_the_ledger_names_it(built, monkeypatch):
    flushed, write = [], LocalStore.write

    def writing(store, key, content, **options):
        if key.endswith("ledger.json") and b"Sales a.csv" in content:
            (file,) = built.lake.glob("bronze/sales/*/Sales_a.csv")
            assert {file, *file.parents[:4]} <= set(flushed)
        write(store, key, content, **options)

    monkeypatch.setattr(local, "flush_to_disk", flushed.append)
    monkeypatch.setattr(LocalStore, "write", writing)
    built.deliver("Sales a.csv", sale("N1"))
    built.run()
    assert built.query(NEW_SALES) == [("N1", 1)]
