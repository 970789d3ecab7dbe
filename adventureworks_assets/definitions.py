"""Wiring: the one set of definitions behind the UI, `dagster` commands and `adventureworks run`."""

import dagster as dg

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.automation.failure_sensor import failure_sensor
from adventureworks_assets.automation.jobs import refresh_job, upkeep_job
from adventureworks_assets.automation.schedules import freshness_policy, refresh_schedule, upkeep_schedule
from adventureworks_assets.automation.sensors import files_sensor
from adventureworks_assets.lake.lake import load_settings
from adventureworks_assets.orchestration.graph import build_assets, load_catalog
from adventureworks_assets.orchestration.resources import build_resources
from adventureworks_assets.orchestration.steps import without_beta_notices
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.settings import Settings


def build_definitions(settings: Settings | None = None, run: Run | None = None) -> dg.Definitions:
    """With `run`, the definitions use the turn on the lake that the caller already has."""
    settings = settings or load_settings()
    catalog = Catalog(settings, run.survey().ledger) if run else load_catalog(settings)
    with without_beta_notices():
        assets = build_assets(settings, catalog, freshness_policy(settings))
    known = {key.to_user_string() for asset in assets for key in asset.keys}
    refresh, upkeep = refresh_job(settings), upkeep_job(settings)
    return dg.Definitions(
        assets=assets,
        jobs=[refresh, upkeep],
        sensors=[files_sensor(settings, refresh, known), failure_sensor(settings)],
        schedules=[refresh_schedule(settings, refresh, known), upkeep_schedule(settings, upkeep)],
        resources=build_resources(settings, run),
        # One process starts one engine; a process per step would spend its time on imports.
        executor=dg.in_process_executor,
    )
