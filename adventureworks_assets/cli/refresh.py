"""Bringing the lake up to date, with progress and a summary."""

import time
from collections.abc import Sequence

from adventureworks_assets.automation.in_process import bring_up_to_date
from adventureworks_assets.cli.printing import GENERATED, print_table, progress, say
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Publication, tally
from adventureworks_assets.phrases import at_most, bullets, counted
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.quality.precedence import DUPLICATE, QUARANTINED, SUPERSEDED
from adventureworks_assets.serving.headline import headline

_LISTED = 20
_NOT_LOADED = {DUPLICATE: "duplicate", SUPERSEDED: "superseded", QUARANTINED: "set aside"}


def refresh(run: Run, years: Sequence[int] = ()) -> None:
    def on_step(key: str, checks: list[Check]) -> None:
        build = run.lake.tables.build(key)
        if checks and not key.startswith("bronze/"):
            progress(f"built {key}" + (f": {counted(build.rows, 'row')}" if build else ""))

    started, run.progress = time.perf_counter(), on_step
    plan = bring_up_to_date(run, years)
    _print_summary(run, f"Built in {time.perf_counter() - started:.1f} s." if plan.stale else "Nothing new.")


def _print_tables(publication: Publication) -> None:
    rows = []
    for key, table in sorted(publication.tables.items(), key=lambda pair: not pair[0].startswith("silver/")):
        if not key.startswith("quarantine/"):
            fates = tally(table.build.partitions, "counts")
            rows.append([dotted(key), table.build.rows, *(fates[fate] or "" for fate in _NOT_LOADED)])
    print_table(["table", "rows", *_NOT_LOADED.values()], rows)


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
