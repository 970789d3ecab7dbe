"""Dagster's own ways in: its command, what its UI shows and starts, and the UI itself in a browser."""

import time

import dagster as dg
import pytest

from adventureworks_assets.automation.jobs import Answer, Withdrawal
from adventureworks_assets.resources import LakeResource
from adventureworks_assets_tests.support.daemon import Daemon
from adventureworks_assets_tests.support.figures import assert_published, totals_in
from adventureworks_assets_tests.support.project import SALES_HEADER, read_rows, sale, write_rows
from adventureworks_assets_tests.support.servers import browser_page, dagster_ui, wait_until
from adventureworks_assets_tests.support.ui import ask, materialize_all, runs

MATERIALIZE = "dagster", "asset", "materialize", "-m", "adventureworks_assets", "--select"


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def ui(built, instance):
    return Daemon(built, instance)


def failed(checks):
    return {key for key, check in checks.items() if not check.passed}


def configured(op, **config):
    return {"ops": {op: {"config": config}}}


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


def test_one_click_builds_an_empty_lake_and_the_ui_shows_its_figures(project, real_data, instance):
    project.source = real_data / "aw2015"
    ui = Daemon(project, instance)
    assert ui.launch("update").success
    assert_published(project)
    assert not instance.get_backfills()
    [run] = instance.get_runs(dg.RunsFilter(job_name="refresh"))
    assert run.tags["files"].startswith("AdventureWorks_Calendar.csv, AdventureWorks_Customers.csv")

    assert not ui.red()
    for spec in ui.definitions.resolve_all_asset_specs():
        assert instance.get_latest_materialization_event(spec.key), spec.key
        if spec.partitions_def:
            assert instance.get_materialized_partitions(spec.key) == set(spec.partitions_def.get_partition_keys())
    for key in ("bronze/sales", "silver/sales", "gold/fact_sales"):
        assert [ui.metadata(key, year)["dagster/row_count"] for year in (2015, 2017)] == [2_630, 29_481]
        assert ui.metadata(key, 2018)["dagster/partition_row_count"] == 0
    for name, file in {"warehouse": "warehouse.duckdb", "dashboard": "dashboard.html"}.items():
        shown = ui.metadata(f"gold/{name}")
        assert (shown["Revenue"], shown["Orders"], shown["path"]) == (
            "24,914,586.82",
            "25,164",
            str(project.lake / file),
        )

    events = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION).records
    checks = [event.event_log_entry.dagster_event.event_specific_data for event in events]
    assert {check.asset_check_key for check in checks} == ui.definitions.resolve_asset_graph().asset_check_keys
    assert [check.asset_check_key for check in checks if not check.metadata] == []
    assert {check.check_name for check in checks if not check.blocking} == {"known_members", "superseded"}


def test_everything_has_a_description(project, instance):
    project.settings["postgres_url"] = "postgresql://127.0.0.1:1/unused"
    definitions = Daemon(project, instance).definitions
    jobs = [definitions.resolve_job_def(job.name) for job in definitions.jobs]
    described = [
        *definitions.resolve_all_asset_specs(),
        *(check for asset in definitions.assets for check in asset.check_specs),
        *jobs,
        *(op for job in jobs for op in job.top_level_node_defs),
        *definitions.sensors,
        *definitions.schedules,
        *(field for config in (Answer, Withdrawal) for field in config.model_fields.values()),
        *(field for name, field in LakeResource.model_fields.items() if name != "project"),
    ]
    assert {job.name for job in jobs} == {"refresh", "update", "answer", "withdraw", "upkeep"}
    assert [each for each in described if not each.description] == []


def test_a_backfill_lands_prices_before_it_judges_sales(project, instance):
    graph = Daemon(project, instance).definitions.resolve_asset_graph()
    assert dg.AssetKey(["bronze", "products"]) in graph.get(dg.AssetKey(["silver", "sales"])).parent_keys


def test_checks_run_alone_and_see_the_source_and_the_stored_files(built, ui):
    versions, garbage = built.versions(), built.file("Sales_2018")
    garbage.write_bytes(b"OrderDate,OrderNumber,ProductKey,CustomerKey\n\x07?,,\n")
    stored = next((built.lake / "silver/territories").rglob("*.parquet"))
    whole = stored.read_bytes()
    stored.write_bytes(b"garbage")
    for asset in ("bronze/sales", "silver/sales"):
        checks = ui.execute_checks(asset, "bronze/returns")
        assert failed(checks) == {(asset, "schema")}
        assert garbage.name in checks[asset, "schema"].description
    assert {asset for asset, _ in failed(ui.execute_checks("silver/territories"))} == {"silver/territories"}

    garbage.unlink()
    stored.write_bytes(whole)
    checks = ui.execute_checks()
    assert (len(checks), failed(checks)) == (len(ui.definitions.resolve_asset_graph().asset_check_keys), set())
    assert built.versions() == versions


@pytest.mark.parametrize("remedy", ["mend", "delete", "withdraw"])
def test_a_file_that_lacks_a_column_turns_its_table_red_until_it_is_dealt_with(built, ui, remedy):
    file = built.file("Sales_2018")
    write_rows(file, [SALES_HEADER[:-1], sale("N1", "6/15/2018")[:-1]])
    result = ui.execute(ui.tick())
    [check] = result.get_asset_check_evaluations()
    assert (ui.red(), check.passed, result.dagster_run.tags["files"]) == ({"bronze/sales"}, False, file.name)
    assert file.name in check.description
    assert "OrderQuantity" in check.description
    assert "Mend the cause" in built.cli("status")

    if remedy == "withdraw":
        assert ui.launch("withdraw", configured("withdraw_a_file", file=file.name)).success
        assert "Nothing is pending" in built.cli("status")
    else:
        built.deliver(file.name, sale("N1", "6/15/2018")) if remedy == "mend" else file.unlink()
        assert ui.execute(ui.tick()).success
    assert not ui.red()
    assert built.value("select count(*) from gold.fact_sales where order_year = 2018") == (remedy == "mend")
    assert "up to date" in ui.tick()
    assert "Mend the cause" not in built.cli("status")
    assert "Nothing new" in built.run()


def test_jobs_answer_a_waiting_price_and_withdraw_its_file(built, ui):
    before = built.totals()
    built.edit("Products", 1, "ProductPrice", "9999")
    assert not ui.launch("update").success
    assert '<aside id="notice"' in (page := (built.lake / "dashboard.html").read_text(encoding="utf-8"))
    assert "would restate published sales" in page

    [failure] = ui.launch("answer", configured("answer_waiting_changes", effective="soon")).get_step_failure_events()
    assert "Write it as in 2026-03-01" in failure.step_failure_data.user_failure_data.description
    assert ui.launch("answer", configured("answer_waiting_changes", effective="2018-01-01")).success
    assert (
        built.value("select valid_from::text from gold.dim_product_history where product_price = 9999") == "2018-01-01"
    )
    assert (built.totals(), ui.red()) == (before, set())
    assert "would restate published sales" not in (built.lake / "dashboard.html").read_text(encoding="utf-8")

    assert ui.launch("withdraw", configured("withdraw_a_file", file=built.file("Products").name)).success
    assert built.value("select count(*) from gold.dim_product_history where product_price = 9999") == 0


@pytest.mark.parametrize("way", ["job", "run configuration"])
def test_a_waiting_change_is_accepted(built, ui, way):
    write_rows(built.file("Sales_2016"), read_rows(built.file("Sales_2016"))[:-3])
    assert not ui.execute(ui.tick()).success
    assert built.totals() != totals_in(built.source)
    assert (ui.launch("answer") if way == "job" else ui.materialize([], [2016], accept=True)).success
    assert built.totals() == totals_in(built.source)


def test_what_is_selected_by_hand_is_rebuilt_and_everything_only_if_full(built, ui, clean_tables):
    versions = built.versions()
    assert ui.materialize([], [2015, 2017]).success
    assert built.versions() == versions

    files = {year: built.files_of("gold/monthly_sales", year) for year in (2015, 2016)}
    assert ui.materialize(["gold/monthly_sales"], [2016]).success
    assert [built.files_of("gold/monthly_sales", year) == files[year] for year in files] == [True, False]
    assert ui.metadata("gold/monthly_sales", 2016)["rebuilt"]

    assert ui.materialize([], [2015, 2017], full=True).success
    assert all(version > versions[name] for name, version in built.versions().items())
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
        assert sorted("dagster/sensor_name" in tags for _, tags in runs(url)) == [False] + [True] * 4
