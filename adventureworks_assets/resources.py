"""The lake and the run's plan as Dagster resources."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

import dagster as dg
from pydantic import Field

from adventureworks_assets.assets.keys import key_text
from adventureworks_assets.assets.steps import failing_cleanly
from adventureworks_assets.automation.failures import failures_in
from adventureworks_assets.automation.sqlite_storage import step_failures
from adventureworks_assets.build.outcome import note_end, note_start, noting_failure
from adventureworks_assets.build.plan import Options, Plan
from adventureworks_assets.build.planning import plan_run
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.partitions import years_of
from adventureworks_assets.project import Project
from adventureworks_assets.settings import Settings


class ConfiguredLake(Lake):
    """With what the run's configuration, which is documented under the resource `lake`, asks of the plan."""

    def __init__(self, settings: Settings, report: Callable[[str], None], dry_run: bool, options: Options) -> None:
        super().__init__(settings, report, dry_run)
        self.options = options


class LakeResource(dg.ConfigurableResource):
    """The lake, locked for the length of a run, so that runs which overlap follow one another."""

    accept: bool = Field(default=False, description="Accept the changes that an earlier run showed as waiting.")
    effective: str | None = Field(default=None, description="The day, as in 2026-03-01, from which new prices hold.")
    full: bool = Field(default=False, description="Rebuild from bronze, also what is current.")
    stale_only: bool = Field(default=False, description="Skip the selected tables that are current.")
    settled_only: bool = Field(default=False, description="Leave files that may still be growing for a later run.")
    # Not configuration, which Dagster stores and shows: the project's settings hold secrets.
    project: dg.ResourceDependency[Project]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Lake]:
        assert context.log and context.run
        options = Options(
            full=self.full,
            accept=self.accept,
            effective=effective_day(self.effective),
            settled_only=self.settled_only,
            rebuild=not self.stale_only,
        )
        with ConfiguredLake(self.project.settings, context.log.info, _only_checks(context.run), options).lock() as lake:
            yield lake


class PlanResource(dg.ConfigurableResource):
    """The run's one plan, made from its selection. When the run ends, the lake notes how it went."""

    lake: dg.ResourceDependency[ConfiguredLake]
    project: dg.ResourceDependency[Project]
    asset_keys: dg.ResourceDependency[frozenset]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Plan]:
        lake, run, instance = self.lake, context.run, context.instance
        assert run and instance
        # A run of checks alone plans for everything, so that they see the files that wait in the source.
        selected = frozenset(key_text(key) for key in run.asset_selection or ()) or self.asset_keys
        years = years_of(run.tags)
        options = replace(
            lake.options,
            # Selecting everything asks for a current lake; selecting less, for just that to be built.
            rebuild=lake.options.rebuild and selected != self.asset_keys,
            # A quarantine is written with its table.
            assets=selected | {key.replace("quarantine/", "silver/", 1) for key in selected},
            years=years,
        )
        with failing_cleanly(), noting_failure(lake, self.project):
            plan = plan_run(lake, self.project, options)
        note_start(lake, plan, selected, years)
        try:
            yield plan
        finally:
            note_end(lake, plan, selected, failures_in(step_failures(instance, run.run_id)))


def effective_day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Refusal(f"effective is {text!r}, which is no day. Write it as in 2026-03-01.") from None


def _only_checks(run: dg.DagsterRun) -> bool:
    return bool(run.asset_check_selection) and not run.asset_selection
