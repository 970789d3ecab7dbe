"""Given rows as Spark frames, and frames as rows."""

from datetime import date

from adventureworks_assets.assets.gold.irregular_lines import irregular_lines
from adventureworks_assets.assets.gold.order_baskets import order_baskets
from adventureworks_assets.lake.session import open_session
from adventureworks_assets.settings import Settings

DEC, JAN, FEB, MAR = date(2015, 12, 1), date(2016, 1, 1), date(2016, 2, 1), date(2016, 3, 1)
MONEY = "decimal(28, 4)"


def frame(columns, *rows):
    """As SQL, so that the same rows need no Python worker on Apache Spark."""
    names, kinds = zip(*columns.items(), strict=True)

    def select(row):
        values = ("null" if value is None else f"'{value}'" for value in row)
        return "select " + ", ".join(f"cast({v} as {k}) as {n}" for v, k, n in zip(values, kinds, names, strict=True))

    sql = " union all ".join(map(select, rows)) or f"{select([None] * len(names))} where false"
    return open_session(Settings.load()).sql(sql)


def line(order, day=JAN, product=1, territory=1, customer=1, units=1, revenue=10):
    order_id = int(order[2:]) if order.startswith("SO") else None
    return order, order_id, day, day.year, product, territory, customer, units, revenue, revenue and revenue // 2


def facts(*lines):
    """The lines of each order are numbered from 1."""
    whole = dict.fromkeys("order_year product_key territory_key customer_key order_quantity".split(), "int")
    order = {"order_number": "string", "order_id": "bigint", "order_date": "date"}
    numbered = [(*own, [other[0] for other in lines[: n + 1]].count(own[0])) for n, own in enumerate(lines)]
    return frame(order | whole | {"revenue": MONEY, "profit": MONEY, "order_line_item": "int"}, *numbered)


def collected(result):
    """A plan that repeats the given rows is slow."""
    return frame(dict(result.dtypes), *result.collect())


def products(*rows):
    """Of a key, a category and a subcategory. A category's key is the length of its name."""
    columns = {"product_key": "int", "category_name": "string", "subcategory_name": "string"}
    return frame(columns, *rows).selectExpr("*", "length(category_name) as product_category_key")


def orders_of(sales, catalogue=None):
    """order_baskets and irregular_lines."""
    baskets = collected(order_baskets(sales, catalogue or products(*[(key, "Bikes", "Road") for key in (-1, 1, 2)])))
    return baskets, collected(irregular_lines(sales, baskets))


def with_irregular(sales):
    """What the marts of the facts take first."""
    return sales, orders_of(sales)[1]


def rows(result, columns):
    return sorted(map(tuple, result.select(*columns.split()).collect()))
