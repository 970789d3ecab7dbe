"""Bringing the lake up to date, with progress and a summary."""

import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

from adventureworks_assets.automation.up_to_date import is_up_to_date, note_up_to_date
from adventureworks_assets.cli.printing import GENERATED, print_table, progress, say
from adventureworks_assets.domain import domain_of
from adventureworks_assets.ingest.prefetching import prefetching
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import (
    DELETED,
    DUPLICATE,
    QUARANTINED,
    SUPERSEDED,
    Build,
    Publication,
    Served,
    tally,
)
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.settings import Settings

if TYPE_CHECKING:
    from adventureworks_assets.build.plan import Difference, Plan
    from adventureworks_assets.project import Project

_LISTED = 20
_NOT_LOADED = {DUPLICATE: "duplicate", SUPERSEDED: "superseded", DELETED: "deleted", QUARANTINED: "set aside"}


def refresh(
    settings: Settings, first: Callable[[Lake, "Project"], None] | None = None, dry_run: bool = False, **options: Any
) -> None:
    """`first` changes the ledger before the run. `options` are those of the plan."""
    started, lake = time.perf_counter(), Lake(settings, progress, dry_run)
    if not (first or dry_run or any(options.values())) and is_up_to_date(lake):
        builds = {key: table.build for key, table in lake.publication().tables.items()}
        _print_tables(builds, {})
        return _print_end(lake, builds, lake.publication(), "Nothing new.")
    with lake.lock(), nullcontext() if options.get("offline") else prefetching(lake) as inbox:
        from adventureworks_assets.automation.refresh import bring_up_to_date
        from adventureworks_assets.build.plan import Options
        from adventureworks_assets.build.planning import load_project
        from adventureworks_assets.build.report import differences

        project, before = load_project(lake), lake.load(Served).warehouse
        if first:
            first(lake, project)
        plan = bring_up_to_date(lake, project, Options(**options), inbox=inbox)
        builds = {table.key: build for table in project.tables if (build := lake.tables.build(table.key))}
        changes = differences(lake, plan, before)
        _print_tables(builds, changes)
        _print_totals(lake, plan, before, changes)
    note_up_to_date(lake, plan.scan.inbox, project.code_files)
    return _print_end(
        lake, builds, before, f"Built in {time.perf_counter() - started:.1f} s." if plan.assets else "Nothing new."
    )


def _print_tables(builds: dict[str, Build], changes: dict[str, "Difference"]) -> None:
    header, rows = ["table", "rows", "added", "changed", "removed", *_NOT_LOADED.values()], []
    for key, build in sorted(builds.items(), key=lambda pair: not pair[0].startswith("silver/")):
        counts, own = tally(build.partitions, "counts"), changes.get(key)
        if not key.startswith("quarantine/"):
            rows.append(
                [dotted(key), build.rows, *(astuple(own) if own else [0] * 3), *(counts[n] for n in _NOT_LOADED)]
            )
    used = [n for n in range(len(header)) if n < 2 or any(row[n] for row in rows)]
    say()
    print_table([header[n] for n in used], [[row[n] or ("" if n > 1 else 0) for n in used] for row in rows])


def _print_totals(lake: Lake, plan: "Plan", before: Publication | None, changes: dict[str, "Difference"]) -> None:
    from adventureworks_assets.build.report import reported_totals

    for column, years in reported_totals(lake, plan, before, changes).items():
        rows = [[year, *(("?", new, "") if old is None else (old, new, new - old))] for year, old, new in years]
        say()
        print_table(["year", f"{column} before", "after", "change"], rows, places=2)


def _warnings(builds: Iterable[Build]) -> list[tuple[str, str]]:
    failed = (check for build in builds for check in build.checks if not check.passed)
    return [(check.name, line) for check in failed for line in check.message.splitlines()]


def _print_end(lake: Lake, builds: dict[str, Build], before: Publication | None, outcome: str) -> None:
    deliveries, earlier = lake.ledger.current(), (table.build for table in (before.tables.values() if before else ()))
    # These stay for good, and would bury a new warning.
    told = {line for check, line in _warnings(earlier) if check == SUPERSEDED}
    warnings = [line for _, line in _warnings(builds.values())]
    notes = {
        "Earlier corrections:": [line for line in warnings if line in told],
        "Warnings:": [line for line in warnings if line not in told]
        + [f"{delivery.name}: {note}" for delivery in deliveries for note in delivery.reading.notes],
        "Extra columns, not loaded:": [
            f"{d.name}: {', '.join(d.reading.extra_columns)}" for d in deliveries if d.reading.extra_columns
        ],
        "Left alone:": lake.ledger.left_alone,
    }
    for heading, lines in notes.items():
        if lines:
            say("\n" + bullets(heading, at_most(_LISTED, lines)))
    if lake.dry_run:
        return say("\nThis was a dry run. The lake and the source are as they were.")
    domain, publication = domain_of(lake.settings), lake.publication()
    if domain.headline:
        say(
            "\n"
            + "   ".join(f"{name} {value}" for name, value in domain.headline(publication, lake.settings.home).items())
        )
    if publication.generated:
        say(GENERATED)
    say(f"\n{outcome} The lake is up to date.\nWarehouse: {lake.warehouse_path}")
    return say(f"Dashboard: {lake.dashboard_path}") if domain.dashboard else None
