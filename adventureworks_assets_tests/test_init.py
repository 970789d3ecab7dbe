"""`adventureworks init`: what it proposes, and that its project runs untouched."""

import io
import re
import subprocess
import tomllib
import zipfile
from datetime import date
from decimal import Decimal

import dagster as dg
import duckdb
import openpyxl
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from adventureworks_assets.cli.main import adventureworks
from adventureworks_assets.errors import Refusal
from adventureworks_assets.scaffold import profiling
from adventureworks_assets.scaffold.project import create_project
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.folder import FolderSource
from adventureworks_assets_tests.support.daemon import Daemon
from adventureworks_assets_tests.support.project import BIN, Project, write_rows
from adventureworks_assets_tests.support.servers import postgres

HOSTILE = '"""); raise SystemExit(1) # \\ {{ 7*7 }}\u202e\nnext line'
ODD = ["", "class", "2020", "µg/m²", "Größe", "validate", "pa", "Margin %", "Margin $", "order", "x" * 90, HOSTILE]


def write(folder, files):
    for name, rows in files.items():
        write_rows(folder / name, rows, "utf-8")


def trips(month, *more):
    header = ["TripId", "Started", "StationId", "Fare", *more]
    return [header, *([month * 100 + n, f"2024-0{month}-15", 1 + n % 2, "2.50", *more] for n in range(20))]


def init(folder, source):
    return create_project(folder, Settings(source=str(source), lake="unused"), lambda line: None)


def command(*arguments):
    result = CliRunner().invoke(adventureworks, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def proposed(tmp_path, files):
    write(tmp_path / "source", files)
    return {table.name: table for table in init(tmp_path / "project", tmp_path / "source").tables}


def test_a_project_on_awkward_files_runs_untouched(tmp_path, monkeypatch):
    source, folder = tmp_path / "Zoë's files", tmp_path / "bikes"
    write(
        source,
        {
            "stations.csv": [["StationId", "Name"], [1, "Harbour"], [2, "Park"]],
            "trips_2024-01.csv": trips(1),
            "trips_2024-02.csv": trips(2, "Note"),
            "taps [a].csv": [["Gate", "Day", "Never"], *[["north", "01/02/2024", "0000-00-00"]] * 3],
            "import.csv": [ODD, *([n, "a", n, 1.5, 2, "b", "c", 3, 4, "d", "e", "f"] for n in range(1, 4))],
            "lines.csv": [["OrderNo", "Line"], *([n // 2, n % 2] for n in range(12))],
            "2023.csv": [["id", "label"], [1, "red"]],
            "größen.csv": [["id", "label"], [1, "small"], [2, "large"]],
            "README.md": [["Stations", " and trips"]],
        },
    )
    book, packed = openpyxl.Workbook(), io.BytesIO()
    for sheet, rows in (
        (book.active, [["Depot", "Vans"], ["east", 4]]),
        (book.create_sheet("Staff"), [["Who", "Pay"], ["Al", 9]]),
    ):
        for row in rows:
            sheet.append(row)
    book.save(packed)
    with zipfile.ZipFile(source / "more.zip", "w") as archive:
        archive.writestr("depots.xlsx", packed.getvalue())
    pq.write_to_dataset(pa.table({"reading_id": [1, 2], "city": ["a", "b"]}), source / "weather", ["city"])
    monkeypatch.setenv("DAGSTER_HOME", "")

    said = command("init", folder, "--source", source)
    assert "taps_a: its files do not show their date_order" in said
    assert "trips: note is not in every file" in said
    for check in ["check", "--extend-select", "I,B,UP"], ["format", "--diff"]:
        subprocess.run([BIN / "ruff", *check, "--isolated", "--no-cache"], cwd=folder, check=True)

    # From another folder: the TOML file's paths start at that file.
    output = command("run", "--config", folder / "adventureworks.toml")
    assert "sales" not in output.lower()
    with duckdb.connect(folder / "data/lake/warehouse.duckdb", read_only=True) as warehouse:
        names = warehouse.sql("select table_name from information_schema.tables where table_schema = 'silver'")
        tables = {name: warehouse.sql(f"from silver.{name} order by all").fetchall() for (name,) in names.fetchall()}
        summary = warehouse.sql("from gold.trips_summary order by 1").fetchall()
    assert sum(row[3] for row in tables.pop("trips")) == 100
    assert summary == [(date(2024, 1, 1), 20), (date(2024, 2, 1), 20)]
    assert tables == {
        "stations": [(1, "Harbour"), (2, "Park")],
        "taps_a": [("north", date(2024, 1, 2), "0000-00-00")] * 3,
        "import_data": [(n, "a", n, Decimal("1.5"), 2, "b", "c", 3, 4, "d", "e", "f") for n in range(1, 4)],
        "lines": [(n // 2, n % 2) for n in range(12)],
        "records": [(1, "red")],
        "grossen": [(1, "small"), (2, "large")],
        "depots": [("east", 4)],
        "staff": [("Al", 9)],
        "weather": [(1, "a"), (2, "b")],
    }


@pytest.mark.needs("postgres")
def test_every_command_works_in_a_new_project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    write(project.source, {"trips_2024-01.csv": trips(1), "stations.csv": [["StationId", "Name"], [1, "Harbour"]]})
    init(tmp_path / "bikes", project.source)
    stations = tmp_path / "bikes/tables/stations.py"
    stations.write_text(stations.read_text().replace("_table(Stations", "_table(Stations, history=True"))
    monkeypatch.chdir(tmp_path / "bikes")
    with postgres() as url, dg.DagsterInstance.ephemeral() as instance:
        project.settings["postgres_url"] = url
        said = project.run()
        write(
            project.source,
            {"trips_2024-02.csv": trips(2), "stations_2024-02.csv": [["StationId", "Name"], [1, "Pier"]]},
        )
        daemon = Daemon(project, instance)
        assert daemon.execute(daemon.tick()).success
        assert isinstance(daemon.tick(), str)
        with psycopg.connect(url) as database:
            assert database.execute("select sum(row_count) from bikes.trips_summary").fetchall() == [(40,)]
        names = project.cli("sql", "select name from silver.stations_history order by valid_from", "--format", "csv")
        assert names.replace('"', "").split() == ["name", "Harbour", "Pier"]
        said += project.cli("export", "silver.trips", tmp_path / "out")
        assert [len(path.read_text().splitlines()) for path in (tmp_path / "out").rglob("*.csv")] == [41]
        assert "trips_2024-02.csv" in project.cli("trace", "trips", 205)
        said += project.cli("withdraw", "trips_2024-02.csv") + project.cli("status")
        assert project.value("select count(*) from silver.trips") == 20
        said += project.cli("withdraw", "trips_2024-02.csv", "--undo") + project.cli("table", "history", "silver.trips")
        assert project.value("select count(*) from silver.trips") == 40
        assert not re.search("(?i)sales|revenue|product|customer|dashboard|sample", said + daemon.everything_stored())


def test_keys(tmp_path):
    days = [f"2024-01-{n + 10}" for n in range(12)]
    tables = proposed(
        tmp_path,
        {
            "lines.csv": [["OrderNo", "Line", "Units"], *([n // 2, n % 2, 1] for n in range(12))],
            "quotes.csv": [["Symbol", "Day", "Close"], *([symbol, day, 1.5] for symbol in "AB" for day in days)],
            "people.csv": [["Name", "Age"], *([f"Person {n}", 30] for n in range(12))],
            "towns.csv": [["Inhabitants", "Kind"], *([n * 7 % 12, "town"] for n in range(12))],
            "stock_2024-01.csv": [["Sku", "Held"], ["a1", 1]],
            "stock_2024-02.csv": [["Sku", "Held"], ["a1", 2.5]],
        },
    )
    keys = {"lines": ["order_no", "line"], "quotes": ["symbol", "day"], "people": [], "towns": [], "stock": []}
    assert {name: table.key for name, table in tables.items()} == keys
    assert [column.kind for column in tables["stock"].columns] == ["text", "money"]
    assert "sku may be the key" in tables["stock"].doubts[0]
    forms = tomllib.loads((tmp_path / "project/adventureworks.toml").read_text())["files"]
    assert forms["stock_*.csv"] == {"mode": "append"}


def test_numbers_in_any_spelling_are_numbers(tmp_path):
    [table] = proposed(tmp_path, {"air.csv": [["Place", "Pressure"], ["a", "1e3"], ["b", ".5"], ["c", 999.5]]}).values()
    assert table.files[0].profile.rows["pressure"].to_pylist() == [1000, 0.5, 999.5]


def test_files_of_one_kind_share_a_table_whatever_their_names(tmp_path):
    tables = proposed(tmp_path, {"north_trips.csv": trips(1), "trips south March.csv": trips(2)})
    assert {name: (len(table.files), table.key) for name, table in tables.items()} == {"trips": (2, ["trip_id"])}


def test_types_widen_over_a_series_of_files(tmp_path):
    header = ["Units", "Price", "Seen", "Code"]
    files = {
        "log_1.csv": [header, ["NA", 1, "2024-01-02", 7]],
        "log_2.csv": [header, [3, 0.123456, "2024-01-02 03:04", "007"]],
        "log_3.csv": [header],
    }
    assert [c.kind for c in proposed(tmp_path, files)["log"].columns] == ["long", "double", "timestamp", "text"]


def test_one_file_can_be_the_source(tmp_path):
    write(tmp_path, {"trips.csv": trips(1), "trips_2.csv": trips(2)})
    assert [table.rows for table in init(tmp_path / "project", tmp_path / "trips.csv").tables] == [20]


def test_nothing_is_overwritten_or_half_written(tmp_path):
    write(tmp_path, {"source/trips.csv": trips(1), "project/tables/trips.py": [["mine"]]})
    with pytest.raises(Refusal, match=r"has tables/trips\.py already"):
        init(tmp_path / "project", tmp_path / "source")
    assert [path.read_text() for path in (tmp_path / "project").rglob("*.*")] == ["mine\n"]


def test_a_source_without_tables_is_refused_with_the_reasons(tmp_path):
    write(tmp_path, {"source/numbers.csv": [[1, 2.5], [3, 4.5], [5, 6.5]], "source/notes.txt": [["Dear all"]]})
    with pytest.raises(
        Refusal, match=r"(?s)No table was found.*notes\.txt: it is no CSV.*numbers\.csv: it has no header"
    ):
        init(tmp_path / "project", tmp_path / "source")
    assert not (tmp_path / "project").exists()


def test_a_project_inside_its_source_ignores_its_own_files(tmp_path):
    write(tmp_path, {"trips.csv": trips(1)})
    init(tmp_path, tmp_path)
    settings = Settings.load(config=tmp_path / "adventureworks.toml")
    assert (settings.source, settings.tables) == (str(tmp_path), tmp_path / "tables")
    assert "tables/*.py" in settings.configuration.ignore


def test_no_secret_of_a_url_is_written(tmp_path, monkeypatch):
    write(tmp_path, {"source/trips.csv": trips(1)})
    monkeypatch.setattr(profiling, "open_source", lambda *_, **__: FolderSource(tmp_path / "source", False))
    said = command("init", tmp_path / "project", "--source", "http://me:hunter2@127.0.0.1/list.json?sig=hunter3")
    written = "".join(path.read_text() for path in (tmp_path / "project").rglob("*.*"))
    assert 'source = "http://127.0.0.1/list.json"' in written
    assert "hunter" not in written + said
    assert "ADVENTUREWORKS_SOURCE" in said


def test_a_bad_setting_in_the_toml_file_is_named_as_such(tmp_path):
    (tmp_path / "own.toml").write_text("[settings]\nfirst_yaer = 2020")
    with pytest.raises(Refusal, match=r"\[settings\] first_yaer"):
        Settings.load(config=tmp_path / "own.toml")
