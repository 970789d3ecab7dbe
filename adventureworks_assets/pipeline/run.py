"""One run's hold on a lake, with what its steps share."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.assets.table import Table
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.lake.engine import Engine
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import TEXT_CACHE, Delivery
from adventureworks_assets.lake.records import REST, SOURCE
from adventureworks_assets.lake.session import start_early
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.pipeline.origin import Origin, find_origin
from adventureworks_assets.pipeline.planning import Plan, Planner
from adventureworks_assets.pipeline.survey import Survey, Surveyor
from adventureworks_assets.quality.casting import text_contract
from adventureworks_assets.quality.checks import Check, Hold, HoldKind
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.base import Entry

EVERY_HOLD: frozenset[HoldKind] = frozenset(get_args(HoldKind))


@dataclass(frozen=True)
class Options:
    full: bool = False
    accept: frozenset[HoldKind] = frozenset()
    settled_only: bool = False
    """Leave files that may still be growing for a later run."""
    offline: bool = False
    """Work from bronze, without a look at the source."""


def is_settling(entry: Entry, settings: Settings) -> bool:
    # A time far in the future is another machine's wrong clock, not a write in progress.
    return abs(time.time() - entry.changed_at) < settings.settle_seconds


def plan_for(lake: Lake, survey: Survey, full: bool = False) -> Plan:
    """A source with problems plans every bronze asset, so that the refusal shows as a failed run."""
    if survey.problems:
        return Plan({f"bronze/{table.name}": set() for table in Catalog(lake.settings, lake.ledger).silver})
    planner = Planner(lake, survey.ledger)
    landing = {
        t.name: set[int]() for t in planner.catalog.silver if lake.settings.consume and survey.consumable(t.name)
    }
    for arrival in survey.arrivals:
        landing.setdefault(arrival.delivery.table, set()).update(arrival.delivery.reading.years)
    return planner.plan(landing, full)


class Run:
    def __init__(self, lake: Lake, options: Options, report: Callable[[str], None]) -> None:
        self.lake, self.settings, self.options, self.report = lake, lake.settings, options, report
        self.engine = Engine(lake)
        self.run_id = ""
        self.progress: Callable[[str, list[Check]], None] = lambda key, checks: None
        """Called when a step has finished."""
        self.only_years: list[int] = []
        """Narrows the run's range of partitions."""
        self.sums: dict[str, dict[str, Any]] = {}
        """What columns add up to in a part of one version of a table; all marts are held to the same."""
        self._survey: Survey | None = None
        self._surveyed_before = False

    @classmethod
    @contextmanager
    def start(cls, settings: Settings, options: Options, report: Callable[[str], None]) -> Iterator["Run"]:
        lake = Lake(settings)
        with lake.lock(report):
            yield cls(lake, options, report)

    def survey(self) -> Survey:
        if self._survey is None:
            origin, entries = self._list_source()
            waiting = {e.name for e in entries if self.options.settled_only and is_settling(e, self.settings)}
            surveyor = Surveyor(
                self.lake, self.lake.scratch(), self.report, before_reading=lambda: start_early(self.settings)
            )
            self._survey = surveyor.survey(origin, entries, waiting, self.options.full)
            if origin and not self._survey.problems and not self._surveyed_before:
                # One bad file fails every bronze asset, but the run after its repair takes only that file's.
                self.lake.clear_failures(lambda asset: asset == SOURCE or asset.startswith("bronze/"))
            self._surveyed_before = True
        return self._survey

    def _list_source(self) -> tuple[Origin | None, list[Entry]]:
        if self.options.offline:
            return None, []
        try:
            origin = find_origin(self.lake, has_lock=True)
            return origin, origin.source.entries()
        except Unavailable as error:
            if not (self.options.full and self.lake.ledger.deliveries):
                raise
            self.report(f"{error} Rebuilding from bronze alone.")
            return None, []

    def forget_survey(self) -> None:
        self._survey = None

    def planner(self) -> Planner:
        return Planner(self.lake, self.lake.ledger)

    def contract(self, table: Table) -> Contract:
        return self.planner().catalog.contract(table, self.lake.ledger)

    def text_frame(self, contract: Contract, deliveries: Iterable[Delivery]) -> DataFrame:
        cached, files = self.text_files, []
        for delivery in deliveries:
            if delivery.reading.rows and delivery.text_folder not in cached:
                raise Refusal(f"{delivery.name} has to be read again: materialize bronze/{delivery.table}.")
            files += cached.get(delivery.text_folder, [])
        return self.engine.read({REST: files}, text_contract(contract).struct)

    @cached_property
    def text_files(self) -> dict[str, list[str]]:
        """By folder. Listed once, since there may be thousands."""
        by_folder: dict[str, list[str]] = {}
        for file in self.lake.store.files(TEXT_CACHE):
            by_folder.setdefault(file.key.rpartition("/")[0], []).append(file.key)
        return by_folder

    def table_frame(self, key: str) -> DataFrame:
        snapshot = self.lake.tables.get(key)
        if snapshot is None:
            raise Refusal(f"{key} has not been built yet. Materialize it first.")
        return self.engine.read(
            snapshot.files, StructType.fromJson(json.loads(snapshot.schema_json)), snapshot.year_column
        )

    def accept_consequences_of(self, table: str) -> None:
        """Whoever takes back a price list means the sales to be restated, so that is not asked again."""
        if table in ("products", "dim_product"):
            self.options = replace(self.options, accept=frozenset({"restatement", "no price"}))

    def review(self, table: Table, holds: Iterable[Hold]) -> Check:
        """Let pass what was accepted, now or before."""
        accepted, waiting = self.lake.ledger.accepted, []
        for hold in holds:
            token = f"{table.key}: {hold.kind}: {hold.subject}"
            if hold.kind in self.options.accept:
                accepted[token] = hold.message
                self.report(f"accepted: {hold.message}")
            elif token not in accepted:
                waiting.append(hold.message)
        if not waiting:
            self.lake.save_ledger()
            return Check.of("safe_change", [])
        advice = (
            "If this is meant, use `adventureworks run --accept` (in the UI: accept: true in the lake resource's "
            "configuration). If not, mend the file or use `adventureworks withdraw FILE`."
        )
        return Check.of("safe_change", [bullets(f"{table.key} is waiting, because:", at_most(10, waiting)), advice])
