"""Making a run's one plan: scan the source, review what would change, and find what is stale or damaged."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from adventureworks_assets.build.plan import Options, Plan
from adventureworks_assets.build.selection import select_assets, select_troubled
from adventureworks_assets.build.staleness import plan_tables, stored_as_of
from adventureworks_assets.configuration import matches
from adventureworks_assets.errors import LakehouseError, Unavailable
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.land import turn_away
from adventureworks_assets.ingest.review import Review
from adventureworks_assets.ingest.scan import Scan, Scanner
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.project import Project
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.base import Entry
from adventureworks_assets.sources.reading.reader import extra_rule


def is_settling(entry: Entry, settings: Settings) -> bool:
    # A time far in the future is another machine's wrong clock, not a write in progress.
    return abs(time.time() - entry.changed_at) < settings.settle_seconds


def plan_run(lake: Lake, project: Project, options: Options, inbox: Inbox | None = None) -> Plan:
    """With the lake's lock. Whatever is wrong with the source is in the plan, for its bronze asset to report."""
    if options.full:
        lake.ledger.restored, lake.ledger.suspended = {}, {}
    plan = _start_plan(lake, project, options, _scan(lake, project, options, inbox))
    review = Review(
        lake, project, plan.delivered, partial(stored_as_of, lake, project), options.accept, options.effective
    )
    for table in () if _has_only_trouble(plan) else project.from_files:
        if options.selects(table.key) and not plan.scan.troubles(table.name) and (waits := review.waits(table)):
            plan.waits[table.name] = waits
    if lake.ledger.landed().deliveries:
        lake.save_ledger()
    return _finish_plan(lake, plan)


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
    return _finish_plan(lake, _start_plan(lake, project, Options(), scan))


def _scan(lake: Lake, project: Project, options: Options, opened: Inbox | None) -> Scan:
    lands = options.assets is None or any(key.startswith("bronze/") for key in options.assets)
    inbox, growing = None, set()
    try:
        if lands and not options.offline:
            inbox = opened or Inbox(lake, has_lock=not lake.dry_run)
            growing = {e.name for e in inbox.entries.values() if options.settled_only and is_settling(e, lake.settings)}
    except LakehouseError as error:
        if not (isinstance(error, Unavailable) and options.full and lake.ledger.deliveries):
            return Scan(problems={"": (None, error)})
        lake.report(f"{error} Rebuilding from bronze alone.")
        inbox = None
    return Scanner(lake, project).scan(inbox, growing, options.full)


def _has_only_trouble(plan: Plan) -> bool:
    """Left to choose, a run loads nothing beside a file that it cannot read."""
    return bool(plan.scan.problems) and plan.options.assets is None


def _start_plan(lake: Lake, project: Project, options: Options, scan: Scan) -> Plan:
    plan = Plan(project, options, scan, Delivered(lake, project, lake.ledger))
    names = [table.name for table in project.from_files]
    landing = [name for name in names if options.selects(f"bronze/{name}") and not scan.troubles(name)]
    turn_away(lake.ledger, set(names).difference(() if _has_only_trouble(plan) else landing))
    lake.ledger.resume_restores()
    return plan


def _finish_plan(lake: Lake, plan: Plan) -> Plan:
    if _has_only_trouble(plan):
        select_troubled(lake, plan)
    else:
        plan_tables(lake, plan)
        select_assets(lake, plan)
    return plan
