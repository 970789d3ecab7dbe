"""A lake of release 0.3.0, which upgrade/make_format_1.py made, opens and keeps its figures."""

import json
import tarfile
from pathlib import Path

import dagster as dg
import pytest

from adventureworks_assets_tests.support.project import Project, read_rows, write_rows

UNITS = "select count(*), sum(order_quantity) from silver.sales"
DYING_RUN = """
import os, sys
from adventureworks_assets.cli.main import main
from adventureworks_assets.storage import LocalStore

def dying(step, place):
    return lambda store, *keys: os._exit(9) if any(place in str(key)[:99] for key in keys) else step(store, *keys)

name, place = sys.argv[1:]
setattr(LocalStore, name, dying(getattr(LocalStore, name), place))
sys.argv[1:] = ["run"]
main()
"""


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("upgrade") / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Project(tmp_path)


def shown(project, when):
    """What the old release printed for each query: as `published`, once `rebuilt`, and for its `versions`."""
    return json.loads((project.folder / "shown.json").read_text())[when]


def assert_shows(project, when):
    expected = shown(project, when)
    assert {sql: project.cli("sql", sql, "--format", "csv") for sql in expected} == expected
    for version, units in shown(project, "versions").items():
        assert project.cli("sql", UNITS, "--format", "csv", "--at", f"silver.sales={version}") == units


def bronze(project):
    return {path: path.read_bytes() for path in project.lake.glob("bronze/*/*/*")}


def ledger_formats(project):
    return [
        json.loads((project.lake / key).read_text())["format"] for key in ("_meta/ledger.json", "bronze/_ledger.json")
    ]


def test_it_opens_before_a_run_and_keeps_its_figures_files_and_history(old):
    files, versions = bronze(old), old.versions()
    status = old.cli("status")
    assert all(word in status for word in ("withdrawn", "replaced", "saved.budget", "stock_date"))
    assert_shows(old, "published")
    old.cli("export", "gold.fact_sales", old.folder / "out")
    assert len(read_rows(old.folder / "out/gold.fact_sales.csv")) == 1 + 123
    assert len(old.cli("table", "history", "silver.sales").splitlines()) == 2 + len(shown(old, "versions"))
    assert "The lake is whole" in old.cli("verify")
    traced = old.cli("trace", "sales", "SO300")
    assert "extract_2016-08.csv" in traced and "extract_2016-09.csv" in traced
    assert old.versions() == versions

    old.run()
    assert ledger_formats(old) == [2, 2]
    assert_shows(old, "published")
    assert "restored" in old.cli("status")
    assert "Nothing new" in old.run()

    # As in the old release, this ends the restore.
    old.run("--full")
    assert_shows(old, "rebuilt")
    assert bronze(old) == files and len(files) == 14
    assert "The lake is whole" in old.cli("verify")
    with old.active(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAGSTER_HOME", str(old.lake / "_dagster"))
        with dg.DagsterInstance.get() as instance:
            runs = instance.get_runs()
            assert [run.is_success for run in runs] == [True] * 3
            assert instance.all_logs(runs[-1].run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)


def test_an_upgrade_that_is_killed_twice_ends_the_same_and_then_takes_a_new_price(old):
    old.process("python", "-c", DYING_RUN, "write", "_meta/ledger.json", code=9)
    assert ledger_formats(old) == [1, 2]
    assert_shows(old, "published")
    versions = old.versions()
    old.process("python", "-c", DYING_RUN, "move", "gold/fact_sales/", code=9)
    assert [old.versions()[name] - versions[name] for name in ("silver.sales", "gold.fact_sales")] == [1, 0]
    assert_shows(old, "published")
    old.run()
    assert_shows(old, "published")

    header, first, *others = read_rows(old.source / "products.csv")
    write_rows(old.source / "products.csv", [header, [*first[:-1], 20], *others])
    assert "would restate published sales" in old.refused()
    old.run("--effective", "2016-06-15")
    revenues = "select order_date < '2016-06-15', min(revenue / order_quantity), max(revenue / order_quantity)"
    assert old.query(f"{revenues} from gold.fact_sales where product_key = 1 group by 1 order by 1") == [
        (False, 20, 20),
        (True, 12.5, 12.5),
    ]
