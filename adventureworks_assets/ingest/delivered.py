"""The rows of silver tables as the deliveries of a ledger give them, before any transformation."""

from collections.abc import Sequence
from copy import copy
from datetime import date

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.digest import digest
from adventureworks_assets.ingest import history
from adventureworks_assets.ingest.history import BEGINNING, CORRECTS, DATED, ENDS, IS_ACTIVE, ORDER, VALID_FROM
from adventureworks_assets.ingest.judging import Judged, drawn_on, good_rows, judge, standing_rows, table_faults
from adventureworks_assets.ingest.precedence import RANK, STANDS
from adventureworks_assets.ingest.text import readable, text_frame
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.project import Project
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.sources.reading.layout import DELETED, YEAR


class Delivered:
    def __init__(self, lake: Lake, project: Project, ledger: Ledger) -> None:
        self._lake, self._project, self.ledger = lake, project, ledger
        self._judged: dict[str, Judged] = {}
        self._found: dict[tuple[Keys, frozenset[Delivery]], tuple[DataFrame, int]] = {}

    def under(self, ledger: Ledger) -> "Delivered":
        """What has been judged or looked up once is not done again."""
        other = copy(self)
        other.ledger = ledger
        return other

    def contract(self, name: str) -> Contract:
        return self._project.contract(self._project[name], self._lake.ledger)

    def __getitem__(self, name: str) -> DataFrame:
        """A silver table's rows, or under the name of its history their versions."""
        table = self._project[name]
        return self._versions(table.history_of) if table.history_of else self.judged(name).loaded.drop(YEAR)

    def text(self, name: str, deliveries: Sequence[Delivery] | None = None) -> DataFrame:
        """By default, of all that the table draws on."""
        contract = self.contract(name)
        chosen = drawn_on(self.ledger, name, contract) if deliveries is None else deliveries
        return text_frame(self._lake, contract, readable(self._lake, self._project.reader, chosen))

    def good_rows(self, name: str, deliveries: Sequence[Delivery]) -> DataFrame:
        faults = table_faults(self._lake, self._project[name], self.contract(name), deliveries)
        return good_rows(self.text(name, deliveries), faults)

    def judged(self, name: str) -> Judged:
        contract = self.contract(name)
        drawn = [(d.number, d.content, d.mode) for d in drawn_on(self.ledger, name, contract)]
        question = digest(name, drawn, [d.number for d in self.ledger.counting(name)])
        if question not in self._judged:
            self._judged[question] = judge(self._lake, self._project[name], contract, self.ledger, self.text(name))
        return self._judged[question]

    def keys(self, name: str, rows: DataFrame) -> Keys:
        return Keys.of(self._lake.engine, rows, self.contract(name).key)

    def judged_among(self, name: str, keys: Keys, whole: Sequence[Delivery] = ()) -> Judged:
        """Only the rows with these keys, and all rows of the `whole` deliveries, whose keys must be among them."""
        contract, numbers = self.contract(name), {delivery.number for delivery in whole}
        drawn = drawn_on(self.ledger, name, contract)
        others, sent = ([d for d in drawn if (d.number in numbers) == is_whole] for is_whole in (False, True))
        if (question := (keys, frozenset(others))) not in self._found:
            self._found[question] = self._lake.engine.keep(keys.rows_in(self.text(name, others)))
        text, rows = self._found[question]
        if sent:
            text = text.union(self.text(name, sent)) if rows else self.text(name, sent)
        elif not rows:
            return Judged(text.select(*[column.name for column in contract.source_columns], YEAR), is_empty=True)
        return judge(self._lake, self._project[name], contract, self.ledger, text)

    def _versions(self, name: str) -> DataFrame:
        """Most keys never change. They are kept from the windows, which are costly."""
        deliveries, key, now = self.ledger.remembered(name), self.contract(name).key, self[name]
        if len(deliveries) < 2:
            return history.only_versions(now)
        text = self.text(name, deliveries)
        keys = self.keys(name, history.changed_keys(text, now, key))
        steady = history.only_versions(keys.rows_not_in(now))
        if keys.least is None:
            return steady
        return steady.unionByName(self._versions_in(name, keys.rows_in(text), keys.rows_in(now)))

    def _versions_in(self, name: str, text: DataFrame, now: DataFrame) -> DataFrame:
        deliveries, contract = self.ledger.remembered(name), self.contract(name)
        faults = table_faults(self._lake, self._project[name], contract, deliveries)
        standing = standing_rows(self._lake, text, contract, deliveries, faults).where(F.col(STANDS))
        sent = standing.select(*now.columns, DELETED, F.col(RANK).alias(ORDER))
        spans = _spans(self.ledger, deliveries)
        dating = self._lake.engine.spark.createDataFrame(
            [*spans, (len(spans), *spans[-1][1:])],
            f"{ORDER} int, {ENDS} int, {VALID_FROM} date, {DATED} date, {CORRECTS} boolean",
        )
        if any(end < len(spans) for _, end, *_ in spans[1:]):
            sent, _ = self._lake.engine.keep(sent.join(dating.select(ORDER, ENDS), ORDER).select(*sent.columns, ENDS))
            sent = sent.union(history.reinstated_rows(sent, contract.key))
        # The table's rows close the history, so that the latest version is always the table's.
        events = sent.where(F.col(DELETED).isNull()).select(*now.columns, ORDER)
        events = events.union(now.withColumn(ORDER, F.lit(len(spans))))
        values = [column for column in now.columns if column not in contract.key]
        found = history.versions(events.join(dating, ORDER), contract.key, values)
        active = now.select(*contract.key, F.lit(True).alias(IS_ACTIVE))
        return found.join(active, contract.key, "left").withColumn(IS_ACTIVE, F.coalesce(IS_ACTIVE, F.lit(False)))


def _spans(ledger: Ledger, deliveries: Sequence[Delivery]) -> list[tuple[int, int, date, date | None, bool]]:
    """For each its ORDER, that at which it ENDS, its VALID_FROM, DATED and CORRECTS."""
    places, replaced = {delivery: place for place, delivery in enumerate(deliveries)}, ledger.replaced()
    spans, snapshot = [], len(deliveries)
    for place, d in reversed(list(enumerate(deliveries))):
        successor = places.get(replaced[d.number], snapshot) if d.number in replaced else snapshot
        # In format 1, every change was a correction.
        day = BEGINNING if d.format == 1 else d.dated or d.holds_from or BEGINNING
        spans.append((place, min(successor, snapshot), day, d.dated, d.corrects))
        if d.mode == "snapshot" and not (place and deliveries[place - 1].snapshot == d.snapshot):
            snapshot = place
    return spans[::-1]
