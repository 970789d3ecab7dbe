"""Which partitions of each table are stale or damaged, and whether to append to them or replace them."""

from adventureworks_assets.assets.keys import key_text
from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.fingerprints import Fingerprints, fingerprints, partition_of, stored_fingerprints
from adventureworks_assets.build.plan import LARGEST_APPEND, Plan, Work
from adventureworks_assets.digest import digest
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.records import REST, Build
from adventureworks_assets.project import Project


def changed_deliveries(before: Ledger, after: Ledger, table: str) -> list[Delivery]:
    """Those that count in only one of the two."""
    old, new = ({d.number: d for d in ledger.counting(table)} for ledger in (before, after))
    return [delivery for number, delivery in (old | new).items() if (number in old) != (number in new)]


def stored_as_of(lake: Lake, project: Project, table: Table, ledger: Ledger) -> Snapshot | None:
    """A silver table, if it holds just what this ledger gives."""
    snapshot, inputs = lake.tables.get(table.key), project.upstream(table)
    wanted = fingerprints(project, ledger, table, {n: stored_fingerprints(lake, project[n].key) for n in inputs})
    is_current = stored_fingerprints(lake, table.key) == wanted
    return snapshot if is_current and snapshot and snapshot.is_as_committed else None


def plan_tables(lake: Lake, plan: Plan) -> None:
    filled = {year for delivery in lake.ledger.deliveries for year in delivery.reading.years}
    plan.empty_years = set(lake.settings.years) - filled
    planner = _TablePlanner(lake, plan)
    for table in plan.project.tables:
        planner.plan(table)


class _TablePlanner:
    def __init__(self, lake: Lake, plan: Plan) -> None:
        self._lake, self._plan, self._project = lake, plan, plan.project
        self._stored = {table.name: stored_fingerprints(lake, table.key) for table in plan.project.tables}
        self._current: dict[str, Fingerprints] = {}
        """What each table would be built from if this run built everything."""

    def plan(self, table: Table) -> None:
        plan, options, stored = self._plan, self._plan.options, self._stored[table.name]
        if table.from_files and plan.scan.troubles(table.name):
            plan.fingerprints[table.name] = self._current[table.name] = stored
            plan.left[table.key] = set()
            return
        wanted = current = self._current[table.name] = self._fingerprints(table, self._current)
        if any(plan.fingerprints[name] != self._current[name] for name in self._project.upstream(table)):
            wanted = self._fingerprints(table, plan.fingerprints)
        forced = set(wanted) if options.full or options.rebuild else set()
        forced |= self._damaged(table, wanted)
        stale = forced | {part for part in wanted if stored.get(part) != wanted[part]}
        chosen = {part: wanted[part] for part in stale if self._is_selected(table, part)}
        after = plan.fingerprints[table.name] = {part: stored[part] for part in wanted if part in stored} | chosen
        left = {part for part in current if after.get(part) != current[part]}
        if left := left | (plan.damaged.get(table.key, set()) - chosen.keys()):
            plan.left[table.key] = left
        if chosen:
            appends = not forced and chosen.keys() == stale and self._can_append(table)
            plan.work[table.key] = Work(chosen, appends)

    def _fingerprints(
        self, table: Table, inputs: dict[str, Fingerprints], ledger: Ledger | None = None
    ) -> Fingerprints:
        return fingerprints(self._project, ledger or self._lake.ledger, table, inputs)

    def _is_selected(self, table: Table, part: int) -> bool:
        options, key = self._plan.options, key_text(self._project.asset_key(table.name))
        if not options.selects(key):
            return False
        if options.years is None or part == REST or part in options.years:
            return True
        # The warehouse must not wait for years without a delivery, so they go with any run that loads their inputs.
        empty = self._plan.empty_years
        read = {year for year in range(part - table.years_back, part) if year in self._lake.settings.years}
        return part in empty and read <= {*empty, *options.years}

    def _damaged(self, table: Table, wanted: Fingerprints) -> set[int]:
        """The partitions to build again whatever their fingerprints."""
        damaged = {partition_of(table, year, self._lake.settings.years) for year in self._damage_in(table.key, wanted)}
        # Quarantine is written whole, with any part of its table.
        if table.from_files:
            outdated = self._stored[table.name] == wanted and not self._has_its_quarantine(table)
            if self._damage_in(f"quarantine/{table.name}", wanted) or outdated:
                damaged.add(REST)
        if damaged:
            self._plan.damaged[table.key] = damaged
        return damaged

    def _damage_in(self, key: str, wanted: Fingerprints) -> dict[int, str]:
        lake, found = self._lake, {}
        if snapshot := lake.tables.get(key):
            found = lake.inspector.damage_in(snapshot)
        elif lake.store.files(key):
            found = dict.fromkeys(wanted, f"the Delta log of {key} is missing or damaged")
        self._plan.repairs += dict.fromkeys(found.values())
        return found

    def _has_its_quarantine(self, table: Table) -> bool:
        """Its rows name their files, so a rename outdates it."""
        build, names = (
            self._lake.tables.build(f"quarantine/{table.name}"),
            {d.name for d in self._lake.ledger.deliveries},
        )
        return bool(
            build and build.fingerprints == {REST: digest(self._stored[table.name])} and names >= set(build.sources)
        )

    def _can_append(self, table: Table) -> bool:
        """Only onto a table that is just what its earlier inputs give."""
        build = self._lake.tables.build(table.key)
        if build is None or not (table.contract and table.contract.has_full_key):
            return False
        if table.from_files:
            return table.row_by_row and self._has_small_change(table, build)
        changing = [
            name for name in self._project.upstream(table) if self._plan.fingerprints[name] != self._stored[name]
        ]
        if not (changing and all(self._follows_appends(table, self._project[name]) for name in changing)):
            return False
        return self._stored[table.name] == self._fingerprints(table, self._stored)

    def _has_small_change(self, table: Table, build: Build) -> bool:
        ledger = self._lake.ledger
        earlier = ledger.up_to(build.last_delivery)
        changed = sum(delivery.reading.rows for delivery in changed_deliveries(earlier, ledger, table.name))
        if build.rows <= self._lake.settings.small_file_rows or not 0 < changed <= LARGEST_APPEND * build.rows:
            return False
        as_it_was = self._fingerprints(table, self._plan.fingerprints, earlier)
        return self._stored[table.name] == as_it_was and self._has_its_quarantine(table)

    def _follows_appends(self, table: Table, source: Table) -> bool:
        work = self._plan.work.get(source.key)
        if work is None or source.name not in table.inputs or table.years_back:
            return False
        return source.name in table.compared_inputs or (table.has_groups_in(source) and work.appends)
