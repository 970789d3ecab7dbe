"""The dashboard's numbers. They come from marts, and their amount goes with months, products and territories."""

import math
from pathlib import Path
from typing import Any

import duckdb

from adventureworks_assets.assets.dashboard.packing import packed_columns
from adventureworks_assets.assets.gold.customer_segments import SEGMENTS
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.serving.views import connect

TOP_CUSTOMERS = 100
_TABLES = """dim_product dim_territory dim_customer sales_cube order_counts split_orders daily_sales monthly_sales
    customer_months customer_summary customer_segments customer_cohorts""".split()

# Items (all, category, subcategory, product) and places (all, country, territory) are trees, listed parents first.
# Months and money travel as whole numbers, which JavaScript adds up exactly.
_SETUP = """
    create macro month_number(day) as 12 * year(day) + month(day) - 1;
    create macro whole(money) as (money * 10000)::double;
    create temp table items as
        select row_number() over (order by category_name nulls first, subcategory_name nulls first,
            product_key nulls first) - 1 as item, category_name, subcategory_name, product_key,
            3 - bit_count(grouping(category_name, subcategory_name, product_key)) as depth,
            ['All', category_name, subcategory_name, any_value(product_name)][depth + 1] as name
        from gold.dim_product semi join gold.sales_cube using (product_key)
        group by rollup (category_name, subcategory_name, product_key);
    create temp table places as
        select row_number() over (order by country nulls first, territory_key nulls first) - 1 as place,
            country, territory_key, 2 - bit_count(grouping(country, territory_key)) as depth,
            ['All', country, any_value(region)][depth + 1] as name
        from gold.dim_territory semi join gold.sales_cube using (territory_key)
        group by rollup (country, territory_key);
"""
# Within an item and a place, a split order counts again in each month and territory after its first. A period
# takes such a repeat off if it also holds the month of the count before.
_REPEATS = """
    with products as (
        select product_key, unnest([
            0, min(item) over (partition by category_name),
            min(item) over (partition by category_name, subcategory_name), item
        ]) as item from items
    ), territories as (
        select territory_key, unnest([0, min(place) over (partition by country), place]) as place from places
    ), cells as (
        select distinct order_number, month_number(month_start) as month, territory_key, item, place
        from gold.split_orders join products using (product_key) join territories using (territory_key)
    )
    select month, previous, item, place, count(*) as orders
    from (select *, lag(month) over (partition by order_number, item, place order by month) as previous from cells)
    where previous is not null group by all order by all"""
_COLUMNS = {
    "cube": """
        select month_number(month_start) as month, item, place, orders, units, whole(revenue) as revenue,
            whole(profit) as profit, returned_units as returned
        from gold.sales_cube join items using (product_key) join places using (territory_key)
        order by item, place, month""",
    "orders": """
        select month_number(month_start) as month, item, place, orders
        from gold.order_counts counts join places using (territory_key) join items
        on counts.level = ['all', 'category', 'subcategory'][items.depth + 1]
        and counts.category_name = coalesce(items.category_name, 'All')
        and counts.subcategory_name = coalesce(items.subcategory_name, 'All')
        order by item, place, month""",
    # Likewise, a customer counts in a period's month unless the period also holds the purchase before; 0 is none.
    "buyers": """
        select month, previous, count(*) as customers, whole(sum(revenue)) as revenue from (
            select month, revenue, lag(month, 1, 0) over (partition by customer_key order by month) as previous
            from (select *, month_number(month_start)::int as month from gold.customer_months where customer_key != -1)
        ) group by all order by all""",
    "cohorts": """
        select month_number(cohort_month) as month, months_since as since, customers
        from gold.customer_cohorts order by all""",
    "repeats": _REPEATS,
}
_RECORDS = {
    "items": "select name, depth from items order by item",
    "places": "select name, depth from places order by place",
    "saleDays": """
        select min(order_date)::text as first, max(order_date)::text as last
        from gold.daily_sales where units > 0 group by month_number(order_date) order by first""",
    # The days that the last month has reached, and the same days a year before.
    "sameDays": """
        select coalesce(sum(units), 0)::double as units, whole(coalesce(sum(revenue), 0)) as revenue,
            whole(coalesce(sum(profit), 0)) as profit
        from (select max(order_date) as last from gold.daily_sales where units > 0) cross join range(2) years(back)
        left join gold.daily_sales
        on month_number(order_date) = month_number(last) - 12 * back and day(order_date) <= day(last)
        group by back order by back""",
    "segments": """
        select segment as name, count(*) as customers, whole(sum(revenue)) as revenue,
            sum(recency_days)::double as days
        from gold.customer_segments group by segment order by segment""",
    # Ranked on keys alone, since there may be millions; only the winners get their names.
    "customers": f"""
        with ranked as (
            select 0 as year, customer_key, orders, revenue from gold.customer_segments
            union all select year, customer_key, orders, revenue from gold.customer_summary where customer_key != -1
        ), best as (
            select year, unnest(
                max_by({{'customer_key': customer_key, 'orders': orders, 'amount': revenue}},
                (revenue, -customer_key), {TOP_CUSTOMERS}), recursive := true)
            from ranked group by year
        )
        select year, coalesce(nullif(full_name, ''), 'Customer ' || customer_key) as name, segment, best.orders,
            whole(amount) as revenue
        from best join gold.dim_customer using (customer_key) join gold.customer_segments using (customer_key)
        order by year, amount desc, customer_key""",
}


def _records(connection: duckdb.DuckDBPyConnection, sql: str) -> list[dict[str, Any]]:
    result = connection.execute(sql)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def gather(publication: Publication, home: Path) -> tuple[dict[str, Any], Check]:
    with connect(publication, home, [f"gold/{table}" for table in _TABLES]) as connection:
        connection.execute(_SETUP)
        columns = {name: connection.execute(sql).fetchnumpy() for name, sql in _COLUMNS.items()}
        figures: dict[str, Any] = {name: _records(connection, sql) for name, sql in _RECORDS.items()}
        [expected] = _records(
            connection, "select whole(sum(revenue)) as revenue, sum(orders) as orders from gold.monthly_sales"
        )
    figures["packed"] = {name: packed_columns(table) for name, table in columns.items()}
    figures["segmentRules"] = [[name, meaning] for name, (_, meaning) in SEGMENTS.items()]
    figures["topCustomers"] = TOP_CUSTOMERS
    return figures, _reconciled(columns, expected)


def _reconciled(columns: dict[str, Any], expected: dict[str, Any]) -> Check:
    """What the page will add up month by month, against a mart that it does not show."""
    counts, repeats = columns["orders"], columns["repeats"]
    within_a_month = (repeats["item"] == 0) & (repeats["place"] == 0) & (repeats["previous"] == repeats["month"])
    shown = {
        "revenue": columns["cube"]["revenue"].sum(),
        "orders": counts["orders"][counts["item"] == 0].sum() - repeats["orders"][within_a_month].sum(),
    }
    # Beyond 2**53 a double has no exact whole numbers.
    differing = [name for name in shown if not math.isclose(shown[name], expected[name] or 0, rel_tol=1e-14)]
    check = Check.of("reconciled", [f"dashboard: its {name} would differ from monthly_sales" for name in differing])
    return check.comparing(
        revenue_on_the_page=f"{shown['revenue'] / 10_000:,.2f}",
        revenue_in_monthly_sales=f"{(expected['revenue'] or 0) / 10_000:,.2f}",
        orders_on_the_page=int(shown["orders"]),
        orders_in_monthly_sales=int(expected["orders"] or 0),
    )
