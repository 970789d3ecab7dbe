"""Makes format_1.tar.xz: a made-up shop's lake as release 0.3.0 (commit 805c3ac) left it, with what it showed.

Run it with the Python of an environment that has that release, both under a path that may be published:

    /srv/shop/venv/bin/python make_format_1.py /srv/shop/data
"""

import csv
import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

from click.testing import CliRunner

from adventureworks_assets.cli.main import adventureworks

SALES = "OrderDate,StockDate,OrderNumber,ProductKey,CustomerKey,TerritoryKey,OrderLineItem,OrderQuantity"
CUSTOMERS = (
    "CustomerKey,Prefix,FirstName,LastName,BirthDate,MaritalStatus,Gender,EmailAddress,AnnualIncome,TotalChildren,"
    "EducationLevel,Occupation,HomeOwner"
)
PRODUCTS = (
    "ProductKey,ProductSubcategoryKey,ProductSKU,ProductName,ModelName,ProductDescription,ProductColor,ProductSize,"
    "ProductStyle,ProductCost,ProductPrice"
)
QUERIES = [
    "select order_number, order_line_item, order_date, product_key, customer_key, territory_key, order_quantity, "
    "revenue, cost, profit from gold.fact_sales order by all",
    "select return_date, territory_key, product_key, return_quantity, return_value from gold.fact_returns order by all",
    "select month_start, orders, units, revenue, profit, returned_units, return_value from gold.monthly_sales "
    "order by all",
    "select source_file, source_line, row_text from quarantine.sales order by all",
    "from saved.budget order by all",
]


def cli(*arguments):
    result = CliRunner().invoke(adventureworks, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def put(name, header, *rows):
    with Path("source", name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def sale(order, day="2016-06-15", product=1, quantity=1, stocked="2015-01-20"):
    return [day, stocked, f"SO{order}", product, 1 + order % 3, 1, 1, quantity]


def put_products(prices):
    rows = [[key, 1, f"BK-{key}", f"Bike {key}", "Bike", "", "Red", "M", "U", "4.0101", price] for key, price in prices]
    put("products.csv", PRODUCTS, *rows)


def answers(*options):
    return {sql: cli("sql", sql, "--format", "csv", *options) for sql in QUERIES}


def trade():
    prices = {key: f"{9 + key}.3333" for key in range(1, 5)}
    put_products(prices.items())
    put("product_categories.csv", "ProductCategoryKey,CategoryName", [1, "Bikes"])
    put("product_subcategories.csv", "ProductSubcategoryKey,SubcategoryName,ProductCategoryKey", [1, "Road", 1])
    put("territories.csv", "SalesTerritoryKey,Region,Country,Continent", [1, "North", "France", "Europe"])
    put("returns.csv", "ReturnDate,TerritoryKey,ProductKey,ReturnQuantity", *[["2016-03-15", 1, n, 1] for n in (1, 4)])
    person = ["1970-01-20", "S", "F", "", 50_000, 0, "", "Clerical", "Y"]
    put("customers.csv", CUSTOMERS, *[[key, "", "Customer", key, *person] for key in (1, 2, 3)])
    lines = [sale(n, f"2016-{1 + n % 3:02}-15", 1 + n % 4, 1 + n % 5) for n in range(120)]
    put("sales.csv", SALES, *lines, sale(120, stocked="soon"))
    cli("run")

    # Consumed: a name adds each time.
    for order in (200, 201):
        put("daily.csv", SALES, sale(order))
        cli("run", "--consume")

    # Product 1 gets a corrected price, and product 4 leaves the list with its sales unpriced.
    put_products([(1, "12.5"), (2, prices[2]), (3, prices[3])])
    put("extract_2016-09.csv", SALES, sale(300, quantity=9))
    put("mistake.csv", SALES, sale(400, quantity=50))
    cli("run", "--accept")
    cli("withdraw", "mistake.csv")
    cli("sql", "select 2016 as year, 1234.56 as amount", "--save", "budget")

    # From here on, the lake keeps the run history. The earlier month comes later, and wins.
    del os.environ["DAGSTER_HOME"]
    put("extract_2016-08.csv", SALES, sale(300, quantity=8))
    cli("run")
    os.environ["DAGSTER_HOME"] = str(Path("instance").resolve())
    version = cli("table", "history", "silver.sales").splitlines()[2].split()[0]
    put("doubtful.csv", SALES, sale(500, quantity=7))
    cli("run")
    cli("table", "restore", "silver.sales", "--version", version)


def main():
    archive, folder = Path(__file__).with_name("format_1.tar.xz").resolve(), Path(sys.argv[1])
    for name in ("source", "instance"):
        (folder / name).mkdir(parents=True)
    os.chdir(folder)
    Path("instance/dagster.yaml").write_text("telemetry: {enabled: false}\n")
    os.environ |= {"ADVENTUREWORKS_SOURCE": "source", "ADVENTUREWORKS_LAKE": "lake"}
    os.environ["DAGSTER_HOME"] = str(folder / "instance")
    trade()
    versions = [line.split()[0] for line in cli("table", "history", "silver.sales").splitlines()[2:]]
    units = "select count(*), sum(order_quantity) from silver.sales"
    shown = {
        "published": answers(),
        "versions": {n: cli("sql", units, "--format", "csv", "--at", f"silver.sales={n}") for n in versions},
    }
    shutil.copytree("lake", "rebuilt")
    cli("run", "--full", "--lake", "rebuilt")
    shown["rebuilt"] = answers("--lake", "rebuilt")

    def plain(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name.endswith("dashboard.html") else member

    content = json.dumps(shown, indent=1).encode()
    record = tarfile.TarInfo("shown.json")
    record.size = len(content)
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        tar.addfile(record, io.BytesIO(content))
        for name in ("source", "lake"):
            tar.add(name, filter=plain)


if __name__ == "__main__":
    main()
