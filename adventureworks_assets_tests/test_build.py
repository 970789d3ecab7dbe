import hashlib
import json
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime

from deltalake import DeltaTable

from adventureworks_assets.assets.dictionary import data_dictionary
from adventureworks_assets.definitions import build_definitions
from adventureworks_assets.sample.generator import generate
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import BIN, ROOT, Project, read_rows, sale, write_rows

MARTS = "daily_sales monthly_sales product_performance category_performance territory_performance customer_summary"
ANALYSES = "sales_cube order_counts split_orders monthly_growth customer_months customer_cohorts customer_segments"


def test_totals_equal_a_plain_calculation(template):
    expected = totals_in(template.source)
    assert template.totals() == expected
    for mart in MARTS.split():
        assert template.query(f"select sum(revenue), sum(profit) from gold.{mart}") == [expected[:2]]
    assert template.value("select sum(orders) from gold.daily_sales") == expected[2]


def test_bronze_holds_each_file_byte_for_byte(template):
    ledger = json.loads((template.lake / "_meta/ledger.json").read_text())
    assert (ledger["format"], len(ledger["deliveries"])) == (2, 10)
    for delivery in ledger["deliveries"]:
        content = (template.source / delivery["name"]).read_bytes()
        assert (template.lake / delivery["path"]).read_bytes() == content
        assert (delivery["sha256"], delivery["bytes"]) == (hashlib.sha256(content).hexdigest(), len(content))
        assert delivery["run_id"] and delivery["bytes_per_second"] > 0


def test_tables_stay_on_delta_reader_version_1(template):
    versions = [DeltaTable(log.parent).protocol().min_reader_version for log in template.lake.glob("*/*/_delta_log")]
    assert versions == [1] * 41


def test_added_columns(built):
    built.deliver("more.csv", sale("SOS1", line=3, quantity=2))
    built.append("Customers", [9, "DR.", "Åsa", "de Witt", "2/28/1960", "M", "NA", "", "$100,000 ", 0, "", "", "Y"])
    built.append("Products", [9, 1, "AB-C-1", "Big Red Bike", "Big", 0, "NA", 0, 0, 1, 2])
    built.run()
    assert built.query(
        "select order_year, stock_timestamp::text, order_code, line_item_times_quantity "
        "from silver.sales where order_number = 'SOS1'"
    ) == [(2016, "2015-01-20 00:00:00+00", "TOT1", 6)]
    assert built.query("select full_name, gender, income_level from gold.dim_customer where customer_key = 9") == [
        ("DR. Åsa de Witt", None, "High")
    ]
    assert built.query(
        "select sku_prefix, name_prefix, product_color, product_size from silver.products where product_key = 9"
    ) == [("AB", "Big", None, None)]


def test_dim_date_covers_whole_years(template):
    assert template.query("select min(date), max(date), count(*) from gold.dim_date") == [
        (date(2015, 1, 1), date(2017, 12, 31), 1096)
    ]
    assert template.query("from gold.dim_date where date = '2016-05-01'") == [
        (date(2016, 5, 1), 2016, 2, 5, "May", "Sunday", True, date(2016, 4, 25), date(2016, 5, 1))
    ]


def test_a_sales_file_rebuilds_only_its_year(built):
    tables = ["silver/sales", "gold/fact_sales", "gold/daily_sales"]
    before = {(table, year): built.files_of(table, year) for table in tables for year in (2015, 2016, 2017)}
    built.append("Sales_2016", sale("NEW1"))
    marts = {f"gold.{mart}" for mart in f"{MARTS} {ANALYSES}".split()}
    assert built.rebuilt_by() == {
        "silver.sales",
        "gold.fact_sales",
        "gold.irregular_lines",
        "gold.order_baskets",
        "gold.dim_date",
        *marts,
    }
    assert {place[1] for place, files in before.items() if built.files_of(*place) != files} == {2016}
    assert built.totals() == totals_in(built.source)


def test_a_customer_file_leaves_other_dimensions_and_sales_alone(built):
    built.edit("Customers", 1, "Occupation", "Pilot")
    rebuilt = built.rebuilt_by()
    assert {"silver.customers", "gold.dim_customer", "gold.customer_summary"} <= rebuilt
    assert not rebuilt & {"silver.sales", "gold.dim_product", "gold.fact_returns"}


def test_years_built_one_at_a_time_equal_those_built_together_with_bad_and_repeated_rows(built, monkeypatch):
    built.append("Sales_2016", sale("N1"), sale("N1"), sale("N1", quantity=2), sale("N2", "no date"))
    built.append("Sales_2017", sale("N3", "6/15/2017", quantity=0), sale("N3", "6/15/2017"))
    built.run()
    together = built.tables(["silver", "gold", "quarantine"])
    assert built.query("select order_number, order_quantity from silver.sales where order_number < 'O' order by 1") == [
        ("N1", 1),
        ("N3", 1),
    ]
    for limit in ("_ROWS_READ", "_ROWS_WRITTEN"):
        monkeypatch.setattr(f"adventureworks_assets.build.batches.{limit}", 1)
    built.run("--full")
    assert built.tables(["silver", "gold", "quarantine"]) == together


def test_one_year_leaves_the_warehouse_unpublished_and_says_why(project, clean_tables):
    assert "silver/sales (2015, 2017)" in project.refused("run", "--year", 2016)
    assert not (project.lake / "warehouse.duckdb").exists()
    project.run()
    assert project.tables() == clean_tables


def test_full_rebuilds_from_bronze_with_the_source_gone(built, clean_tables):
    for folder in (built.source, built.lake / "_cache", built.lake / "gold"):
        shutil.rmtree(folder)
    assert "Cannot read the source folder" in built.refused()
    assert len(built.rebuilt_by("--full")) == 33
    assert built.tables() == clean_tables


def test_a_first_year_is_remembered_once_sales_were_built_with_it(built):
    built.deliver("more.csv", sale("N1"))
    assert "--first-year 2015" in built.refused("run", "--first-year", 2016)
    built.run()
    built.deliver("early.csv", sale("OLD1", "6/15/2014"), sale("OLD2", "6/15/2014", product=9))
    assert "--first-year 2014" in built.refused()
    assert "no price" in built.refused("run", "--first-year", 2014)
    built.run("--accept")
    assert built.value("select count(*) from gold.fact_sales where order_year = 2014") == 2


def test_an_earlier_first_year_takes_its_rows_out_of_quarantine_and_is_remembered(built):
    built.append("Sales_2016", sale("OLD1", "6/15/2014"), sale("FAR1", f"6/15/{datetime.now(UTC).year + 1}"))
    built.run()
    assert built.value("select count(*) from quarantine.sales where reason like '%ADVENTUREWORKS_FIRST_YEAR%'") == 2
    built.run("--first-year", 2014)
    assert "Nothing new" in built.run()
    with built.active():
        years = build_definitions().resolve_assets_def(["gold", "fact_sales"]).partitions_def
    assert years.get_first_partition_key() == "2014"
    assert "FAR1" in built.value("select row_text from quarantine.sales")
    write_rows(built.file("Sales_2016"), read_rows(built.file("Sales_2016"))[:-1])
    assert built.totals() == totals_in(built.source)


def test_a_lake_of_a_later_format_is_refused(built):
    ledger = built.lake / "_meta/ledger.json"
    ledger.write_text(ledger.read_text().replace('"format":2', '"format":3'))
    assert "format 3" in built.refused()


def test_with_nothing_set_the_sample_is_built_and_labelled(tmp_path):
    result = subprocess.run([BIN / "adventureworks", "run"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "generated sample" in result.stdout
    assert "Warning" not in result.stderr
    assert "Generated sample data" in (tmp_path / "data/sample/dashboard.html").read_text()


def test_generated_and_real_data_never_meet(built):
    built.source = built.folder / "generated"
    built.cli("generate", built.source, "--scale", 0.01)
    assert "never meet in one lake" in built.refused()


def test_the_generator_is_seeded_and_has_the_edition_s_quirks(tmp_path):
    def files(name, seed):
        generate(tmp_path / name, 0.01, seed)
        return {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.csv")}

    first = files("a", 1)
    assert first == files("b", 1) != files("c", 2)
    assert all(quirk in first["AdventureWorks_Customers.csv"] for quirk in (b"\r\n", b"\xc9", b',000 "', b",NA,"))


def test_an_expected_error_is_a_message(tmp_path):
    output = Project(tmp_path).process("adventureworks", "run", code=1)
    assert output.startswith("Error: Cannot read the source folder")


def test_help_imports_no_engine():
    script = "import sys, adventureworks_assets.cli.main; print({'dagster', 'pyspark', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/data-dictionary.md").read_text() == data_dictionary(), "Run: make docs"


def test_the_closing_figures_count_an_order_in_several_months_once(built):
    days = "6/15/2016", "6/16/2016", "7/15/2016", "1/15/2017"
    built.deliver("more Sales.csv", *[sale("N1", day, line=n) for n, day in enumerate(days, 1)])
    assert re.search(r"Orders ([\d,]+)", built.run())[1] == f"{built.totals()[2]:,}"


def test_the_run_that_publishes_reports_what_an_unfinished_one_built(built, monkeypatch):
    built.deliver("more Sales.csv", sale("N1"), sale("N2"))
    with monkeypatch.context() as patch:
        patch.setattr("adventureworks_assets.serving.warehouse.load_marts", lambda *_: None)
        built.refused()
    output = built.run()
    assert re.search(rf"gold.fact_sales +{built.totals()[3]:,} +2\n", output) and "revenue before" in output


def test_a_file_is_not_read_like_its_series_against_the_date_in_its_name(built):
    def deliver(name, order, day):
        built.deliver(name, [day, "1/1/2015", *sale(order)[2:]])

    deliver("Sales_2016-06-15.csv", "N1", "6/15/2016")
    deliver("Sales_2016-07-03.csv", "N2", "3/7/2016")
    assert "Sales_2016-07-03.csv: '3/7/2016' could have" in built.refused()
    deliver("Sales_2016-07-03.csv", "N2", "7/3/2016")
    built.run()
    assert built.value("select order_date::text from silver.sales where order_number = 'N2'") == "2016-07-03"
