"""Writing the sample's files: Windows line ends, month-first dates, and customers in Windows-1252."""

import csv
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pyarrow.csv as arrow_csv

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sample import people, stock
from adventureworks_assets.sample.trade import Trade
from adventureworks_assets.settings import GENERATED_MARKER

_HEADERS = {
    "Calendar": "Date",
    "Customers": "CustomerKey,Prefix,FirstName,LastName,BirthDate,MaritalStatus,Gender,EmailAddress,"
    "AnnualIncome,TotalChildren,EducationLevel,Occupation,HomeOwner",
    "Product_Categories": "ProductCategoryKey,CategoryName",
    "Product_Subcategories": "ProductSubcategoryKey,SubcategoryName,ProductCategoryKey",
    "Products": "ProductKey,ProductSubcategoryKey,ProductSKU,ProductName,ModelName,ProductDescription,"
    "ProductColor,ProductSize,ProductStyle,ProductCost,ProductPrice",
    "Returns": "ReturnDate,TerritoryKey,ProductKey,ReturnQuantity",
    "Sales": "OrderDate,StockDate,OrderNumber,ProductKey,CustomerKey,TerritoryKey,OrderLineItem,OrderQuantity",
    "Territories": "SalesTerritoryKey,Region,Country,Continent",
}


@contextmanager
def _csv_file(folder: Path, table: str) -> Iterator[Any]:
    with (folder / f"AdventureWorks_{table}.csv").open("w", encoding="cp1252", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_HEADERS[table].split(","))
        yield writer


def generate(
    folder: Path, scale: float = 1, seed: int = 0, first_year: int = 2015, years: int = 3, customers: int | None = None
) -> None:
    """Scale 1 is about 56,000 order lines. Customers grow with the square root of the scale."""
    if not (folder / GENERATED_MARKER).exists() and any(path for path in folder.glob("[!.]*")):
        raise Refusal(f"{folder} holds other files. Generate into a new folder, so that real data stays apart.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / GENERATED_MARKER).write_text("The files in this folder are generated, not real.\n")
    customers = customers or max(round(18_000 * scale**0.5), 200)
    first, last = date(first_year, 1, 1), date(first_year + years - 1, 6, 30)
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    products = stock.products(seed)
    lookups: dict[str, Iterable[Iterable[object]]] = {
        "Calendar": ([people.written(day)] for day in days),
        "Customers": people.customers(customers, seed),
        "Product_Categories": enumerate(stock.CATEGORIES, 1),
        "Product_Subcategories": stock.SUBCATEGORIES,
        "Products": (product.row for product in products),
        "Territories": ((key, *names) for key, (*names, _) in enumerate(stock.TERRITORIES, 1)),
    }
    for table, rows in lookups.items():
        with _csv_file(folder, table) as writer:
            writer.writerows(rows)
    _write_trade(folder, days, Trade(products, customers, scale * 912 / len(days), seed))


def _write_trade(folder: Path, days: list[date], trade: Trade) -> None:
    options = arrow_csv.WriteOptions(include_header=False, quoting_style="none", eol="\r\n")
    with _csv_file(folder, "Returns") as returns:
        for year, numbered in groupby(enumerate(days), key=lambda pair: pair[1].year):
            with (folder / f"AdventureWorks_Sales_{year}.csv").open("wb") as sales:
                sales.write(f"{_HEADERS['Sales']}\r\n".encode())
                for n, day in numbered:
                    for lines in trade.sales(day, n / len(days)):
                        arrow_csv.write_csv(lines, sales, options)
                    returns.writerows(trade.returns(day))


def generate_once(folder: Path, first_year: int) -> None:
    """Make the default sample if it is not there, all at once, whoever else is trying."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(dir=folder.parent, prefix=".sample-"))
        try:
            generate(draft, first_year=first_year, years=min(3, date.today().year - first_year + 1))
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)
            if not folder.exists():
                raise
