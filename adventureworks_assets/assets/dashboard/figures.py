"""The dashboard's numbers, for each year and for all. Read from the marts, so their amount is fixed."""

from pathlib import Path
from typing import Any

import duckdb

from adventureworks_assets.lake.records import Publication, tally
from adventureworks_assets.phrases import at_most
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.serving.views import connect

ALL_YEARS = "all"
MARTS = ["monthly_sales", "category_performance", "product_performance", "territory_performance", "customer_summary"]
_SUMS = "sum(orders) as orders, sum(revenue) as revenue, sum(profit) as profit, sum(units) as units"
_RETURNED = "sum(returned_units) as returned"
_TOP = 10
# Name: mart, grouping, further measures, ranking, and how many to keep.
_RANKINGS = {
    "totals": ("monthly_sales", [], [_RETURNED], "orders", 1),
    "categories": ("category_performance", ["category_name"], [_RETURNED], "revenue", 12),
    "products": ("product_performance", ["product_key", "product_name"], [_RETURNED], "revenue", _TOP),
    "most_ordered": ("product_performance", ["product_key", "product_name"], [_RETURNED], "orders", _TOP),
    "countries": ("territory_performance", ["country"], [], "revenue", 12),
    "regions": ("territory_performance", ["country", "region"], [], "revenue", 12),
    "incomes": ("customer_summary", ["income_level"], [], "orders", 12),
    "occupations": ("customer_summary", ["occupation"], [], "orders", 12),
}


def _records(connection: duckdb.DuckDBPyConnection, sql: str) -> list[dict[str, Any]]:
    result = connection.execute(sql)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _ranking(mart: str, keys: list[str], further: list[str], by: str, keep: int) -> str:
    columns, grouping = ", ".join([*keys, _SUMS, *further]), ", ".join(keys)
    return f"""
        select * from (
            select coalesce(year::text, '{ALL_YEARS}') as period, {columns} from gold.{mart}
            group by grouping sets ((year{", " * bool(keys)}{grouping}), ({grouping}))
        )
        qualify row_number() over (partition by period order by {", ".join([f"{by} desc", *keys])}) <= {keep}
        order by {", ".join([f"{by} desc", *keys])}"""


def gather(publication: Publication, home: Path) -> tuple[dict[str, Any], Check]:
    queries = {name: _ranking(*ranking) for name, ranking in _RANKINGS.items()}
    queries["customers"] = _top_customers()
    queries["buyers"] = f"""
        select coalesce(year::text, '{ALL_YEARS}') as period, count(distinct customer_key) as customers
        from gold.customer_summary where customer_key != -1 group by grouping sets ((year), ())"""
    with connect(publication, home, [f"gold/{mart}" for mart in MARTS]) as connection:
        periods: dict[str, dict[str, list[Any]]] = {ALL_YEARS: {name: [] for name in queries}}
        for name, sql in queries.items():
            for record in _records(connection, sql):
                periods.setdefault(record.pop("period"), {each: [] for each in queries})[name].append(record)
        months = _records(
            connection,
            "select month_start::text as month, revenue, profit, orders, customers, units, returned_units as returned "
            "from gold.monthly_sales order by 1",
        )
        revenue = {
            mart: _records(connection, f"select sum(revenue) as sum from gold.{mart}")[0]["sum"] or 0 for mart in MARTS
        }
    differing = [f"dashboard: the marts disagree on revenue: {revenue}"] * (len(set(revenue.values())) > 1)
    return {"periods": periods, "months": months, "quality": _quality(publication)}, Check.of("reconciled", differing)


def _top_customers() -> str:
    """Ranked on keys alone, since there may be millions; only the winners get their names."""
    return f"""
        with years as (
            select year::text as period, unnest(max_by(customer_key, (revenue, -customer_key), {_TOP})) as customer_key
            from gold.customer_summary where customer_key != -1 group by year
        ), ever as (
            select '{ALL_YEARS}', customer_key from gold.customer_summary where customer_key != -1
            group by customer_key order by sum(revenue) desc, customer_key limit {_TOP}
        )
        select period, any_value(full_name) as full_name, {_SUMS}
        from (from years union all from ever) join gold.customer_summary using (customer_key)
        where period in (year::text, '{ALL_YEARS}')
        group by period, customer_key order by revenue desc, customer_key"""


def _quality(publication: Publication) -> dict[str, Any]:
    builds = {key: table.build for key, table in publication.tables.items()}
    silver = {key.removeprefix("silver/"): build for key, build in builds.items() if key.startswith("silver/")}
    checks = publication.checks
    return {
        "loaded_at": f"{max(build.built_at for build in builds.values()):%Y-%m-%d %H:%M} UTC",
        "generated": publication.generated,
        "checks": len(checks),
        "passed": sum(check.passed for check in checks),
        "warnings": at_most(30, publication.warnings),
        "tables": [{"table": name, **tally(build.partitions, "counts")} for name, build in sorted(silver.items())],
    }
