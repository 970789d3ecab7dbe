"""Running a plan through Dagster in this process, with progress and a summary."""

import os
import time
from collections.abc import Sequence

from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.cli.printing import GENERATED, print_table, progress, say
from adventureworks_assets.errors import LakehouseError, Refusal, bullets
from adventureworks_assets.pipeline.landing import remember_sightings
from adventureworks_assets.pipeline.planning import Plan
from adventureworks_assets.pipeline.run import Run, plan_for
from adventureworks_assets.pipeline.survey import Survey
from adventureworks_assets.quality.findings import Finding
from adventureworks_assets.serving.headline import headline

_LISTED = 20


def refresh(run: Run, years: Sequence[int] = ()) -> None:
    """Raises unless the lake ends up to date."""
    started = time.perf_counter()
    try:
        survey = run.survey()
    except LakehouseError as error:
        run.lake.note_failure("source", error)
        raise
    plan = plan_for(run.lake, survey, run.options.full)
    if plan.stale:
        _execute(run, plan, sorted(years))
    remember_sightings(run, run.survey())
    if waiting := run.planner().plan().describe():
        raise Refusal(bullets("The warehouse stays as it was. `adventureworks run` has still to build:", waiting))
    run.lake.clear_failures()
    _print_summary(run, survey, f"Built in {time.perf_counter() - started:.1f} s." if plan.stale else "Nothing new.")


def _execute(run: Run, plan: Plan, years: list[int]) -> None:
    import dagster as dg

    from adventureworks_assets.automation.jobs import REFRESH
    from adventureworks_assets.definitions import build_definitions
    from adventureworks_assets.orchestration.partitions import range_tags
    from adventureworks_assets.orchestration.steps import asset_key, causes_of

    def on_step(key: str, findings: list[Finding]) -> None:
        build = run.lake.tables.build(key)
        if findings and not key.startswith("bronze/"):
            progress(f"built {key}" + (f": {build.rows:,} rows" if build else ""))

    run.progress, run.only_years = on_step, years
    run.lake.clear_failures()
    os.environ["DAGSTER_HOME"] = str(dagster_home(run.settings))
    job = build_definitions(run.settings, run).resolve_job_def(REFRESH)
    with dg.DagsterInstance.get() as instance:
        result = job.execute_in_process(
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            asset_selection=[asset_key(key) for key in plan.stale],
            tags=range_tags(years or plan.years, run.settings),
            raise_on_error=False,
        )
    if not result.success:
        raise Refusal(causes_of(result.get_step_failure_events()) or "The run failed.")


def _print_summary(run: Run, survey: Survey, outcome: str) -> None:
    lake, publication = run.lake, run.lake.publication()
    tables = {key.replace("/", "."): table.build for key, table in publication.tables.items()}
    say()
    shown = sorted((name for name in tables if not name.startswith("quarantine.")), key=lambda name: name[0] != "s")
    set_aside = {name: tables.get(name.replace("silver.", "quarantine."), tables[name]) for name in shown}
    print_table(
        ["table", "rows", "set aside"],
        [
            [name, tables[name].rows, set_aside[name].rows if name[0] == "s" and set_aside[name].rows else ""]
            for name in shown
        ],
    )
    notes = {
        "Warnings:": [
            line for build in tables.values() for f in build.findings if not f.passed for line in f.message.splitlines()
        ],
        "Extra columns, not loaded:": [
            f"{d.name}: {', '.join(d.reading.extra_columns)}" for d in lake.ledger.current() if d.reading.extra_columns
        ],
        "Left alone:": survey.left_alone,
    }
    for heading, lines in notes.items():
        if lines:
            say(
                "\n"
                + bullets(heading, lines[:_LISTED] + [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED))
            )
    revenue, profit, orders = headline(publication, lake.settings.home)
    say(f"\nRevenue {revenue:,.2f}   Profit {profit:,.2f}   Orders {orders:,}")
    if publication.generated:
        say(GENERATED)
    say(f"\n{outcome} The lake is up to date.\nWarehouse: {lake.warehouse_path}\nDashboard: {lake.dashboard_path}")
