"""The daily refresh, the weekly upkeep, and the freshness that the refresh keeps up."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import Any

import dagster as dg
from cronsim import CronSim

from adventureworks_assets.automation.refresh import request_for
from adventureworks_assets.build.fingerprints import WAREHOUSE
from adventureworks_assets.build.planning import load_project, preview
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.partitions import range_tags
from adventureworks_assets.settings import Settings


def freshness_policy(settings: Settings) -> dg.FreshnessPolicy | None:
    """For the warehouse alone: each refresh confirms it, while a table that is rightly skipped only ages."""
    today = datetime.now(UTC)
    if settings.schedule_end or (settings.schedule_start and settings.schedule_start > today.date()):
        return None
    ticks = list(islice(CronSim(settings.cron, today), 2000))
    gap = max(later - earlier for earlier, later in pairwise(ticks))
    warn = gap + timedelta(seconds=max(settings.run_timeout_seconds, 60))
    return dg.FreshnessPolicy.time_window(fail_window=warn + gap, warn_window=warn)


def refresh_schedule(settings: Settings, job: Any, known: Collection[str]) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=job,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Builds whatever is stale, and confirms that the warehouse is current.",
    )
    def daily_refresh(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day = context.scheduled_execution_time.date()
        if not (settings.schedule_start or day) <= day <= (settings.schedule_end or day):
            return dg.SkipReason(f"{day} is outside the schedule's start and end.")
        lake = Lake(settings)
        try:
            plan = preview(lake, load_project(lake), Inbox(lake))
        except LakehouseError:
            # A failed run reaches the webhook; a failed tick would not.
            return dg.RunRequest(tags=range_tags(settings.years, settings))
        if not plan.scan.problems:
            plan.assets.setdefault(WAREHOUSE, set())
        return request_for(plan, lake, known)

    return daily_refresh


def upkeep_schedule(settings: Settings, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="weekly_upkeep",
        description="Compacts and vacuums every table.",
        job=job,
        cron_schedule="0 3 * * 0",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
