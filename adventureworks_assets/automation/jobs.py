"""The jobs, and a plan as a request for a run."""

from collections.abc import Callable, Collection
from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from adventureworks_assets.assets.steps import RETRY_POLICY, asset_key, failing_cleanly
from adventureworks_assets.automation.instance import prune_runs
from adventureworks_assets.automation.refresh import REFRESH, bring_up_to_date, run_tags
from adventureworks_assets.build.plan import Options, Plan
from adventureworks_assets.build.planning import load_project
from adventureworks_assets.build.publish import republish
from adventureworks_assets.build.report import what_changed
from adventureworks_assets.ingest import undo
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Served
from adventureworks_assets.lake.upkeep import weekly_upkeep
from adventureworks_assets.project import Project
from adventureworks_assets.settings import Settings


class Answer(dg.Config):
    effective: str | None = Field(
        default=None,
        description="For a new price: the day from which it holds, as in 2026-03-01. Left out, the changes that the "
        "last run showed are accepted, and a price is a correction.",
    )


class Withdrawal(dg.Config):
    file: str = Field(description="The file's path within the source, or '#12' for a delivery's number.")
    undo: bool = Field(default=False, description="Let a withdrawn delivery count again.")


def _time_limit(settings: Settings) -> dict[str, str]:
    return {"dagster/max_runtime": str(settings.run_timeout_seconds)}


def _job(op: dg.OpDefinition, name: str, settings: Settings) -> dg.JobDefinition:
    @dg.job(name=name, description=op.description, run_tags=_time_limit(settings))
    def job() -> None:
        op()

    return job


def refresh_job(settings: Settings) -> Any:
    description = "All assets. The sensor and the daily schedule select those that are stale."
    return dg.define_asset_job(REFRESH, description=description, run_tags=_time_limit(settings))


def operator_jobs(settings: Settings) -> list[dg.JobDefinition]:
    """The command's ways to bring the lake up to date. Each starts a run of `refresh` at once, with no backfill."""

    def refresh(
        context: dg.OpExecutionContext, options: Options, first: Callable[[Lake, Project], object] = lambda *_: None
    ) -> None:
        with failing_cleanly(), Lake(settings, context.log.info).lock() as lake:
            project, before = load_project(lake), lake.load(Served).warehouse
            first(lake, project)
            plan = bring_up_to_date(lake, project, options, context.instance)
            context.log.info("\n".join(what_changed(lake, plan, before)) or "Nothing new. The lake is up to date.")

    @dg.op(description="Load what is new, and build what is stale.")
    def bring_the_lake_up_to_date(context: dg.OpExecutionContext) -> None:
        refresh(context, Options())

    @dg.op(description="Answer the changes that are waiting, then bring the lake up to date.")
    def answer_waiting_changes(context: dg.OpExecutionContext, config: Answer) -> None:
        effective = date.fromisoformat(config.effective) if config.effective else None
        refresh(context, Options(accept=effective is None, effective=effective))

    @dg.op(description="Take back a file's latest delivery, so that the one before counts again.")
    def withdraw_a_file(context: dg.OpExecutionContext, config: Withdrawal) -> None:
        refresh(
            context, Options(offline=True), lambda lake, project: undo.withdraw(lake, project, config.file, config.undo)
        )

    ops = {"update": bring_the_lake_up_to_date, "answer": answer_waiting_changes, "withdraw": withdraw_a_file}
    return [_job(op, name, settings) for name, op in ops.items()]


def upkeep_job(settings: Settings) -> dg.JobDefinition:
    @dg.op(retry_policy=RETRY_POLICY, description="Compact every table, and delete old files and old runs.")
    def optimize_and_vacuum(context: dg.OpExecutionContext, lake: dg.ResourceParam[Lake]) -> None:
        with failing_cleanly():
            context.log.info("\n".join(weekly_upkeep(lake)))
            republish(lake)
            prune_runs(context.instance)

    return _job(optimize_and_vacuum, "upkeep", settings)


def request_for(plan: Plan, lake: Lake, known: Collection[str], tags: dict[str, str] | None = None) -> dg.RunRequest:
    return dg.RunRequest(
        asset_selection=[asset_key(key) for key in plan.assets if key in known],
        tags=run_tags(plan, lake) | (tags or {}),
        run_config={"resources": {"lake": {"config": {"stale_only": True, "settled_only": True}}}},
    )
