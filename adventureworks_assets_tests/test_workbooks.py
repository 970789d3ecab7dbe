"""Workbooks: which sheets are loaded, and cells that hold no plain value."""

import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.matching import Mismatch
from adventureworks_assets_tests.support.reading import SALES, Desk, sale


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


PRODUCTS = ["ProductKey", "ProductName", "Color", "Cost", "Price"]


def workbook(desk, sheets, name="Shop.xlsx", corner=(0, 0), **options):
    with xlsxwriter.Workbook(desk.folder / name, options) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, row in enumerate(rows, corner[0]):
                for column, cell in enumerate(row, corner[1]):
                    if isinstance(cell, tuple):
                        sheet.write_formula(line, column, cell[0], None, cell[1])
                    elif isinstance(cell, date):
                        sheet.write(line, column, cell, book.add_format({"num_format": "yyyy-mm-dd"}))
                    else:
                        sheet.write(line, column, cell)
            if title == "Old":
                sheet.hide()
    return name


def loaded(contents):
    return [(match.grid.sheet, match.layout.table) for match in contents.matches]


def test_each_visible_sheet_with_a_table_is_loaded_unless_sheets_chooses(desk):
    sheets = {"2016": [SALES, sale(1)], "Stock": [PRODUCTS, [1, "Bike", "Red", 2, 3]], "Old": [SALES, sale(2), sale(3)]}
    name = workbook(desk, sheets | {"Notes": [["Checked in May"]], "Empty": []}, "Sales.xlsx")
    contents = desk.identify(name)
    assert loaded(contents) == [("2016", "sales"), ("Stock", "products")]
    assert list(contents.left_alone) == ["Old", "Notes"] and "hidden" in contents.left_alone["Old"]
    desk.configure('[files."*.xlsx"]\nsheets = ["ol*"]')
    reading, _ = desk.read(name)
    desk.configure("")
    assert (reading.sheet, desk.read_again(name, "sales", reading).rows) == ("Old", 2)


def test_a_reading_without_a_sheet_finds_the_one_with_rows(desk):
    name = workbook(desk, {"Template": [SALES], "Data": [SALES, sale(1)]})
    reading = desk.read(name, sheet=1)[0]
    assert desk.read_again(name, "sales", reading.model_copy(update={"sheet": None})) == reading


def test_a_sheet_with_a_renamed_column_is_named(desk):
    name = workbook(desk, {"February": [SALES, sale(1)], "March": [[*SALES[:-1], "Pieces"], sale(2)]})
    with pytest.raises(Mismatch, match=r"sheet March: column Quantity .*Pieces"):
        desk.identify(name)


@pytest.mark.parametrize(("place", "sheets"), [("A3:H5", ["Data"]), ("K1:M5", ["Data", "Summary"])])
def test_a_pivot_is_left_alone_but_not_data_beside_one(desk, place, sheets):
    name = workbook(desk, {"Data": [SALES, sale(1)], "Summary": [SALES, sale(2)]})
    with zipfile.ZipFile(desk.folder / name, "a") as book:
        book.writestr(
            "xl/worksheets/_rels/sheet2.xml.rels",
            '<Relationships><Relationship Id="r1" Type="x/pivotTable" Target="../pivotTables/p.xml"/></Relationships>',
        )
        book.writestr("xl/pivotTables/p.xml", f'<pivot xmlns="x"><location ref="{place}"/></pivot>')
    assert [sheet for sheet, _ in loaded(desk.identify(name))] == sheets


def test_an_extra_table_takes_the_sheets_that_are_alike(desk):
    desk.configure('[extra.visits]\ninclude = ["*.xlsx"]')
    week = [["Shop", "Visits"], ["North", 3]]
    contents = desk.identify(workbook(desk, {"Notes": [["Checked in May"]], "Week 1": week, "Week 2": week}))
    assert (loaded(contents), list(contents.left_alone)) == ([("Week 1", "visits"), ("Week 2", "visits")], ["Notes"])


def test_formulas_that_were_never_calculated_are_refused(desk):
    rows = [PRODUCTS, [1, "Bike", "Red", 2, "=3*1"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(desk.folder / "other.xlsx")
    for name in workbook(desk, {"Stock": rows}), "other.xlsx":
        with pytest.raises(Refusal, match="formula for price on line 2 was never calculated"):
            desk.read(name)


def test_calculated_formulas_and_those_that_are_not_loaded_do_no_harm(desk):
    rows = [PRODUCTS, [1, "Bike", "Red", ("=1-1", 0), ("=3*1", 3)]]
    assert desk.column("cost", workbook(desk, {"Stock": rows})) == [0]
    rows = [[*PRODUCTS, "Margin"], [1, "Bike", "Red", 2, 3, "=E2-D2"], ["Total", "", "", "", "=SUM(E2:E2)"]]
    assert desk.column("price", workbook(desk, {"Stock": rows})) == [3]


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_an_error_is_a_bad_value(desk, corner):
    error = ("=1/0", "#DIV/0!")
    rows = [PRODUCTS, [1, "Bike", error, 2, error], [2, error, "Red", 2, 3]]
    reading, (first, second) = desk.read(workbook(desk, {"Stock": rows}, corner=corner))
    assert (first["written"]["price"], first["price"], first["color"]) == ("#DIV/0!", None, None)
    assert (first["_fault"], second["_fault"]) == (None, "product_name is an error in the workbook")
    assert f"#DIV/0! on line {corner[0] + 2}" in reading.notes[0]


@pytest.mark.parametrize(("date_1904", "serial"), [(False, 42384), (True, 40922)])
def test_dates_count_from_the_workbooks_own_epoch(desk, date_1904, serial):
    day = date(2016, 1, 15)
    name = workbook(desk, {"Sales": [SALES, sale(1, serial), sale(2, day)]}, date_1904=date_1904)
    assert desk.column("order_date", name) == [day, day]


def test_a_note_beside_a_narrow_table_is_not_that_table_without_its_header(desk):
    name = workbook(desk, {"Days": [["Date"], ["2016-01-15"]], "Notes": [["Checked on 3 May"]]}, "Calendar.xlsx")
    assert loaded(desk.identify(name)) == [("Days", "calendar")]
    with pytest.raises(Mismatch, match="sheet March: it has no header"):
        desk.identify(workbook(desk, {"February": [SALES, sale(1)], "March": [sale(2)]}, "Sales.xlsx"))


def test_a_garbled_workbook_is_refused(desk):
    with zipfile.ZipFile(desk.folder / "Sales.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", '<?xml version="1.0" encoding="UT0-8"?><workbook/>')
    with pytest.raises(Mismatch, match="damaged"):
        desk.identify("Sales.xlsx")
