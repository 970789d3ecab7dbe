"""Running what is stale through Dagster, in this process."""

import os
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from uuid import uuid4

import dagster as dg

from adventureworks_assets.assets.steps import asset_key, failures_in
from adventureworks_assets.automation.alerts import STARTED_BY_COMMAND, notify
from adventureworks_assets.automation.instance import cancel_run, dagster_home, prune_runs
from adventureworks_assets.build.fingerprints import DASHBOARD, POSTGRES, WAREHOUSE
from adventureworks_assets.build.outcome import note_end, note_start, noting_failure
from adventureworks_assets.build.plan import Options, Plan, listed
from adventureworks_assets.build.planning import plan_run
from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.interrupts import on_interrupt
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Failure
from adventureworks_assets.partitions import range_tags
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.project import Project

REFRESH = "refresh"


def run_tags(plan: Plan, lake: Lake) -> dict[str, str]:
    """The run's years, and for the run list the files that it is about."""
    files = [d.name for d in lake.ledger.deliveries if d.number in lake.ledger.arriving] + sorted(
        filter(None, plan.scan.problems)
    )
    years = sorted(plan.options.years or plan.years)
    return range_tags(years, lake.settings) | ({"files": ", ".join(at_most(3, files))[:250]} if files else {})


def bring_up_to_date(
    lake: Lake, project: Project, options: Options, instance: dg.DagsterInstance | None = None
) -> Plan:
    """With the lake's lock. Raises unless the lake ends up to date, and tells the webhook why."""
    run_ids: list[str] = []
    try:
        with noting_failure(lake, project):
            plan = plan_run(lake, project, options)
        tables = {key for key in plan.assets if key.partition("/")[2] in project or key in project}
        assets = sorted(tables - {WAREHOUSE, DASHBOARD, POSTGRES} if lake.dry_run else plan.assets)
        note_start(lake, plan, assets, plan.years)
        failures = _execute(lake, plan, assets, instance, run_ids) if assets else {}
        note_end(lake, plan, assets, failures)
        if failures:
            raise Refusal("\n".join(dict.fromkeys(failure.message for failure in failures.values())))
    except Exception as error:
        # The job that gave an instance fails too, which its sensor reports.
        if not (lake.dry_run or instance):
            with suppress(LakehouseError):
                notify(lake.settings, describe(error), REFRESH, next(iter(run_ids), None))
        raise
    if plan.left:
        raise Refusal(
            bullets("The warehouse stays as it was. `adventureworks run` has still to build:", listed(plan.left))
        )
    return plan


def _execute(
    lake: Lake, plan: Plan, assets: list[str], given: dg.DagsterInstance | None, run_ids: list[str]
) -> dict[str, Failure]:
    from adventureworks_assets.definitions import build_definitions

    job = build_definitions(plan.project, lake=lake, plan=plan).resolve_job_def(REFRESH)
    if not (given or lake.dry_run):
        os.environ["DAGSTER_HOME"] = str(dagster_home(lake.settings))
    opened = (
        nullcontext(given) if given else dg.DagsterInstance.ephemeral() if lake.dry_run else dg.DagsterInstance.get()
    )
    run_ids.append(str(uuid4()))
    with opened as instance, on_interrupt(lambda: cancel_run(instance, run_ids[0])):
        result = job.execute_in_process(
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            asset_selection=list(map(asset_key, assets)),
            tags=run_tags(plan, lake) | STARTED_BY_COMMAND,
            raise_on_error=False,
            run_id=run_ids[0],
        )
        prune_runs(instance)
    unexplained = Failure(message="The run failed. The UI has its log.", at=datetime.now(UTC), needs_a_person=False)
    return {} if result.success else failures_in(result.get_step_failure_events()) or {REFRESH: unexplained}
