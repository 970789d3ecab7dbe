"""Running what is stale through Dagster, in this process."""

import os
from collections.abc import Sequence

from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.errors import LakehouseError, Refusal
from adventureworks_assets.lake.records import SOURCE
from adventureworks_assets.phrases import bullets
from adventureworks_assets.pipeline.landing import remember_sightings
from adventureworks_assets.pipeline.planning import Plan
from adventureworks_assets.pipeline.run import Run, plan_for


def bring_up_to_date(run: Run, years: Sequence[int]) -> Plan:
    """What was stale. Raises unless the lake ends up to date."""
    try:
        survey = run.survey()
    except LakehouseError as error:
        run.lake.note_failure(SOURCE, error)
        raise
    plan = plan_for(run.lake, survey, run.options.full)
    if plan.stale:
        _execute(run, plan, sorted(years))
    remember_sightings(run, run.survey())
    if waiting := run.planner().plan().describe():
        raise Refusal(bullets("The warehouse stays as it was. `adventureworks run` has still to build:", waiting))
    run.lake.clear_failures()
    return plan


def _execute(run: Run, plan: Plan, years: list[int]) -> None:
    import dagster as dg

    from adventureworks_assets.automation.jobs import REFRESH
    from adventureworks_assets.definitions import build_definitions
    from adventureworks_assets.orchestration.partitions import range_tags
    from adventureworks_assets.orchestration.steps import asset_key, causes_of

    run.only_years = years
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
