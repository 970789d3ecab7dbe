"""Dagster's own ways in: its command, and its UI in a browser."""

import time

import pytest

from adventureworks_assets_tests.support.figures import assert_published
from adventureworks_assets_tests.support.project import sale
from adventureworks_assets_tests.support.servers import browser_page, dagster_ui, wait_until
from adventureworks_assets_tests.support.ui import ask, materialize_all, runs

MATERIALIZE = "dagster", "asset", "materialize", "-m", "adventureworks_assets", "--select"


@pytest.mark.parametrize(("edition", "years"), [("aw2015", "2015...2017"), ("aw2020", "2020...2022")])
def test_a_range_in_one_run(project, real_data, edition, years):
    project.source = real_data / edition
    project.process(*MATERIALIZE, "*", "--partition-range", years)
    assert_published(project)


def test_partition_runs_in_any_order_publish_with_the_last(project, clean_tables):
    for year in (2017, 2020, 2015):
        assert "Still to build" in project.process(*MATERIALIZE, "*", "--partition", year)
        assert not (project.lake / "warehouse.duckdb").exists()
    project.process(*MATERIALIZE, "*", "--partition", 2016)
    assert project.tables() == clean_tables


def test_single_assets_can_be_selected(built, clean_tables):
    built.append("Territories", [77, "Far", "Away", "Asia"])
    before = built.versions()
    built.process(*MATERIALIZE, "bronze/territories")
    built.process(*MATERIALIZE, "silver/territories")
    assert built.versions() == before | {"silver.territories": 1, "quarantine.territories": 1}
    assert built.tables() == clean_tables


@pytest.mark.needs("chromium")
def test_materialize_in_the_ui_of_dagster_dev(project, clean_tables):
    # The sensor would do the work itself if the files counted as finished.
    project.settings["settle_seconds"] = 3600
    with dagster_ui(project, "dagster", "dev", "-m", "adventureworks_assets") as url, browser_page() as page:
        materialize_all(page, url)
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"

        def ended():
            backfills = ask(url, query)["partitionBackfillsOrError"]["results"]
            return [backfill["status"] for backfill in backfills if backfill["status"] != "REQUESTED"]

        assert wait_until(ended, "the backfill", 300) == ["COMPLETED_SUCCESS"]
    assert project.tables() == clean_tables


def test_the_daemon_keeps_the_warehouse_current(built):
    built.settings["settle_seconds"] = 3
    units = "select coalesce(sum(order_quantity), 0) from gold.fact_sales where order_year = 2018"
    built.deliver("2018.csv", sale("N1", "6/15/2018", quantity=1))
    with dagster_ui(built, "adventureworks", "ui") as url:
        wait_until(lambda: built.value(units) == 1, "a file that came while the daemon was down")
        for quantity in (2, 1):
            built.deliver("2018.csv", sale("N1", "6/15/2018", quantity=quantity))
            wait_until(lambda: built.value(units) == quantity, "a correction")  # noqa: B023
        rows, seen = [], set()
        while len(rows) < 100:
            rows.append(sale(f"S{len(rows)}", "6/15/2018"))
            built.deliver("slow.csv", *rows)
            seen.add(built.value(units))
            time.sleep(0.1)
        wait_until(lambda: seen.add(built.value(units)) or 101 in seen, "the slowly written file")
        assert seen == {1, 101}
        wait_until(lambda: {status for status, _ in runs(url)} == {"SUCCESS"}, "the last run to end")
        assert sorted("dagster/sensor_name" in tags for _, tags in runs(url)) == [False] * 2 + [True] * 4
