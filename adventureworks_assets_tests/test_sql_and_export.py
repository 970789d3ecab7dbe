import json
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest

from adventureworks_assets_tests.support.project import sale

FORMULA = '=HYPERLINK("x")'


def answer(project, sql, *options):
    return json.loads(project.cli("sql", sql, "--format", "json", *options), parse_float=Decimal)


def test_formats(template):
    sql, revenue = "select sum(revenue) as total, 'Zoë' as name from monthly_sales", template.totals()[0]
    assert answer(template, sql) == [{"total": revenue, "name": "Zoë"}]
    assert template.cli("sql", sql, "--format", "csv") == f'total,name\n{revenue},"Zoë"\n'
    assert template.cli("sql", sql).splitlines()[2].split() == [str(revenue), "Zoë"]
    both = "select (select count(*) from silver.territories) a, (select count(*) from quarantine.sales) b"
    assert answer(template, both) == [{"a": 10, "b": 0}]


@pytest.mark.parametrize(
    "sql",
    [
        "drop view gold.fact_sales",
        "select 1; select 2",
        "copy (select 1) to 'out.csv'",
        "from read_text('pyproject.toml')",
        "select nothing from nowhere",
    ],
)
def test_sql_only_reads_the_lake(template, sql):
    assert template.refused("sql", sql)


def test_no_output_overwrites_the_lake(template):
    assert "own files" in template.refused("sql", "select 1", "--output", template.lake / "_meta/ledger.json")
    assert "own files" in template.refused("export", "gold.dim_date", template.lake / "gold/dim_date")


def test_no_output_feeds_the_source(template):
    assert "is in the source" in template.refused("export", "silver.sales", template.source / "out")
    assert "is in the source" in template.refused("sql", "from silver.sales", "--output", template.source / "a.csv")


def test_a_query_prints_its_result_and_nothing_else(template):
    assert template.process("adventureworks", "sql", "select 1 n", "--format", "csv") == "n\n1\n"


def test_files_keep_text_as_text(template, tmp_path):
    for form in ("csv", "parquet", "xlsx"):
        template.cli("sql", f"select '{FORMULA}' a, '007' b, 1.2345 c", "--output", tmp_path / f"out.{form}")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("\"'=HYPERLINK")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [{"a": FORMULA, "b": "007", "c": Decimal("1.2345")}]
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [(FORMULA, "s"), ("007", "s"), (1.2345, "n")]


def test_a_csv_file_tells_excel_its_encoding_and_printed_csv_does_not(template, tmp_path):
    sql = "select 'Zoë' as name, '\\xFF'::blob as raw"
    template.cli("sql", sql, "--output", tmp_path / "out.csv")
    template.cli("export", "gold.dim_territory", tmp_path, "--format", "csv")
    assert (tmp_path / "out.csv").read_bytes() == 'name,raw\n"Zoë","\\xff"\n'.encode("utf-8-sig")
    assert (tmp_path / "gold.dim_territory.csv").read_bytes().startswith(b"\xef\xbb\xbfterritory_key,")
    assert template.cli("sql", sql, "--format", "csv") == 'name,raw\n"Zoë","\\xff"\n'


def test_save_modes(built):
    def save(value, *mode):
        built.cli("sql", f"select {value} n, timestamp '2020-01-01' as moment", "--save", "kept", *mode)
        return [row["n"] for row in answer(built, "select n from saved.kept order by 1")]

    assert save(1) == [1]
    assert "exists" in built.refused("sql", "select 2 n", "--save", "kept")
    assert save(2, "--mode", "ignore") == [1]
    assert save(2, "--mode", "append") == [1, 2]
    assert "Cannot append" in built.refused(
        "sql", "select 1.5 n, now() as moment", "--save", "kept", "--mode", "append"
    )
    assert save(3, "--mode", "overwrite") == [3]
    assert "column wait" in built.refused("sql", "select interval 1 day wait", "--save", "other")
    for name in ("../up", "fact_sales"):
        assert name in built.refused("sql", "select 1", "--save", name)


def test_sql_at_a_version_or_a_time(built):
    count, lines = "select count(*) n from silver.sales", built.totals()[3]
    first_time = built.cli("table", "history", "silver.sales").splitlines()[-1].split()[1]
    built.append("Sales_2016", sale("N1"))
    built.run()
    assert answer(built, count) == [{"n": lines + 1}]
    assert answer(built, count, "--at", "silver.sales=0") == answer(built, count, "--at", first_time) == [{"n": lines}]
    assert "has no version" in built.refused("sql", count, "--at", "silver.sales=9")


@pytest.mark.parametrize("form", ["csv", "json", "parquet", "xlsx"])
def test_export_hands_over_only_what_matches(template, tmp_path, form):
    template.cli("export", "gold.fact_*", tmp_path, "--format", form)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"gold.fact_returns.{form}", f"gold.fact_sales.{form}"]
    count = {
        "csv": lambda path: len(path.read_text().splitlines()) - 1,
        "json": lambda path: len(json.loads(path.read_text())),
        "parquet": lambda path: len(pq.read_table(path)),
        "xlsx": lambda path: openpyxl.load_workbook(path).active.max_row - 1,
    }[form]
    assert count(tmp_path / f"gold.fact_sales.{form}") == template.totals()[3]


def test_a_table_too_long_for_a_sheet_leaves_no_file(template, tmp_path, monkeypatch):
    monkeypatch.setattr("adventureworks_assets.serving.output.SHEET_ROWS", 500)
    assert "gold.fact_sales has more rows" in template.refused("export", "gold.fact_*", tmp_path, "--format", "xlsx")
    assert "more rows" in template.refused("sql", "from fact_sales", "--output", tmp_path / "out.xlsx")
    assert "No table matches" in template.refused("export", "gold.nothing", tmp_path)
    assert list(tmp_path.iterdir()) == []
