"""Every check is made to fail, and readers keep the last good version."""

import re
from dataclasses import replace

import dagster as dg
import pyspark.sql.functions as F
import pytest

from adventureworks_assets.assets.dashboard import figures
from adventureworks_assets.assets.table import TABLES
from adventureworks_assets.definitions import build_definitions
from adventureworks_assets.lake.engine import Engine
from adventureworks_assets.serving import warehouse
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets_tests.support.project import sale


def last_check(project, key, name):
    check = dg.AssetCheckKey(dg.AssetKey(key.split("/")), name)
    with project.active(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAGSTER_HOME", str(project.lake / "_dagster"))
        with dg.DagsterInstance.get() as instance:
            return instance.event_log_storage.get_asset_check_execution_history(check, 1)[0].evaluation


def assert_stopped_by(project, *checks, options=()):
    """Each of `checks` is a table, the name of its check, and words of the message."""
    tables, versions = project.tables(), project.versions()
    message = project.refused("run", *options)
    for key, check, words in checks:
        assert all(word in message for word in words), message
        assert not last_check(project, key, check).passed
        assert project.versions().get(key.replace("/", ".")) == versions.get(key.replace("/", "."))
    assert project.tables() == tables


def changed(column, value):
    return lambda frame: frame.withColumn(column, F.expr(value))


def doubled(frame):
    return frame.union(frame)


# The tables of one group do not depend on each other, so one run reaches them all.
FAULTS = {
    "silver": [
        ("silver/sales", "schema", changed("order_quantity", "-1"), ["order_quantity must be from 1", "order_number="]),
        ("silver/products", "schema", changed("product_price", "'free'"), ["silver/products", "product_price"]),
        ("silver/customers", "schema", lambda frame: frame.drop("gender"), ["gender"]),
        ("silver/territories", "keys", doubled, ["must be unique; found 10 repeated keys"]),
        ("silver/calendar", "keys", doubled, ["912 repeated keys"]),
        ("silver/returns", "row_accounting", lambda frame: frame.where("territory_key != 9"), ["it is not true that"]),
    ],
    "keys of sales": [
        ("silver/sales", "keys", doubled, ["order_number, order_line_item must be unique"]),
        ("gold/dim_customer", "schema", changed("income_level", "'Rich'"), ["income_level must be one of", "401 rows"]),
        ("gold/fact_returns", "reconciled", changed("return_quantity", "return_quantity + 1"), ["return_quantity"]),
    ],
    "dimensions": [
        ("gold/dim_date", "schema", changed("surplus", "1"), ["surplus"]),
        ("gold/dim_territory", "keys", doubled, ["11 repeated keys"]),
    ],
    "foreign keys": [
        (
            "gold/fact_sales",
            "foreign_keys",
            changed("customer_key", "5"),
            ["customer_key must be a key of dim_customer"],
        ),
    ],
    "facts": [
        ("gold/fact_sales", "reconciled", changed("revenue", "revenue + 0.0001"), ["revenue adds up to"]),
    ],
    "marts": [
        ("gold/monthly_sales", "reconciled", changed("revenue", "revenue + 0.0001"), ["revenue adds up to"]),
    ],
}


@pytest.mark.parametrize("group", FAULTS)
def test_a_faulty_transformation_is_stopped(built, monkeypatch, group):
    def faulty(transform, fault):
        return lambda *frames, **named: fault(transform(*frames, **named))

    faults = {key: fault for key, _, fault, _ in FAULTS[group]}
    for asset, table in list(TABLES.items()):
        if table.key in faults:
            monkeypatch.setitem(TABLES, asset, replace(table, transform=faulty(table.transform, faults[table.key])))
    assert_stopped_by(built, *[(key, check, words) for key, check, _, words in FAULTS[group]], options=["--full"])


def test_bronze_stops_a_file_without_a_column(built):
    built.edit("Returns", 0, "ReturnQuantity", "Qty")
    assert_stopped_by(built, ("bronze/returns", "schema", ["ReturnQuantity of returns is missing"]))


def test_bronze_stops_a_text_copy_that_lacks_a_column_or_that_the_engine_sees_otherwise(built, monkeypatch):
    add, read = CopyFiles.add, Engine.read_parquet
    monkeypatch.setattr(CopyFiles, "add", lambda copy, own: add(copy, {n: own[n] for n in own if n != "region"}))
    monkeypatch.setattr(Engine, "read_parquet", lambda *arguments: read(*arguments).limit(3))
    built.append("Territories", [77, "Far", "Away", "Asia"])
    assert_stopped_by(built, ("bronze/territories", "schema", ["has no region", "the engine finds 3"]))


def test_too_many_bad_rows_fail_the_table(built):
    built.append("Sales_2016", *[sale(f"N{n}", quantity="two") for n in range(20)])
    assert_stopped_by(built, ("silver/sales", "quarantine", ["20 of the", "order_quantity is not a whole number"]))


def test_a_change_that_waits_fails_its_check(built):
    built.deliver("more.csv", sale("N1", product=9))
    assert_stopped_by(built, ("silver/sales", "safe_change", ["no price"]))


def test_a_warehouse_that_lacks_rows_is_not_published(built, monkeypatch):
    monkeypatch.setattr(warehouse, "load_marts", lambda *_: None)
    built.append("Product_Categories", [9, "Boats"])
    assert_stopped_by(built, ("gold/warehouse", "complete", ["gold/daily_sales shows 0 rows"]))


def test_a_dashboard_whose_marts_disagree_is_not_written(built, monkeypatch):
    connect, page = figures.connect, (built.lake / "dashboard.html").read_bytes()

    def with_a_year_lost(*arguments):
        return connect(*arguments).execute(
            "create table whole as from gold.monthly_sales;"
            "create or replace view gold.monthly_sales as from whole where year != 2016"
        )

    monkeypatch.setattr(figures, "connect", with_a_year_lost)
    assert_stopped_by(
        built, ("gold/dashboard", "reconciled", ["revenue would differ from monthly_sales"]), options=["--full"]
    )
    notice = re.compile(rb'<aside id="notice".*?</aside>', re.DOTALL)
    assert notice.subn(b"", (built.lake / "dashboard.html").read_bytes(), 1) == (page, 1)


def test_warning_checks_fail_without_stopping_the_run(built):
    built.append("Sales_2016", sale("N1"), sale("N2", quantity="2.5"))
    built.run()
    built.deliver("later.csv", sale("N1", customer=7))
    built.run()
    for check in [("silver/sales", "quarantine"), ("silver/sales", "superseded"), ("gold/fact_sales", "known_members")]:
        result = last_check(built, *check)
        assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.WARN)


def test_every_table_has_a_schema_check_a_description_and_columns(template):
    with template.active():
        graph = build_definitions().resolve_asset_graph()
    tables = [node for node in graph.asset_nodes if node.group_name not in ("serving", "quarantine")]
    assert len(tables) == 41
    for node in tables:
        assert dg.AssetCheckKey(node.key, "schema") in node.check_keys
        assert node.description.startswith("One row per")
        assert all(column.description for column in node.metadata["dagster/column_schema"].columns)
        assert ("dagster/column_lineage" in node.metadata) == (node.key.path[0] == "gold")
