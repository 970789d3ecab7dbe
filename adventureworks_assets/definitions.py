"""The one set of definitions behind the UI, `dagster` commands and `adventureworks run`.

A table is one file in `assets/silver/` or `assets/gold/`: a pandera model, which gives it its checks, and a function.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.bronze import bronze_asset
from adventureworks_assets.assets.serving import serving_assets
from adventureworks_assets.assets.silver_and_gold import table_asset
from adventureworks_assets.assets.steps import without_beta_notices
from adventureworks_assets.automation.failure_sensor import failure_sensor
from adventureworks_assets.automation.jobs import operator_jobs, refresh_job, upkeep_job
from adventureworks_assets.automation.schedules import freshness_policy, refresh_schedule, upkeep_schedule
from adventureworks_assets.automation.sensors import files_sensor
from adventureworks_assets.build.planning import load_project
from adventureworks_assets.io_manager import SparkIOManager
from adventureworks_assets.lake.lake import Lake, load_settings
from adventureworks_assets.partitions import yearly
from adventureworks_assets.project import Project
from adventureworks_assets.resources import LakeResource, PlanResource


def build_definitions(project: Project | None = None, **overrides: Any) -> dg.Definitions:
    """`overrides` take the place of resources: the command brings the `lake` that it has locked, and its `plan`."""
    project = project or load_project(Lake(load_settings()))
    settings = project.settings
    with without_beta_notices():
        assets = list(_assets(project))
    keys = frozenset(key.to_user_string() for asset in assets for key in asset.keys)
    lake = overrides.get("lake") or LakeResource(project=project)
    plan = overrides.get("plan") or PlanResource(lake=lake, project=project, asset_keys=keys)
    refresh, upkeep = refresh_job(settings), upkeep_job(settings)
    return dg.Definitions(
        assets=assets,
        jobs=[refresh, upkeep, *operator_jobs(settings)],
        sensors=[files_sensor(settings, refresh, keys), failure_sensor(settings)],
        schedules=[refresh_schedule(settings, refresh, keys), upkeep_schedule(settings, upkeep)],
        resources={"lake": lake, "plan": plan, "io_manager": SparkIOManager(lake=lake, plan=plan)},
        # One process starts one engine; a process per step would spend its time on imports.
        executor=dg.in_process_executor,
    )


def _assets(project: Project) -> Iterator[dg.AssetsDefinition]:
    years = yearly(project.settings.first_year)
    yield from (bronze_asset(table, years) for table in project.from_files)
    yield from (table_asset(table, project, years) for table in project.tables if table.transform)
    yield from serving_assets(project, freshness_policy(project.settings))
    for asset in project.plain_assets:
        dated = (lambda spec: spec.replace_attributes(partitions_def=years)) if asset.partitions_def else None
        yield from dg.map_asset_specs(dated, [asset]) if dated else [asset]
