"""A small delivery into a large table. The model test holds many more to `--full`."""

import pytest

from adventureworks_assets.lake.damage import Inspector
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import Project, read_rows, sale, write_rows

OWN_TABLES = """
import pandera.pyspark as pa
import pyspark.sql.functions as F
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import ADDS_UP, Int, Long, Text, sum_of

class Lines(pa.DataFrameModel):
    territory_key: Int = pa.Field()
    lines: Long = pa.Field()
    units: Long = pa.Field(metadata=sum_of("fact_sales.order_quantity"))

    class Config:
        unique = ["territory_key"]

@gold_table(Lines, incremental_by="order_number")
def lines(fact_sales):
    return fact_sales.groupBy("territory_key").agg(F.count("*").alias("lines"), F.sum("order_quantity").alias("units"))

class Buyers(pa.DataFrameModel):
    income_level: Text = pa.Field()
    buyers: Long = pa.Field(metadata=ADDS_UP)

    class Config:
        unique = ["income_level"]

# Of a mart that is merged, and so has no rows that came and went.
@gold_table(Buyers, incremental_by="customer_key")
def buyers(customer_summary):
    return customer_summary.groupBy("income_level").agg(F.count("*").alias("buyers"))

class Bought(pa.DataFrameModel):
    customer_key: Int = pa.Field()
    lines: Long = pa.Field()

    class Config:
        unique = ["customer_key"]

# With a row for each customer, touched or not.
@gold_table(Bought, incremental_by="customer_key")
def bought(fact_sales, dim_customer):
    lines = dim_customer.join(fact_sales, "customer_key", "left")
    return lines.groupBy("customer_key").agg(F.count("order_number").alias("lines"))

class Bulk(pa.DataFrameModel):
    territory_key: Int = pa.Field()
    lines: Long = pa.Field(metadata=ADDS_UP)

    class Config:
        unique = ["territory_key"]

# With rows in which every sum is zero.
@gold_table(Bulk, incremental_by="order_number")
def bulk(fact_sales):
    return fact_sales.groupBy("territory_key").agg(F.count_if(F.col("order_quantity") > 99).alias("lines"))
"""

AWKWARD_TABLES = """
import pandera.pyspark as pa
import pyspark.sql.functions as F
from adventureworks_assets.assets.table import gold_table, silver_table
from adventureworks_assets.quality.vocabulary import *

def model(key, **columns):
    fields = {name: pa.Field(**options) for name, (_, options) in columns.items()}
    types = {name: kind for name, (kind, _) in columns.items()}
    config = type("Config", (), {"unique": key})
    return type("Model", (pa.DataFrameModel,), {"__annotations__": types, "Config": config, **fields})

NULLS, SUM = {"nullable": True}, {"metadata": ADDS_UP}

@silver_table(model(["trip"], trip=(Int, {}), day=(Date, {}), zone=(Int, {}), tip=(Long, NULLS)), row_by_row=True)
def trips(rows):
    return rows

@silver_table(model(["zone"], zone=(Int, {}), city=(Text, {})))
def zones(rows):
    return rows

@silver_table(model(["item", "size"], item=(Int, {}), size=(Text, NULLS), amount=(Int, {})), row_by_row=True)
def rates(rows):
    return rows

@gold_table(model(["zone"], zone=(Int, {}), tip=(Long, SUM)), incremental_by="trip")
def zeros(trips):
    return trips.fillna(0).groupBy("zone").agg(F.sum("tip").alias("tip"))

@gold_table(model(["zone"], zone=(Int, {}), tip=(Long, SUM | NULLS)), incremental_by="trip")
def nulls(trips):
    return trips.where("zone != 1").groupBy("zone").agg(F.sum("tip").alias("tip"))

@gold_table(model(["week"], week=(Date, {}), trips=(Long, SUM)), incremental_by="day")
def weeks(trips):
    return trips.groupBy(F.next_day("day", "Sun").alias("week")).agg(F.count("*").alias("trips"))

@gold_table(model(["trip"], trip=(Int, {}), town=(Text, {})), incremental_by="trip", looks_up={"zones": ["city"]})
def towns(trips, zones):
    return trips.join(zones, "zone").select("trip", F.col("city").alias("town"))
"""


@pytest.fixture
def large(built):
    built.settings["file_rows"] = 800
    return built


def test_new_rows_leave_the_year_s_files_alone_and_the_user_s_tables_follow(large):
    large.settings["tables"] = large.folder / "tables"
    large.settings["tables"].mkdir()
    (large.settings["tables"] / "lines.py").write_text(OWN_TABLES)
    large.run()
    before = {table: set(large.files_of(table, 2016)) for table in ("silver/sales", "gold/fact_sales")}
    buyer = large.value("select max(customer_key) from gold.customer_summary where year = 2016")
    large.deliver("more Sales.csv", sale("N1"), sale("N1", line=2, product=201), sale("N2", customer=buyer))
    large.run()
    assert large.query("select income_level, buyers from gold.buyers order by 1") == large.query(
        "select income_level, count(*) from gold.customer_summary group by 1 order by 1"
    )
    assert large.query("from gold.bought order by 1") == large.query(
        "select customer_key, count(order_number) from gold.dim_customer left join gold.fact_sales "
        "using (customer_key) group by 1 order by 1"
    )
    assert large.query("from gold.bulk order by 1") == large.query("select territory_key, 0 from gold.lines order by 1")
    for table, files in before.items():
        assert files < set(large.files_of(table, 2016))
    assert large.totals() == totals_in(large.source)
    assert large.query("select sum(lines), (select sum(orders) from gold.daily_sales) from gold.lines") == [
        (large.totals()[3], large.totals()[2])
    ]


def test_customers_and_returns_touch_only_the_orders_that_they_bear_on(large):
    header, customer = read_rows(large.file("Customers"))[:2]
    returns = read_rows(large.file("Returns"))[0]
    untouched = large.files_of("gold/fact_sales", 2015)

    write_rows(large.source / "new Customers.csv", [header, [70_001, *customer[1:]]])
    write_rows(large.source / "new Returns.csv", [returns, ["6/16/2016", 1, 200, 7]])
    large.deliver("more Sales.csv", sale("N1", customer=70_001), sale("N2", customer=70_002), sale("N2", line=2))
    large.run()
    assert large.query("select customer_key from gold.fact_sales where order_number = 'N2' order by 1")[0] == (-1,)

    # The customer comes after its order, another changes its work, and the return is corrected.
    buyer = large.value("select min(customer_key) from gold.customer_summary where year = 2015")
    renamed = [buyer, *customer[1:-2], "Diver", customer[-1]]
    write_rows(large.source / "late Customers.csv", [header, [70_002, *customer[1:]], renamed])
    write_rows(large.source / "new Returns.csv", [returns, ["6/16/2016", 1, 200, 3]])
    large.run()
    assert large.value("select count(*) from gold.fact_sales where customer_key = -1") == 0
    assert large.files_of("gold/fact_sales", 2015) == untouched
    appended = large.tables()
    large.run("--full")
    assert appended == large.tables()


def test_nulls_zeros_weeks_and_renamed_columns_give_what_a_full_build_gives(tmp_path):
    own = Project(tmp_path, {"built_in_tables": False, "tables": tmp_path / "tables", "file_rows": 80})
    own.settings["tables"].mkdir()
    (own.settings["tables"] / "awkward.py").write_text(AWKWARD_TABLES)
    trips, zones, rates = ["Trip", "Day", "Zone", "Tip"], ["Zone", "City"], ["Item", "Size", "Amount"]
    few = [[1, "2024-01-30", 1, 0], [2, "2024-02-01", 1, 0], [3, "2024-03-05", 2, 5], [4, "2024-03-05", 2, ""]]
    write_rows(own.source / "trips 1.csv", [trips, *few, *([n, "2024-03-05", 3, 1] for n in range(5, 60))])
    write_rows(own.source / "zones.csv", [zones, [1, "Ayr"], [2, "Bath"], [3, "Cork"]])
    write_rows(own.source / "rates 1.csv", [rates, *([n, "", 1] for n in range(20))])
    own.run()
    write_rows(own.source / "trips 2.csv", [trips, [1, "2024-01-30", 3, 0], [3, "2024-03-05", 3, 5]])
    write_rows(own.source / "zones.csv", [zones, [1, "Derry"], [2, "Bath"], [3, "Cork"]])
    write_rows(own.source / "rates 2.csv", [rates, [1, "", 2]])
    own.run()
    write_rows(own.source / "trips 3.csv", [trips, [60, "2024-02-02", 3, 1]])
    own.run()
    assert own.query("from gold.zeros order by 1") == [(1, 0), (2, 0), (3, 61)]
    assert own.query("from gold.nulls order by 1") == [(2, None), (3, 61)]
    assert own.query("select trips from gold.weeks order by week") == [(3,), (57,)]
    assert own.query("select trip from gold.towns where town = 'Derry'") == [(2,)]
    assert own.query("select amount from silver.rates where item = 1") == [(2,)]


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


def test_a_file_is_replaced_beside_others_whose_text_shares_a_bundle(large):
    for n in range(8):
        large.deliver(f"Sales {n}.csv", sale(f"N{n}"), sale(f"M{n}", quantity=2))
    large.run()
    large.deliver("Sales 1.csv", sale("N1", quantity=3), sale("M1", quantity=2))
    large.run()
    # The order is in a file that stays, and the two files that come and go are read from two places.
    large.deliver("Sales 1.csv", sale("N1", quantity=4), sale("M1", quantity=2))
    large.deliver("Sales 2.csv", sale("N2"), sale("M2", quantity=5), sale("N3", line=2))
    large.run()
    assert large.totals() == totals_in(large.source)
