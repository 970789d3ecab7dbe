"""Given rows and expected rows for each table, by calling its asset."""

import ast
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path

import pyspark.sql.functions as F
import pytest

from adventureworks_assets.assets import gold, silver
from adventureworks_assets.assets.gold.category_performance import category_performance
from adventureworks_assets.assets.gold.customer_months import customer_months
from adventureworks_assets.assets.gold.customer_summary import customer_summary
from adventureworks_assets.assets.gold.daily_sales import daily_sales
from adventureworks_assets.assets.gold.dim_customer import dim_customer
from adventureworks_assets.assets.gold.dim_customer_history import dim_customer_history
from adventureworks_assets.assets.gold.dim_date import dim_date
from adventureworks_assets.assets.gold.dim_product import dim_product
from adventureworks_assets.assets.gold.dim_product_history import dim_product_history
from adventureworks_assets.assets.gold.dim_territory import dim_territory
from adventureworks_assets.assets.gold.fact_returns import fact_returns
from adventureworks_assets.assets.gold.fact_sales import fact_sales
from adventureworks_assets.assets.gold.irregular_lines import irregular_lines
from adventureworks_assets.assets.gold.monthly_sales import monthly_sales
from adventureworks_assets.assets.gold.order_baskets import order_baskets
from adventureworks_assets.assets.gold.product_performance import product_performance
from adventureworks_assets.assets.gold.sales_cube import sales_cube
from adventureworks_assets.assets.gold.territory_performance import territory_performance
from adventureworks_assets.assets.silver.calendar import calendar
from adventureworks_assets.assets.silver.customers import customers
from adventureworks_assets.assets.silver.product_categories import product_categories
from adventureworks_assets.assets.silver.product_subcategories import product_subcategories
from adventureworks_assets.assets.silver.products import products
from adventureworks_assets.assets.silver.returns import returns
from adventureworks_assets.assets.silver.sales import sales
from adventureworks_assets.assets.silver.territories import territories
from adventureworks_assets_tests.support.frames import (
    DEC,
    FEB,
    JAN,
    MAR,
    MONEY,
    collected,
    facts,
    frame,
    line,
    orders_of,
    rows,
    with_irregular,
)

BEGINNING, JAN_31 = date(1900, 1, 1), date(2016, 1, 31)
MEASURES = "orders units revenue profit returned_units return_value return_rate"
KINDS = {
    "date": "date order_date stock_date return_date valid_from valid_to",
    "int": "year order_year order_line_item order_quantity return_quantity product_key customer_key territory_key "
    "sales_territory_key product_category_key product_subcategory_key",
    "decimal(18, 4)": "product_price product_cost annual_income",
    MONEY: "return_value",
    "boolean": "is_active",
}


def given(columns, *values):
    """A column's type follows from its name."""
    kinds = {name: kind for kind, names in KINDS.items() for name in names.split()}
    return frame({name: kinds.get(name, "string") for name in columns.split()}, *values)


def test_every_table_has_a_test():
    files = (path for package in (silver, gold) for path in Path(package.__file__).parent.glob("[!_]*.py"))
    tables = {path.stem for path in files}
    nodes = (
        node for path in Path(__file__).parent.glob("test_*tables.py") for node in ast.parse(path.read_text()).body
    )
    tests = (node for node in nodes if getattr(node, "name", "").startswith("test_"))
    called = {getattr(node.func, "id", "") for test in tests for node in ast.walk(test) if isinstance(node, ast.Call)}
    assert "fact_sales" in tables
    assert tables - called == set()


def test_calendar_adds_month_and_year():
    assert rows(calendar(given("date", [DEC], [JAN_31])), "date month year") == [(DEC, 12, 2015), (JAN_31, 1, 2016)]


def test_customers_get_a_full_name_of_the_parts_that_they_have():
    people = given("customer_key prefix first_name last_name", (1, "DR.", "Åsa", "de Witt"), (2, None, "Bo", None))
    assert rows(customers(people), "customer_key full_name") == [(1, "DR. Åsa de Witt"), (2, "Bo")]


def test_products_get_the_first_part_of_sku_and_name():
    listed = given("product_key product_sku product_name", (1, "AB-C-1", "Big Red Bike"), (2, None, "Cap"))
    assert rows(products(listed), "product_key sku_prefix name_prefix") == [(1, "AB", "Big"), (2, None, "Cap")]


def test_sales_get_their_year_and_derived_columns():
    lines = given(
        "order_number order_date stock_date order_line_item order_quantity",
        ("SOS1", DEC, date(1970, 1, 2), 3, 2),
        ("web", JAN, None, 2**30, 4),
    )
    result = sales(lines).withColumn("seconds", F.unix_seconds("stock_timestamp"))
    assert rows(result, "order_code order_year seconds line_item_times_quantity") == [
        ("TOT1", 2015, 86_400, 6),
        ("web", 2016, None, 2**32),
    ]


def test_lookups_and_returns_stay_as_they_are_delivered():
    def whole(result):
        return list(map(tuple, result.collect()))

    assert whole(product_categories(given("product_category_key category_name", (1, "Bikes")))) == [(1, "Bikes")]
    road = given("product_subcategory_key subcategory_name product_category_key", (2, "Road", 1))
    assert whole(product_subcategories(road)) == [(2, "Road", 1)]
    north = given("sales_territory_key region country continent", (1, "North", "France", "Europe"))
    assert whole(territories(north)) == [(1, "North", "France", "Europe")]
    returned = given("return_date territory_key product_key return_quantity", (JAN, 1, 2, 3))
    assert whole(returns(returned)) == [(JAN, 1, 2, 3)]


def test_dim_territory_adds_the_unknown_one():
    north = given("sales_territory_key region country continent", (1, "North", "France", "Europe"))
    assert rows(dim_territory(north), "territory_key region country continent") == [
        (-1, "Unknown", "Unknown", "Unknown"),
        (1, "North", "France", "Europe"),
    ]


def test_dim_date_covers_the_whole_years_of_calendar_sales_and_returns():
    days = dim_date(given("year"), given("order_year", [2015]), given("return_date", [FEB]))
    found = rows(days, "date year quarter month month_name day_name is_weekend week_start month_start")
    assert len(found) == 365 + 366
    assert found[0] == (
        date(2015, 1, 1),
        2015,
        1,
        1,
        "January",
        "Thursday",
        False,
        date(2014, 12, 29),
        date(2015, 1, 1),
    )
    assert found[395] == (JAN_31, 2016, 1, 1, "January", "Sunday", True, date(2016, 1, 25), JAN)
    assert dim_date(given("year", [2017]), given("order_year"), given("return_date")).count() == 365


def test_dim_customer_history_bands_income_at_its_limits():
    bands = {None: "Unknown", "49999.99": "Low", 50_000: "Average", 99_999: "Average", 100_000: "High"}
    bands |= {149_999: "High", 150_000: "Very High"}
    people = [(key, "Bo", income, JAN, None, False) for key, income in enumerate(bands)]
    history = dim_customer_history(given("customer_key full_name annual_income valid_from valid_to is_active", *people))
    assert rows(history, "customer_key full_name income_level valid_from valid_to is_active") == [
        (-1, "Unknown", "Unknown", BEGINNING, None, True),
        *[(key, "Bo", band, JAN, None, False) for key, band in enumerate(bands.values())],
    ]


def test_dim_customer_has_the_latest_values_also_of_a_dropped_customer():
    history = given(
        "customer_key occupation is_active valid_from valid_to",
        (1, "Clerk", True, BEGINNING, FEB),
        (1, "Pilot", True, FEB, None),
        (2, "Cook", False, BEGINNING, None),
    )
    assert sorted(dim_customer(history).collect()) == [(1, "Pilot", True), (2, "Cook", False)]


def test_dim_product_history_names_categories_or_calls_them_unknown():
    history = given(
        "product_key product_subcategory_key product_sku product_name sku_prefix name_prefix valid_from is_active",
        *[(key, subcategory, "A-1", "Cap", "A", "Cap", day, True) for key, subcategory, day in (
            (1, 10, BEGINNING), (1, 20, FEB), (2, 99, BEGINNING), (3, None, BEGINNING)
        )],
    )  # fmt: skip
    subcategories = given(
        "product_subcategory_key subcategory_name product_category_key", (10, "Road", 5), (20, "Odd", 6)
    )
    result = dim_product_history(history, subcategories, given("product_category_key category_name", (5, "Bikes")))
    assert rows(result, "product_key valid_from product_name subcategory_name product_category_key category_name") == [
        (-1, BEGINNING, "Unknown", "Unknown", -1, "Unknown"),
        (1, BEGINNING, "Cap", "Road", 5, "Bikes"),
        (1, FEB, "Cap", "Odd", -1, "Unknown"),
        (2, BEGINNING, "Cap", "Unknown", -1, "Unknown"),
        (3, BEGINNING, "Cap", "Unknown", -1, "Unknown"),
    ]


def prices():
    return given(
        "product_key product_price product_cost valid_from valid_to",
        (1, "10.0001", 4, BEGINNING, FEB),
        (1, 12, 5, FEB, None),
        (-1, None, None, BEGINNING, None),
    )


def test_dim_product_has_the_latest_price():
    assert sorted(dim_product(prices()).collect()) == [(-1, None, None), (1, 12, 5)]


def test_fact_sales_are_valued_at_the_price_of_their_day_and_keep_unknown_members():
    lines = given(
        "order_number order_line_item order_date stock_date order_year product_key customer_key territory_key "
        "order_quantity",
        ("SO007", 1, JAN_31, None, 2016, 1, 1, 1, 3),
        ("SO7", 1, FEB, None, 2016, 1, 9, 1, 2),
        ("XO7", 1, FEB, None, 2016, 9, 1, 9, 1),
    )
    result = fact_sales(lines, prices(), given("customer_key", [1], [-1]), given("territory_key", [1], [-1]))
    assert rows(result, "order_number order_id product_key customer_key territory_key revenue cost profit") == [
        ("SO007", None, 1, 1, 1, Decimal("30.0003"), 12, Decimal("18.0003")),
        ("SO7", 7, 1, -1, 1, 24, 10, 14),
        ("XO7", None, -1, 1, -1, None, None, None),
    ]


def test_fact_returns_are_valued_at_the_price_of_their_day_and_add_up_unknown_members():
    returned = given(
        "return_date territory_key product_key return_quantity",
        *[(JAN_31, 1, 1, 2), (FEB, 8, 1, 1), (FEB, 9, 1, 2), (FEB, 1, 8, 1), (FEB, 1, 9, 4)],
    )
    result = fact_returns(returned, prices(), given("territory_key", [1], [-1]))
    assert rows(result, "return_date territory_key product_key return_quantity return_value") == [
        (JAN_31, 1, 1, 2, Decimal("20.0002")),
        (FEB, -1, 1, 3, 36),
        (FEB, 1, -1, 5, None),
    ]


def test_order_baskets_count_like_orders_together_and_name_the_irregular_ones():
    sales = facts(
        *[line("SO1", product=1), line("web-1", JAN_31, product=2)],
        *[line("SO2", product=product) for product in (1, 3)],
        *[line("SO3", product=3) for _ in range(2)],
    )
    # The subcategories' bits go by category: Unknown, Road, Caps, Locks.
    baskets = order_baskets(sales, catalogue()).withColumn("basket", F.substring_index("basket", " ", -1))
    assert rows(baskets, "month_start basket is_irregular order_key orders") == [
        (JAN, "2", False, 0, 2),
        (JAN, "4", True, 3 << 12 | JAN.year, 1),
        (JAN, "6", False, 0, 1),
    ]


def test_irregular_lines_are_those_of_orders_that_their_first_line_cannot_count():
    second = {"SO1": {}, "web-1": {}, "SO2": {"product": 1}, "SO3": {"day": FEB}, "SO4": {"customer": 2}}
    second |= {"web-5": {"territory": 2}, "SO6": {"day": DEC}}
    lines = [own for order, other in second.items() for own in (line(order), line(order, **{"product": 2} | other))]
    sales = facts(*lines)
    assert rows(irregular_lines(sales, orders_of(sales)[0]), "order_number order_line_item") == [
        *[(order, n) for order in ("SO2", "SO3", "SO4") for n in (1, 2)],
        ("SO6", 2),  # Its line in 2016 is a regular order there.
        *[("web-5", n) for n in (1, 2)],
    ]


@cache
def trade():
    """Order 1 has two lines, the web order has a product twice, one product no price, and March has only a return."""
    sold = facts(
        line("SO1", units=2, revenue=20),
        line("SO1", product=2),
        line("web-1", JAN_31, customer=2),
        line("web-1", JAN_31, customer=2, units=0, revenue=0),
        line("SO2", DEC, product=-1, territory=2, customer=-1, revenue=None),
    )
    columns = "return_date territory_key product_key return_quantity return_value"
    return *with_irregular(sold), given(columns, (JAN, 1, 1, 3, 30), (MAR, 2, 3, 1, 7))


def catalogue():
    return given(
        "product_key product_name subcategory_name product_category_key category_name",
        *[(1, "Red", "Road", 5, "Bikes"), (2, "Blue", "Road", 5, "Bikes"), (3, "Cap", "Caps", 6, "Clothing")],
        *[(4, "Unsold", "Locks", 7, "Parts"), (-1, "Unknown", "Unknown", -1, "Unknown")],
    )


@cache
def finer_tables():
    """sales_cube, order_baskets and irregular_lines."""
    return collected(sales_cube(*trade())), *orders_of(trade()[0], catalogue())


def test_daily_sales_have_each_day_with_a_sale_or_a_return():
    assert rows(daily_sales(*trade()), f"year order_date {MEASURES}") == [
        (2015, DEC, 1, 1, 0, 0, 0, 0, 0),
        (2016, JAN, 1, 3, 30, 15, 3, 30, 1),
        (2016, JAN_31, 1, 1, 10, 5, 0, 0, 0),
        (2016, MAR, 0, 0, 0, 0, 1, 7, None),
    ]


def test_monthly_sales_count_known_customers_once():
    cube, _, irregular = finer_tables()
    months = monthly_sales(cube, collected(daily_sales(*trade())), irregular, customer_months(trade()[0]))
    assert rows(months, f"month_start customers {MEASURES}") == [
        (DEC, 0, 1, 1, 0, 0, 0, 0, 0),
        (JAN, 2, 2, 4, 40, 20, 3, 30, 0.75),
        (MAR, 0, 0, 0, 0, 0, 1, 7, None),
    ]


def test_product_performance_counts_an_order_for_each_of_its_products():
    assert rows(
        product_performance(*finer_tables()[::2], catalogue()), f"year product_name category_name {MEASURES}"
    ) == [
        (2015, "Unknown", "Unknown", 1, 1, 0, 0, 0, 0, 0),
        (2016, "Blue", "Bikes", 1, 1, 10, 5, 0, 0, 0),
        (2016, "Cap", "Clothing", 0, 0, 0, 0, 1, 7, None),
        (2016, "Red", "Bikes", 2, 3, 30, 15, 3, 30, 1),
    ]


def test_category_performance_counts_an_order_once_in_a_category():
    assert rows(category_performance(*finer_tables(), catalogue()), f"year category_name {MEASURES}") == [
        (2015, "Unknown", 1, 1, 0, 0, 0, 0, 0),
        (2016, "Bikes", 2, 4, 40, 20, 3, 30, 0.75),
        (2016, "Clothing", 0, 0, 0, 0, 1, 7, None),
    ]


def test_baskets_are_not_read_with_another_list_of_subcategories():
    with pytest.raises(Exception, match="order_baskets is older than"):
        category_performance(*finer_tables(), catalogue().where("product_key != 4")).collect()


def test_territory_performance_has_a_row_for_each_year_with_trade():
    places = given("territory_key region", (1, "North"), (2, "South"), (3, "Idle"))
    assert rows(territory_performance(*finer_tables(), places), f"year region {MEASURES}") == [
        (2015, "South", 1, 1, 0, 0, 0, 0, 0),
        (2016, "North", 2, 4, 40, 20, 3, 30, 0.75),
        (2016, "South", 0, 0, 0, 0, 1, 7, None),
    ]


def test_customer_summary_keeps_namesakes_apart():
    people = given(
        "customer_key full_name income_level occupation",
        *[
            (1, "Bo", "Low", "Cook"),
            (2, "Bo", "High", None),
            (3, "Idle", "Low", None),
            (-1, "Unknown", "Unknown", None),
        ],
    )
    assert rows(customer_summary(*trade()[:2], people), "year customer_key full_name income_level orders revenue") == [
        (2015, -1, "Unknown", "Unknown", 1, 0),
        (2016, 1, "Bo", "Low", 1, 30),
        (2016, 2, "Bo", "High", 1, 10),
    ]
