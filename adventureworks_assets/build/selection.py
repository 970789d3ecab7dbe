"""Which assets a run has to select, and for which years."""

from collections.abc import Iterable
from posixpath import basename

from adventureworks_assets.assets.keys import key_text
from adventureworks_assets.build.fingerprints import (
    DASHBOARD,
    WAREHOUSE,
    output_fingerprints,
    partition_of,
    stored_fingerprints,
    stored_keys,
    warehouse_fingerprint,
)
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.digest import digest
from adventureworks_assets.ingest.land import consumable
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import REST, Failures, Served
from adventureworks_assets.project import Project
from adventureworks_assets.settings import is_url


def is_published(lake: Lake, project: Project) -> bool:
    """Whether the warehouse is there, intact, and shows the tables as they are now."""
    served = lake.load(Served)
    shown = served.warehouse and not served.unconfirmed and served.warehouse.fingerprint
    if shown != warehouse_fingerprint(lake, project) or not lake.inspector.is_sealed(lake.warehouse_path):
        return False
    return not (is_url(lake.settings.lake) and lake.inspector.not_mirrored(lake.publication().files))


def is_served(lake: Lake, key: str, fingerprint: str) -> bool:
    is_there = key != DASHBOARD or lake.inspector.is_sealed(lake.dashboard_path)
    return lake.load(Served).outputs.get(key) == fingerprint and is_there


def select_troubled(lake: Lake, plan: Plan) -> None:
    """Only the bronze assets whose files cannot be read, so that only they fail."""
    for table in plan.project.from_files:
        if plan.scan.troubles(table.name):
            _select_bronze(lake, plan, table.name, lake.ledger.counting(table.name))


def select_assets(lake: Lake, plan: Plan) -> None:
    """Left to choose, a run with a waiting change goes no further than the table that waits."""
    ledger, project = lake.ledger, plan.project
    taken = consumable(ledger, plan.scan).values() if lake.settings.consume else ()
    for name in plan.scan.tables | {delivery.table for deliveries in taken for delivery in deliveries}:
        _select_bronze(lake, plan, name, [])
    for delivery in ledger.deliveries:
        if delivery.number in ledger.arriving:
            _select_bronze(lake, plan, delivery.table, [delivery])
    stops = bool(plan.waits) and plan.options.assets is None
    for table in project.tables:
        work = plan.work.get(table.key)
        if table.name in plan.waits or (work and not stops):
            years = set(work.fingerprints if work else ())
            for key in (*stored_keys(table)[:-1], key_text(project.asset_key(table.name))):
                _select(plan, key, years)
            # Bronze's new years are materialized too, empty as they may be.
            if table.from_files and (new_years := years - stored_fingerprints(lake, table.key).keys() - {REST}):
                _select(plan, f"bronze/{table.name}", new_years)
    if not stops:
        _select_plain_assets(lake, plan)
        _select_serving(lake, plan)


def _select(plan: Plan, key: str, years: Iterable[int] = ()) -> None:
    plan.assets.setdefault(key, set()).update(years)


def _select_bronze(lake: Lake, plan: Plan, name: str, deliveries: list[Delivery]) -> None:
    years = {year for delivery in deliveries for year in delivery.reading.years}
    _select(plan, f"bronze/{name}", (partition_of(plan.project[name], year, lake.settings.years) for year in years))


def _select_plain_assets(lake: Lake, plan: Plan) -> None:
    """The user's checks, and assets that store nothing, run when their code or their inputs have changed."""
    project, made_from = plan.project, lake.load(Served).outputs
    for asset in project.plain_assets:
        unstored = [key for key in asset.keys if key.path[-1] not in project]
        checked = [] if asset.keys else [spec.asset_key for spec in asset.check_specs]
        keys = {key_text(key) for key in unstored + checked}
        inputs = [plan.fingerprints.get(key.path[-1], plan.fingerprints) for key in sorted(asset.dependency_keys)]
        name, fingerprint = f"asset {asset.op.name}", digest(project.code_version(asset), inputs)
        if not keys or made_from.get(name) == fingerprint:
            continue
        if all(map(plan.options.selects, keys)):
            plan.outputs[name] = fingerprint
            for key in keys:
                _select(plan, key)
        elif any(spec.blocking for spec in asset.check_specs):
            # Until it has passed, the warehouse waits.
            plan.left |= {key: plan.left.get(key, set()) for key in keys}


def _select_serving(lake: Lake, plan: Plan) -> None:
    served, failures = lake.load(Served), lake.load(Failures)
    outputs = output_fingerprints(plan.project, served.warehouse)
    for key in failures.unfinished:
        if basename(key) in plan.project or key in (WAREHOUSE, *outputs):
            _select(plan, key, set(failures.years).intersection(lake.settings.years))
    if outdated := bool(plan.work or plan.outputs) or not is_published(lake, plan.project):
        _select(plan, WAREHOUSE)
    for key, fingerprint in outputs.items():
        if outdated or not is_served(lake, key, fingerprint):
            _select(plan, key)
    if served.warehouse and not served.unconfirmed:
        sealed = [
            path
            for path in (lake.warehouse_path, lake.dashboard_path)
            if path.name in lake.inspector.verified.checksums
        ]
        plan.repairs += [
            f"{path.name} is missing or has changed" for path in sealed if not lake.inspector.is_sealed(path)
        ]
