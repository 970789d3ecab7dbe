"""The jobs, and a plan as a request for a run."""

from typing import Any

import dagster as dg

from adventureworks_assets.orchestration.partitions import range_tags
from adventureworks_assets.orchestration.steps import RETRY_POLICY, asset_key, failing_cleanly
from adventureworks_assets.pipeline.planning import Plan
from adventureworks_assets.pipeline.publishing import republish
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.settings import Settings
from adventureworks_assets.upkeep.housekeeping import weekly_upkeep

REFRESH, UPKEEP = "refresh", "upkeep"


def _time_limit(settings: Settings) -> dict[str, str]:
    return {"dagster/max_runtime": str(settings.run_timeout_seconds)}


def refresh_job(settings: Settings) -> Any:
    description = "Bring the lake up to date. Steps pass over what is current."
    return dg.define_asset_job(REFRESH, description=description, run_tags=_time_limit(settings))


def upkeep_job(settings: Settings) -> dg.JobDefinition:
    @dg.op(retry_policy=RETRY_POLICY)
    def optimize_and_vacuum(context: dg.OpExecutionContext, lake: dg.ResourceParam[Run]) -> None:
        with failing_cleanly(lake, None):
            context.log.info("\n".join(weekly_upkeep(lake.lake)))
            republish(lake)

    @dg.job(
        name=UPKEEP,
        description="Compact every table, and delete files that have been unused for 7 days.",
        run_tags=_time_limit(settings),
    )
    def upkeep() -> None:
        optimize_and_vacuum()

    return upkeep


def request_for(plan: Plan, settings: Settings, known: set[str], tags: dict[str, str] | None = None) -> dg.RunRequest:
    return dg.RunRequest(
        asset_selection=[asset_key(key) for key in plan.stale if key in known],
        tags=range_tags(plan.years, settings) | (tags or {}),
        run_config={"resources": {"lake": {"config": {"settled_only": True}}}},
    )
