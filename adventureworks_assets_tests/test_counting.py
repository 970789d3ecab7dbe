"""Distinct counts and key proofs, on the values that their shortcuts could confuse."""

from collections import Counter

import pandera.pyspark as pa
import pyspark.sql.functions as F
import pyspark.sql.types as T
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adventureworks_assets.lake.session import open_session
from adventureworks_assets.quality.audit import Auditor
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.uniqueness import (
    flag_hashes,
    hash_bitmaps,
    key_hash,
    repeated_hashes,
    without_hashes,
)
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.figures import awkward_orders

MARTS = {
    "daily_sales": ("order_date", "order_date"),
    "monthly_sales": ("month_start", "date_trunc('month', order_date)::date"),
    "product_performance": ("product_key", "product_key"),
    "category_performance": ("product_category_key", "product_category_key"),
    "territory_performance": ("territory_key", "territory_key"),
    "customer_summary": ("customer_key", "customer_key"),
}


@pytest.fixture(scope="module")
def spark():
    return open_session(Settings.load())


def checks_of(frame, contract):
    return {check.name: check for check in Auditor("t", contract).audit(frame, frame.count())}


def key_of(frame, *names):
    return Contract.of_types("", {name: frame.schema[name].dataType for name in names}, list(names)).columns


def test_orders_are_counted_exactly_whatever_their_numbers(built):
    built.deliver("awkward.csv", *awkward_orders())
    built.run()
    ids = dict(built.query("select order_number, order_id from gold.fact_sales"))
    assert [ids[order] for order in ("SO7", "SO007", "SO+7", "XO7", "SO64")] == [7, None, None, None, 64]
    for mart, (key, of_line) in MARTS.items():
        assert built.query(f"select year, {key}, orders from gold.{mart} where orders > 0 order by all") == built.query(
            f"select order_year, {of_line}, count(distinct order_number) "
            "from gold.fact_sales join gold.dim_product using (product_key) group by all order by all"
        ), mart
    assert built.query("select month_start, customers from gold.monthly_sales order by 1") == built.query(
        "select date_trunc('month', order_date)::date, count(distinct customer_key) "
        "from gold.fact_sales group by 1 order by 1"
    )


KEYS = st.tuples(st.text("01A\u00e9", max_size=3), st.sampled_from([-1, 0, 1, 63, 64]))


@settings(max_examples=40)
@given(st.lists(KEYS, min_size=1, max_size=12))
@example([("1", 1), ("11", 1)])
@example([("SO1", 64), ("SO1", 64)])
def test_the_key_check_passes_exactly_when_no_key_repeats(spark, rows):
    frame, types = (
        spark.createDataFrame(rows, "name string, line int"),
        {"name": T.StringType(), "line": T.IntegerType()},
    )
    for key, values in ((["name", "line"], rows), (["line"], [line for _, line in rows])):
        assert checks_of(frame, Contract.of_types("", types, key))["keys"].passed == (len(set(values)) == len(rows))


@pytest.mark.parametrize(("later", "passes"), [("cab", True), ("abd", True), ("abb", False), ("aaa", False)])
def test_a_proof_of_one_table_s_keys_serves_another_only_for_the_very_same_keys(spark, later, passes):
    auditor = Auditor("t", Contract.of_types("", {"name": T.StringType()}, ["name"]))
    first, second = (
        auditor.audit(spark.createDataFrame([(name,) for name in names], "name string"), 3)[1]
        for names in ("abc", later)
    )
    assert (first.name, first.passed, second.passed, len(auditor.unique_keys._checksums)) == ("keys", True, passes, 1)


@settings(max_examples=25)
@given(st.dictionaries(KEYS | st.tuples(st.none(), st.none()), st.integers(1, 5), min_size=1, max_size=8))
@example({("SO10", 1): 3, ("SO11", 1): 1})
@example({("SO10", 1): 4, ("SO11", 1): 2})
@example({("", 63): 2, (None, None): 2})
def test_every_repeated_key_is_flagged_and_no_key_unless_one_repeats(spark, times):
    frame = spark.createDataFrame(list(Counter(times).elements()), "name string, line int")
    for names in (["name", "line"], ["line"]):
        key = key_of(frame, *names)
        rows = flag_hashes(frame, key_hash(key), repeated_hashes(frame, key), "flag").select(*names, "flag").collect()
        repeated = {key for key, count in Counter(row[:-1] for row in rows).items() if count > 1}
        flagged = {row[:-1] for row in rows if row.flag}
        assert len(rows) == sum(times.values())
        assert repeated <= flagged
        assert bool(repeated) == bool(flagged)


def test_neighbouring_keys_are_not_taken_for_repeats(spark):
    numbers = spark.range(1000).select(F.expr("concat('SO', id)").alias("name"), "id")
    hashed, twice = key_hash(key_of(numbers, "name")), numbers.where("id in (7, 500)")
    frame = numbers.union(twice)
    flagged = flag_hashes(frame, hashed, repeated_hashes(frame, key_of(numbers, "name")), "flag").where("flag")
    assert sorted(row.id for row in flagged.collect()) == [7, 7, 500, 500]
    even, odd = (hash_bitmaps(numbers.where(f"id % 2 = {rest}"), hashed) for rest in (0, 1))
    assert without_hashes(hash_bitmaps(twice, hashed), hash_bitmaps(numbers, hashed)).collect() == []
    assert sorted(without_hashes(even, odd).collect()) == sorted(even.collect())


def test_a_rule_finds_nan_which_parquet_statistics_leave_out(spark, tmp_path):
    spark.range(3).select(F.expr("if(id = 1, double('NaN'), double(id))").alias("share")).write.parquet(
        f"{tmp_path}/t/"
    )
    contract = Contract(pa.DataFrameSchema({"share": pa.Column(T.DoubleType(), pa.Check.le(5))}))
    assert "broken in 1 row," in checks_of(spark.read.parquet(f"{tmp_path}/t/"), contract)["schema"].message
