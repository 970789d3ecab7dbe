"""Sales, customers and products as people save them give the tables that the clean files give."""

import csv
import gzip
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from adventureworks_assets_tests.support.project import read_rows, write_rows

TABLES = ["Sales_2015", "Sales_2016", "Sales_2017", "Customers", "Products"]
MONEY = {"AnnualIncome", "ProductCost", "ProductPrice"}
WHOLE = {"OrderQuantity", "ProductKey", "CustomerKey", "TotalChildren"}


def respelled(rows, dates=None, money=None, whole=None):
    def cell(name, text, n):
        if dates and name.endswith("Date"):
            day = datetime.strptime(text, "%m/%d/%Y")
            return dates(day) if callable(dates) else day.strftime(dates[n % len(dates)])
        if money and name in MONEY:
            return money(Decimal(text.strip("$ ").replace(",", "")))
        return whole(int(text)) if whole and name in WHOLE else text

    header, *body = rows
    return [header, *([cell(*pair, n) for pair in zip(header, row, strict=True)] for n, row in enumerate(body))]


def european(amount):
    return f"{amount:,.4f} €".translate(str.maketrans(",.", ".,"))


def cluttered(rows):
    header, *body = rows
    blank = [""] * len(header)
    total = ["Total", *blank[2:], "1234"]
    top = [["Sales extract"], ["Exported on 3 May 2018, 10:15"], [], header]
    return [*top, *body[:9], [], blank, header, *body[9:], total, blank, ["Source: the sales system"], ["Confidential"]]


def reshaped(rows):
    header = ["".join(f" {c}" if c.isupper() else c for c in name).upper() + " " for name in rows[0]]
    return [[*header[::-1], "Note", "", ""], *([*row[::-1], 'a "b"\nc', "", ""] for row in rows[1:])]


def as_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [["Report"], [], *respelled(rows, lambda day: day, float, int)]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path.with_suffix(".xlsx"))


def as_parquet(path, rows):
    header, *body = respelled(rows, datetime.date, float, int)
    pq.write_table(pa.table(list(map(list, zip(*body, strict=True))), names=header), path.with_suffix(".parquet"))


def as_gzip(path, rows):
    with gzip.open(path.with_suffix(".csv.gz"), "wt", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def text(change=lambda rows: rows, **dialect):
    return lambda path, rows: write_rows(path, change(rows), **dialect)


FORMS = {
    "utf-8, LF, month names": text(
        lambda rows: respelled(rows, ["%d %b %Y", "%B %d, %Y", "%A, %d %B %Y", "%d-%b-%Y"]),
        encoding="utf-8",
        lineterminator="\n",
    ),
    "utf-8 with a mark, CR, all quoted": text(encoding="utf-8-sig", lineterminator="\r", quoting=csv.QUOTE_ALL),
    "utf-16, tabs, ISO with times": text(
        lambda rows: respelled(rows, ["%Y-%m-%d", "%Y-%m-%d 00:00:00", "%Y-%m-%dT13:45:00Z"]),
        encoding="utf-16",
        delimiter="\t",
    ),
    "semicolons, day first, decimal commas": text(
        lambda rows: respelled(rows, ["%d.%m.%Y", "%d/%m/%Y", "%d-%m-%Y"], european), delimiter=";"
    ),
    "currency, 3.0 and spaces": text(lambda rows: respelled(rows, None, lambda n: f" ${n:,} ", lambda n: f" {n}.0")),
    "titles, blanks and footnotes": text(cluttered),
    "other order, case and columns": text(reshaped),
    "every row twice": text(lambda rows: rows + rows),
    "gzip": as_gzip,
    "xlsx": as_workbook,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_gives_the_same_tables(project, clean_tables, form):
    for path in map(project.file, TABLES):
        rows = read_rows(path)
        path.unlink()
        FORMS[form](project.source / "a folder" / path.name if form.startswith("utf") else path, rows)
    summary = project.run()
    assert project.tables() == clean_tables
    assert "Warnings" not in summary
    assert ("Extra columns" in summary) == form.startswith("other order")
