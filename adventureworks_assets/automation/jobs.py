"""The jobs: `refresh` holds the assets; the others do in the UI what a command does."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from pydantic import Field

from adventureworks_assets.assets.steps import RETRY_POLICY, failing_cleanly
from adventureworks_assets.automation.refresh import REFRESH, bring_up_to_date
from adventureworks_assets.automation.sqlite_storage import prune_runs
from adventureworks_assets.build.plan import Options
from adventureworks_assets.build.planning import load_project
from adventureworks_assets.build.publish import republish
from adventureworks_assets.build.report import what_changed
from adventureworks_assets.ingest.undo import withdraw
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Served
from adventureworks_assets.lake.upkeep import weekly_upkeep
from adventureworks_assets.resources import effective_day
from adventureworks_assets.settings import Settings

_DESCRIPTIONS = {
    "update": "Load what is new, and build what is stale.",
    "answer": "Answer the changes that are waiting, then bring the lake up to date.",
    "withdraw": "Take back a file's latest delivery, so that the one before counts again.",
    "upkeep": "Compact every table, and delete old files and old runs.",
}


class Answer(dg.Config):
    effective: str | None = Field(
        default=None,
        description="For a new price: the day from which it holds, as in 2026-03-01. Left out, the changes that the "
        "last run showed are accepted, and a price is a correction.",
    )


class Withdrawal(dg.Config):
    file: str = Field(description="The file's path within the source, or '#12' for a delivery's number.")
    undo: bool = Field(default=False, description="Let a withdrawn delivery count again.")


def refresh_job(settings: Settings) -> Any:
    description = "All assets. The sensor, the daily schedule and the job `update` select those that are stale."
    return dg.define_asset_job(REFRESH, description=description, run_tags=_time_limit(settings))


def operator_jobs(settings: Settings) -> list[dg.JobDefinition]:
    """Each starts a run of `refresh` at once, with no backfill."""

    @dg.op(description=_DESCRIPTIONS["update"])
    def bring_the_lake_up_to_date(context: dg.OpExecutionContext) -> None:
        with _locked(context, settings) as lake:
            _refresh(context, lake, Options())

    @dg.op(description=_DESCRIPTIONS["answer"])
    def answer_waiting_changes(context: dg.OpExecutionContext, config: Answer) -> None:
        with _locked(context, settings) as lake:
            day = effective_day(config.effective)
            _refresh(context, lake, Options(accept=day is None, effective=day))

    @dg.op(description=_DESCRIPTIONS["withdraw"])
    def withdraw_a_file(context: dg.OpExecutionContext, config: Withdrawal) -> None:
        with _locked(context, settings) as lake:
            withdraw(lake, load_project(lake), config.file, config.undo)
            _refresh(context, lake, Options(offline=True))

    return [
        _job("update", bring_the_lake_up_to_date, settings),
        _job("answer", answer_waiting_changes, settings),
        _job("withdraw", withdraw_a_file, settings),
    ]


def upkeep_job(settings: Settings) -> dg.JobDefinition:
    @dg.op(retry_policy=RETRY_POLICY, description=_DESCRIPTIONS["upkeep"])
    def optimize_and_vacuum(context: dg.OpExecutionContext) -> None:
        with _locked(context, settings) as lake:
            context.log.info("\n".join(weekly_upkeep(lake)))
            republish(lake)
            prune_runs(context.instance)

    return _job("upkeep", optimize_and_vacuum, settings)


def _job(name: str, op: dg.OpDefinition, settings: Settings) -> dg.JobDefinition:
    # The op stores nothing. The Spark IO manager would take the lake's lock before it.
    resources = {"io_manager": dg.InMemoryIOManager()}

    @dg.job(name=name, description=_DESCRIPTIONS[name], resource_defs=resources, run_tags=_time_limit(settings))
    def job() -> None:
        op()

    return job


def _time_limit(settings: Settings) -> dict[str, str]:
    return {"dagster/max_runtime": str(settings.run_timeout_seconds)}


@contextmanager
def _locked(context: dg.OpExecutionContext, settings: Settings) -> Iterator[Lake]:
    """Not the resource `lake`, whose configuration would only crowd these jobs' launchpads."""
    with failing_cleanly(), Lake(settings, context.log.info).lock() as lake:
        yield lake


def _refresh(context: dg.OpExecutionContext, lake: Lake, options: Options) -> None:
    before = lake.load(Served).warehouse
    plan = bring_up_to_date(lake, load_project(lake), options, context.instance)
    context.log.info("\n".join([*what_changed(lake, plan, before), "The lake is up to date."]))
