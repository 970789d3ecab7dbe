"""What a run would do now, found without taking the lake's turn or changing anything."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.pipeline.origin import find_origin
from adventureworks_assets.pipeline.planning import Plan, Planner
from adventureworks_assets.pipeline.run import is_settling, plan_for
from adventureworks_assets.pipeline.survey import Surveyor, is_known
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.limits import MIB

# A tick has a minute. Larger files are only identified; their run finds out which years they hold.
READ_BYTES = 256 * MIB


@dataclass(frozen=True)
class Outlook:
    plan: Plan
    content: str
    """Names what the lake would hold; the same before and after the files land."""


class Lookout:
    def __init__(self, settings: Settings) -> None:
        self.lake = Lake(settings)
        self.origin = find_origin(self.lake)
        self._entries = self.origin.source.entries()
        self._planner = Planner(self.lake, self.lake.ledger)
        intake = self._planner.catalog.reader
        self.changed = [entry for entry in self._entries if not is_known(entry, self.lake.ledger, intake.rules)]
        self.growing = [entry for entry in self.changed if is_settling(entry, settings)]
        versions = [table.code_version for table in self._planner.catalog.tables]
        self._rules = digest(intake.rules, versions, settings.model_dump(), settings.years)

    @property
    def state(self) -> str:
        """Differs when another look could find something else. It reads no file."""
        stamps = [(entry.name, entry.stamp) for entry in self.changed if entry not in self.growing]
        return digest(self._rules, stamps, self.lake.ledger.model_dump_json(), self._planner.plan().describe())

    def look(self) -> Outlook:
        with TemporaryDirectory() as scratch:
            surveyor = Surveyor(self.lake, Path(scratch), read_limit=READ_BYTES)
            survey = surveyor.survey(self.origin, self._entries, {entry.name for entry in self.growing}, full=False)
        if isinstance(error := survey.error(), Unavailable):
            raise error
        files = sorted((delivery.name, delivery.sha256) for delivery in survey.ledger.current())
        problems = sorted(map(str, survey.problems.values()))
        content = digest(self._rules, files, problems, sorted(survey.ledger.accepted))
        return Outlook(plan_for(self.lake, survey), content)
