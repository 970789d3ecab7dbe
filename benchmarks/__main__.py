import compileall
import subprocess
import sysconfig

import click

from adventureworks_assets_tests.support.project import ROOT
from benchmarks import builds, cluster, dashboard, interfaces, serving, shapes
from benchmarks.harness import PEERS

scales = click.option("--scale", "scales", type=int, multiple=True, default=[1], help="Can be repeated.")
repeats = click.option("--repeat", default=1, help="The median counts.")
beside_release = click.option("--release", is_flag=True, help="Time the last release too, on what it can do.")


@click.group()
def benchmarks() -> None:
    if not PEERS.is_dir():
        click.echo("Skipped: the benchmarks need the real files and the peers in ../shared.")
        raise SystemExit
    subprocess.run([PEERS / "run", "setup"], check=True)
    # As pip leaves packages, also where uv installed them and Python is told to write no bytecode.
    for folder in (ROOT / "adventureworks_assets", sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)


@benchmarks.command()
@scales
@click.option("--peers", default="stock,spark,dbt,duckdb,release", show_default=True)
@repeats
@click.option("--spark", default="embedded", show_default=True)
def build(scales: list[int], peers: str, repeat: int, spark: str) -> None:
    """A full build beside the peers; with dbt among them, a new day and corrections too."""
    for scale in scales:
        builds.build(scale, list(filter(None, peers.split(","))), repeat, spark)


@benchmarks.command()
@scales
@click.option("--count", default=100, show_default=True)
def deliveries(scales: list[int], count: int) -> None:
    """The first and the last of many days' deliveries."""
    for scale in scales:
        builds.many_deliveries(scale, count)


@benchmarks.command()
@scales
def again(scales: list[int]) -> None:
    """A large file, sent again with a few changes."""
    for scale in scales:
        builds.sent_again(scale)


@benchmarks.command("shapes")
@scales
@click.option("--only", multiple=True, help="A word of the shape's name. Can be repeated.")
@beside_release
def other_shapes(scales: list[int], only: list[str], release: bool) -> None:
    """Other spellings and containers, bad rows, price lists, many customers, many years and many files."""
    for scale in scales:
        shapes.shapes(scale, only, release)


@benchmarks.command("dashboard")
@scales
def in_a_browser(scales: list[int]) -> None:
    """The dashboard's size, and its time to open and to filter. Needs chromium."""
    for scale in scales:
        dashboard.dashboard(scale)


@benchmarks.command("interfaces")
@scales
@click.option("--backfills/--no-backfills", default=True, help="Materialize all too, which waits for the daemon.")
def each_interface(scales: list[int], backfills: bool) -> None:
    """The command, Dagster's command, the UI and the sensor. Needs chromium."""
    for scale in scales:
        interfaces.interfaces(scale, backfills)


@benchmarks.command("cluster")
@scales
@beside_release
@repeats
def on_a_cluster(scales: list[int], release: bool, repeat: int) -> None:
    """The driver's time and memory, with two workers of one core and 1 GB."""
    for scale in scales:
        cluster.driver(scale, release, repeat)


@benchmarks.command("serving")
@scales
@click.option("--bulk/--no-bulk", default=True, help="Exports and PostgreSQL too.")
@beside_release
def served(scales: list[int], bulk: bool, release: bool) -> None:
    """sql, the dashboard, export and PostgreSQL."""
    for scale in scales:
        serving.serving(scale, bulk, release)


benchmarks()
