import json
import os
import subprocess
import sys

import duckdb
import pytest

from adventureworks_assets.errors import Refusal
from adventureworks_assets.serving import warehouse
from adventureworks_assets.serving.views import sql_type
from adventureworks_assets_tests.support.project import sale
from adventureworks_assets_tests.support.published import DUCKDB1

READ_ALL = """
import duckdb, json, sys
connection = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
names = connection.sql("select table_schema || '.' || table_name from information_schema.tables").fetchall()
rows = {name: len(connection.sql(f"from {name}").to_arrow_table()) for (name,) in names}
sums = [connection.sql(f"select sum(revenue)::text from gold.{t}").fetchone()[0] for t in ("fact_sales", "daily_sales")]
print(json.dumps([duckdb.__version__, rows, sums]))
"""


@pytest.mark.needs("duckdb1")
def test_duckdb_1_reads_every_table_and_view(template):
    command = [sys.executable, "-c", READ_ALL, template.lake / "warehouse.duckdb"]
    version, rows, sums = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(DUCKDB1)}))
    assert version.startswith("1.") and "quarantine.sales" in rows
    assert rows == {name: template.value(f"select count(*) from {name}") for name in rows}
    assert sums == [str(template.totals()[0])] * 2


def test_gold_tables_and_views_carry_their_descriptions(template):
    for name, listing in {
        "fact_sales": "duckdb_views() where view_name",
        "daily_sales": "duckdb_tables() where table_name",
    }.items():
        assert template.value(f"select comment from {listing} = '{name}'")
        assert template.value(
            f"select comment from duckdb_columns() where table_name = '{name}' and column_name = 'revenue'"
        )


def test_the_types_of_earlier_tables_keep_their_names_and_an_unknown_one_is_refused():
    spark = "string int bigint tinyint double boolean date timestamp decimal(18,4) varchar(9) map<string,int>"
    sql = "text integer bigint smallint float8 boolean date timestamptz decimal(18,4) text json"
    assert list(map(sql_type, spark.split())) == sql.split()
    with pytest.raises(Refusal, match="interval day to second cannot be published"):
        sql_type("interval day to second")


def test_a_delivery_that_only_adds_rows_loads_only_its_year_and_a_withdrawal_starts_a_new_file(built, monkeypatch):
    loaded, load = {}, warehouse.load_marts

    def loading(database, config, slices, instance):
        loaded.update({own.key: list(own.years) for own in slices})
        load(database, config, slices, instance)

    monkeypatch.setattr(warehouse, "load_marts", loading)
    before = built.tables()
    built.deliver("more Sales.csv", sale("N1"))
    built.run()
    assert (loaded["gold/daily_sales"], loaded["gold/customer_segments"]) == ([2016], [])
    assert built.value("select comment from duckdb_views() where view_name = 'fact_sales'")
    added = built.tables()
    built.run("--full")
    assert before != added == built.tables()
    loaded["gold/daily_sales"] = None
    built.cli("withdraw", "more Sales.csv")
    assert (loaded["gold/daily_sales"], built.tables()) == ([], before)


def test_a_warehouse_that_someone_changed_is_not_built_upon(built):
    with duckdb.connect(built.lake / "warehouse.duckdb") as connection:
        connection.execute("update gold.daily_sales set revenue = 0 where year = 2015")
    built.deliver("more Sales.csv", sale("N1"))
    built.run()
    assert built.value("select sum(revenue) from gold.daily_sales") == built.totals()[0]
