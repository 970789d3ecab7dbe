"""When data changes: what the model test does not pin."""

import shutil
import zipfile
from datetime import date, timedelta
from random import Random
from types import SimpleNamespace

import openpyxl
import pytest

from adventureworks_assets.lake.ledger import Delivery, date_in, in_order
from adventureworks_assets_tests.support import rules
from adventureworks_assets_tests.support.deliveries import HEADERS, LINES, Desk, line, people, prices

MARCH, FIFTH, BEGINNING = date(2017, 3, 1), date(2017, 3, 5), rules.BEGINNING
DATES = {
    MARCH: "a_2017-03 a201703 2017/03/a 2017-3 year=2017/month=03/a order_year=2017/order_month=3/a 2017_03_part2 "
    "feed201703 2016-12/a_2017-03",
    FIFTH: "2017/03/05/a 2017-3-5 2017.03.05 a_20170305 20170305201204 20170305_201204 2017-03-05T201204Z "
    "2017-03-05T20-12-04 20170305_2012 year=2017/month=3/day=5/a dt=2017-03-05/a 2017-01-01_2017-03-05 "
    "20170101-20170305 2017-03-05/part-0-1f201204-2012-4b04-a012-201204abcdef",
    None: "a_2017 a_2016-2017 a_2017_1 2017/1 a_2017-13 a_2017-02-30 05-03-2017_10 5.3.2017-11 order_1201703 "
    "201703ab-2012-4b04-a012-0123456789ab a_3f201703c9e1b2",
}


def test_the_date_in_a_path():
    wanted = {f"{path}.csv": day for day, paths in DATES.items() for path in paths.split()}
    assert {path: date_in(path) for path in wanted} == wanted


def test_late_deliveries_go_before_the_first_with_a_later_date():
    chance = Random(1)
    for _ in range(200):
        days = [chance.choice([None, MARCH + timedelta(days=chance.randrange(6))]) for _ in range(12)]
        sent = [SimpleNamespace(number=n, batch=n, table=chance.choice("ab"), dated=day) for n, day in enumerate(days)]
        ordered = in_order(Delivery.model_construct(**vars(each)) for each in sent)
        assert [d.number for d in ordered if d.table == "a"] == [each.number for each in rules.in_order(sent, "a")]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("desk")).open()
    desk.takes()
    return desk


@pytest.fixture
def desk(opened, tmp_path):
    shutil.copytree(opened.folder, tmp_path / "desk")
    return Desk(tmp_path / "desk")


def assert_says(message, *phrases):
    assert [phrase for phrase in phrases if phrase not in message] == [], message


def save_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [HEADERS["Sales"], *rows]:
            sheet.append(row)
    book.save(path)


def price_history(desk):
    return desk.rows("products_history", "valid_from", "product_price", where="product_key = 1")


def test_a_wait_shows_files_keys_values_money_and_answers_and_accept_takes_nothing_newer(desk):
    desk.put("Products.csv", prices(110))
    assert_says(
        desk.review(),
        "Products.csv",
        "product 1: price 100.00",
        "-> 110.00",
        "3 order lines, revenue by +30.00",
        "run --accept",
        "run --effective 2016-02-16",
        "undated_price",
        "withdraw '#",
    )
    desk.put("Products.csv", prices(120))
    assert "revenue by +60.00" in desk.review(accept=True)
    desk.put("Sales.csv", LINES[1:])
    message = desk.review(accept=True)
    assert_says(message, "Sales.csv lacks 1 of the 3 keys", "SO1 1", "revenue by -120.00", 'mode = "upsert"')
    assert "Products.csv" not in message
    desk.takes(accept=True)
    assert price_history(desk) == [(BEGINNING, 120)]


def test_a_wait_shows_no_personal_value(desk):
    desk.put("Customers.csv", people(count=17))
    desk.put("Customers_a.csv", people("Spy", 1))
    message = desk.review()
    assert_says(message, "lacks 3 of the 20 keys", "18: ", "disagree on 1 key", "occupation (personal) -> (personal)")
    assert not any(value in message for value in ("Zelda", "Quill", "Clerk", "Spy"))


def test_the_tenth_is_of_the_table_s_keys_and_a_set_limit_of_the_file_s(desk):
    for day in ("2016-03", "2016-04"):
        desk.put(f"Customers_{day}.csv", people(day))
    desk.takes()
    desk.configure('[files."*05.csv"]\nmode = "snapshot"')
    desk.put("Customers_2016-05.csv", people(count=17))
    assert "lacks 3 of the 20 keys" in desk.review()
    desk.put("Customers_2016-05.csv", people(count=18))
    desk.settings["max_lost_percent"] = 40
    desk.put("Sales.csv", LINES[1:])
    desk.takes()


def test_a_held_delivery_leaves_with_its_file_and_an_innocent_one_stays(desk):
    desk.put("Sales_a.csv", [line(4, product=99, quantity=2)])
    desk.put("Sales_b.csv", [line(5)])
    message = desk.review()
    assert_says(message, "Sales_a.csv: product 99 has no price", "2 units", "withdraw '#7'", "unpriced_sales")
    assert "Sales_b.csv" not in message
    for name in ("Sales_a.csv", "Sales_b.csv"):
        (desk.source / name).unlink()
    desk.takes()
    assert desk.counting("sales") == ["Sales.csv", "Sales_b.csv"]


def test_a_day_is_given_only_to_the_price_that_was_shown(desk):
    desk.put("Products.csv", prices(110))
    assert "Products.csv" in desk.review()
    desk.put("Products_a.csv", [[1, 1, "Bike 1", 40, 130]])
    assert "Products_a.csv: a new price" in desk.review(effective=date(2016, 2, 1))


def test_standing_answers(desk):
    desk.configure('[answers]\nundated_price = "restate"\nunpriced_sales = "accept"')
    desk.put("Products.csv", prices(110))
    desk.put("Sales_a.csv", [line(4, product=99)])
    desk.takes()
    desk.configure('[answers]\nundated_price = "forward"')
    desk.put("Products.csv", prices(120))
    desk.takes()
    assert price_history(desk) == [(BEGINNING, 110), (date(2016, 2, 16), 120)]


def test_a_dated_correction_restates_only_from_its_date(desk):
    desk.put("Products_2016-02.csv", prices()[:5])
    desk.takes()
    desk.put("Products_2016-02.csv", prices(110)[:5])
    assert "1 order line, revenue by +10.00" in desk.review()
    desk.takes(accept=True)
    assert price_history(desk) == [(BEGINNING, 100), (date(2016, 2, 1), 110)]


def test_a_value_that_a_replacement_brings_back_to_light_keeps_its_days(desk):
    desk.put("Products_a.csv", prices(110)[:2])
    desk.takes(effective=date(2016, 3, 1))
    desk.put("Products_a.csv", prices()[1:2])
    desk.takes(effective=date(2016, 4, 1))
    desk.put("Products_2016-05.csv", prices(130)[:1])
    desk.takes()
    assert price_history(desk) == [
        (BEGINNING, 100),
        *((date(2016, m, 1), p) for m, p in [(3, 110), (4, 100), (5, 130)]),
    ]


def test_a_later_list_with_an_earlier_one_s_bytes_counts(desk):
    for month, price in (3, 110), (4, 100):
        desk.put(f"Products_2016-0{month}.csv", prices(price))
        desk.takes()
    assert price_history(desk) == [(BEGINNING, 100), (date(2016, 3, 1), 110), (date(2016, 4, 1), 100)]


def test_a_workbook_and_an_archive_are_renamed_and_withdrawn_whole_or_in_part(desk):
    save_workbook(desk.source / "a.xlsx", One=[line(4)])
    desk.put("../Sales_m.csv", [line(6)])
    desk.put("../Sales_n.csv", [line(7)])
    with zipfile.ZipFile(desk.source / "a.zip", "w") as archive:
        for name in ("Sales_m.csv", "Sales_n.csv"):
            archive.write(desk.folder / name, name)
    desk.takes()
    save_workbook(desk.source / "a.xlsx", One=[line(4, quantity=2)], Two=[line(5)])
    desk.takes()
    for kind in ("xlsx", "zip"):
        (desk.source / f"a.{kind}").rename(desk.source / f"b.{kind}")
    desk.takes()
    members = ["b.zip/Sales_m.csv", "b.zip/Sales_n.csv"]
    assert desk.counting("sales") == ["Sales.csv", *members, "b.xlsx/One", "b.xlsx/Two"]
    assert desk.withdraw("b.zip") == members
    assert desk.withdraw(str(desk.source / "b.xlsx/Two")) == ["b.xlsx/Two"]
    desk.takes()
    assert desk.withdraw("Sales_n.csv", undo=True) == members[1:]
    assert desk.rows("sales", "order_number", "order_quantity")[3:] == [("SO4", 2), ("SO7", 1)]


def test_a_workbook_with_a_waiting_sheet_leaves_whole_and_comes_back_whole(desk):
    save_workbook(desk.source / "a.xlsx", One=[line(4)], Two=[line(5, product=99)])
    assert "a.xlsx/Two" in desk.review()
    (desk.source / "a.xlsx").rename(desk.folder / "a.xlsx")
    desk.takes()
    assert desk.counting("sales") == ["Sales.csv"]
    (desk.folder / "a.xlsx").rename(desk.source / "a.xlsx")
    assert "a.xlsx/Two" in desk.review()


def test_a_path_of_sales_that_now_holds_returns_waits(desk):
    desk.put("export.csv", [line(4)], HEADERS["Sales"])
    desk.takes()
    desk.put("export.csv", [["2016-01-20", 1, 1, 1]], HEADERS["Returns"])
    assert_says(desk.review(), "export.csv lacks 1 of the 1 keys", "revenue by -100.00")
    desk.takes(accept=True)
    assert (desk.counting("sales"), desk.counting("returns")) == (["Sales.csv"], ["export.csv"])


def test_a_marker_column_waits_and_a_deletion_does_not_hide_a_later_loss(desk):
    desk.put("changes/Sales.csv", [[*line(1), "D"]], [*HEADERS["Sales"], "Operation"])
    assert_says(desk.review(), "changes/Sales.csv has a column Operation", "delete_when")
    desk.configure('[files."changes/*"]\nmode = "upsert"\ndelete_when = { Operation = ["D"] }')
    desk.takes()
    assert desk.rows("sales", "order_number") == [("SO2",), ("SO3",)]
    desk.put("Sales_a.csv", [line(1, quantity=2), line(4)])
    desk.takes()
    desk.put("Sales_a.csv", [line(4)])
    assert_says(desk.review(), "Sales_a.csv lacks 1 of the 2 keys", "revenue by -200.00")


def test_returns_listed_one_by_one(desk):
    one, other = ["2016-01-20", 1, 1, 1], ["2016-01-21", 1, 1, 1]
    desk.put("Returns_twice.csv", [other, other])
    desk.put("Returns_listed.csv", [one, one, one])
    message = desk.review()
    assert_says(message, "Returns_listed.csv has several rows for 1 key", 'mode = "append"')
    assert "twice" not in message
    desk.configure('[files."*listed*"]\nmode = "append"')
    desk.takes()
    assert desk.rows("returns", "return_quantity") == [(1,), (3,)]
    desk.put("Returns_listed.csv", [one, one])
    assert_says(desk.review(), "lacks 1 of the 3", "returns by -100.00")
    desk.put("Returns_total.csv", [[*one[:3], 7]])
    desk.takes(accept=True)
    assert desk.rows("returns", "return_quantity") == [(1,), (7,)]


def test_lines_sent_again_under_other_order_numbers_wait(desk):
    desk.put("Sales_a.csv", [line(n, quantity=n) for n in range(10, 30)])
    desk.takes()
    desk.put("Sales_b.csv", [line(n + 100, quantity=n) for n in range(10, 30)])
    assert_says(desk.review(), "Sales_b.csv: about 100% of the lines repeat", "revenue by +39,000.00")


def test_a_thin_sample_still_tells_a_copy_from_new_sales(desk, monkeypatch):
    monkeypatch.setattr("adventureworks_assets.assets.silver._questions._WHOLE_SAMPLE", 1)
    desk.put("Sales_a.csv", [line(n, quantity=n) for n in range(10, 510)])
    desk.takes()
    desk.put("Sales_b.csv", [line(n + 1000, quantity=n) for n in range(410, 910)])
    desk.takes()
    desk.put("Sales_c.csv", [line(n + 2000, quantity=n) for n in range(10, 510)])
    assert_says(desk.review(), "Sales_c.csv: about 100% of the lines repeat")


def test_a_daily_file_is_read_like_its_series(desk):
    desk.put("Sales_2016-01-31.csv", [["31/01/2016", "", *line(4)[2:]]])
    desk.put("Sales_2016-02-01.csv", [["01/02/2016", "", *line(5)[2:]]])
    desk.takes()
    assert desk.rows("sales", "order_date", where="order_number = 'SO5'") == [(date(2016, 2, 1),)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_says_what_the_run_then_does_and_trace_and_quarantine_tell_the_story(tmp_path):
    desk = Desk(tmp_path).open()
    desk.put("Sales_a.csv", [*map(line, range(10, 16)), line(16, quantity="two"), line(17, quantity="two"), *LINES])
    desk.put("Returns.csv", [*([f"2016-01-{day}", 1, 1, 1] for day in range(10, 20)), ["2106-01-09", 1, 1, 1]])
    desk.run()
    assert desk.query("select count(*), (select max(year) from gold.dim_date) from quarantine.returns") == [(1, 2016)]
    desk.put("Sales_b.csv", [line(1, quantity=3), line(16, quantity=2)])
    before = contents(tmp_path)
    assert not [path for path in before if path.name.endswith("-wal")], "The run left a database open."
    said = [desk.run("--dry-run", "--consume")]
    assert contents(tmp_path) == before
    for output in [*said, desk.run()]:
        rows = [row.split() for row in output.splitlines()]
        assert ["2016", "900.00", "1,300.00", "400.00"] in rows, output
        assert ["gold.fact_sales", "10", "1", "1"] in rows, output
    assert desk.query("select source_line, resolved from quarantine.sales order by 1") == [(8, True), (9, False)]
    traced = [row.split()[1:4] for row in desk.cli("trace", "fact_sales", "so1").splitlines() if ".csv" in row]
    assert traced == [
        ["Sales.csv", "2", "superseded"],
        ["Sales_a.csv", "10", "superseded"],
        ["Sales_b.csv", "2", "loaded"],
    ]
