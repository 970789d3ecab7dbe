"""Making a run's one plan: scan the source, review what would change, and find what is stale or damaged."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.fingerprints import (
    DASHBOARD,
    WAREHOUSE,
    Fingerprints,
    fingerprints,
    output_fingerprints,
    partition_of,
    stored_fingerprints,
    stored_keys,
    warehouse_fingerprint,
)
from adventureworks_assets.build.plan import Options, Plan, Work
from adventureworks_assets.configuration import matches
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import LakehouseError, Unavailable
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.land import consumable, turn_away
from adventureworks_assets.ingest.review import Review
from adventureworks_assets.ingest.scan import Scan, Scanner
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.records import REST, Failures, Served
from adventureworks_assets.project import Project
from adventureworks_assets.settings import Settings, is_url
from adventureworks_assets.sources.base import Entry
from adventureworks_assets.sources.reading.reader import extra_rule

_LARGEST_APPEND = 0.1
"""Of a table's rows. Replacing years is cheaper for more than that."""


def is_settling(entry: Entry, settings: Settings) -> bool:
    # A time far in the future is another machine's wrong clock, not a write in progress.
    return abs(time.time() - entry.changed_at) < settings.settle_seconds


def plan_run(lake: Lake, project: Project, options: Options) -> Plan:
    """With the lake's lock. Whatever is wrong with the source is in the plan, for its bronze asset to report."""
    if options.full:
        lake.ledger.restored.clear()
    plan = Plan(project, options, _scan(lake, project, options), Delivered(lake, project, lake.ledger))
    unselected = {table.name for table in project.from_files if not options.selects(f"bronze/{table.name}")}
    troubled = {table.name for table in project.from_files if plan.scan.troubles(table.name)}
    # Left to choose, a run loads nothing beside a file that it cannot read.
    turn_away(
        lake.ledger,
        {t.name for t in project.from_files} if troubled and options.assets is None else unselected | troubled,
    )
    if not troubled or options.assets is not None:
        review = Review(lake, project, plan.delivered, options.accept, options.effective)
        for table in project.from_files:
            if options.selects(table.key) and table.name not in troubled and (waits := review.waits(table)):
                plan.waits[table.name] = waits
    if lake.ledger.landed().deliveries:
        lake.save_ledger()
    return _Planner(lake, plan).finish()


def load_project(lake: Lake) -> Project:
    """With one table per file, the tables depend on what the lake and the source hold now."""
    configuration, delivered = lake.settings.configuration, []
    # A lost ledger or an unreachable source must not take the definitions down; runs and the sensor report it.
    with suppress(LakehouseError):
        delivered += [delivery.table for delivery in lake.ledger.deliveries]
        if any(rule.one_per_file for rule in configuration.extra.values()):
            names = (name for name in Inbox(lake).entries if not matches(name, configuration.ignore))
            delivered += [rule[0] for name in names if (rule := extra_rule(name, configuration))]
    return Project(lake.settings, delivered)


def preview(lake: Lake, project: Project, inbox: Inbox | None = None) -> Plan:
    """What a run would select now, found without the lock. Without an inbox, no file is looked at."""
    scan = Scan()
    if inbox:
        growing = {entry.name for entry in inbox.entries.values() if is_settling(entry, lake.settings)}
        with TemporaryDirectory() as scratch:
            scan = Scanner(lake, project, Path(scratch)).scan(inbox, growing)
    if scan.problems and isinstance(error := scan.error(lake.ledger), Unavailable):
        raise error
    if scan.problems:
        turn_away(lake.ledger, {table.name for table in project.from_files})
    return _Planner(lake, Plan(project, Options(), scan, Delivered(lake, project, lake.ledger))).finish()


def _scan(lake: Lake, project: Project, options: Options) -> Scan:
    lands = options.assets is None or any(key.startswith("bronze/") for key in options.assets)
    inbox, growing = None, set()
    try:
        if lands and not options.offline:
            inbox = Inbox(lake, has_lock=not lake.dry_run)
            growing = {e.name for e in inbox.entries.values() if options.settled_only and is_settling(e, lake.settings)}
    except LakehouseError as error:
        if not (isinstance(error, Unavailable) and options.full and lake.ledger.deliveries):
            return Scan(problems={"": (None, error)})
        lake.report(f"{error} Rebuilding from bronze alone.")
        inbox = None
    return Scanner(lake, project).scan(inbox, growing, options.full)


class _Planner:
    def __init__(self, lake: Lake, plan: Plan) -> None:
        self._lake, self._plan, self._project, self._ledger = lake, plan, plan.project, lake.ledger
        self._stored = {table.name: stored_fingerprints(lake, table.key) for table in plan.project.tables}
        self._rows: dict[str, Counter[int]] = {}

    def finish(self) -> Plan:
        plan, ideal = self._plan, dict[str, Fingerprints]()
        troubled = [table for table in self._project.from_files if plan.scan.troubles(table.name)]
        if troubled and plan.options.assets is None:
            plan.assets = {f"bronze/{table.name}": self._years_with_files(table) for table in troubled}
            return plan
        self._plan_bronze()
        for table in self._project.tables:
            if table.from_files and table in troubled:
                plan.fingerprints[table.name] = ideal[table.name] = self._stored[table.name]
                continue
            ideal[table.name] = fingerprints(self._project, self._ledger, table, ideal)
            self._plan_table(table, ideal)
        if plan.waits and plan.options.assets is None:
            waiting = {key for name in plan.waits for key in stored_keys(self._project[name])}
            plan.assets = {key: years for key, years in plan.assets.items() if key.startswith("bronze/")}
            plan.assets |= {
                key: set(plan.work[key].fingerprints) if key in plan.work else set() for key in sorted(waiting)
            }
        else:
            self._plan_outputs()
        return plan

    def _years_with_files(self, table: Table) -> set[int]:
        years = {year for delivery in self._ledger.counting(table.name) for year in delivery.reading.years}
        return {partition_of(table, year, self._lake.settings.years) for year in years}

    def _plan_bronze(self) -> None:
        plan, ledger, years = self._plan, self._ledger, self._lake.settings.years
        taken = consumable(ledger, plan.scan).values() if self._lake.settings.consume else ()
        for name in plan.scan.tables | {delivery.table for deliveries in taken for delivery in deliveries}:
            plan.assets[f"bronze/{name}"] = set()
        for delivery in (d for d in ledger.deliveries if d.number in ledger.arriving):
            parts = {partition_of(self._project[delivery.table], year, years) for year in delivery.reading.years}
            plan.assets.setdefault(f"bronze/{delivery.table}", set()).update(parts)

    def _plan_table(self, table: Table, ideal: dict[str, Fingerprints]) -> None:
        plan, options, stored = self._plan, self._plan.options, self._stored[table.name]
        as_planned = all(plan.fingerprints[name] == ideal[name] for name in self._project.upstream(table))
        wanted = (
            ideal[table.name] if as_planned else fingerprints(self._project, self._ledger, table, plan.fingerprints)
        )
        damaged = self._damaged(table, wanted)
        stale = {
            part for part in wanted if options.full or options.rebuild or stored.get(part) != wanted[part]
        } | damaged
        selected = options.selects(self._project.asset_key(table.name).to_user_string())
        chosen = {p for p in stale if selected and (options.years is None or p in (REST, *options.years))}
        plan.fingerprints[table.name] = {p: own for p in wanted if (own := (wanted if p in chosen else stored).get(p))}
        left = {p for p, own in ideal[table.name].items() if plan.fingerprints[table.name].get(p) != own}
        plan.left |= {table.key: left | (damaged - chosen)} if left or damaged - chosen else {}
        self._rows[table.name] = self._expected_rows(table)
        if chosen:
            appends = chosen == stale and not (damaged or options.full or options.rebuild) and self._can_append(table)
            plan.work[table.key] = Work({part: wanted[part] for part in chosen}, appends, self._batches(table, chosen))
            plan.assets |= dict.fromkeys(
                [*stored_keys(table)[:-1], self._project.asset_key(table.name).to_user_string()], chosen
            )
            if table.from_files and chosen - stored.keys() - {REST}:
                # Bronze's new years are materialized too, empty as they may be.
                plan.assets.setdefault(f"bronze/{table.name}", set()).update(chosen - stored.keys())

    def _damaged(self, table: Table, wanted: Fingerprints) -> set[int]:
        """The partitions to build again whatever their fingerprints."""
        lake, damaged = self._lake, set[int]()
        for key in stored_keys(table):
            snapshot = lake.tables.get(key)
            found = lake.inspector.damage_in(snapshot) if snapshot else {}
            if key in lake.tables.unreadable:
                found = dict.fromkeys(wanted, f"the Delta log of {key} is damaged")
            elif snapshot is None and lake.store.files(key):
                found = dict.fromkeys(wanted, f"the Delta log of {key} is missing")
            self._plan.repairs += dict.fromkeys(found.values())
            self._plan.damaged |= {key} if found else set()
            damaged |= (
                {partition_of(table, year, lake.settings.years) for year in found}
                if key == table.key
                else {REST}
                if found
                else set()
            )
        # Quarantine is written whole, with any part of its table.
        own = {REST: digest(wanted)}
        if (
            table.from_files
            and self._stored[table.name] == wanted
            and stored_fingerprints(lake, stored_keys(table)[0]) != own
        ):
            damaged.add(REST)
        return damaged

    def _expected_rows(self, table: Table) -> Counter[int]:
        if table.from_files:
            return sum((Counter(d.reading.years) for d in self._ledger.counting(table.name)), Counter())
        return sum(
            (self._rows.get(name, Counter()) for name in table.inputs if self._project[name].year_column), Counter()
        )

    def _batches(self, table: Table, chosen: set[int]) -> tuple[frozenset[int], ...]:
        rows, limit = self._rows[table.name], self._lake.engine.batch_rows
        groups: list[set[int]] = [set()]
        for part in sorted(chosen, key=lambda part: rows[part]):
            if groups[-1] and rows[part] + sum(rows[other] for other in groups[-1]) > limit:
                groups.append(set())
            groups[-1].add(part)
        return tuple(map(frozenset, groups))

    def _can_append(self, table: Table) -> bool:
        """Only onto a table that is just what its earlier inputs give."""
        project, stored, build = self._project, self._stored[table.name], self._lake.tables.build(table.key)
        if build is None or not (table.contract and table.contract.key):
            return False
        if table.from_files:
            earlier = self._ledger.only(lambda delivery: delivery.number <= build.last_delivery)
            changed = sum(delivery.reading.rows for delivery in changed_deliveries(earlier, self._ledger, table.name))
            small = build.rows > self._lake.settings.file_rows / 8 and 0 < changed <= _LARGEST_APPEND * build.rows
            in_step = stored_fingerprints(self._lake, stored_keys(table)[0]) == {REST: digest(stored)}
            return (
                small
                and in_step
                and stored == fingerprints(project, earlier, table, self._stored | self._plan.fingerprints)
            )
        changing = [name for name in project.upstream(table) if self._plan.fingerprints[name] != self._stored[name]]
        if not (table.incremental_by and changing) or table.years_back:
            return False
        appended = all(
            self._appends_by(project[name], table.incremental_by) and name in table.inputs for name in changing
        )
        return appended and stored == fingerprints(project, self._ledger, table, self._stored)

    def _appends_by(self, source: Table, column: str) -> bool:
        work = self._plan.work.get(source.key)
        return bool(work and work.appends and source.contract and column in source.contract.names)

    def _plan_outputs(self) -> None:
        plan, lake, served = self._plan, self._lake, self._lake.load(Served)
        for asset in self._project.plain_assets:
            checked = {spec.asset_key.to_user_string() for spec in asset.check_specs} if not asset.keys else set()
            own = checked | {key.to_user_string() for key in asset.keys if key.path[-1] not in self._project}
            inputs = [plan.fingerprints.get(key.path[-1], plan.fingerprints) for key in asset.dependency_keys]
            name, fingerprint = f"asset {asset.op.name}", digest(self._project.code_version(asset), inputs)
            if own and served.outputs.get(name) != fingerprint and all(map(plan.options.selects, own)):
                plan.outputs[name] = fingerprint
                plan.assets |= {key: plan.assets.get(key, set()) for key in own}
        failures, outputs = lake.load(Failures), output_fingerprints(self._project, served.warehouse)
        for key in failures.unfinished:
            if key.rpartition("/")[2] in self._project or key in (WAREHOUSE, *outputs):
                plan.assets[key] = {
                    *plan.assets.get(key, ()),
                    *(year for year in failures.years if year in lake.settings.years),
                }
        outdated = bool(plan.work or plan.outputs) or not is_published(lake, self._project)
        if outdated or WAREHOUSE in plan.assets:
            plan.assets[WAREHOUSE] = set()
        for key, fingerprint in outputs.items():
            if outdated or not is_served(lake, key, fingerprint):
                plan.assets[key] = set()
        for path in (lake.warehouse_path, lake.dashboard_path) if served.warehouse else ():
            if path.name in lake.inspector.verified.checksums and not (
                lake.inspector.is_sealed(path) or served.unconfirmed
            ):
                plan.repairs.append(f"{path.name} is missing or has changed")


def changed_deliveries(before: Ledger, after: Ledger, table: str) -> list[Delivery]:
    """Those that count in only one of the two."""
    old, new = ({d.number: d for d in ledger.counting(table)} for ledger in (before, after))
    return [delivery for number, delivery in (old | new).items() if (number in old) != (number in new)]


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
