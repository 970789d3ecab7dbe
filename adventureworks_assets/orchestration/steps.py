"""What every step does alike: report checks as asset checks, and fail in a useful way."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.quality.checks import Check, ChecksFailed

Outcome = tuple[list[Any], list[Check]]
RETRY_POLICY = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
SHARED: dict[str, Any] = {"backfill_policy": dg.BackfillPolicy.single_run(), "retry_policy": RETRY_POLICY}


def without_beta_notices() -> warnings.catch_warnings:
    """Single-run backfills and data versions are beta in Dagster; the pinned version has them."""
    return warnings.catch_warnings(action="ignore", category=dg.BetaWarning)


def asset_key(key: str) -> dg.AssetKey:
    return dg.AssetKey.from_user_string(key)


def check_specs(key: str, checks: dict[str, str]) -> list[dg.AssetCheckSpec]:
    # Not `blocking`: that acts after an asset is stored, and these checks act before.
    return [dg.AssetCheckSpec(name, asset=asset_key(key), description=text) for name, text in checks.items()]


def requested_years(context: dg.AssetExecutionContext) -> list[int]:
    return [int(key) for key in context.partition_keys] if context.assets_def.partitions_def else []


@contextmanager
def failing_cleanly(run: Run, key: str | None) -> Iterator[None]:
    """Note a failure for `status`. Bad data is not tried again; anything else may pass."""
    try:
        yield
    except Exception as error:
        if key:
            run.lake.note_failure(key, error)
        failure = dg.Failure(describe(error), allow_retries=not isinstance(error, Refusal))
        raise failure from (None if isinstance(error, LakehouseError) else error)


def causes_of(events: Iterable[dg.DagsterEvent]) -> str:
    """Why steps failed, each cause once."""
    causes = []
    for event in events:
        error = event.step_failure_data.error
        while error and error.cause and error.cls_name != "Failure":
            error = error.cause
        causes += [error.message.strip().removeprefix(f"{dg.Failure.__module__}.Failure: ")] if error else []
    return "\n".join(dict.fromkeys(causes))


def step(context: dg.AssetExecutionContext, run: Run, key: str, work: Callable[[], Outcome]) -> Iterator[Any]:
    """`work` gives the step's outputs and checks."""
    run.run_id = context.run.run_id
    with failing_cleanly(run, key):
        try:
            with without_beta_notices():
                outputs, checks = work()
        except ChecksFailed as failed:
            yield from _results(context, key, failed.checks)
            raise
    yield from outputs
    yield from _results(context, key, checks)
    run.lake.clear_failures(lambda asset: asset == key)
    run.progress(key, checks)


def _results(context: dg.AssetExecutionContext, key: str, checks: Iterable[Check]) -> Iterator[dg.AssetCheckResult]:
    for check in checks:
        if dg.AssetCheckKey(asset_key(key), check.name) in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                asset_key=asset_key(key),
                check_name=check.name,
                passed=check.passed,
                severity=dg.AssetCheckSeverity.ERROR if check.blocks else dg.AssetCheckSeverity.WARN,
                description=check.message or None,
            )
