"""Taking in many files at once: shared text copies, workers, and copies that begin early."""

import os
import shutil

import pytest

from adventureworks_assets.ingest import bundling, intake, prefetching, workers
from adventureworks_assets.lake.lake import Lake, load_settings
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets.sources.reading import copy_files
from adventureworks_assets.sources.reading.reader import Reader
from adventureworks_assets.storage import LocalStore, local
from adventureworks_assets_tests.support.mishaps import harm
from adventureworks_assets_tests.support.project import SALES_HEADER, Project, sale, write_rows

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


def test_of_many_files_a_run_and_status_name_only_some(built, monkeypatch):
    monkeypatch.setattr(intake, "_FILES_A_LINE", 55)
    for n in range(60):
        built.deliver(f"Sales {n:02}.csv", sale(f"N{n}"))
    output = []
    monkeypatch.setattr("adventureworks_assets.cli.refresh.progress", output.append)
    built.run()
    assert [line for line in output if line.startswith("read ")][50:] == ["read 55 files so far"]
    assert [built.cli("status", *more).count("  Sales ") for more in ([], ["--all"])] == [50, 60]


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


def test_workers_give_what_this_process_gives_and_leave_it_the_files_that_need_help(built, monkeypatch):
    def deliver(project):
        for n in range(1, 6):
            project.deliver(f"Sales {n}.csv", sale(f"N{n}", quantity=n), *[sale(f"B{n}{m}") for m in range(9)])
        # Its day could be either, so it goes by the others of its series.
        write_rows(project.source / "Sales 6.csv", [SALES_HEADER, ["6/7/2016", "1/2/2015", *sale("N6")[2:]]])
        (project.source / "notes.csv").write_text("about,nothing\n1,2\n")

    alone = Project(built.folder / "alone")
    shutil.copytree(built.source, alone.source)
    alone.adopt(built.lake)
    deliver(alone)
    alone.run()

    read_here, read = [], Reader.read
    monkeypatch.setattr(Reader, "read", lambda self, name, *more: read_here.append(name) or read(self, name, *more))
    monkeypatch.setattr(workers, "_FEWEST_FILES", 3)
    monkeypatch.setattr(workers, "CORES", 2)
    deliver(built)
    assert "notes.csv" in built.run()
    assert (set(read_here), built.tables()) == ({"Sales 6.csv"}, alone.tables())
    built.cli("verify")

    for n in range(7, 10):
        built.deliver(f"Sales {n}.csv", sale(f"N{n}"))
    write_rows(built.source / "Sales 8.csv", [SALES_HEADER[:-1], sale("N8")[:-1]])
    assert "Sales 8.csv: " in built.refused()


def test_a_large_file_is_copied_once_and_again_only_if_that_failed(built, monkeypatch):
    fetched, fetch, faults = [], FolderSource.fetch, {"Sales b.csv"}

    def fetching(source, entry, *more):
        fetched.append(entry.name)
        if entry.name in faults:
            faults.clear()
            raise PermissionError
        return fetch(source, entry, *more)

    monkeypatch.setattr(FolderSource, "fetch", fetching)
    monkeypatch.setattr(prefetching, "_LARGE_BYTES", 0)
    built.deliver("Sales a.csv", sale("N1"))
    built.deliver("Sales b.csv", sale("N2"))
    built.run()
    assert sorted(fetched) == ["Sales a.csv", "Sales b.csv", "Sales b.csv"]
    assert built.query(NEW_SALES) == [("N1", 1), ("N2", 1)]


def test_files_are_read_here_if_a_worker_dies(built, monkeypatch):
    monkeypatch.setattr(workers, "_FEWEST_FILES", 2)
    monkeypatch.setattr(workers, "CORES", 2)
    monkeypatch.setattr("adventureworks_assets.ingest.inbox.fetch_what_can_be", lambda *_: os._exit(9))
    built.deliver("Sales a.csv", sale("N1"))
    built.deliver("Sales b.csv", sale("N2"))
    built.run()
    assert built.query(NEW_SALES) == [("N1", 1), ("N2", 1)]
