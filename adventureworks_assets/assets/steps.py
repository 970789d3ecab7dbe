"""What every step does alike: report its checks, and fail in a useful way."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg

from adventureworks_assets.assets.keys import asset_key
from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.quality.checks import Check, ChecksFailed

RETRY_POLICY = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
NEEDS_A_PERSON = "needs_a_person"


def without_beta_notices() -> warnings.catch_warnings:
    """Single-run backfills and data versions are beta in Dagster; the pinned version has them."""
    return warnings.catch_warnings(action="ignore", category=dg.BetaWarning)


def op_options(key: str, description: str | None) -> dict[str, Any]:
    """What every `dg.multi_asset` here is given."""
    return {
        "name": key.replace("/", "__"),
        "description": description,
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "retry_policy": RETRY_POLICY,
        # Lets the UI run an asset's checks without the asset.
        "can_subset": True,
    }


def key_of_op(name: str) -> str:
    return name.replace("__", "/", 1)


def data_version(version: str) -> dg.DataVersion:
    with without_beta_notices():
        return dg.DataVersion(version)


def check_specs(key: str, checks: Mapping[str, str], warning: Collection[str] = ()) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset_key(key), description=text, blocking=name not in warning)
        for name, text in checks.items()
    ]


def refused_files(lake: Lake, plan: Plan, table: Table) -> Check | None:
    """The failed check `schema`, if the source holds a file of this table that cannot be read."""
    if not (table.from_files and plan.scan.troubles(table.name)):
        return None
    error = plan.scan.error(lake.ledger)
    if not isinstance(error, Refusal):
        # The source was tried, with its own retries, before this step.
        raise dg.Failure(str(error), allow_retries=False)
    return Check.of("schema", [str(error)]).comparing(files_refused=len(plan.scan.problems))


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


def _results(context: dg.AssetExecutionContext, key: str, checks: Iterable[Check]) -> Iterator[dg.AssetCheckResult]:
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
        failure = dg.Failure(describe(error), {NEEDS_A_PERSON: refused}, allow_retries=not refused)
        raise failure from (None if isinstance(error, LakehouseError) else error)


def reporting(context: dg.AssetExecutionContext, plan: Plan, key: str, events: Iterator[Any]) -> Iterator[Any]:
    """A step's events. Where a check stops it, that check's result comes before the failure."""
    with failing_cleanly(plan):
        try:
            for event in events:
                if isinstance(event, Check):
                    yield from _results(context, key, [event])
                else:
                    yield event
        except ChecksFailed as failed:
            yield from _results(context, key, failed.checks)
            raise
