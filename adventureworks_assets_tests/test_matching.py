"""Which table a file is for: absent and renamed columns, reports, feeds of deletions and extra files."""

from dataclasses import replace

import pytest

from adventureworks_assets.sources.reading.layout import Layout
from adventureworks_assets.sources.reading.matching import Mismatch
from adventureworks_assets.sources.reading.reader import Unrelated
from adventureworks_assets_tests.support.reading import SALES, Desk, fields, sale


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


FEED = '[files."changes/*"]\ndelete_when = { Operation = ["D", "delete"] }\n'
EXTRA = '[extra.visits]\ninclude = ["visits*"]\n'


@pytest.mark.parametrize(
    ("name", "header", "table"),
    [
        ("x.csv", "CustomerKey,Occupation", "customers"),
        ("x.csv", "ProductKey,ProductName,Cost,Price", "products"),
        ("x.csv", "TerritoryKey,Region,Country,Continent", "territories"),
        ("Customers 2024.csv", "CustomerKey,Town,Phone,FirstName", "customers"),
        ("x.csv", "Date,Month,Year", "calendar"),
        ("calendar.csv", "Date,Quarter", "calendar"),
        ("customers by territory.csv", ",".join(SALES), "sales"),
        ("x.csv", ",".join([SALES[0], *SALES[2:], "Channel", "Discount"]), "sales"),
    ],
)
def test_a_file_needs_only_the_required_columns(desk, name, header, table):
    assert desk.table_of(name, header.encode() + b"\n") == table


def test_a_reading_holds_only_the_columns_of_the_file(desk):
    reading, rows = desk.read("x.csv", ["Occupation", "CustomerKey"], ["Clerical", 4])
    assert reading.kinds == {"customer_key": "int", "occupation": "text"}
    assert (rows[0]["customer_key"], rows[0]["occupation"]) == (4, "Clerical")


def test_a_name_goes_before_its_alias(desk):
    header = ["TerritoryKey", "SalesTerritoryKey", "Region", "Country", "Continent"]
    reading, rows = desk.read("x.csv", header, [1, 2, "a", "b", "c"])
    assert (rows[0]["sales_territory_key"], reading.extra_columns) == (2, ["TerritoryKey"])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (
            "risky_products.csv",
            "ProductKey,ProductName,Color,Size,Cost,Price,Returned,Risk\n1,a,b,c,2,3,1,x",
            "products",
        ),
        ("Category_Returns.csv", "CategoryName,Returned,Sold\nBikes,1,200", "columns.categories"),
        ("territory totals.csv", "TerritoryKey,Region,Revenue,Orders\n1,North,200,3", "like a report"),
        ("Customers_New.csv", "CustomerKey,Social Media Accounts\n1,FB", "no table"),
        ("customers lost.csv", "CustomerKey\n1", "no table"),
        ("weather.csv", "Date,Month,Rain\n2016-01-01,1,3", "no table"),
    ],
)
def test_reports_are_unrelated(desk, name, content, reason):
    with pytest.raises(Unrelated, match=reason):
        desk.identify(name, content.encode())


def test_what_looks_like_a_report_loads_once_its_own_columns_are_explained(desk):
    rows = ["ProductKey", "ProductName", "Cost", "Price", "Buyer", "Shelf"], [1, "Bike", 2, 3, "Jo", "A"]
    with pytest.raises(Mismatch, match=r'or to "" under \[columns.products\]'):
        desk.identify("our products.csv", *rows, earlier="products")
    desk.configure('[columns.products]\nBuyer = ""\nShelf = ""')
    assert desk.column("price", "our products.csv", *rows) == [3]


@pytest.mark.parametrize("renamed", ["LastNa", "Nachname"])
def test_a_renamed_optional_column_is_not_lost(desk, renamed):
    rows = ["CustomerKey", "FirstName", renamed, "BirthDate", "Income"], [1, "Jo", "Li", "1980-01-01", 5]
    with pytest.raises(Mismatch, match=f'LastName of customers is missing .nearest: "{renamed}"'):
        desk.identify("customers.csv", *rows)
    desk.configure(f'[columns.customers]\n{renamed} = "last_name"')
    assert desk.column("last_name", "customers.csv", *rows) == ["Li"]


def test_the_name_decides_between_tables_of_the_same_columns(tmp_path):
    trips = Layout("bike_trips", fields("id:int fare:money"), ("id",))
    desk, rows = Desk(tmp_path, [trips, replace(trips, table="taxi_trips")]), (["Id", "Fare"], [1, 2])
    assert desk.table_of("Taxi Trips 2024.csv", *rows) == "taxi_trips"
    assert desk.table_of("taxi_trips/2024.csv", *rows) == "taxi_trips"
    assert desk.reader.likely_table("2024.csv") is None
    with pytest.raises(Mismatch, match="bike_trips and taxi_trips alike"):
        desk.identify("2024.csv", *rows)


def test_delete_when_marks_rows_even_if_they_hold_only_their_key(desk):
    desk.configure(FEED)
    bare = [" Delete ", "", "", "SO9", "", "", "", 1, ""]
    reading, rows = desk.read("changes/1.csv", ["Operation", *SALES], ["I", *sale(1)], ["d", *sale(2)], bare)
    assert [(row["order_number"], row["_deleted"]) for row in rows] == [("SO1", False), ("SO2", True), ("SO9", True)]
    assert (reading.deletions, reading.extra_columns) == (2, [])
    assert desk.read("changes/2.csv", SALES, sale(1))[0].delete_when == {}


def test_a_feed_of_deletions_needs_only_the_key(desk):
    desk.configure(FEED)
    header = ["OrderNumber", "Line", "Operation"]
    reading, rows = desk.read("changes/1.csv", header, ["SO1", 1, "D"])
    assert (reading.years, reading.dates, rows[0]["_deleted"]) == ({0: 1}, None, True)
    assert desk.table_of("changes/2.csv", ["CustomerKey", "Operation"], [1, "D"]) == "customers"
    with pytest.raises(Mismatch, match="line 3 is no deletion"):
        desk.read("changes/3.csv", header, ["SO1", 1, "D"], ["SO2", 1, "U"])
    with pytest.raises(Mismatch, match="OnHand"):
        desk.identify("changes/4.csv", ["ProductKey", "OnHand", "Operation"], [1, 5, "D"])


def test_a_recorded_delete_when_holds_until_another_is_given(desk):
    desk.configure(FEED)
    name = "changes/1.csv"
    reading, _ = desk.read(name, [*SALES, "Operation"], [*sale(1), "D"], [*sale(2), "X"], [*sale(3), "X"])
    desk.configure("")
    assert not desk.reader.would_read_otherwise(name, "sales", reading)
    assert desk.read_again(name, "sales", reading) == reading
    desk.configure(FEED.replace('"D"', '"X"'))
    assert desk.reader.would_read_otherwise(name, "sales", reading)
    assert desk.read_again(name, "sales", reading).deletions == 2


@pytest.mark.parametrize(
    "content",
    ["1,2016-01-15,2.5\n2,2016-01-15,2.5", "North,12\nSouth,15", "Jo,Paris\nLi,Paris\nAl,Paris", "1,1\n2,1", "7,Jo"],
)
def test_an_extra_file_without_a_header_is_refused(desk, content):
    desk.configure(EXTRA)
    with pytest.raises(Mismatch, match="no header"):
        desk.identify("visits.csv", content.encode())


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Shop,2016,2017\nNorth,12,14", "shop 2016 2017"),
        ("Shop,1/22/2020\nNorth,12", "shop 1_22_2020"),
        ("0,1,2\n5,6,9", "0 1 2"),
        ("Shop,Town\nNorth,Paris", "shop town"),
        ("Shop~Visits\nNorth, upper~12", "shop visits"),
        ("Shop,Margin %,Margin $,Tax %\nNorth,12,340,1", "shop margin_percent margin_dollars tax"),
    ],
)
def test_the_columns_of_an_extra_file(desk, content, columns):
    desk.configure(EXTRA)
    reading, rows = desk.read("visits.csv", content.encode())
    assert (list(reading.kinds), len(rows)) == (columns.split(), 1)


def test_columns_that_differ_by_a_sign_are_mapped_apart(desk):
    desk.configure(EXTRA + '[columns.visits]\n"Margin %" = "share"')
    _, (row,) = desk.read("visits.csv", ["Margin %", "Margin $"], [12, 340])
    assert (row["share"], row["margin_dollars"]) == (12, 340)
