"""The sensors and schedules, tick by tick."""

import json
import shutil
from http.server import BaseHTTPRequestHandler

import dagster as dg
import pytest

from adventureworks_assets.errors import Unavailable
from adventureworks_assets.lake.engine import Engine
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets_tests.support.daemon import Daemon
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import SALES_HEADER, sale, write_rows
from adventureworks_assets_tests.support.servers import http_server


@pytest.fixture
def daemon(built):
    with dg.instance_for_test() as instance:
        yield Daemon(built, instance)


def retries(result):
    return sum(event.is_step_up_for_retry for event in result.all_events)


def test_files_that_arrive_together_start_one_run_for_what_changed(built, daemon):
    built.deliver("a.csv", sale("N1", "6/15/2018"))
    built.deliver("b.csv", sale("N2", "6/15/2019"))
    request = daemon.tick()
    assert dg.AssetKey(["silver", "customers"]) not in request.asset_selection
    assert [request.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end")] == ["2018", "2019"]
    assert daemon.execute(request).success
    assert built.value("select count(*) from gold.fact_sales where order_year > 2017") == 2
    assert "up to date" in daemon.tick()


def test_touched_and_unrelated_files_start_no_run_and_are_read_once(built, daemon, monkeypatch):
    built.file("Sales_2016").touch()
    (built.source / "notes.txt").write_text("hello")
    assert "up to date" in daemon.tick()
    monkeypatch.setattr(FolderSource, "fetch", lambda *_: pytest.fail("An idle tick read a file."))
    assert "up to date" in daemon.tick()


def test_a_growing_file_is_waited_for(built, daemon):
    built.settings["settle_seconds"] = 3600
    built.deliver("a.csv", sale("N1"))
    assert daemon.tick() == "Waiting until a.csv has stopped growing."


def test_bad_data_is_tried_once_and_loses_no_other_file(built, daemon):
    built.append("Sales_2016", sale("N1"))
    built.append("Returns", *[["6/15/2016", 1, 1, "many"]] * 9)
    result = daemon.execute(daemon.tick())
    assert (result.success, retries(result)) == (False, 0)
    assert "nothing has changed since" in daemon.tick()
    built.cli("withdraw", built.file("Returns").name)
    assert built.totals() == totals_in(built.source)


def test_a_mended_file_clears_the_failures_of_all_bronze_assets(built, daemon):
    write_rows(built.source / "sales_2018.csv", [SALES_HEADER[:-1], sale("N1", "6/15/2018")[:-1]])
    assert not daemon.execute(daemon.tick()).success
    assert "Mend the cause" in built.cli("status")
    built.deliver("sales_2018.csv", sale("N1", "6/15/2018"))
    assert daemon.execute(daemon.tick()).success
    assert "The lake is up to date" in built.cli("status")


@pytest.mark.parametrize("faults", [1, 3])
def test_a_passing_fault_is_retried_in_the_run_and_then_by_the_sensor(built, daemon, monkeypatch, faults):
    stage, left = Engine.stage, [OSError("the engine hiccuped")] * faults

    def flaky(*arguments):
        if left:
            raise left.pop()
        return stage(*arguments)

    monkeypatch.setattr(Engine, "stage", flaky)
    built.append("Sales_2016", sale("N1"))
    result = daemon.execute(daemon.tick())
    assert (result.success, retries(result)) == ((True, 1) if faults == 1 else (False, 2))
    if not result.success:
        assert "the engine hiccuped" in built.cli("status")
        assert daemon.execute(daemon.tick()).success
    assert built.totals() == totals_in(built.source)


def test_an_unreachable_source_is_an_error(built, daemon):
    shutil.rmtree(built.source)
    with pytest.raises(Unavailable):
        daemon.tick()


def test_the_schedule_keeps_its_dates_and_confirms_an_unchanged_warehouse(built, daemon):
    built.settings |= {"cron": "30 6 * * *", "timezone": "Europe/Paris", "schedule_start": "2026-01-01"}
    schedule = daemon.definitions.resolve_schedule_def("daily_refresh")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 6 * * *", "Europe/Paris")
    assert "outside the schedule" in daemon.scheduled("2025-12-31")
    versions, result = built.versions(), daemon.execute(daemon.scheduled("2026-01-01"))
    watched = [node.key for node in daemon.definitions.resolve_asset_graph().asset_nodes if node.freshness_policy]
    assert [event.asset_key for event in result.get_asset_materialization_events()] == watched
    assert built.versions() == versions


def test_the_weekly_upkeep_keeps_the_figures(built, daemon, clean_tables):
    assert daemon.definitions.resolve_job_def("upkeep").execute_in_process(instance=daemon.instance).success
    assert built.tables() == clean_tables
    assert "Nothing new" in built.run()


def test_a_failed_run_posts_its_cause_to_the_webhook(built, daemon):
    posts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    built.deliver("more.csv", sale("N1", product=9))
    result = daemon.execute(daemon.tick())
    with http_server(Webhook) as built.settings["webhook_url"]:
        sensor = daemon.definitions.resolve_sensor_def("failed_runs")
        context = dg.build_run_status_sensor_context(
            "failed_runs", result.get_run_failure_event(), daemon.instance, result.dagster_run
        )
        sensor(context.for_run_failure())
    assert [(post["run_id"], "product 9 has no price" in post["cause"]) for post in posts] == [(result.run_id, True)]


def test_status_shows_deliveries_quarantine_and_what_is_pending(built):
    built.append("Sales_2016", sale("N1", quantity="x"))
    assert "AdventureWorks_Sales_2016.csv is new or touched" in built.cli("status")
    built.run()
    status = built.cli("status")
    for part in ("replaced", "gold.fact_sales", "order_quantity is not a whole number", "Nothing is pending"):
        assert part in status
