"""Telling new content from a file that is unchanged, renamed, a copy, an old copy or withdrawn."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime

from adventureworks_assets.lake.ledger import Delivery, Ledger, date_in
from adventureworks_assets.sources.base import Entry, Fetched


@dataclass(frozen=True)
class Candidate:
    """A fetched file, or one member of it."""

    name: str
    entry: Entry
    fetched: Fetched
    seconds: float


def path_of(delivery: Delivery) -> str:
    """Its name, less the sheet's."""
    sheet = delivery.reading.sheet
    return delivery.name.removesuffix(f"/{sheet}") if sheet else delivery.name


def let_go(ledger: Ledger, files: Collection[str], fetched: Iterable[Candidate]) -> None:
    """A delivery that failed or waits leaves with its file."""
    contents: dict[str, set[tuple[str, str]]] = {}
    for candidate in fetched:
        contents.setdefault(candidate.entry.name, set()).add((candidate.name, candidate.fetched.sha256))
    for delivery in ledger.standing():
        own = (path_of(delivery), delivery.sha256)
        gone = delivery.file not in files or own not in contents.get(delivery.file, {own})
        if delivery.state == "held" and gone and not delivery.consumed:
            delivery.left_at = datetime.now(UTC)
            ledger.forget_files(delivery.sha256)


class Recogniser:
    def __init__(self, ledger: Ledger, is_there: Callable[[Delivery], bool], can_return: Callable[[str], bool]) -> None:
        """`can_return` tells of a path whether its table's state can rightly go back to an earlier one."""
        self._ledger, self._is_there, self._can_return = ledger, is_there, can_return
        self._counting, self._replaced = {d.number for d in ledger.current()}, ledger.replaced()
        standing = ledger.only(bool, restored={}).standing()
        self.latest = {path_of(delivery): delivery for delivery in sorted(standing, key=lambda d: d.number)}
        self._last_of_table = {delivery.table: delivery for delivery in standing}
        self._twins: dict[str, list[Delivery]] = {}
        for delivery in standing:
            self._twins.setdefault(delivery.sha256, []).append(delivery)
        self._withdrawn = {d.sha256 for d in ledger.deliveries if d.withdrawn_at} - self._twins.keys()
        self._taken: dict[str, str] = {}

    def why_not_new(self, candidate: Candidate) -> str | None:
        """None for content to deliver, and empty for a file whose delivery the lake has."""
        name, sha256 = candidate.name, candidate.fetched.sha256
        own, twins = self.latest.get(name), self._twins.get(sha256, [])
        if own and own.sha256 == sha256:
            own.file = candidate.entry.name
            return ""
        if sha256 in self._withdrawn:
            return "this content was withdrawn"
        replaces = own is not None and own.mode != "upsert"
        if candidate.fetched.size and not replaces and not any(path_of(twin) == name for twin in twins):
            twin = next((d for d in twins if d.number in self._counting), twins[-1] if twins else None)
            if twin and not self._returns_to(twin, name):
                return self._repeat_of(twin, candidate)
            if (first := self._taken.get(sha256)) and not (date_in(name) != date_in(first) and self._can_return(name)):
                return f"it has the same content as {first}"
        self._taken.setdefault(sha256, name)
        return None

    def _returns_to(self, twin: Delivery, name: str) -> bool:
        """Prices that go back to what they were can give a later list the bytes of an earlier one."""
        overruled = twin.number not in self._replaced and twin is not self._last_of_table[twin.table]
        return overruled and (date_in(name) or date.min) > (twin.dated or date.min) and self._can_return(name)

    def _repeat_of(self, twin: Delivery, candidate: Candidate) -> str:
        old = path_of(twin)
        if self.latest[old].sha256 != twin.sha256 and twin.number not in self._counting:
            return f"it is an old copy of {old}, which has been replaced since"
        if (
            self._is_there(twin)
            or twin.consumed
            or candidate.name in self.latest
            or self.latest[old].sha256 != twin.sha256
        ):
            return f"it has the same content as {old}"
        for delivery in self._ledger.deliveries:
            if path_of(delivery) == old:
                delivery.name, delivery.file = candidate.name + delivery.name.removeprefix(old), candidate.entry.name
        self.latest[candidate.name] = self.latest.pop(old)
        return ""
