"""What Dagster's daemon does, a tick at a time and in this process."""

from datetime import UTC, datetime

import dagster as dg

from adventureworks_assets.definitions import build_definitions


class Daemon:
    def __init__(self, project, instance):
        self.project, self.instance, self.cursor = project, instance, None
        project.settings["settle_seconds"] = 0

    @property
    def definitions(self):
        with self.project.active():
            return build_definitions()

    def tick(self):
        """The run that the sensor requests, or why it requests none."""
        definitions = self.definitions
        context = dg.build_sensor_context(self.instance, cursor=self.cursor, definitions=definitions)
        result = definitions.resolve_sensor_def("new_files").evaluate_tick(context)
        self.cursor = result.cursor
        assert len(result.run_requests) <= 1
        return result.run_requests[0] if result.run_requests else result.skip_message

    def scheduled(self, day):
        definitions = self.definitions
        moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
        context = dg.build_schedule_context(self.instance, moment, repository_def=definitions.get_repository_def())
        result = definitions.resolve_schedule_def("daily_refresh").evaluate_tick(context)
        return result.run_requests[0] if result.run_requests else result.skip_message

    def execute(self, request):
        return self.definitions.resolve_job_def("refresh").execute_in_process(
            request.run_config,
            self.instance,
            asset_selection=request.asset_selection,
            tags=request.tags,
            raise_on_error=False,
        )
