"""Expected figures: the published ones, and a calculation that shares no code with the product."""

from decimal import Decimal

from adventureworks_assets_tests.support.project import ROOT, read_rows, sale

SHARED = ROOT.parent / "shared"
PUBLISHED_TOTALS = (Decimal("24914586.8193"), Decimal("10457715.4342"), 25_164, 56_046)
_PUBLISHED = {
    "select count(distinct customer_key), sum(order_quantity) from gold.fact_sales": [(17_416, 84_174)],
    "select sum(returned_units), round(100 * sum(returned_units) / sum(units), 2) from gold.daily_sales": [
        (1828, 2.17)
    ],
    "select category_name, sum(orders) from gold.category_performance where orders > 0 group by 1 order by 1": [
        ("Accessories", 16_983),
        ("Bikes", 13_929),
        ("Clothing", 6_976),
    ],
    "select round(sum(revenue), 2)::text from gold.category_performance group by category_name "
    "order by sum(revenue) desc limit 2": [("23642495.10",), ("906673.11",)],
    "select round(revenue, 2)::text, orders from gold.monthly_sales order by month_start desc limit 2": [
        ("1826987.14", 2_146),
        ("1768432.51", 2_165),
    ],
    "select country, sum(orders) from gold.territory_performance group by 1 order by 2 desc limit 2": [
        ("United States", 8_700),
        ("Australia", 6_060),
    ],
    "select product_name, sum(orders) from gold.product_performance group by 1 order by 2 desc limit 1": [
        ("Water Bottle - 30 oz.", 3_983)
    ],
    "select upper(full_name), round(sum(revenue)), sum(orders) from gold.customer_summary "
    "group by customer_key, 1 order by 2 desc limit 1": [("MR. MAURICE SHAN", 12_408, 6)],
    "select upper(first_name || ' ' || last_name) from gold.dim_customer where customer_key = 29483": [
        ("JÉSUS NAVARRO",)
    ],
    "select count(*), count(gender), count(prefix) from silver.customers": [(18_148, 18_018, 18_018)],
    "select count(*), count(product_color), count(product_size) from silver.products": [(293, 243, 209)],
}


def assert_published(project):
    assert project.totals() == PUBLISHED_TOTALS
    for sql, expected in _PUBLISHED.items():
        assert project.query(sql) == expected, sql


def awkward_orders():
    """Order numbers that look alike, each with lines that repeat a product or differ in day, customer or territory."""
    numbers = [
        "SO7",
        "SO007",
        "SO+7",
        "SO 7",
        "SO7.0",
        "so8",
        "XO7",
        "SO-7",
        "SO63",
        "SO64",
        "SO",
        "7",
        "SO" + "9" * 20,
    ]
    lines = [{}, {}, {"day": "6/16/2016"}, {"day": "7/1/2016"}, {"customer": 11001}, {"territory": 2}, {"product": 201}]
    return [sale(order, line=10 * n, **values) for order in numbers for n, values in enumerate(lines, 1)]


def totals_of(sales, products):
    """Revenue, profit, orders and lines of rows in the 2015 edition's column order."""
    prices = {int(row[0]): (Decimal(row[10]), Decimal(row[9])) for row in products}
    amounts = [(int(row[7]), *prices[int(row[3])]) for row in sales]
    revenue = sum(units * price for units, price, _ in amounts)
    return revenue, revenue - sum(units * cost for units, _, cost in amounts), len({r[2] for r in sales}), len(sales)


def totals_in(folder):
    sales = [row for path in folder.glob("*Sales*.csv") for row in read_rows(path)[1:]]
    return totals_of(sales, read_rows(folder / "AdventureWorks_Products.csv")[1:])
