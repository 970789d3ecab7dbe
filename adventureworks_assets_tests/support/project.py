"""A source folder and a lake, driven as a user would."""

import csv
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner
from deltalake import DeltaTable

from adventureworks_assets.build.plan import Options
from adventureworks_assets.build.planning import load_project, plan_run
from adventureworks_assets.build.publish import publish
from adventureworks_assets.cli.main import adventureworks
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.lake.lake import Lake, load_settings

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def without_spark_connect():
    """This process's variables, less those by which pyspark remembers its embedded session."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_CONNECT", "SPARK_REMOTE"))}


def read_rows(path):
    with path.open(encoding="cp1252", newline="") as file:
        return list(csv.reader(file))


def write_rows(path, rows, encoding="cp1252", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def sale(order, day="6/15/2016", product=200, customer=11000, territory=1, line=1, quantity=1):
    return [day, "1/20/2015", order, product, customer, territory, line, quantity]


SALES_HEADER = "OrderDate StockDate OrderNumber ProductKey CustomerKey TerritoryKey OrderLineItem OrderQuantity".split()


@dataclass
class Project:
    folder: Path
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        self.source, self.lake = self.folder / "source", self.folder / "lake"
        self.folder.mkdir(parents=True, exist_ok=True)
        # As in a checkout; it turns telemetry off.
        shutil.copy(ROOT / "dagster.yaml", self.folder)

    def file(self, table):
        return self.source / f"AdventureWorks_{table}.csv"

    def append(self, table, *rows):
        write_rows(self.file(table), [*read_rows(self.file(table)), *rows])

    def edit(self, table, row, column, value):
        rows = read_rows(self.file(table))
        rows[row][rows[0].index(column)] = value
        write_rows(self.file(table), rows)

    def deliver(self, name, *sales):
        write_rows(self.source / name, [SALES_HEADER, *sales])

    def configure(self, toml):
        self.settings["config"] = self.folder / "adventureworks.toml"
        self.settings["config"].write_text(toml)

    @property
    def variables(self):
        settings = {"source": self.source, "lake": self.lake} | self.settings
        return {f"ADVENTUREWORKS_{name.upper()}": str(value) for name, value in settings.items()}

    @contextmanager
    def active(self):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (self.variables | {"DAGSTER_HOME": os.environ.get("DAGSTER_HOME", "")}).items():
                patch.setenv(name, value)
            # No test cuts the power, and waiting for the disk takes a seventh of a small run.
            patch.setattr(os, "fsync", lambda _: None)
            yield

    def adopt(self, other_lake):
        """Copy a lake of the same files. A moved lake needs only a scan and a warehouse, and those need no run."""
        shutil.copytree(other_lake, self.lake)
        with self.active(), Lake(load_settings()).lock() as lake:
            plan = plan_run(lake, load_project(lake), Options())
            publish(lake, plan.project, again=False)

    def cli(self, *arguments, typed=None):
        """The command's output, in this process so that all tests share one engine."""
        with self.active():
            result = CliRunner().invoke(adventureworks, list(map(str, arguments)), typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def run(self, *arguments):
        return self.cli("run", *arguments)

    def run_accepting(self):
        """A run, and if a change waits, another that accepts it."""
        try:
            return self.run()
        except LakehouseError as error:
            assert "is waiting" in str(error)
        return self.run("--accept")

    def refused(self, *arguments):
        """The message of a command that has to fail; `run` by default."""
        try:
            output = self.cli(*arguments or ["run"])
        except LakehouseError as error:
            return str(error)
        raise AssertionError(f"It succeeded:\n{output}")

    def start(self, program, *arguments, **options):
        environment = without_spark_connect() | self.variables | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "cwd": self.folder} | options
        command = [BIN / program, *map(str, arguments)]
        return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **options)

    def process(self, program, *arguments, code=0):
        process = self.start(program, *arguments)
        output = process.communicate(timeout=900)[0]
        assert process.returncode == code, output[-4000:]
        return output

    def connect(self):
        """Attached, because DuckDB would hand back a file that this process still has open."""
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        path = str(Path(self.settings.get("local_folder", self.lake), "warehouse.duckdb")).replace("'", "''")
        return connection.execute(f"attach '{path}' as warehouse (read_only); use warehouse; set TimeZone = 'UTC'")

    def query(self, sql):
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def value(self, sql):
        [(value,)] = self.query(sql)
        return value

    def totals(self):
        sql = "select sum(revenue), sum(profit), count(distinct order_number), count(*) from gold.fact_sales"
        return self.query(sql)[0]

    def tables(self, schemas=("silver", "gold")):
        """Every row of every table, in order."""
        with self.connect() as connection:
            names = connection.execute("select table_schema, table_name from information_schema.tables").fetchall()
            return {
                f"{schema}.{name}": connection.sql(f"from {schema}.{name} order by all").to_arrow_table().to_pydict()
                for schema, name in names
                if schema in schemas
            }

    def versions(self):
        logs = self.lake.glob("*/*/_delta_log")
        return {f"{log.parents[1].name}.{log.parent.name}": DeltaTable(log.parent).version() for log in logs}

    def rebuilt_by(self, *arguments):
        before = self.versions()
        self.run(*arguments)
        after = self.versions()
        return {name for name in after if after[name] != before.get(name) and not name.startswith("quarantine.")}

    def files_of(self, table, year):
        return sorted(uri for uri in DeltaTable(self.lake / table).file_uris() if f"year={year}/" in uri)
