import json
import os
import subprocess
import sys

import pytest

from adventureworks_assets.errors import Refusal
from adventureworks_assets.serving.views import sql_type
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
