"""Telling a webhook why something failed."""

from adventureworks_assets.errors import Unavailable, redact
from adventureworks_assets.settings import Settings

STARTED_BY = "adventureworks/started_by"
"""The tag of a run whose failure is posted for the command or the job that started it."""
STARTED_BY_COMMAND, STARTED_BY_JOB = {STARTED_BY: "command"}, {STARTED_BY: "job"}


def notify(settings: Settings, cause: str, job: str, run_id: str | None) -> None:
    """Post to the webhook, if one is set. Raises `Unavailable` if it does not take the message."""
    if settings.webhook_url is None:
        return
    import requests

    cause = redact(cause)
    text = f"{f'Run {run_id}' if run_id else job} failed: {cause}"
    # Chat services read `text` as markup, in which these three characters can mention people.
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"text": text, "run_id": run_id, "job": job, "cause": cause}
    try:
        requests.post(settings.webhook_url.get_secret_value(), json=body, timeout=10).raise_for_status()
    except requests.RequestException as error:
        # A webhook's URL is its secret, and the library's message would repeat it.
        failure = Unavailable(f"The webhook did not take the message ({type(error).__name__}).")
    else:
        return
    raise failure
