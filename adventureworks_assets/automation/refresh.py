"""A plan as a run of the job `refresh`: requested from the daemon, or executed in this process."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from importlib import import_module
from posixpath import basename
from uuid import uuid4

import dagster as dg

from adventureworks_assets.assets.keys import asset_key
from adventureworks_assets.automation.alerts import STARTED_BY_COMMAND, STARTED_BY_JOB, notify
from adventureworks_assets.automation.failures import failures_in, summary
from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.build.outcome import note_end, note_start, noting_failure
from adventureworks_assets.build.plan import Options, Plan, listed
from adventureworks_assets.build.planning import plan_run
from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.interrupts import on_interrupt
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Failure
from adventureworks_assets.partitions import range_tags
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.project import Project

REFRESH = "refresh"
_FILES_SHOWN, _TAG_LENGTH = 3, 250


def request_for(plan: Plan, lake: Lake, known: Collection[str], tags: dict[str, str] | None = None) -> dg.RunRequest:
    """`known` holds the keys of the assets that are defined."""
    return dg.RunRequest(
        asset_selection=[asset_key(key) for key in plan.assets if key in known],
        tags=_run_tags(plan, lake) | (tags or {}),
        run_config={"resources": {"lake": {"config": {"stale_only": True, "settled_only": True}}}},
    )


def bring_up_to_date(
    lake: Lake,
    project: Project,
    options: Options,
    instance: dg.DagsterInstance | None = None,
    inbox: Inbox | None = None,
) -> Plan:
    """With the lake's lock. Raises unless the lake ends up to date, and tells the webhook why."""
    run_id = None
    try:
        with noting_failure(lake, project), ThreadPoolExecutor(1) as thread:
            # Reading files leaves the interpreter free to load the rest of Dagster.
            thread.submit(import_module, "adventureworks_assets.definitions")
            plan = plan_run(lake, project, options, inbox)
        # A dry run builds tables in memory, and serves nothing.
        assets = sorted(key for key in plan.assets if not lake.dry_run or basename(key) in project)
        note_start(lake, plan, assets, plan.years)
        failures = {}
        if assets:
            run_id = str(uuid4())
            tags = _run_tags(plan, lake) | (STARTED_BY_JOB if instance else STARTED_BY_COMMAND)
            with nullcontext(instance) if instance else _own_instance(lake) as opened:
                failures = _execute(lake, plan, assets, opened, run_id, tags)
        note_end(lake, plan, assets, failures)
        if failures:
            raise Refusal(summary(failures))
    except Exception as error:
        # The job that gave an instance fails too, which its sensor reports.
        if not (lake.dry_run or instance):
            with suppress(LakehouseError):
                notify(lake.settings, describe(error), REFRESH, run_id)
        raise
    if plan.left:
        heading = "The warehouse stays as it was. `adventureworks run` has still to build:"
        raise Refusal(bullets(heading, listed(plan.left)))
    return plan


def _run_tags(plan: Plan, lake: Lake) -> dict[str, str]:
    """The run's years, and for the run list the files that it is about."""
    ledger = lake.ledger
    tags = range_tags(sorted(plan.options.years or plan.years), lake.settings)
    refused = sorted(name for name in plan.scan.problems if name)
    unpublished = [delivery.name for delivery in ledger.standing() if delivery.state != "published"]
    if files := refused or unpublished:
        tags["files"] = ", ".join(at_most(_FILES_SHOWN, files))[:_TAG_LENGTH]
    return tags


def _own_instance(lake: Lake) -> AbstractContextManager[dg.DagsterInstance]:
    if lake.dry_run:
        return dg.DagsterInstance.ephemeral()
    os.environ["DAGSTER_HOME"] = str(dagster_home(lake.settings))
    return dg.DagsterInstance.get()


def _execute(
    lake: Lake, plan: Plan, assets: list[str], instance: dg.DagsterInstance, run_id: str, tags: dict[str, str]
) -> dict[str, Failure]:
    # Here, because the definitions' jobs and sensor use this module.
    from adventureworks_assets.automation.sqlite_storage import cancel_run, prune_runs
    from adventureworks_assets.definitions import build_definitions

    job = build_definitions(plan.project, lake=lake, plan=plan).resolve_job_def(REFRESH)
    with on_interrupt(lambda: cancel_run(instance, run_id)):
        result = job.execute_in_process(
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            asset_selection=[asset_key(key) for key in assets],
            tags=tags,
            raise_on_error=False,
            run_id=run_id,
        )
        prune_runs(instance)
    if result.dagster_run.is_success:
        return {}
    unexplained = Failure(message="The run failed. The UI has its log.", at=datetime.now(UTC), needs_a_person=False)
    return failures_in(result.all_events) or {REFRESH: unexplained}
