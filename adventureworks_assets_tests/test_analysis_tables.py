"""Given rows and expected rows for the tables behind the dashboard."""

from datetime import date, timedelta

import pytest

from adventureworks_assets.assets.gold.customer_cohorts import customer_cohorts
from adventureworks_assets.assets.gold.customer_months import customer_months
from adventureworks_assets.assets.gold.customer_segments import customer_segments
from adventureworks_assets.assets.gold.monthly_growth import monthly_growth
from adventureworks_assets.assets.gold.order_counts import order_counts
from adventureworks_assets.assets.gold.sales_cube import sales_cube
from adventureworks_assets.assets.gold.split_orders import split_orders
from adventureworks_assets.lake.session import open_session
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.frames import (
    DEC,
    FEB,
    JAN,
    MAR,
    MONEY,
    facts,
    frame,
    line,
    orders_of,
    products,
    rows,
    with_irregular,
)


def test_sales_cube_counts_an_order_once_per_cell_and_keeps_returns_without_sales():
    sales = facts(
        line("SO1"),
        line("SO1", JAN.replace(day=9), units=2, revenue=20),
        line("web-1"),
        line("SO1", product=2),
        line("SO2", FEB, product=-1, territory=2, revenue=None),
    )
    whole = dict.fromkeys(["product_key", "territory_key", "return_quantity"], "int")
    returns = frame({"return_date": "date", **whole, "return_value": MONEY}, (JAN, 1, 1, 1, 10), (MAR, 1, 1, 2, 20))
    columns = "month_start product_key territory_key orders units revenue profit returned_units return_value"
    assert rows(sales_cube(*with_irregular(sales), returns), columns) == [
        (JAN, 1, 1, 2, 4, 40, 20, 1, 10),
        (JAN, 2, 1, 1, 1, 10, 5, 0, 0),
        (FEB, -1, 2, 1, 1, 0, 0, 0, 0),
        (MAR, 1, 1, 0, 0, 0, 0, 2, 20),
    ]


def test_order_counts_count_an_order_once_at_each_level():
    catalogue = products((1, "Bikes", "Road"), (2, "Bikes", "Road"), (3, "Bikes", "Other"), (4, "Parts", "Other"))
    sales = facts(
        *[line("SO1", product=product) for product in (1, 2, 3, 4)],
        *[line("web-1", product=product) for product in (1, 3)],
        line("SO2", FEB, product=4, territory=2),
        # Irregular: it lies in two cells, and has a product twice.
        *[line("SO3", day, product=4, territory=2) for day in (FEB, FEB, MAR)],
    )
    columns = "month_start territory_key level category_name subcategory_name orders"
    assert rows(order_counts(*orders_of(sales, catalogue), catalogue), columns) == [
        (JAN, 1, "all", "All", "All", 2),
        (JAN, 1, "category", "Bikes", "All", 2),
        (JAN, 1, "category", "Parts", "All", 1),
        (JAN, 1, "subcategory", "Bikes", "Other", 2),
        (JAN, 1, "subcategory", "Bikes", "Road", 2),
        (JAN, 1, "subcategory", "Parts", "Other", 1),
        (FEB, 2, "all", "All", "All", 2),
        (FEB, 2, "category", "Parts", "All", 2),
        (FEB, 2, "subcategory", "Parts", "Other", 2),
        (MAR, 2, "all", "All", "All", 1),
        (MAR, 2, "category", "Parts", "All", 1),
        (MAR, 2, "subcategory", "Parts", "Other", 1),
    ]


@pytest.mark.parametrize("subcategories", [63, 64, 130, 577])
def test_order_counts_tell_apart_more_subcategories_than_a_word_has_bits(subcategories):
    numbers = open_session(Settings.load()).range(subcategories)
    catalogue = numbers.selectExpr(
        "id as product_key",
        "1 as product_category_key",
        "'Bikes' as category_name",
        "lpad(cast(id as string), 3, '0') as subcategory_name",
    )
    sold = sorted({0, 62, subcategories - 1, (subcategories - 1) % 512})
    sales = facts(*[line("SO1", product=product) for product in sold])
    counts = order_counts(*orders_of(sales, catalogue), catalogue)
    assert rows(counts, "subcategory_name orders") == [*[(f"{n:03}", 1) for n in sold], ("All", 1), ("All", 1)]


def test_whether_an_order_passes_for_irregular_does_not_depend_on_other_orders():
    """An append takes off what the touched orders gave, which it works out from them alone."""
    names = "'Bikes' as category_name", "'Road' as subcategory_name"
    catalogue = (
        open_session(Settings.load()).range(600).selectExpr("id as product_key", "1 product_category_key", *names)
    )
    order = facts(*[line("SO1", product=product) for product in (1, 513)])
    others = facts(line("SO2", FEB)).drop("product_key").crossJoin(catalogue.select("product_key"))
    alone, among = (
        orders_of(sales, catalogue)[0].where("month(month_start) = 1") for sales in (order, order.unionByName(others))
    )
    assert rows(alone, "is_irregular orders") == rows(among, "is_irregular orders") == [(True, 1)]


@pytest.mark.parametrize("prefix", ["SO", "web-"])
def test_split_orders_are_those_in_several_months_years_or_territories(prefix):
    whole = [line(f"{prefix}1"), line(f"{prefix}1", JAN.replace(day=9), product=2, customer=2), line(f"{prefix}2", FEB)]
    split = [
        *[line(f"{prefix}3", day) for day in (JAN, JAN, FEB)],
        *[line(f"{prefix}4", day) for day in (JAN, JAN.replace(year=2017))],
        *[line(f"{prefix}500", territory=territory) for territory in (1, 2)],
    ]
    assert split_orders(*with_irregular(facts(*whole))).collect() == []
    assert rows(split_orders(*with_irregular(facts(*whole, *split))), "order_number month_start territory_key") == [
        (f"{prefix}3", JAN, 1),
        (f"{prefix}3", FEB, 1),
        (f"{prefix}4", JAN, 1),
        (f"{prefix}4", JAN.replace(year=2017), 1),
        (f"{prefix}500", JAN, 1),
        (f"{prefix}500", JAN, 2),
    ]


def test_customer_months_hold_revenue_and_the_last_order():
    sales = facts(line("SO1"), line("SO2", JAN.replace(day=9)), line("SO3", FEB, customer=-1, revenue=None))
    assert rows(customer_months(sales), "year month_start customer_key last_order_date revenue") == [
        (2016, JAN, 1, JAN.replace(day=9), 20),
        (2016, FEB, -1, FEB, 0),
    ]


def months(*given):
    columns = {"customer_key": "int", "month_start": "date", "last_order_date": "date", "revenue": MONEY}
    return frame(columns, *[(customer, day.replace(day=1), day, revenue) for customer, day, revenue in given])


def test_cohorts_follow_known_customers_from_their_first_month():
    given = months((1, DEC, 10), (2, DEC, 5), (1, FEB, 7), (3, FEB, 1), (-1, JAN, 99))
    assert rows(customer_cohorts(given), "cohort_month months_since customers revenue") == [
        (DEC, 0, 2, 15),
        (DEC, 2, 1, 7),
        (FEB, 0, 1, 1),
    ]


def test_segments_follow_the_rule_at_its_limits_and_count_an_order_of_two_years_once():
    # The average customer has 2 orders and revenue of 50. The last sale is the unknown customer's.
    expected = [
        (1, 1, 3, 90, "Champions"),
        (2, 180, 2, 51, "Big spenders"),
        (3, 10, 3, 50, "Loyal"),
        (4, 10, 2, 50, "Occasional"),
        (5, 181, 1, 60, "At risk"),
        (6, 365, 1, 9, "Fading"),
        (7, 366, 2, 40, "Lost"),
    ]
    given = months((-1, MAR, 999), *[(key, MAR - timedelta(days), revenue) for key, days, _, revenue, _ in expected])
    summary = frame(
        {"customer_key": "int", "orders": "bigint", "revenue": MONEY},
        *[(key, orders, revenue) for key, _, orders, revenue, _ in expected],
        (4, 1, 0),
        (-1, 50, 999),
    )
    split = frame(
        {"customer_key": "int", "order_number": "string", "year": "int"},
        *[(4, "SO1", year) for year in (2015, 2016, 2016)],
        *[(-1, "SO2", year) for year in (2015, 2016)],
    )
    segments = customer_segments(given, summary, split)
    assert rows(segments, "customer_key recency_days orders revenue segment") == expected


def days(*given):
    return frame({"order_date": "date", "units": "bigint", "revenue": MONEY}, *given)


def test_growth_sets_an_incomplete_month_beside_the_same_days():
    given = days(
        (date(2016, 1, 5), 1, 100),
        (date(2016, 3, 3), 1, 20),
        (date(2016, 3, 4), 1, 300),
        (date(2017, 1, 9), 1, 1),
        (date(2017, 2, 1), 1, 2),
        (date(2017, 3, 3), 1, 4),
        (date(2017, 3, 31), 0, 0),  # Only a return.
    )
    columns = "month_start is_complete revenue revenue_year_before revenue_same_days_year_before revenue_year_to_date"
    assert rows(monthly_growth(given), columns) == [
        (JAN, True, 100, None, None, 100),
        (MAR, True, 320, None, None, 420),
        (date(2017, 1, 1), True, 1, 100, 100, 1),
        (date(2017, 2, 1), True, 2, None, None, 3),
        (date(2017, 3, 1), False, 4, 320, 20, 7),
    ]


@pytest.mark.parametrize(("last_sale", "complete"), [(date(2016, 2, 28), False), (date(2016, 2, 29), True)])
def test_a_month_is_complete_with_its_last_day(last_sale, complete):
    assert rows(monthly_growth(days((last_sale, 1, 5))), "month_start is_complete") == [(FEB, complete)]
