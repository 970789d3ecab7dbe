"""Reading from a run's events why it failed."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from adventureworks_assets.assets.steps import NEEDS_A_PERSON, key_of_op
from adventureworks_assets.errors import redact
from adventureworks_assets.lake.records import Failure

_FAILED_CHECK = "DagsterAssetCheckFailedError"


def failures_in(events: Iterable[dg.DagsterEvent]) -> dict[str, Failure]:
    """Why steps failed, by asset key."""
    failures = {}
    for event in (event for event in events if event.is_step_failure):
        data: Any = event.event_specific_data
        key = key_of_op(str(event.step_key))
        kind, message = _root_cause(data.error)
        flag = data.user_failure_data and data.user_failure_data.metadata.get(NEEDS_A_PERSON)
        failures[key] = Failure(
            # A `dg.Failure` is written for a reader; any other error needs its place.
            message=message if kind == "Failure" else f"{key}: {message}",
            at=datetime.now(UTC),
            needs_a_person=kind == _FAILED_CHECK or bool(flag and flag.value),
        )
    return failures


def summary(failures: dict[str, Failure]) -> str:
    """Each cause once."""
    return "\n".join(dict.fromkeys(failure.message for failure in failures.values()))


def cause_outside_steps(run_failure: dg.DagsterEvent) -> str:
    """Such as a plan that could not be made, or a run that passed its time limit."""
    data: Any = run_failure.event_specific_data
    return _root_cause(data.error)[1] if data.error else run_failure.message or "unknown"


def _root_cause(error: Any) -> tuple[str, str]:
    """The class and message of the error that Dagster has wrapped in its own."""
    if error is None:
        return "", "unknown"
    while error.cause and error.cls_name != "Failure":
        error = error.cause
    message = error.message.strip()
    if error.cls_name == "Failure":
        return error.cls_name, message.partition(": ")[2]
    return error.cls_name, redact(message.partition(": ")[2] if error.cls_name == _FAILED_CHECK else message)
