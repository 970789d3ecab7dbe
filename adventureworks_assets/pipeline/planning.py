"""What is stale. The command, the sensor, the schedule and each step all ask here.

A slice of a table is current if it was built from the fingerprints that its inputs have now. Those
follow from the ledger and the code alone, so a whole plan is known before anything is built.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.assets.table import Table
from adventureworks_assets.digest import code_digest, digest
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.records import REST, Served

WAREHOUSE, DASHBOARD, POSTGRES = "gold/warehouse", "gold/dashboard", "gold/postgres"
Fingerprints = dict[int, str]
_PACKAGE = Path(__file__).parent.parent


def serving_version() -> str:
    return code_digest(_PACKAGE / "serving", *sorted((_PACKAGE / "assets/dashboard").glob("*.*")))


@dataclass
class Plan:
    stale: dict[str, set[int]] = field(default_factory=dict)
    """Asset keys in build order, each with its stale years."""

    @property
    def years(self) -> list[int]:
        return sorted(set().union(*self.stale.values()) - {REST})

    def describe(self) -> list[str]:
        years = {key: ", ".join(map(str, sorted(partitions - {REST}))) for key, partitions in self.stale.items()}
        return [
            f"{key} ({years[key]})" if years[key] else key for key in self.stale if not key.startswith("quarantine/")
        ]


class Planner:
    def __init__(self, lake: Lake, ledger: Ledger) -> None:
        self._lake, self._settings, self._ledger = lake, lake.settings, ledger
        self.catalog = Catalog(lake.settings, ledger)
        dated = [table.name for table in self.catalog.silver if table.year_column]
        held = {year for name in dated for delivery in ledger.current(name) for year in delivery.reading.years}
        self.years = sorted(held & set(self._settings.years))

    def slice_of(self, table: Table, year: int) -> int:
        return year if table.year_column and year in self.years else REST

    def deliveries_by_slice(self, table: Table) -> dict[int, list[Delivery]]:
        found: dict[int, list[Delivery]] = {part: [] for part in self._slices(table)}
        for delivery in self._ledger.current(table.name):
            for part in {self.slice_of(table, year) for year in delivery.reading.years} or {REST}:
                found[part].append(delivery)
        return found

    def _slices(self, table: Table) -> list[int]:
        return [REST, *self.years] if table.year_column else [REST]

    def _stored(self, key: str) -> Fingerprints:
        build = self._lake.tables.build(key)
        return build.fingerprints if build else {}

    def wanted(self, table: Table, inputs_of: Callable[[str], Fingerprints] | None = None) -> Fingerprints:
        """What each slice would be built from now."""
        made_of: dict[int, object]
        if table.layer == "silver":
            key = self.catalog.contract(table, self._ledger).key
            made_of = {
                part: (self._settings.max_bad_percent, key, [(d.number, d.content) for d in deliveries])
                for part, deliveries in self.deliveries_by_slice(table).items()
            }
        else:
            inputs = [(source, (inputs_of or self._stored)(source.key)) for source in self.catalog.inputs(table)]
            made_of = {
                part: [
                    prints.get(part) if source.year_column and table.year_column else prints
                    for source, prints in inputs
                ]
                for part in self._slices(table)
            }
        version = table.code_version
        # The rest is whatever no year holds, so it changes with the set of years.
        bounds = (self.years, self._settings.first_year) if table.year_column else None
        return {part: digest(version, inputs, part or bounds) for part, inputs in made_of.items()}

    def stale(self, table: Table, wanted: Fingerprints) -> set[int]:
        parts = set()
        for key in stored_keys(table):
            build = self._lake.tables.build(key)
            if not build or build.held_for != digest(wanted):
                parts |= {part for part in wanted if self._stored(key).get(part) != wanted[part]}
        return parts

    def tables_plan(self, full: bool = False) -> Plan:
        plan, after = Plan(), dict[str, Fingerprints]()
        for table in self.catalog.tables:
            wanted = self.wanted(table, after.__getitem__)
            stale = set(wanted) if full else self.stale(table, wanted)
            after[table.key] = wanted if stale else self._stored(table.key)
            plan.stale |= dict.fromkeys(stored_keys(table), stale) if stale else {}
        return plan

    def plan(self, landing: dict[str, set[int]] | None = None, full: bool = False) -> Plan:
        """`landing` holds the bronze tables with work to do, and the years of their files."""
        plan = self.tables_plan(full)
        warehouse = self.warehouse_fingerprint()
        outdated = bool(plan.stale) or not self.shows(WAREHOUSE, warehouse)
        for key, fingerprint in ({WAREHOUSE: warehouse} | self.output_fingerprints()).items():
            if outdated or not self.shows(key, fingerprint):
                plan.stale[key] = set()
        bronze = {f"bronze/{name}": years & set(self.years) for name, years in (landing or {}).items()}
        return Plan(bronze | plan.stale)

    def shows(self, key: str, fingerprint: str) -> bool:
        """Whether the warehouse, or an output made from it, is there and has this fingerprint."""
        served = self._lake.load(Served)
        if key == WAREHOUSE:
            confirmed = served.warehouse and not served.unconfirmed and served.warehouse.fingerprint
            return confirmed == fingerprint and self._lake.warehouse_path.exists()
        return served.outputs.get(key) == fingerprint and (key != DASHBOARD or self._lake.dashboard_path.exists())

    def warehouse_fingerprint(self) -> str:
        """Of the very files that the views would read, and where they are."""
        snapshots = [self._lake.tables.get(key) for table in self.catalog.tables for key in stored_keys(table)]
        contents = [each and (each.key, each.files, self._stored(each.key)) for each in snapshots]
        return digest(serving_version(), self._settings.home, contents)

    def output_fingerprints(self) -> dict[str, str]:
        """Of the figures in the published warehouse; compacting its files does not change them."""
        published = self._lake.load(Served).warehouse
        figures = digest(serving_version(), published and [t.build.fingerprints for t in published.tables.values()])
        url, outputs = self._settings.postgres_url, {DASHBOARD: figures}
        if url:
            outputs[POSTGRES] = digest(figures, url.get_secret_value(), self._settings.postgres_schema)
        return outputs


def stored_keys(table: Table) -> list[str]:
    return [f"quarantine/{table.name}", table.key] if table.layer == "silver" else [table.key]
