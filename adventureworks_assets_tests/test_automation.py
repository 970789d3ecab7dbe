"""The sensors and schedules, tick by tick."""

import json
import re
import shutil
from datetime import date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler

import dagster as dg
import pytest

from adventureworks_assets.errors import Unavailable
from adventureworks_assets.lake.delta import Tables
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets_tests.support.daemon import Daemon
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import SALES_HEADER, read_rows, sale, write_rows
from adventureworks_assets_tests.support.servers import http_server

PLAIN_ASSET = """
import dagster as dg

@dg.asset(key_prefix="gold", ins={"fact_sales": dg.AssetIn(["gold", "fact_sales"])})
def bulk_lines(fact_sales):
    return fact_sales.where("order_quantity >= 50").select("order_number")

@dg.asset_check(asset=bulk_lines)
def counted(bulk_lines):
    return dg.AssetCheckResult(passed=True, metadata={"lines": int(bulk_lines.count())})
"""


@pytest.fixture
def daemon(built):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Daemon(built, instance)


@pytest.fixture
def posts(built):
    """What the lake's webhook has received."""
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http_server(Webhook) as built.settings["webhook_url"]:
        yield received


def report_failure(daemon, result):
    failure = result.get_run_failure_event()
    context = dg.build_run_status_sensor_context("failed_runs", failure, daemon.instance, result.dagster_run)
    daemon.definitions.resolve_sensor_def("failed_runs")(context.for_run_failure())


def day_of(row):
    return datetime.strptime(row[0], "%m/%d/%Y").date()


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


@pytest.mark.parametrize("faults", [1, 3])
def test_a_passing_fault_is_retried_in_the_run_and_then_by_the_sensor(built, daemon, monkeypatch, faults):
    commit, left = Tables.commit, [OSError("the disk hiccuped")] * faults

    def flaky(*arguments, **options):
        if left:
            raise left.pop()
        return commit(*arguments, **options)

    monkeypatch.setattr(Tables, "commit", flaky)
    built.append("Sales_2016", sale("N1"))
    result = daemon.execute(daemon.tick())
    assert (result.success, retries(result)) == ((True, 1) if faults == 1 else (False, 2))
    if not result.success:
        assert "the disk hiccuped" in built.cli("status")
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
    assert daemon.launch("upkeep").success
    assert built.tables() == clean_tables
    assert "Nothing new" in built.run()


def test_a_failed_run_posts_its_cause_to_the_webhook(built, daemon, posts):
    built.deliver("more.csv", sale("N1", product=9))
    result = daemon.execute(daemon.tick())
    report_failure(daemon, result)
    assert [(post["run_id"], "product 9 has no price" in post["cause"]) for post in posts] == [(result.run_id, True)]


def test_a_plan_that_cannot_be_made_posts_its_cause(built, daemon, posts):
    report_failure(daemon, daemon.materialize([], [2016], effective="soon"))
    assert ["which is no day" in post["cause"] for post in posts] == [True]


def test_a_failed_command_is_posted_and_holds_a_notice_until_a_good_run(built, posts):
    write_rows(built.file("Sales_2018"), [SALES_HEADER[:-1], sale("N1", "6/15/2018")[:-1]])
    page = built.lake / "dashboard.html"
    message = built.refused()
    assert [post["cause"] for post in posts] == [message]
    assert b"AdventureWorks_Sales_2018.csv" in page.read_bytes()
    built.file("Sales_2018").unlink()
    built.run()
    assert b"AdventureWorks_Sales_2018.csv" not in page.read_bytes()
    assert len(posts) == 1


def test_each_spell_of_failing_ticks_is_posted_once(built, daemon, posts):
    for spell in (1, 2):
        away = built.source.rename(built.folder / "away")
        for _ in range(2):
            with pytest.raises(Unavailable):
                daemon.tick()
        away.rename(built.source)
        assert "up to date" in daemon.tick()
        assert [post["job"] for post in posts] == ["The sensor new_files"] * spell


def test_no_personal_value_reaches_dagster_or_the_webhook(built, daemon, posts):
    header, *customers = read_rows(built.file("Customers"))
    hidden = {"FirstName": "Hushfirst", "LastName": "Hushlast", "EmailAddress": "hush@example.com"}
    hidden |= {"BirthDate": "2/3/1931", "AnnualIncome": "$7,654,321"}
    customers = [[hidden.get(name, value) for name, value in zip(header, row, strict=True)] for row in customers]

    def send(files):
        for name, rows in files.items():
            write_rows(built.file(name), [header, *rows])
        result = daemon.execute(daemon.tick())
        if not result.success:
            report_failure(daemon, result)
        return result.success

    def changed(rows, **values):
        return [[values.get(name, value) for name, value in zip(header, row, strict=True)] for row in rows]

    # Previews, a row that is set aside, and a bad value that is left empty.
    odd = changed(customers[:1], CustomerKey="x") + changed(customers[:1], CustomerKey="7", BirthDate="Hushday")
    assert send({"Customers": customers + odd})
    assert built.value("select count(*) from gold.dim_customer where first_name = 'Hushfirst'") > 100
    # Too many bad rows, a file that lacks most keys, two files whose dates could be read either way.
    assert not send({"Customers": customers + changed(customers[:50], CustomerKey="x")})
    assert not send({"Customers": customers[:100]})
    twins = {f"Customers_{name}": changed(customers[:3], LastName=f"Hush{name}") for name in "ab"}
    assert not send({"Customers": customers + odd} | twins)
    # Two files that disagree.
    assert not send({name: changed(rows, BirthDate="2/23/1931") for name, rows in twins.items()})

    told = daemon.everything_stored() + json.dumps(posts) + daemon.tick()
    assert len(posts) == 4
    assert '"preview"' in told
    assert ["is waiting" in post["cause"] for post in posts] == [False, True, False, True]
    assert re.findall(r"(?i).{0,80}(?:hush|1931-02-|2/2?3/1931|7,?654,?321)", told) == []


def test_a_rename_alone_is_noticed(built, daemon):
    assert "up to date" in daemon.tick()
    versions = built.versions()
    built.file("Sales_2016").rename(built.source / "renamed.csv")
    assert daemon.execute(daemon.tick()).success
    assert built.versions() == versions
    assert "renamed.csv" in built.cli("status")
    assert "up to date" in daemon.tick()


def test_a_plain_asset_is_kept_current_by_the_sensor_and_the_schedule(built, daemon):
    built.settings["tables"] = built.folder / "tables"
    built.settings["tables"].mkdir()
    (built.settings["tables"] / "bulk.py").write_text(PLAIN_ASSET)
    for lines, start in enumerate([daemon.tick, lambda: daemon.scheduled("2026-01-01"), daemon.tick]):
        if lines:
            built.deliver(f"{lines}.csv", sale(f"N{lines}", quantity=50))
        result = daemon.execute(start())
        [check] = [each for each in result.get_asset_check_evaluations() if each.check_name == "counted"]
        assert (built.value("select count(*) from gold.bulk_lines"), check.metadata["lines"].value) == (lines, lines)
    assert "up to date" in daemon.tick()


def test_the_real_2017_month_by_month_needs_no_person(project, real_data):
    real, project.source = real_data / "aw2015", project.folder / "feed"
    shutil.copytree(real, project.source, ignore=shutil.ignore_patterns("*Sales_2017*"), copy_function=shutil.copyfile)
    project.source.chmod(0o755)
    header, *products = read_rows(real / "AdventureWorks_Products.csv")
    months = {}
    for row in read_rows(real / "AdventureWorks_Sales_2017.csv")[1:]:
        months.setdefault(day_of(row).month, []).append(row)
    prices = {row[0]: Decimal(row[10]) for row in products}
    # From April everything costs a tenth more, and the list lacks a product that goes on selling.
    dropped = months[5][0][3]
    raised = {key: round(price * Decimal("1.1"), 4) for key, price in prices.items() if key != dropped}
    price_list = [header, *([*row[:10], raised[row[0]]] for row in products if row[0] in raised)]
    corrected = [[*row[:7], int(row[7]) + 1] for row in months[1][:10]] + months[1][10:]
    sales = {year: read_rows(real / f"AdventureWorks_Sales_{year}.csv")[1:] for year in (2015, 2016)}

    def revenue():
        lists = {False: prices, True: prices | raised}
        return sum(int(r[7]) * lists[day_of(r) >= date(2017, 4, 1)][r[3]] for rows in sales.values() for r in rows)

    project.configure('[files."*Products*"]\nmode = "snapshot"')
    with dg.DagsterInstance.ephemeral() as instance:
        daemon = Daemon(project, instance)
        # March comes late, and January comes again.
        for month, rows in [*((month, months[month]) for month in (1, 2, 4, 3, 5, 6)), (1, corrected)]:
            if month == 4:
                write_rows(project.source / "Products_2017-04-01.csv", price_list)
            project.deliver(f"sales/2017-{month:02}.csv", *rows)
            sales[month] = rows
            assert daemon.execute(daemon.tick()).success
            assert project.totals()[0] == revenue()
        assert "up to date" in daemon.tick()
    assert project.query("select product_key::text from gold.dim_product where not is_active and product_key > 0") == [
        (dropped,)
    ]


def test_status_shows_deliveries_quarantine_and_what_is_pending(built):
    built.append("Sales_2016", sale("N1", quantity="x"))
    assert "AdventureWorks_Sales_2016.csv is new or touched" in built.cli("status")
    built.run()
    status = built.cli("status")
    for part in ("replaced", "gold.fact_sales", "order_quantity is not a whole number", "Nothing is pending"):
        assert part in status
    built.file("Sales_2016").rename(built.source / "renamed.csv")
    built.run()
    assert built.query("select source_file from quarantine.sales") == [("renamed.csv",)]


def test_a_file_that_cannot_be_read_neither_answers_a_wait_nor_ends_a_restore(built, daemon):
    totals = built.totals()
    built.deliver("more.csv", sale("N1"))
    built.run()
    built.cli("table", "restore", "silver.sales", "--version", 0)
    built.deliver("good.csv", sale("N2"))
    write_rows(built.source / "sales_2018.csv", [SALES_HEADER[:-1], sale("N3")[:-1]])
    assert "OrderQuantity" in built.refused()
    for name in ("good.csv", "sales_2018.csv"):
        (built.source / name).unlink()
    built.run()
    assert built.totals() == totals
    write_rows(built.file("Sales_2016"), read_rows(built.file("Sales_2016"))[:100])
    assert "is waiting" in built.refused()
    write_rows(built.source / "sales_2018.csv", [SALES_HEADER[:-1], sale("N3")[:-1]])
    assert not daemon.execute(daemon.tick()).success
    (built.source / "sales_2018.csv").unlink()
    assert "is waiting" in built.refused()
