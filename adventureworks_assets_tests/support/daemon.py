"""What Dagster's daemon and the UI's buttons do, a tick or a run at a time and in this process."""

from datetime import UTC, datetime

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run

from adventureworks_assets.definitions import build_definitions
from adventureworks_assets.partitions import range_tags

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Daemon:
    def __init__(self, project, instance):
        self.project, self.instance, self.cursor = project, instance, None
        self._loaded = None, None
        project.settings["settle_seconds"] = 0

    @property
    def definitions(self):
        """Loaded again when a setting changes."""
        if self._loaded[0] != self.project.variables:
            with self.project.active():
                self._loaded = self.project.variables, build_definitions()
        return self._loaded[1]

    def tick(self):
        """The run that the sensor requests, or why it requests none."""
        context = dg.build_sensor_context(self.instance, cursor=self.cursor, definitions=self.definitions)
        result = self.definitions.resolve_sensor_def("new_files").evaluate_tick(context)
        self.cursor = result.cursor
        assert len(result.run_requests) <= 1
        return result.run_requests[0] if result.run_requests else result.skip_message

    def scheduled(self, day):
        moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
        context = dg.build_schedule_context(self.instance, moment, repository_def=self.definitions.get_repository_def())
        result = self.definitions.resolve_schedule_def("daily_refresh").evaluate_tick(context)
        return result.run_requests[0] if result.run_requests else result.skip_message

    def execute(self, request):
        assert isinstance(request, dg.RunRequest), request
        return self.launch("refresh", request.run_config, asset_selection=request.asset_selection, tags=request.tags)

    def launch(self, job, config=None, **options):
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(QUIET | (config or {}), self.instance, raise_on_error=False, **options)

    def materialize(self, keys, years, **config):
        """With no keys, everything."""
        selection = [dg.AssetKey.from_user_string(key) for key in keys] or None
        config = {"resources": {"lake": {"config": config}}}
        return self.launch("refresh", config, asset_selection=selection, tags=range_tags(years, None))

    def execute_checks(self, *assets):
        """Each check that ran, by asset and name. Dagster has no public call for a run of checks alone."""
        keys = self.definitions.resolve_asset_graph().asset_check_keys
        keys = frozenset(key for key in keys if not assets or key.asset_key.to_user_string() in assets)
        job = self.definitions.resolve_job_def("refresh").get_subset(asset_selection=set(), asset_check_selection=keys)
        run = self.instance.create_run_for_job(job, run_config=QUIET)._replace(asset_check_selection=keys)
        result = execute_run(InMemoryJob(job), run, self.instance)
        assert not result.get_asset_materialization_events()
        return {
            (each.asset_key.to_user_string(), each.check_name): each for each in result.get_asset_check_evaluations()
        }

    def metadata(self, key, year=None):
        """Of the latest materialization."""
        wanted = dg.AssetRecordsFilter(dg.AssetKey.from_user_string(key), asset_partitions=year and [str(year)])
        [record] = self.instance.fetch_materializations(wanted, 1).records
        return {name: value.value for name, value in record.asset_materialization.metadata.items()}

    def red(self):
        """The assets that their latest run was to materialize, and did not."""
        entries = [record.asset_entry for record in self.instance.get_asset_records()]
        return {
            entry.asset_key.to_user_string()
            for entry in entries
            if entry.last_run_id != (entry.last_materialization and entry.last_materialization.run_id)
        }

    def everything_stored(self):
        """All runs, events and log lines, as text."""
        runs = self.instance.get_runs()
        events = [event for run_id in ["", *(run.run_id for run in runs)] for event in self.instance.all_logs(run_id)]
        return "\n".join(map(dg.serialize_value, [*runs, *events]))
