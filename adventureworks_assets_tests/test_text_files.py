"""Text files at the reader: quotes, padding, preambles, last rows, times, and settings that a file overrules."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.reading.evidence import Undecided
from adventureworks_assets.sources.reading.grid import FAR_ROWS
from adventureworks_assets.sources.reading.layout import Layout
from adventureworks_assets.sources.reading.profile import profile
from adventureworks_assets_tests.support.reading import LAYOUTS, SALES, Desk, as_csv, fields, sale

SHOPS = Layout("shops", fields("shop town? opened:timestamp? manager?"), ("shop",))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, [*LAYOUTS, SHOPS])


@pytest.mark.parametrize(
    ("written", "towns"),
    [
        ([r'"26\" wheel"', r'"a\\b, c"', r"C:\new"], ['26" wheel', r"a\b, c", r"C:\new"]),
        ([r'"say \"hi\", then"', '""'], ['say "hi", then', None]),
        (['"one\ntwo \\"2\\"\nthree"'], ['one\ntwo "2"\nthree']),
        (['"C:\\temp\\"', r'"a\\b"', r'"a\"" b"'], ["C:\\temp\\", r"a\\b", r"a\" b"]),
    ],
)
def test_quotes_escaped_with_a_backslash_or_by_the_standard(desk, written, towns):
    content = "Shop,Town,Manager\n" + "".join(f'A{n},{town},"Jo"\n' for n, town in enumerate(written))
    assert desk.column("town", "x.csv", content.encode()) == towns


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_padding_is_not_data_but_an_unfinished_copy_is_refused(desk, encoding):
    text = as_csv(SALES, sale(1, quantity=12)).decode()
    assert desk.column("quantity", "x.csv", text.encode(encoding) + bytes(4096)) == [12]
    with pytest.raises(Refusal, match="unfinished copy"):
        desk.read("sales.csv", text[:-3].encode(encoding) + bytes(4096))


@pytest.mark.parametrize(
    ("written", "value"),
    [("0x1F", None), ("0X1F", None), ("", None), ("2147483648", None), ("1.5", None), ("007", 7), (" 7", 7)],
)
def test_a_whole_number_that_is_not_plain_is_read_alike_anywhere_in_a_file(desk, written, value):
    odd, plain = sale("odd", quantity=written), [sale(n, quantity=9) for n in range(5_000)]
    assert desk.column("quantity", "x.csv", SALES, *plain, odd, sale("last"))[-3:] == [9, value, 1]
    assert desk.column("quantity", "x.csv", SALES, odd, sale("last")) == [value, 1]


def test_a_header_is_found_below_a_long_preamble(desk):
    preamble = b'a 26" note, "left open\n' + b"a note\n" * 5_000
    reading, (row,) = desk.read("x.csv", preamble + as_csv(SALES, sale(1)))
    assert (row["_line"], row["order_number"]) == (5_003, "SO1")
    assert desk.read_again("x.csv", "sales", reading) == reading
    with pytest.raises(Refusal, match="no header in its first 10,000 rows"):
        desk.read("sales.csv", b"a note\n" * FAR_ROWS + as_csv(SALES, sale(1)))


@pytest.mark.parametrize(
    ("end", "shops"),
    [
        ("Harbour,,,", ["Harbour"]),
        ("New York,,,", ["New York"]),
        ("Harbour,Oslo,,", ["Harbour"]),
        ("Source: the register,,,", []),
        ("\nPrinted in May,,,\nConfidential", []),
        ("Total,,,", []),
        ("```", []),
    ],
)
def test_a_sparse_last_row_with_a_text_key_is_data_and_a_footnote_is_not(desk, end, shops):
    content = f"Shop,Town,Opened,Manager\nPark,Rome,2016-01-15,Jo\n{end}\n"
    assert desk.column("shop", "x.csv", content.encode()) == ["Park", *shops]


@pytest.mark.parametrize(
    "written",
    [
        "2016-01-15T13:05:00Z",
        "2016-01-15 13:05",
        "2016-01-15T14:05:00+01:00",
        "2016-01-15 13:05:00 UTC",
        "1/15/2016 1:05 PM",
        "15.01.2016 13:05:00.000",
        "2016/01/15 13:05",
        "Jan 15, 2016, 1:05:00 pm",
        "Fri, 15 Jan 2016 08:05:00 -0500",
    ],
)
def test_timestamps_in_their_usual_spellings(desk, written, monkeypatch):
    # Importing pyspark.pandas sets this.
    monkeypatch.setenv("PYARROW_IGNORE_TIMEZONE", "1")
    rows = ["Shop", "Opened"], ["A1", written], ["A2", ""]
    assert desk.column("opened", "x.csv", *rows) == [datetime(2016, 1, 15, 13, 5, tzinfo=UTC), None]


def test_a_timestamp_may_be_bad_or_leave_its_order_open(desk):
    rows = [["Shop", "Opened"], ["A1", "3/4/2016 12:00 AM"], ["A2", "3/4/2016 25:00"]]
    with pytest.raises(Undecided):
        desk.read("x.csv", *rows)
    found = desk.column("opened", "x.csv", *rows, ["A3", "13/4/2016"])
    assert found == [datetime(2016, 4, 3, tzinfo=UTC), None, datetime(2016, 4, 13, tzinfo=UTC)]


def test_evidence_overrules_a_setting_with_a_note_and_a_habit_without(desk):
    rows = SALES, sale(1, "3/4/2016"), sale(2, "3/15/2016")
    assert desk.read("x.csv", *rows, habits={"date_order": "dmy"})[0].notes == []
    desk.configure("", date_order="dmy", decimal_mark=",")
    reading, found = desk.read("x.csv", *rows)
    assert found[0]["order_date"] == date(2016, 3, 4)
    assert reading.notes == ["it was read with the month first, as '3/15/2016' shows, though date_order is 'dmy'"]
    assert "a decimal point" in desk.read("y.csv", ["CustomerKey", "Income"], [1, "12.5"])[0].notes[0]
    assert desk.read("z.csv", SALES, sale(1))[0].notes == []


def test_a_habit_decides_only_where_a_file_shows_nothing(desk):
    habits = {"date_order": "dmy"}
    reading, (row,) = desk.read("x.csv", SALES, sale(1, "3/4/2016"), habits=habits)
    assert (row["order_date"], reading.assumed) == (date(2016, 4, 3), habits)
    assert desk.read_again("x.csv", "sales", reading) == reading
    with pytest.raises(Undecided):
        desk.read("x.csv", SALES, sale(1, "3/15/2016"), sale(2, "15/3/2016"), habits=habits)


def test_a_profile_gives_an_unknown_files_columns_and_rows(desk):
    rows = ["Trip Id", "Started", "Fare", "Zip"], [1, "3/4/2024 9:30", "2.50", "01234"], [2], [3, "", "", "99999"]
    (found,) = profile("trips.csv", desk.put("trips.csv", *rows), Settings(lake="lake"))
    assert found.reading.kinds == {"trip_id": "long", "started": "timestamp", "fare": "money", "zip": "text"}
    assert (found.headers["trip_id"], found.reading.assumed) == ("Trip Id", {"date_order": "mdy"})
    assert [list(row.values()) for row in found.rows.to_pylist()] == [
        [1, datetime(2024, 3, 4, 9, 30, tzinfo=UTC), Decimal("2.5"), "01234"],
        [3, None, None, "99999"],
    ]
