"""Telling new content from a file that is unchanged, renamed, a copy, an old copy or withdrawn."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from adventureworks_assets.lake.ledger import Delivery, Ledger, date_in
from adventureworks_assets.sources.base import Entry, Fetched

WITHDRAWN = "this content was withdrawn"


@dataclass(frozen=True)
class Candidate:
    """A fetched file, or one member of it."""

    name: str
    entry: Entry
    fetched: Fetched
    seconds: float

    def origin_of(self, name: str) -> str:
        return self.entry.origin + name.removeprefix(self.entry.name)


def let_go(ledger: Ledger, files: Collection[str], fetched: Iterable[Candidate]) -> None:
    """A delivery that failed or waits leaves with its file, and so do the unpublished sheets beside it."""
    contents = defaultdict(set)
    for candidate in fetched:
        contents[candidate.entry.name].add((candidate.name, candidate.fetched.sha256))

    def has_gone(d: Delivery) -> bool:
        return d.file not in files or (d.file in contents and (d.source_path, d.sha256) not in contents[d.file])

    gone = [d for d in ledger.standing() if d.state != "published" and not d.consumed and has_gone(d)]
    if held := {delivery.sha256 for delivery in gone if delivery.state == "held"}:
        ledger.forget_files(held)
    for delivery in gone:
        if delivery.sha256 in held:
            delivery.left_at = datetime.now(UTC)


class Recogniser:
    def __init__(
        self, ledger: Ledger, files: Collection[str], fetched: Sequence[Candidate], can_return: Callable[[str], bool]
    ) -> None:
        """`can_return` tells of a path whether its table's state can rightly go back to an earlier one."""
        self._ledger, self._files, self._fetched, self._can_return = ledger, files, fetched, can_return
        self._opened, self._names = {c.entry.name for c in fetched}, {c.name for c in fetched}
        present = ledger.only(lambda delivery: bool(fetched), restored={})
        self._counting, self._replaced = set(present.current()), present.replaced()
        self._latest, standing = present.latest_by_path(), present.standing()
        self._last_of_table = {delivery.table: delivery for delivery in standing}
        self._twins: dict[str, list[Delivery]] = defaultdict(list)
        self._by_path: dict[str, list[Delivery]] = defaultdict(list)
        for delivery in standing:
            self._twins[delivery.sha256].append(delivery)
        for delivery in present.deliveries:
            self._by_path[delivery.source_path].append(delivery)
        self._withdrawn = {d.sha256 for d in present.deliveries if d.withdrawn_at} - self._twins.keys()
        self._withdrawn |= ledger.withdrawn_unread.keys()
        self._taken: dict[str, str] = {}

    def new_content(self, complete: Collection[str]) -> list[Candidate]:
        """The ledger notes why the others are not. `complete` names the files of which nothing was left alone."""
        new = []
        for candidate in sorted(self._fetched, key=lambda c: (date_in(c.name) or date.min, len(c.name), c.name)):
            name, sha256, seen = candidate.name, candidate.fetched.sha256, self._ledger.files[candidate.entry.name]
            seen.hashes[name] = sha256
            if (twin := self._twin_of(candidate)) and self._is_renamed(twin, name):
                self._rename(twin.source_path, candidate)
            if (own := self._latest.get(name)) and own.sha256 == sha256:
                own.file = candidate.entry.name
                # A workbook that is in the lake may have sheets that today's rules would take.
                if own.reading.sheet and candidate.entry.name not in complete:
                    new.append(candidate)
            elif why := self._why_left_alone(candidate, twin):
                seen.left_alone[name] = why
            else:
                self._taken.setdefault(sha256, name)
                new.append(candidate)
        return new

    def _may_repeat(self, candidate: Candidate) -> bool:
        """What replaces a file is meant, whatever its bytes, and so is what a path sends for the second time."""
        own, twins = self._latest.get(candidate.name), self._twins[candidate.fetched.sha256]
        is_meant = (own and own.mode != "upsert") or any(twin.source_path == candidate.name for twin in twins)
        return bool(candidate.fetched.size) and not is_meant

    def _twin_of(self, candidate: Candidate) -> Delivery | None:
        """The delivery whose bytes it repeats."""
        twins = self._twins[candidate.fetched.sha256]
        if not (twins and self._may_repeat(candidate)):
            return None
        twin = next((each for each in twins if each in self._counting), twins[-1])
        # Prices that go back to what they were can give a later list the bytes of an earlier one.
        overruled = twin.number not in self._replaced and twin is not self._last_of_table[twin.table]
        is_later = (date_in(candidate.name) or date.min) > (twin.dated or date.min)
        return None if overruled and is_later and self._can_return(candidate.name) else twin

    def _why_left_alone(self, candidate: Candidate, twin: Delivery | None) -> str | None:
        name, first = candidate.name, self._taken.get(candidate.fetched.sha256)
        if candidate.fetched.sha256 in self._withdrawn:
            return WITHDRAWN
        if twin and not self._is_latest(twin) and twin not in self._counting:
            return f"it is an old copy of {twin.source_path}, which has been replaced since"
        if twin:
            return f"it has the same content as {twin.source_path}"
        if first and self._may_repeat(candidate) and not (date_in(name) != date_in(first) and self._can_return(name)):
            return f"it has the same content as {first}"
        return None

    def _is_latest(self, delivery: Delivery) -> bool:
        return self._latest[delivery.source_path].sha256 == delivery.sha256

    def _is_renamed(self, twin: Delivery, name: str) -> bool:
        is_there = twin.source_path in self._names if twin.file in self._opened else twin.file in self._files
        return self._is_latest(twin) and not (is_there or twin.consumed or name in self._latest)

    def _rename(self, old: str, candidate: Candidate) -> None:
        """All that the path ever delivered follows, so that what was replaced stays so."""
        own = self._by_path.pop(old)
        names = {delivery.name: candidate.name + delivery.name.removeprefix(old) for delivery in own}
        for delivery in own:
            delivery.name, delivery.file = names[delivery.name], candidate.entry.name
            delivery.origin = candidate.origin_of(delivery.name)
            delivery.replaces = [names.get(name, name) for name in delivery.replaces]
            if delivery.state != "published":
                delivery.dated = date_in(delivery.name)
        self._latest[candidate.name] = self._latest.pop(old)
