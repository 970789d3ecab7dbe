"""What is particular to AdventureWorks beside its tables: the sample, the closing figures and the dashboard."""

from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from adventureworks_assets.domain import Dashboard, Domain
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.quality.checks import Check


def _write_sample(folder: Path, first_year: int) -> None:
    from adventureworks_assets.sample.generator import generate_once

    generate_once(folder, first_year)


def _headline(publication: Publication, home: Path) -> dict[str, str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def files_of(table: str) -> list[pq.ParquetFile]:
        return [pq.ParquetFile(home / key) for keys in publication.tables[table].files.values() for key in keys]

    months = [month for file in files_of("gold/monthly_sales") for month in file.read().to_pylist()]
    revenue, profit, orders = (sum(month[name] for month in months) for name in ("revenue", "profit", "orders"))
    if parts := [file.read(["order_number", "month_start"]) for file in files_of("gold/split_orders")]:
        # Such an order was counted in each of its months.
        split = pa.concat_tables(parts, promote_options="permissive").group_by(parts[0].column_names).aggregate([])
        orders -= len(split) - len(split["order_number"].unique())
    revenue, profit = (Decimal(amount or 0).quantize(Decimal("0.01"), ROUND_HALF_UP) for amount in (revenue, profit))
    return {"Revenue": f"{revenue:,.2f}", "Profit": f"{profit:,.2f}", "Orders": f"{orders or 0:,}"}


def _write_dashboard(lake: Lake, publication: Publication) -> Check:
    from adventureworks_assets.assets.dashboard.page import write_dashboard

    return write_dashboard(lake, publication)


def _check_dashboard(lake: Lake, publication: Publication) -> Check:
    from adventureworks_assets.assets.dashboard.figures import gather

    return gather(publication, lake.settings.home)[1]


def _write_notice(lake: Lake, held_back: list[str]) -> None:
    from adventureworks_assets.assets.dashboard.page import write_notice

    write_notice(lake, held_back)


ADVENTUREWORKS = Domain(
    table_packages=(f"{__package__}.silver", f"{__package__}.gold"),
    write_sample=_write_sample,
    headline=_headline,
    dashboard=Dashboard(_write_dashboard, _check_dashboard, _write_notice, Path(__file__).with_name("dashboard")),
)
