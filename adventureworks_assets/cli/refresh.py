"""Bringing the lake up to date, with progress and a summary."""

import time
from collections.abc import Sequence

from adventureworks_assets.automation.in_process import bring_up_to_date
from adventureworks_assets.cli.printing import GENERATED, print_table, progress, say
from adventureworks_assets.errors import at_most, bullets
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.quality.findings import Finding
from adventureworks_assets.serving.headline import headline

_LISTED = 20


def refresh(run: Run, years: Sequence[int] = ()) -> None:
    def on_step(key: str, findings: list[Finding]) -> None:
        build = run.lake.tables.build(key)
        if findings and not key.startswith("bronze/"):
            progress(f"built {key}" + (f": {build.rows:,} rows" if build else ""))

    started, run.progress = time.perf_counter(), on_step
    plan = bring_up_to_date(run, years)
    _print_summary(run, f"Built in {time.perf_counter() - started:.1f} s." if plan.stale else "Nothing new.")


def _print_tables(publication: Publication) -> None:
    rows = {key: table.build.rows for key, table in publication.tables.items()}
    silver, gold = ([key for key in rows if key.startswith(layer)] for layer in ("silver/", "gold/"))
    print_table(
        ["table", "rows", "set aside"],
        [[dotted(key), rows[key], rows[key.replace("silver/", "quarantine/")] or ""] for key in silver]
        + [[dotted(key), rows[key], ""] for key in gold],
    )


def _print_summary(run: Run, outcome: str) -> None:
    lake, publication = run.lake, run.lake.publication()
    say()
    _print_tables(publication)
    notes = {
        "Warnings:": publication.warnings,
        "Extra columns, not loaded:": [
            f"{d.name}: {', '.join(d.reading.extra_columns)}" for d in lake.ledger.current() if d.reading.extra_columns
        ],
        "Left alone:": run.survey().left_alone,
    }
    for heading, lines in notes.items():
        if lines:
            say("\n" + bullets(heading, at_most(_LISTED, lines)))
    revenue, profit, orders = headline(publication, lake.settings.home)
    say(f"\nRevenue {revenue:,.2f}   Profit {profit:,.2f}   Orders {orders:,}")
    if publication.generated:
        say(GENERATED)
    say(f"\n{outcome} The lake is up to date.\nWarehouse: {lake.warehouse_path}\nDashboard: {lake.dashboard_path}")
