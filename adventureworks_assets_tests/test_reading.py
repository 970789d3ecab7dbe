"""Values and files that are ambiguous, broken or past a limit."""

import gzip
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.spelling import read_date, read_number
from adventureworks_assets.sources.reading.text_stream import Content, TextStream
from adventureworks_assets_tests.support.project import SALES_HEADER, read_rows, sale, write_rows

HEADER = ",".join(SALES_HEADER).encode() + b"\n"


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("$90,000 ", "90000", "90"),
        ("90.000", "90", "90000"),
        ("1.234,5 €", None, "1234.5"),
        ("1 234.50", "1234.5", None),
        ("(12.5)", "-12.5", None),
        ("1,2,3", None, None),
        ("12abc", None, None),
    ],
)
def test_numbers(text, with_point, with_comma):
    assert read_number(text) == tuple(each and Decimal(each) for each in (with_point, with_comma))


@pytest.mark.parametrize("text", ["011/11/2017", "1999-99-99", "4/8/1966ab", "2/30/2016", "42370"])
def test_what_is_no_date(text):
    assert read_date(text, 1970, None) == (None, None)


def test_a_two_digit_year_is_read_only_where_one_century_fits(built):
    assert read_date("6/15/16", 1970, None)[0] == date(2016, 6, 15)
    assert read_date("6/15/66", 1900, None)[0] == date(1966, 6, 15)
    built.edit("Customers", 1, "BirthDate", "6/15/16")
    assert "could be 1916 or 2016" in built.refused()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["JÉSUS", "Ö", "Müller’s €", "Vaë Rôgô-Neçrölä"])
@pytest.mark.parametrize("filler", [0, 300_000])
def test_an_accent_is_kept_however_late_it_comes(tmp_path, encoding, name, filler):
    text = "key,name\n" + "11000,PLAIN NAME\n" * filler + f"1,{name}\n"
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert b"".join(TextStream(Content(tmp_path / "file")).chunks()).decode().endswith(f"1,{name}\n")


def test_utf8_with_rare_letters_is_not_taken_for_windows_1252(tmp_path):
    content = b"6/15/2016,SO1,385\n" * 30 + "6/15/2016,警汗练掉警汗练,385\n".encode()
    (tmp_path / "file").write_bytes(content)
    assert b"".join(TextStream(Content(tmp_path / "file")).chunks()) == content


def test_dates_without_evidence_are_refused_until_a_setting_says(built):
    write_rows(built.source / "few.csv", [SALES_HEADER, ["3/4/2016", "1/2/2016", *sale("N1")[2:]]])
    message = built.refused()
    assert all(part in message for part in ("few.csv", "3/4/2016", "ADVENTUREWORKS_DATE_ORDER"))
    built.run("--date-order", "dmy")
    built.run("--full")
    assert built.value("select order_date from gold.fact_sales where order_number = 'N1'") == date(2016, 4, 3)


def test_dates_whose_evidence_conflicts_are_refused(built):
    built.deliver("mixed.csv", sale("N1", "6/15/2016"), sale("N2", "15/6/2016"))
    assert "'6/15/2016' has the month first but '15/6/2016' has the day first" in built.refused()


def test_an_amount_that_could_be_either_is_refused_until_the_configuration_says(built):
    header, first, *_ = read_rows(built.file("Customers"))
    write_rows(
        built.source / "new.csv",
        [header, [7, *first[1:4], "1/20/1970", *first[5:8], "90.000", *first[9:]]],
        delimiter=";",
    )
    assert "ADVENTUREWORKS_DECIMAL_MARK" in built.refused()
    built.configure('[files."new.csv"]\ndecimal_mark = ","')
    built.run()
    assert built.value("select annual_income from silver.customers where customer_key = 7") == 90_000


def test_all_causes_come_in_one_message_and_a_mapping_mends_a_column(project, clean_tables):
    territories = project.file("Territories").read_bytes()
    returns = read_rows(project.file("Returns"))
    project.file("Territories").unlink()
    write_rows(project.file("Returns"), returns[1:])
    project.edit("Products", 0, "ProductPrice", "ListPrice")
    message = project.refused()
    assert all(part in message for part in ("territories: no file", "no header", 'nearest: "ListPrice"'))
    assert not (project.lake / "bronze").exists()
    project.file("Territories").write_bytes(territories)
    write_rows(project.file("Returns"), returns)
    project.configure('[columns.products]\nListPrice = "product_price"')
    project.run()
    assert project.tables() == clean_tables


def far_off_cell(path):
    book = openpyxl.Workbook()
    book.active.append(SALES_HEADER)
    book.active.cell(1_000_000, 900, "x")
    book.save(path)


def content(make):
    return lambda path: path.write_bytes(make())


BROKEN = {
    "a line's length": content(lambda: HEADER + b"x" * (limits.LINE_BYTES + 1)),
    "number of columns": content(lambda: HEADER.strip() + b",x" * limits.COLUMNS + b"\n"),
    "unpacked size": content(lambda: gzip.compress(HEADER + (b"," * 7 + b" " * 999 + b"\n") * 70_000)),
    "number of cells": far_off_cell,
    "damaged or cut off": content(lambda: gzip.compress(HEADER * 999)[:-20]),
    "a quote opens on line 2": content(lambda: HEADER + b'6/15/2016,,"N1,200,1,1,1,1\n6/15/2016,,N2,200,1,1,1,1\n'),
    "it is empty": content(bytes),
    "Git LFS pointer": content(lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:1\n"),
}


def test_broken_files_and_those_past_a_limit_are_refused_by_name(built, clean_tables):
    for n, write in enumerate(BROKEN.values()):
        write(built.source / f"sales {n}.csv")
    with (built.source / "sales huge.csv").open("wb") as sparse:
        sparse.write(HEADER * 20_000)
        sparse.truncate(limits.FILE_BYTES + 1)
    lines = built.refused().splitlines()
    for n, cause in [*enumerate(BROKEN), ("huge", "its size in bytes is past the limit")]:
        assert any(f"sales {n}.csv" in line and cause in line for line in lines), (cause, lines)
    assert built.tables() == clean_tables
