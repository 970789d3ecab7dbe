"""Tables that users write: queries, contracts and plain Dagster assets, in a project without the built-in tables."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from adventureworks_assets.assets.sql_table import sql_table
from adventureworks_assets.errors import Refusal
from adventureworks_assets.project import Project as Tables
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.project import ROOT, Project, write_rows

HEAD = """
import dagster as dg
import pandera.pyspark as pa
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import DataFrame
from adventureworks_assets.assets.table import gold_table, silver_table
from adventureworks_assets.partitions import YEARS
from adventureworks_assets.quality.vocabulary import *
"""
TRIPS = """
class Trips(pa.DataFrameModel):
    trip_id: Long = pa.Field()
    day: Date = pa.Field()
    fare: Long = pa.Field(gt=0)
    year: Int = pa.Field(metadata=ADDED)

    class Config:
        unique = ["trip_id"]

@silver_table(Trips{})
def trips(rows: DataFrame) -> DataFrame:
    valid = F.when(F.col("fare") > 0, F.year("day")).otherwise(F.raise_error("saw a bad row").cast("int"))
    return rows.withColumn("year", valid).where("year > 2000")
"""
BY_YEAR = TRIPS.format(', by_year=("day", "year")')
TRIP_ROWS = [["TripId", "Day", "Fare"], *([n, f"{2023 + n % 2}-03-01", 10] for n in range(10))]


class Own(Project):
    def write(self, name, text):
        (self.folder / "tables" / name).write_text(HEAD * name.endswith(".py") + text)

    def load(self):
        return Tables(Settings(lake=str(self.lake), **self.settings))


@pytest.fixture
def own(tmp_path):
    (tmp_path / "tables").mkdir()
    own = Own(tmp_path, {"built_in_tables": False, "tables": tmp_path / "tables", "first_year": 2023})
    write_rows(own.source / "trips.csv", TRIP_ROWS)
    own.write("trips.py", TRIPS.format(""))
    return own


@pytest.mark.parametrize(
    ("query", "inputs"),
    [
        ("with a as (select * from Silver.B) select * from a join `c` using (x);", ("b", "c")),
        ("with a as (select * from a) select * from a", ("a",)),
        ("with a as (select 1) select * from gold.a", ("a",)),
        (
            "select (select max(x) from a) from b where exists (select 1 from c) union select 1 from range(3)",
            tuple("abc"),
        ),
        ("select 'from a' from b lateral view explode(xs) t as x -- join c", ("b",)),
        ("select * from a left semi join b on a.x = b.x left anti join c on a.x = c.x", tuple("abc")),
    ],
)
def test_a_query_names_its_inputs(tmp_path, query, inputs):
    (tmp_path / "q.sql").write_text(query)
    assert sql_table(tmp_path / "q.sql").inputs == inputs


@pytest.mark.parametrize("comment", ["-- One row\n-- a day.\n\n-- Not this.\n", "/* One row\n * a day. */"])
def test_a_leading_comment_describes_a_query(tmp_path, comment):
    (tmp_path / "q.sql").write_text(f"{comment}select 1 from a", encoding="utf-8-sig")
    assert sql_table(tmp_path / "q.sql").description == "One row a day."


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select fare\nfrom trips where (", "line 2"),
        ("select 'open from trips", ""),
        ("", "one SELECT"),
        ("drop table trips", "one SELECT"),
        ("select 1 from trips; select 2 from trips", "one SELECT"),
        ("select 1", "reads no table"),
        ("select * from trps", "trps, but there is no table"),
        ("select * from gold.trips", "there is silver.trips"),
        ("select * from parquet.`/somewhere`", "only gold and silver"),
        ("select * from q", "itself"),
    ],
)
def test_a_bad_query_is_refused_with_its_file(own, query, cause):
    own.write("q.sql", query)
    with pytest.raises(Refusal, match=rf"q\.sql.*{cause}"):
        own.load()


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("Long = pa.Field(unique_values_eq=[1])", "unique_values_eq"),
        ("Long = pa.Field(gt=0, raise_warning=True)", "raise_warning"),
        ("Long = pa.Field(str_startswith='a')", "str_startswith needs a Text"),
        ("T.FloatType = pa.Field()", "type float"),
        ("Long = pa.Field(metadata=refers_to('nothing'))", "nothing"),
        ("Long = pa.Field(unique=True)", "unique"),
    ],
)
def test_what_a_contract_cannot_do_is_refused_by_name(own, column, cause):
    own.write("trips.py", TRIPS.format("").replace("Long = pa.Field(gt=0)", column))
    with pytest.raises(Refusal, match=rf"trips.*{cause}"):
        own.load()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ('adds=("fares",)', "need incremental_by"),
        ('incremental_by="trip_id", adds=("trips",)', "trips is not among its inputs after the first"),
        ('incremental_by="trip_id", looks_up={"fares": []}', "looks up fares, whose key is not one column"),
        ('incremental_by="trip_id", adds="fares"', "adds and shares_of take tuples"),
        ('incremental_by="trip"', "names trip, which the model of its first input does not have"),
        ('incremental_by="fare"', "names fare, which is nullable in trips"),
    ],
)
def test_a_short_cut_that_a_table_cannot_take_is_refused(own, options, cause):
    own.write("trips.py", TRIPS.format("").replace("gt=0", "nullable=True"))
    own.write("fares.sql", "select fare from trips")
    own.write("sums.py", f"from .trips import Trips\n@gold_table(Trips, {options})\ndef sums(trips, fares): ...")
    with pytest.raises(Refusal, match=rf"sums.*{cause}"):
        own.load()


def test_history_is_refused_under_a_key_that_may_be_null(own):
    own.write("trips.py", TRIPS.format(", history=True").replace("Long = pa.Field()", "Long = pa.Field(nullable=True)"))
    with pytest.raises(Refusal, match="history needs a key that is not nullable"):
        own.load()


def test_queries_run_rebuild_and_fail_with_their_file(own):
    own.configure('[extra.later]\ninclude = ["later*"]')
    own.write("early.sql", "select anything from later")
    query = """-- Zoë's fares.
        with trips as (select silver.trips.fare, Year from silver.trips)
        select t.year, sum(fare) * {} as Total, '{{x}} :y' as note from trips t group by t.year;"""
    own.write("fares.sql", query.format(1))
    own.write("best.sql", "select max(fares.total) as best from gold.fares")
    own.run()
    assert own.query("from gold.fares order by 1") == [(2023, 50, "{x} :y"), (2024, 50, "{x} :y")]
    assert own.query("from gold.early") == []
    own.write("fares.sql", query.format(2))
    assert own.rebuilt_by() == {"gold.fares", "gold.best"}
    own.write("unknown.sql", "select fair from trips")
    own.write("unnamed.sql", "select count(*) from trips")
    own.write("raising.sql", "select cast(raise_error('too dear') as int) as x from trips")
    own.write("untyped.sql", "select null as x from trips")
    lines = own.refused().splitlines()
    for file, cause in {
        "unknown": "no column fair",
        "unnamed": "a name",
        "raising": "too dear",
        "untyped": "cast it",
    }.items():
        assert any(f"{file}.sql" in line and cause in line for line in lines), lines
    assert own.value("from gold.best") == 100


# For each column: its type and check, a value that keeps it, and one that breaks it.
CHECKS = {
    "eq": ("Int = pa.Field(eq=1)", "1", "2"),
    "ne": ("Long = pa.Field(ne=2)", "1", "2"),
    "gt": ("Double = pa.Field(gt=0.5)", "0.75", "0.5"),
    "ge": ("Money = pa.Field(ge=1)", "1.25", "0.9999"),
    "lt": ("MoneyTotal = pa.Field(lt=2)", "1.5", "2"),
    "le": ("Rate = pa.Field(le=0.5)", "0.123456", "0.500001"),
    "in_range": ("Date = pa.Field(in_range=BUSINESS_DATES)", "2024-01-02", "1969-12-31"),
    "moment": ("Timestamp = pa.Field()", "2024-01-02 03:04:05", "soon"),
    "flag": ("Boolean = pa.Field(eq=True)", "true", "false"),
    "isin": ("Text = pa.Field(isin=['a', 'b'])", "a", "c"),
    "notin": ("Text = pa.Field(notin=['c'])", "a", "c"),
    "matches": ("Text = pa.Field(str_matches='a+')", "ab", "ba"),
    "contains": ("Text = pa.Field(str_contains='b+')", "ab", "aa"),
    "starts": ("Text = pa.Field(str_startswith='a')", "ab", "ba"),
    "ends": ("Text = pa.Field(str_endswith='b')", "ab", "ba"),
    "length": ("Text = pa.Field(str_length={'min_value': 1, 'max_value': 2})", "ab", "abc"),
}


def test_every_type_loads_and_every_check_sets_its_row_aside_by_name(own):
    columns = "".join(f"    {name}: {field}\n" for name, (field, _, _) in CHECKS.items())
    own.write("all.py", f"class All(pa.DataFrameModel):\n{columns}\n@silver_table(All)\ndef checked(rows): return rows")
    good = [value for _, value, _ in CHECKS.values()]
    bad = [[*good[:n], value, *good[n + 1 :]] for n, (_, _, value) in enumerate(CHECKS.values())]
    write_rows(own.source / "checked.csv", [list(CHECKS), good, *bad])
    own.settings["max_bad_percent"] = 100
    own.run()
    [row] = own.connect().sql("from silver.checked").to_arrow_table().to_pylist()
    numbers = [1, 1, 0.75, Decimal("1.25"), Decimal("1.5"), Decimal("0.123456")]
    assert list(row.values()) == [
        *numbers,
        date(2024, 1, 2),
        datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC),
        True,
        *good[9:],
    ]
    reasons = own.query("select reason from quarantine.checked order by source_line")
    assert [reason.split()[0] for (reason,) in reasons] == list(CHECKS)


GROWTH = """
from ._factor import FACTOR

class Growth(pa.DataFrameModel):
    year: Int = pa.Field()
    before: Long = pa.Field(nullable=True)
    stop_id: Long = pa.Field(metadata=refers_to("stops"))

@gold_table(Growth, by_year="year", years_back=1)
def growth(trips: DataFrame) -> DataFrame:
    fares = trips.groupBy("year").agg((F.sum("fare") * FACTOR).alias("fares"))
    earlier = fares.select((F.col("year") + 1).alias("year"), F.col("fares").alias("before"))
    return fares.join(earlier, "year", "left").select("year", "before", F.lit(1).cast("long").alias("stop_id"))
"""
STOPS = """
class Stops(pa.DataFrameModel):
    stop_id: Long = pa.Field()
    name: Text = pa.Field()

    class Config:
        unique = ["stop_id"]

@silver_table(Stops, history=True)
def stops(rows: DataFrame) -> DataFrame:
    return rows
"""


def test_edits_to_code_and_files_reach_what_follows_from_them(own):
    own.configure('[extra.vans]\ninclude = ["vans*"]\nkey = ["VanId"]\nhistory = true')
    write_rows(own.source / "trips.csv", [*TRIP_ROWS, [99, "2023-03-01", -1]])
    write_rows(own.source / "stops.csv", [["StopId", "Name"], [1, "Park"]])
    write_rows(own.source / "vans.csv", [["VanId", "Seats"], [1, 2]])
    own.write("stops.py", STOPS)
    own.run()
    assert own.query("select reason from quarantine.trips") == [("fare must be more than 0",)]

    own.write("trips.py", BY_YEAR)
    own.write("growth.py", GROWTH)
    own.write("_factor.py", "FACTOR = 1")
    write_rows(own.source / "stops_2024-06-01.csv", [["StopId", "Name"], [1, "Gardens"]])
    write_rows(own.source / "vans_2024-07-01.csv", [["VanId", "Seats"], [1, 3]])
    own.run()
    assert own.files_of("silver/trips", 2023) and own.files_of("silver/trips", 2024)
    assert own.query("select year, before from gold.growth order by 1") == [(2023, None), (2024, 50)]
    spans = "select {}, valid_to from silver.{}_history order by valid_from"
    assert own.query(spans.format("name", "stops")) == [("Park", date(2024, 6, 1)), ("Gardens", None)]
    assert own.query(spans.format("seats", "vans")) == [(2, date(2024, 7, 1)), (3, None)]

    own.write("_factor.py", "FACTOR = 2")
    assert own.rebuilt_by() == {"gold.growth"}
    write_rows(own.source / "trips_late.csv", [TRIP_ROWS[0], [50, "2023-12-01", 1]])
    own.run()
    assert own.value("select before from gold.growth where year = 2024") == 102


PLAIN = """
from pathlib import Path
TRIPS = {"trips": dg.AssetIn(["silver", "trips"])}

@dg.asset(ins=TRIPS)
def total(trips: DataFrame) -> DataFrame:
    return trips.agg(F.sum("fare").alias("fare"))

@dg.asset(key_prefix="gold")
def doubled(total: DataFrame) -> DataFrame:
    return total.select((F.col("fare") * 2).alias("fare"))

@dg.asset(
    key_prefix="gold",
    ins=TRIPS,
    partitions_def=YEARS,
    backfill_policy=dg.BackfillPolicy.single_run(),
    metadata={"partition_expr": "year"},
)
def yearly(trips: DataFrame) -> DataFrame:
    return trips.groupBy("year").count()

@dg.asset(deps=[["gold", "warehouse"]])
def announcement() -> None:
    with Path(__file__).with_name("announced").open("a") as file:
        file.write("x")
"""
LIMIT = """
@dg.asset_check(asset=["gold", "doubled"], blocking=True)
def within_budget(doubled: DataFrame) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=doubled.first().fare <= {})
"""


def test_the_guides_examples_on_trips(own):
    guide = (ROOT / "docs/making-it-yours.md").read_text()
    blocks = [block for block in re.findall(r"```(python|sql)\n(.*?)```", guide, re.DOTALL) if "trips" in block[1]]
    for name, (_, text) in zip(["trips.py", "monthly_fares.sql", "plain.py"], blocks, strict=True):
        (own.folder / "tables" / name).write_text(text)
    write_rows(own.source / "trips.csv", [["TripId", "Started", "Fare"], [1, "2024-01-15", 2], [2, "2024-01-16", 100]])
    own.run()
    assert own.query("from gold.monthly_fares") == [(date(2024, 1, 1), 102)]
    assert own.query("select trip_id from gold.dear_trips") == [(2,)]


def test_plain_assets_and_checks(own):
    announced = own.folder / "tables/announced"
    own.write("trips.py", BY_YEAR)
    own.write("plain.py", PLAIN)
    own.run()
    assert (own.value("from gold.total"), own.value("from gold.doubled")) == (100, 200)
    assert own.query("select year, count from gold.yearly order by 1") == [(2023, 5), (2024, 5)]
    assert announced.read_text() == "x"

    own.write("limit.py", LIMIT.format(199))
    assert "within_budget" in own.refused()
    own.write("limit.py", LIMIT.format(200))
    assert own.rebuilt_by() == set()

    before = announced.read_text()
    write_rows(own.source / "trips_late.csv", [TRIP_ROWS[0], [50, "2023-12-01", 1]])
    for _ in range(2):
        assert "within_budget" in own.refused()
        assert (own.value("from gold.doubled"), announced.read_text()) == (200, before)
    own.write("limit.py", LIMIT.format(300))
    own.run()
    assert own.query("select year, count from gold.yearly order by 1") == [(2023, 6), (2024, 5)]
    assert (own.value("from gold.doubled"), announced.read_text()) == (202, before + "x")
