"""The one set of definitions behind the UI, `dagster` commands and `adventureworks run`.

a table           one file in assets/silver/ or assets/gold/: a pandera model, and a function of frames
its asset         assets/silver_and_gold.py gives it years and checks; around it, assets/bronze.py and serving.py
its checks        follow from the model; build/auditing.py names and runs them
the IO manager    io_manager.py: loads partitions, and stores a frame by write, audit, publish
the resources     resources.py: the lake, and the run's plan of what to skip, append or replace
the sensor        automation/sensors.py, beside jobs.py and schedules.py

To add a table, put a file in assets/gold/, where assets/loading.py finds it. dim_territory.py is a plain one, and
docs/making-it-yours.md has the options, and the setting `tables` for a folder outside this package. The package's
`defs` are what `build_definitions()` gives.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.bronze import bronze_asset
from adventureworks_assets.assets.keys import key_text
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
from adventureworks_assets.partitions import with_years, yearly
from adventureworks_assets.project import Project
from adventureworks_assets.resources import LakeResource, PlanResource


def build_definitions(project: Project | None = None, lake: Any = None, plan: Any = None) -> dg.Definitions:
    """The command brings the `lake` that it has locked, and its `plan`, in place of those resources."""
    project = project or load_project(Lake(load_settings()))
    settings = project.settings
    with without_beta_notices():
        # A run that is planned already has no use for freshness, and working it out takes a moment.
        assets = list(_assets(project, None if plan else freshness_policy(settings)))
    keys = frozenset(key_text(key) for asset in assets for key in asset.keys)

    # Dagster makes a resource that is configured at launch once a run, and hands it to all that depend on it.
    lake = lake or LakeResource.configure_at_launch(project=project)
    plan = plan or PlanResource.configure_at_launch(lake=lake, project=project, asset_keys=keys)
    refresh, upkeep = refresh_job(settings), upkeep_job(settings)
    return dg.Definitions(
        assets=assets,
        jobs=[refresh, *operator_jobs(settings), upkeep],
        sensors=[files_sensor(settings, refresh, keys), failure_sensor(settings)],
        schedules=[refresh_schedule(settings, refresh, keys), upkeep_schedule(settings, upkeep)],
        resources={"lake": lake, "plan": plan, "io_manager": SparkIOManager(lake=lake, plan=plan)},
        # One process starts one engine; a process per step would spend its time on imports.
        executor=dg.in_process_executor,
    )


def _assets(project: Project, freshness: dg.FreshnessPolicy | None) -> Iterator[dg.AssetsDefinition]:
    years = yearly(project.settings.first_year)
    yield from (bronze_asset(table, years) for table in project.from_files)
    yield from (table_asset(table, project, years) for table in project.tables if table.transform)
    yield from serving_assets(project, freshness)
    yield from (with_years(asset, years) for asset in project.plain_assets)
