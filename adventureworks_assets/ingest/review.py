"""Before anything is built: which changes wait, and the answers that let them through."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

import pyspark.sql.functions as F

from adventureworks_assets.assets.table import Table
from adventureworks_assets.digest import digest
from adventureworks_assets.ingest.changes import FINDERS, Change, Wait
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.history import BEGINNING
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.project import Project
from adventureworks_assets.quality.checks import Check

_SHOWN = 10


def token_of(wait: Wait) -> str:
    """Names exactly what was shown."""
    return digest([delivery.sha256 for delivery in wait.deliveries], wait.message)


def safe_change(table: Table, waits: list[Wait]) -> Check:
    def with_answers(wait: Wait) -> str:
        withdraw = f"adventureworks withdraw '#{wait.deliveries[-1].number}', or take the file away: it does not count"
        answers = [f"adventureworks run --accept: {wait.accepting}", *wait.other_answers, withdraw]
        return wait.message + "\n    Answers:" + "".join(f"\n      {answer}" for answer in answers)

    message = bullets(f"{table.key} is waiting, because:", at_most(_SHOWN, [with_answers(wait) for wait in waits]))
    problems = [message, "In the UI, the jobs `answer` and `withdraw` do the same."] if waits else []
    return Check.of("safe_change", problems, "No change is waiting.").comparing(changes_waiting=len(waits))


@dataclass
class Review:
    lake: Lake
    project: Project
    delivered: Delivered
    stored_as_of: Callable[[Table, Ledger], Snapshot | None]
    accept: bool = False
    effective: date | None = None
    _published: Delivered = field(init=False)

    def __post_init__(self) -> None:
        self._published = self.delivered.under(self.lake.ledger.only(lambda d: d.state == "published"))

    def waits(self, table: Table) -> list[Wait]:
        """Those that nothing answers. Answers are noted in the ledger."""
        new = [delivery for delivery in self.lake.ledger.standing(table.name) if delivery.state != "published"]
        before, after = (side.ledger.counting(table.name) for side in (self._published, self.delivered))
        if not new and set(before) == set(after):
            return []
        self.lake.engine.start()
        change = Change(self.lake, table, self._published, self.delivered, new, self.project.personal_columns)
        waits = [wait for finder in FINDERS for wait in finder(change) if not self._is_accepted(wait)]
        if not new:
            return waits
        return waits + list(self._date(change) if table.history else self._ask(change))

    def _is_accepted(self, wait: Wait) -> bool:
        ledger, token = self.lake.ledger, token_of(wait)
        if self.accept and token in ledger.shown and token not in ledger.accepted:
            ledger.accepted[token] = wait.message.partition("\n")[0]
            self.lake.report(f"accepted: {ledger.accepted[token].removesuffix(', such as:')}")
        return token in ledger.accepted

    def _questions(self, change: Change, *settled: str) -> Iterator[tuple[Wait, str, str]]:
        """What the table's own file asks, each with its name and a standing answer other than the `settled` ones."""
        for name, ask in change.table.asks.items():
            answer = self.lake.settings.configuration.answers.get(name, "ask")
            for reason in ask(change) if change.new and answer not in settled else ():
                yield reason if isinstance(reason, Wait) else change.about(change.new, reason), name, answer

    def _ask(self, change: Change) -> Iterator[Wait]:
        for wait, name, _ in self._questions(change, "accept"):
            if not self._is_accepted(wait):
                yield replace(wait, other_answers=[f'{name} = "accept" under [answers]: the same, from now on'])

    def _date(self, change: Change) -> Iterator[Wait]:
        """Decide from which day each new version holds. The questions are about restating what is published."""
        dated, undated = [d for d in change.new if d.dated], [d for d in change.new if not d.dated]
        if not self._published.ledger.standing(change.table.name):
            for delivery in undated:
                delivery.holds_from = BEGINNING
            return
        # Where a change has been shown, the day is for that one, and not for what came since.
        shown = [delivery for delivery in undated if delivery.state == "held"]
        for delivery in (shown or undated) if self.effective else ():
            delivery.holds_from, delivery.corrects = self.effective, False
        yield from self._date_dated(self._of(change, [], dated))
        if undecided := [delivery for delivery in undated if not (delivery.holds_from or delivery.corrects)]:
            yield from self._date_undated(self._of(change, list(set(change.new) - set(undecided)), undecided))

    def _date_dated(self, change: Change) -> Iterator[Wait]:
        """A replacement that restates is a correction, and is shown as one."""
        successors = set(self.lake.ledger.replaced().values()).intersection(change.new)
        for successor in successors:
            successor.corrects = False
        asked = list(self._questions(change))
        if asked and successors:
            for successor in successors:
                successor.corrects = True
            asked = list(self._questions(change))
        for wait, _, _ in asked:
            if not self._is_accepted(wait):
                yield replace(wait, accepting="restate them", other_answers=["a later date in the file's name"])

    def _date_undated(self, change: Change) -> Iterator[Wait]:
        asked = list(self._questions(change, "forward"))
        waiting = [(wait, name) for wait, name, answer in asked if answer == "ask" and not self._is_accepted(wait)]
        next_day = self._day_after_the_facts()
        for wait, name in waiting:
            answers = [
                f"adventureworks run --effective {next_day}, or another day: it holds from then on",
                f'{name} = "forward" or "restate" under [answers]: one or the other, from now on',
            ]
            yield replace(wait, accepting="it is a correction, and restates them", other_answers=answers)
        for delivery in () if waiting else change.new:
            delivery.corrects, delivery.holds_from = (True, None) if asked else (False, next_day)

    def _of(self, change: Change, earlier: list[Delivery], new: list[Delivery]) -> Change:
        """The part of a change that some of its deliveries make."""

        def with_only(added: list[Delivery]) -> Delivered:
            numbers = {delivery.number for delivery in added}
            return self.delivered.under(self.lake.ledger.only(lambda d: d.state == "published" or d.number in numbers))

        return replace(change, before=with_only(earlier), after=with_only(earlier + new), new=new)

    def _day_after_the_facts(self) -> date:
        """Of the partitioned tables, as published. Without such tables, today."""
        facts = [table for table in self.project.from_files if table.year_column]
        last = max(filter(None, map(self._last_day, facts)), default=None)
        return last + timedelta(days=1) if last else BEGINNING if facts else datetime.now(UTC).date()

    def _last_day(self, table: Table) -> date | None:
        """From Delta's statistics where they can tell, which spares judging every row."""
        stored, column = self.stored_as_of(table, self._published.ledger), str(table.dated_by)
        if stored and all(column in file.ranges for file in stored.data_files):
            return max((file.ranges[column][1] for file in stored.data_files), default=None)
        return self._published[table.name].agg(F.max(column)).collect()[0][0]
