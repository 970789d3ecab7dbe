"""Telling a webhook why a run failed."""

import dagster as dg
import requests

from adventureworks_assets.errors import Unavailable, redact
from adventureworks_assets.orchestration.steps import causes_of
from adventureworks_assets.settings import Settings


def failure_sensor(settings: Settings) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        default_status=dg.DefaultSensorStatus.RUNNING if settings.webhook_url else dg.DefaultSensorStatus.STOPPED,
        minimum_interval_seconds=10,
        description="Posts the cause of a failed run to the webhook, if one is set.",
    )
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        if settings.webhook_url is None:
            return
        run = context.dagster_run
        cause = redact(causes_of(context.get_step_failure_events()) or context.failure_event.message or "unknown")
        # Chat services read `text` as markup, in which these three characters can mention people.
        text = cause.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        body = {"text": f"Run {run.run_id} failed: {text}", "run_id": run.run_id, "job": run.job_name, "cause": cause}
        try:
            requests.post(settings.webhook_url.get_secret_value(), json=body, timeout=10).raise_for_status()
        except requests.RequestException as error:
            # A webhook's URL is its secret, and the library's message would repeat it.
            failure = Unavailable(f"The webhook did not take the message ({type(error).__name__}).")
        else:
            return
        raise failure

    return failed_runs
