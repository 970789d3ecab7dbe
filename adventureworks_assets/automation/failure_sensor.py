"""The sensor that posts failed runs to the webhook."""

import dagster as dg

from adventureworks_assets.automation.alerts import STARTED_BY, notify
from adventureworks_assets.automation.failures import cause_outside_steps, failures_in, summary
from adventureworks_assets.settings import Settings


def failure_sensor(settings: Settings) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        default_status=dg.DefaultSensorStatus.RUNNING if settings.webhook_url else dg.DefaultSensorStatus.STOPPED,
        minimum_interval_seconds=10,
        description="Posts the cause of a failed run to the webhook, if one is set.",
    )
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        if STARTED_BY not in run.tags:
            cause = summary(failures_in(context.get_step_failure_events())) or cause_outside_steps(
                context.failure_event
            )
            notify(settings, cause, run.job_name, run.run_id)

    return failed_runs
