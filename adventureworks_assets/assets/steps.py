"""What every step does alike: report its checks, and fail in a useful way."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from adventureworks_assets.build.plan import Plan
from adventureworks_assets.errors import LakehouseError, Refusal, describe, redact
from adventureworks_assets.lake.records import Failure
from adventureworks_assets.quality.checks import Check, ChecksFailed

RETRY_POLICY = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
# `can_subset` lets the UI run an asset's checks without the asset.
SHARED: dict[str, Any] = {
    "backfill_policy": dg.BackfillPolicy.single_run(),
    "retry_policy": RETRY_POLICY,
    "can_subset": True,
}
_NEEDS_A_PERSON = "needs_a_person"


def without_beta_notices() -> warnings.catch_warnings:
    """Single-run backfills and data versions are beta in Dagster; the pinned version has them."""
    return warnings.catch_warnings(action="ignore", category=dg.BetaWarning)


def asset_key(key: str) -> dg.AssetKey:
    return dg.AssetKey.from_user_string(key)


def op_name(key: str) -> str:
    return key.replace("/", "__")


def data_version(version: str) -> dg.DataVersion:
    with without_beta_notices():
        return dg.DataVersion(version)


def check_specs(key: str, checks: Mapping[str, str], warning: Collection[str] = ()) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset_key(key), description=text, blocking=name not in warning)
        for name, text in checks.items()
    ]


def _fields(key: str, check: Check) -> dict[str, Any]:
    return {
        "asset_key": asset_key(key),
        "check_name": check.name,
        "passed": check.passed,
        "severity": dg.AssetCheckSeverity.ERROR if check.blocks else dg.AssetCheckSeverity.WARN,
        "description": check.message or None,
        "metadata": check.compared,
    }


def evaluation(key: str, check: Check) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(**_fields(key, check), blocking=check.blocks)


def results(context: dg.AssetExecutionContext, key: str, checks: Iterable[Check]) -> Iterator[dg.AssetCheckResult]:
    selected = {check.name for check in context.selected_asset_check_keys}
    return (dg.AssetCheckResult(**_fields(key, check)) for check in checks if check.name in selected)


@contextmanager
def failing_cleanly(plan: Plan | None = None) -> Iterator[None]:
    """Bad data is not tried again; anything else may pass."""
    try:
        yield
    except dg.Failure:
        raise
    except Exception as error:
        if plan and isinstance(error, ChecksFailed):
            plan.blamed |= error.deliveries
        refused = isinstance(error, Refusal)
        failure = dg.Failure(describe(error), {_NEEDS_A_PERSON: refused}, allow_retries=not refused)
        raise failure from (None if isinstance(error, LakehouseError) else error)


def reporting(context: dg.AssetExecutionContext, plan: Plan, key: str, events: Iterator[Any]) -> Iterator[Any]:
    """A step's events. Where a check stops it, that check's result comes before the failure."""
    with failing_cleanly(plan):
        try:
            for event in events:
                yield from results(context, key, [event]) if isinstance(event, Check) else [event]
        except ChecksFailed as failed:
            yield from results(context, key, failed.checks)
            raise


def failures_in(events: Iterable[dg.DagsterEvent]) -> dict[str, Failure]:
    """Why steps failed, by asset key."""
    failures = {}
    for event in events:
        data = event.step_failure_data
        error, told = data.error, data.user_failure_data
        while error and error.cause and error.cls_name != "Failure":
            error = error.cause
        message = re.sub(r"^[\w.]*(Failure|CheckFailedError): ", "", error.message.strip()) if error else "unknown"
        flag = told.metadata.get(_NEEDS_A_PERSON) if told else None
        refused = bool(flag and flag.value) or bool(error and error.cls_name == "DagsterAssetCheckFailedError")
        key = str(event.step_key).replace("__", "/", 1)
        message = message if flag or (error and error.cls_name == "Failure") else f"{key}: {redact(message)}"
        failures[key] = Failure(message=message, at=datetime.now(UTC), needs_a_person=refused)
    return failures


def causes_of(events: Iterable[dg.DagsterEvent]) -> str:
    """Each cause once."""
    return "\n".join(dict.fromkeys(failure.message for failure in failures_in(events).values()))
