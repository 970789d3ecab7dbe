"""The lake and the run's plan as Dagster resources."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import dagster as dg
from pydantic import Field

from adventureworks_assets.assets.steps import failures_in
from adventureworks_assets.build.outcome import note_end, note_start, noting_failure
from adventureworks_assets.build.plan import Options, Plan
from adventureworks_assets.build.planning import plan_run
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.partitions import years_of
from adventureworks_assets.project import Project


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
        with Lake(self.project.settings, context.log.info, dry_run=_only_checks(context.run)).lock() as lake:
            yield lake


class PlanResource(dg.ConfigurableResource):
    """The run's one plan, made from its selection. When the run ends, the lake notes how it went."""

    lake: dg.ResourceDependency[Lake]
    project: dg.ResourceDependency[Project]
    asset_keys: dg.ResourceDependency[frozenset]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Plan]:
        run, instance = context.run, context.instance
        assert run and instance
        chosen = frozenset(key.to_user_string() for key in run.asset_selection or ())
        selected = self.asset_keys if _only_checks(run) else chosen or self.asset_keys
        config = run.run_config.get("resources", {}).get("lake", {}).get("config", {})  # type: ignore[attr-defined]
        options = Options(
            full=config.get("full", False),
            accept=config.get("accept", False),
            effective=date.fromisoformat(config["effective"]) if config.get("effective") else None,
            settled_only=config.get("settled_only", False),
            # Selecting everything asks for a current lake; selecting less, for just that to be built.
            rebuild=selected != self.asset_keys and not config.get("stale_only"),
            assets=selected | {key.replace("quarantine/", "silver/", 1) for key in selected},
            years=years_of(run.tags),
        )
        with noting_failure(self.lake, self.project):
            plan = plan_run(self.lake, self.project, options)
        note_start(self.lake, plan, selected, years_of(run.tags))
        try:
            yield plan
        finally:
            records = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE).records
            events = filter(None, (record.event_log_entry.dagster_event for record in records))
            note_end(self.lake, plan, selected, failures_in(events))


def _only_checks(run: dg.DagsterRun) -> bool:
    return bool(run.asset_check_selection) and not run.asset_selection
