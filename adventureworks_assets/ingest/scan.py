"""Looking at the whole source before any table changes: what is new, and everything that is wrong.

New deliveries enter the ledger as `arriving`. Their bronze asset lands them.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from adventureworks_assets.errors import LakehouseError, Refusal, Unavailable
from adventureworks_assets.ingest.fetching import fetch_all
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.intake import Intake
from adventureworks_assets.ingest.judging import drawn_on
from adventureworks_assets.ingest.recognising import Recogniser, let_go
from adventureworks_assets.ingest.text import needs_reading
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.project import Project
from adventureworks_assets.sources.base import Entry


@dataclass
class Scan:
    inbox: Inbox | None = None
    problems: dict[str, tuple[str | None, LakehouseError]] = field(default_factory=dict)
    """By file, with its table if that is known."""
    tables: set[str] = field(default_factory=set)
    """Those with a delivery that was renamed, read again or let go."""

    def troubles(self, table: str) -> bool:
        return any(own in (None, table) for own, _ in self.problems.values())

    @property
    def may_pass(self) -> bool:
        return any(isinstance(problem, Unavailable) for _, problem in self.problems.values())

    def error(self, ledger: Ledger) -> LakehouseError:
        causes = [f"{name}: {problem}" for name, (_, problem) in sorted(self.problems.items()) if name]
        message = bullets("Nothing was published, because:", causes) if causes else str(self.problems[""][1])
        if causes and ledger.left_alone:
            message += "\n" + bullets("Left alone:", at_most(20, ledger.left_alone))
        return Unavailable(message) if self.may_pass else Refusal(message)


def changed_entries(inbox: Inbox, ledger: Ledger, rules: str) -> list[Entry]:
    return [e for e in inbox.entries.values() if e.stamp is None or e.stamp != ledger.known_stamp(e.name, rules)]


class Scanner:
    def __init__(self, lake: Lake, project: Project, preview_in: Path | None = None) -> None:
        """A preview takes no lock and writes only into the given folder. It is enough to plan by."""
        self._lake, self._project, self._ledger = lake, project, lake.ledger
        self._intake = Intake(lake, project, preview_in)

    def scan(self, inbox: Inbox | None, postponed: Collection[str] = (), full: bool = False) -> Scan:
        """Without an inbox only bronze is looked at. Files named in `postponed` are left for a later run."""
        ledger, found = self._ledger, Scan(inbox, self._intake.problems)
        if inbox:
            before = {delivery: (delivery.name, delivery.left_at) for delivery in ledger.deliveries}
            self._take_in(inbox, postponed)
            found.tables = {d.table for d, was in before.items() if was != (d.name, d.left_at)}
        self._project.include(delivery.table for delivery in ledger.deliveries)
        self._choose_modes()
        outdated = [d for d in self._in_use() if full or needs_reading(self._lake, self._project.reader, d)]
        found.tables |= {delivery.table for delivery in outdated}
        self._intake.read_again(outdated)
        if not found.may_pass:
            self._require_tables()
        if inbox and not found.problems:
            ledger.source, ledger.base_url = inbox.location, inbox.base_url
        return found

    def _take_in(self, inbox: Inbox, postponed: Collection[str]) -> None:
        ledger, entries = self._ledger, inbox.entries
        ledger.generated = inbox.generated
        ledger.files = {name: seen for name, seen in ledger.files.items() if name in entries}
        let_go(ledger, entries, [])
        # A copy takes the place of its original once that has gone.
        ledger.forget_files({d.sha256 for d in ledger.current() if d.file not in entries and not d.consumed})
        complete = {name for name, seen in ledger.files.items() if not seen.left_alone}
        changed = [e for e in changed_entries(inbox, ledger, self._project.reader.rules) if e.name not in postponed]
        candidates = fetch_all(self._intake, inbox, changed)
        let_go(ledger, entries, candidates)
        recogniser = Recogniser(ledger, entries, candidates, self._can_return)
        self._intake.deliver(recogniser.new_content(complete))

    def _can_return(self, name: str) -> bool:
        table = self._project.reader.likely_table(name)
        has_history = table is not None and table in self._project and self._project[table].history
        return has_history or self._lake.settings.configuration.form_of(name).mode == "snapshot"

    def _choose_modes(self) -> None:
        """Until a delivery is published, a change to the configuration still reaches it."""
        settings = self._lake.settings
        for d in self._ledger.deliveries:
            if d.state != "published":
                forms = map(settings.configuration.form_of, dict.fromkeys([d.name, d.source_path, d.file]))
                consumed = d.consumed or settings.consume
                d.mode = next((form.mode for form in forms if form.mode), "upsert" if consumed else "replace")

    def _in_use(self) -> list[Delivery]:
        """The landed deliveries whose rows a table needs."""
        ledger, needed = self._ledger, []
        for table in self._project.from_files:
            if table.history:
                needed += ledger.remembered(table.name)
            else:
                needed += (
                    drawn_on(ledger, table.name, table.contract) if table.contract else ledger.counting(table.name)
                )
        return [delivery for delivery in needed if delivery.number not in ledger.arriving]

    def _require_tables(self) -> None:
        troubled = {table for table, _ in self._intake.problems.values()}
        for table in self._project.from_files:
            try:
                columns = ", ".join(c.name for c in self._project.contract(table, self._ledger).source_columns)
                if not (table.optional or self._ledger.counting(table.name) or table.name in troubled):
                    raise Refusal(f"no file was found for this table (columns: {columns})")
            except Refusal as problem:
                self._intake.trouble(table.name, "", problem, table.name)
