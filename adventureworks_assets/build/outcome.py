"""What the lake notes when a run starts and when it ends."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime

from adventureworks_assets.build.plan import Plan
from adventureworks_assets.build.selection import is_published
from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.ingest.review import token_of
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Failure, Failures, Served
from adventureworks_assets.project import Project

PLAN = "the plan"


def note_start(lake: Lake, plan: Plan, assets: Collection[str], years: Collection[int]) -> None:
    """Until the run is known to have succeeded, its assets have to be materialized again."""
    for repair in plan.repairs:
        lake.report(f"rebuilding from bronze, because {repair}")
    failures = lake.load(Failures)
    failures.unfinished, failures.years = sorted({*failures.unfinished, *assets}), sorted({*failures.years, *years})
    if assets:
        lake.save(failures)


def note_end(lake: Lake, plan: Plan, assets: Collection[str], failed: Mapping[str, Failure]) -> None:
    # The run's own failure matters more than a full disk's refusal to record it.
    with suppress(OSError, LakehouseError) if failed else nullcontext():
        # A run that chose its own assets has dealt with all that failed before.
        failures = Failures() if plan.options.assets is None and not failed else lake.load(Failures)
        others = {key: own for key, own in failures.by_asset.items() if key not in assets}
        failures.by_asset = (others if plan.options.assets is not None else {}) | dict(failed)
        if failed:
            _hold(lake, plan, failed)
        else:
            unfinished = [key for key in failures.unfinished if key not in assets]
            failures = failures.model_copy(update={"unfinished": unfinished}) if unfinished else Failures()
            _note_outputs(lake, plan)
            if plan.fingerprints and not plan.still_to_build() and is_published(lake, plan.project):
                note_published(lake)
        lake.save(failures)
        if lake.ledger.landed().deliveries:
            lake.save_ledger()
        _write_notice(lake, plan.project, failures)


@contextmanager
def noting_failure(lake: Lake, project: Project) -> Iterator[None]:
    """Of planning, which no step reports."""
    failures = lake.load(Failures)
    try:
        yield
    except Exception as error:
        failures.by_asset[PLAN] = Failure(
            message=describe(error), at=datetime.now(UTC), needs_a_person=isinstance(error, Refusal)
        )
        with suppress(OSError, LakehouseError):
            lake.save(failures)
            _write_notice(lake, project, failures)
        raise
    if failures.by_asset.pop(PLAN, None):
        lake.save(failures)


def _write_notice(lake: Lake, project: Project, failures: Failures) -> None:
    # A damaged page is left for the next good run to replace.
    intact = lake.inspector.is_sealed(lake.dashboard_path) or not lake.load(Served).warehouse
    if project.domain.dashboard and intact and not lake.dry_run:
        project.domain.dashboard.write_notice(
            lake, list(dict.fromkeys(own.message for own in failures.by_asset.values()))
        )
        lake.inspector.seal(lake.dashboard_path)


def _hold(lake: Lake, plan: Plan, failed: Mapping[str, Failure]) -> None:
    """Where a table refuses its rows and no delivery is to blame, any unpublished one may be."""
    refused = any(failure.needs_a_person for key, failure in failed.items() if not key.startswith("bronze/"))
    waits = [wait for waits in plan.waits.values() for wait in waits]
    shown = [wait for wait in waits if any(wait.message in failure.message for failure in failed.values())]
    blamed = plan.blamed | {delivery.number for wait in waits for delivery in wait.deliveries}
    lake.ledger.shown = {token_of(wait): wait.message for wait in shown} or lake.ledger.shown
    if waits:
        # The answer has to find the years that the change was shown with.
        lake.ledger.first_year = min(filter(None, [lake.ledger.first_year, lake.settings.first_year]))
    for delivery in lake.ledger.deliveries:
        if delivery.state != "published" and refused:
            delivery.state = "held" if delivery.number in blamed or not blamed else "new"


def _note_outputs(lake: Lake, plan: Plan) -> None:
    if plan.outputs:
        served = lake.load(Served)
        lake.save(served.model_copy(update={"outputs": served.outputs | plan.outputs}))


def note_published(lake: Lake) -> None:
    """Before the warehouse is swapped: after a kill, what readers may have seen has to count as published."""
    if not lake.ledger.arriving:
        for delivery in lake.ledger.standing():
            delivery.state = "published"
        lake.ledger.shown, lake.ledger.accepted, lake.ledger.suspended = {}, {}, {}
        lake.save_ledger()
