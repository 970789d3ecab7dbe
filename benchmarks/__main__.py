import subprocess

import click

from benchmarks import builds, cluster, interfaces, serving, shapes
from benchmarks.harness import PEERS

scales = click.option("--scale", "scales", type=int, multiple=True, default=[1], help="Can be repeated.")


@click.group()
def benchmarks() -> None:
    if not PEERS.is_dir():
        click.echo("Skipped: the benchmarks need the real files and the peers in ../shared.")
        raise SystemExit
    subprocess.run([PEERS / "run", "setup"], check=True)


@benchmarks.command()
@scales
@click.option("--peers", default="stock,spark,dbt,duckdb", show_default=True)
@click.option("--repeat", default=1, help="The median counts.")
@click.option("--spark", default="embedded", show_default=True)
def build(scales: list[int], peers: str, repeat: int, spark: str) -> None:
    """A full build beside the peers; with dbt among them, incremental runs too."""
    for scale in scales:
        builds.build(scale, list(filter(None, peers.split(","))), repeat, spark)


@benchmarks.command("shapes")
@scales
def other_shapes(scales: list[int]) -> None:
    """Day-first files, bad rows, many customers, many years and many files."""
    for scale in scales:
        shapes.shapes(scale)


@benchmarks.command("interfaces")
@scales
def each_interface(scales: list[int]) -> None:
    """The command, Dagster's command, the UI and the sensor. Needs chromium."""
    for scale in scales:
        interfaces.interfaces(scale)


@benchmarks.command("cluster")
@scales
def on_a_cluster(scales: list[int]) -> None:
    """The driver's time and memory, with two workers of one core and 1 GB."""
    for scale in scales:
        cluster.driver(scale)


@benchmarks.command("serving")
@scales
@click.option("--bulk/--no-bulk", default=True, help="Exports and PostgreSQL too.")
def served(scales: list[int], bulk: bool) -> None:
    """sql, the dashboard, export and PostgreSQL."""
    for scale in scales:
        serving.serving(scale, bulk)


benchmarks()
