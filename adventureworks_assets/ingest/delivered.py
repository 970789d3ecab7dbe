"""The rows of silver tables as the deliveries of a ledger give them, before any transformation."""

from collections.abc import Sequence

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.digest import digest
from adventureworks_assets.ingest import history
from adventureworks_assets.ingest.history import BEGINNING, CORRECTS, IS_ACTIVE, ORDER, VALID_FROM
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
    def __init__(self, lake: Lake, project: Project, ledger: Ledger, judged: dict[str, Judged] | None = None) -> None:
        self._lake, self._project, self.ledger = lake, project, ledger
        self._judged = {} if judged is None else judged

    def under(self, ledger: Ledger) -> "Delivered":
        """What has been judged once is not judged again."""
        return Delivered(self._lake, self._project, ledger, self._judged)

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
        others = keys.rows_in(self.text(name, [d for d in drawn if d.number not in numbers]))
        text, rows = self._lake.engine.keep(others.union(self.text(name, [d for d in drawn if d.number in numbers])))
        if not rows:
            return Judged(text.select(*[column.name for column in contract.source_columns], YEAR))
        return judge(self._lake, self._project[name], contract, self.ledger, text)

    def _versions(self, name: str) -> DataFrame:
        deliveries, contract, now = self.ledger.remembered(name), self.contract(name), self[name]
        if len(deliveries) < 2:
            return history.only_versions(now)
        text, faults = self.text(name, deliveries), table_faults(self._lake, self._project[name], contract, deliveries)
        sent = standing_rows(self._lake, text, contract, deliveries, faults).where(
            F.col(STANDS) & F.col(DELETED).isNull()
        )
        # The table's rows close the history: a replacement can bring an earlier file's row back to light.
        events = sent.select(*now.columns, F.col(RANK).alias(ORDER)).union(
            now.withColumn(ORDER, F.lit(len(deliveries)))
        )
        days = [(d.dated or d.holds_from or BEGINNING, d.corrects) for d in [*deliveries, deliveries[-1]]]
        dating = self._lake.engine.spark.createDataFrame(
            [(order, *day) for order, day in enumerate(days)], f"{ORDER} int, {VALID_FROM} date, {CORRECTS} boolean"
        )
        values = [column for column in now.columns if column not in contract.key]
        found = history.versions(events.join(dating, ORDER), contract.key, values)
        active = now.select(*contract.key, F.lit(True).alias(IS_ACTIVE))
        return found.join(active, contract.key, "left").withColumn(IS_ACTIVE, F.coalesce(IS_ACTIVE, F.lit(False)))
