"""Extra tables, and the examples of docs/making-it-yours.md."""

import re
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from adventureworks_assets_tests.support.project import ROOT

EXAMPLES = ROOT / "docs/examples"


def test_one_table_takes_all_matches_and_gains_a_later_column(built):
    built.configure('[extra.visits]\ninclude = ["visits*"]\nexclude = ["*draft*"]')
    (built.source / "visits 1.csv").write_text("Day,Zip Code,Spent\n2016-01-02,01234,1.50\nTotal,,1.50\n")
    (built.source / "visits draft.csv").write_text("Day,Zip Code,Spent\n2016-01-09,09999,9\n")
    built.run()
    (built.source / "visits 2.jsonl").write_text('{"Day": "2016-01-03", "Zip Code": "5", "Spent": 2, "Ok": true}\n')
    pq.write_table(pa.table({"Day": [date(2016, 1, 4)], "Spent": [0.125]}), built.source / "visits 3.parquet")
    built.run()
    assert built.query("select day, zip_code, spent, ok from silver.visits order by 1") == [
        (date(2016, 1, 2), "01234", Decimal("1.5"), None),
        (date(2016, 1, 3), "5", 2, True),
        (date(2016, 1, 4), None, Decimal("0.125"), None),
    ]
    (built.source / "visits 4.csv").write_text("Day,Spent\n2016-01-05,much\n")
    assert "visits 4.csv: the type of column spent conflicts" in built.refused()


def test_one_table_per_file_is_named_after_it(built):
    built.configure('[extra.lookups]\ninclude = ["lookups/*"]\none_per_file = true')
    (built.source / "lookups").mkdir()
    (built.source / "lookups/Store List.csv").write_text("id;name\n1;North\n2;South\n")
    (built.source / "lookups/rates.csv").write_text("code,rate\nEUR,1.1\n")
    built.run()
    assert built.query("from silver.store_list order by 1") == [(1, "North"), (2, "South")]
    assert built.query("from silver.rates") == [("EUR", Decimal("1.1"))]


def test_the_guide_s_examples(built):
    built.settings |= {"config": EXAMPLES / "adventureworks.toml", "tables": EXAMPLES / "tables"}
    assert built.rebuilt_by() == {"gold.weekday_sales", "silver.reviews", "gold.review_moods"}
    assert built.query("select count(*), sum(revenue) from gold.weekday_sales") == [(7, built.totals()[0])]
    shutil.copy(EXAMPLES / "reviews.csv", built.source)
    assert built.rebuilt_by() == {"silver.reviews", "gold.review_moods"}
    assert built.query("from gold.review_moods order by all") == [
        ("critical", "shop", 1, 0),
        ("happy", "web", 2, 5),
        ("other", "unknown", 1, 0),
        ("other", "web", 1, 1),
    ]


def test_the_guide_shows_the_examples_as_they_are():
    shown = re.findall(r"```(?:python|toml)\n(.*?)```", (ROOT / "docs/making-it-yours.md").read_text(), re.DOTALL)
    files = [*EXAMPLES.glob("tables/*.py"), EXAMPLES / "adventureworks.toml"]
    assert [path.name for path in files if path.read_text() not in shown] == []


def test_changed_code_rebuilds_only_its_table(built):
    built.settings["tables"] = built.folder / "tables"
    built.settings["tables"].mkdir()
    own = built.settings["tables"] / "weekday_sales.py"
    own.write_text((EXAMPLES / "tables/weekday_sales.py").read_text())
    built.run()
    before = built.versions()
    own.write_text(own.read_text().replace('.groupBy("day_name")', '.groupBy(F.upper("day_name").alias("day_name"))'))
    built.process("adventureworks", "run")
    assert {name for name, version in built.versions().items() if version != before[name]} == {"gold.weekday_sales"}
    assert built.value("select min(day_name) from gold.weekday_sales") == "FRIDAY"


@pytest.mark.parametrize(
    ("source", "cause"),
    [("fact.revenue", "there is no such column"), ("fact_sales.revenue", "fact_sales is not an input")],
)
def test_a_wrong_source_column_is_named(project, source, cause):
    project.settings["tables"] = project.folder / "tables"
    project.settings["tables"].mkdir()
    example = (EXAMPLES / "tables/weekday_sales.py").read_text()
    (project.settings["tables"] / "weekday_sales.py").write_text(example.replace("daily_sales.revenue", source))
    assert f"{source}, but {cause}" in project.refused()


def test_a_file_without_the_key_column_does_not_land(built):
    built.configure('[extra.gauges]\ninclude = ["gauges*"]\nkey = ["Id"]')
    pq.write_table(pa.table({"Id": [1, 1, 2], "Level": [0.0, -0.0, 1e-9]}), built.source / "gauges 1.parquet")
    built.run()
    assert built.query("select id, level::text from silver.gauges order by 1") == [(1, "0.0"), (2, "1e-09")]
    (built.source / "gauges 2.csv").write_text("Name,Level\nnorth,1\n")
    assert "gauges 2.csv: the key column Id of gauges is missing" in built.refused()
    (built.source / "gauges 2.csv").unlink()
    assert built.rebuilt_by() == set()
