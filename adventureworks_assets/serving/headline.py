"""The three figures that end a run."""

from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from adventureworks_assets.lake.records import Publication
from adventureworks_assets.serving.views import connect


def headline(publication: Publication, home: Path) -> tuple[Decimal, Decimal, int]:
    """Revenue and profit to the cent, and orders."""
    with connect(publication, home, ["gold/monthly_sales"]) as connection:
        [(revenue, profit, orders)] = connection.execute(
            "select sum(revenue), sum(profit), sum(orders) from gold.monthly_sales"
        ).fetchall()
    revenue, profit = (Decimal(amount or 0).quantize(Decimal("0.01"), ROUND_HALF_UP) for amount in (revenue, profit))
    return revenue, profit, orders or 0
