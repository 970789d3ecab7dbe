"""A small delivery into a large table. The model test holds many more to `--full`."""

import pytest

from adventureworks_assets.lake.damage import Inspector
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import sale

LINES_BY_TERRITORY = """
import pandera.pyspark as pa
import pyspark.sql.functions as F
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Long, sum_of

class Lines(pa.DataFrameModel):
    territory_key: Int = pa.Field()
    lines: Long = pa.Field()
    units: Long = pa.Field(metadata=sum_of("fact_sales.order_quantity"))

    class Config:
        unique = ["territory_key"]

@gold_table(Lines, incremental_by="order_number")
def lines(fact_sales):
    return fact_sales.groupBy("territory_key").agg(F.count("*").alias("lines"), F.sum("order_quantity").alias("units"))
"""


@pytest.fixture
def large(built):
    built.settings["file_rows"] = 800
    return built


def test_new_rows_leave_the_year_s_files_alone_and_a_mart_that_does_not_add_up_is_replaced(large):
    large.settings["tables"] = large.folder / "tables"
    large.settings["tables"].mkdir()
    (large.settings["tables"] / "lines.py").write_text(LINES_BY_TERRITORY)
    large.run()
    before = {table: set(large.files_of(table, 2016)) for table in ("silver/sales", "gold/fact_sales")}
    large.deliver("more Sales.csv", sale("N1"), sale("N1", line=2, product=201))
    large.run()
    for table, files in before.items():
        assert files < set(large.files_of(table, 2016))
    assert large.totals() == totals_in(large.source)
    assert large.query("select sum(lines), (select sum(orders) from gold.daily_sales) from gold.lines") == [
        (large.totals()[3], large.totals()[2])
    ]


def test_an_append_that_fails_after_its_commit_is_neither_lost_nor_doubled(large, monkeypatch):
    trust, faults = Inspector.trust, [OSError("the store timed out")]

    def flaky(inspector, keys):
        keys = list(keys)
        if faults and any(key.startswith("silver/sales") for key in keys):
            raise faults.pop()
        trust(inspector, keys)

    monkeypatch.setattr(Inspector, "trust", flaky)
    large.deliver("more Sales.csv", sale("N1"))
    large.run()
    assert (faults, large.totals()) == ([], totals_in(large.source))
