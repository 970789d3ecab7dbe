"""Deciding per file, and never by guessing, the order of day and month and the decimal mark."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import variable


class Undecided(Refusal):
    """A file that does not show how its dates or numbers are to be read."""


@dataclass(frozen=True)
class Given:
    """Answers from outside a file, by setting, the weightiest first."""

    settings: Mapping[str, str] = field(default_factory=dict)
    earlier: Mapping[str, str] = field(default_factory=dict)
    """What decided this same file when it was first read."""
    habits: Mapping[str, str] = field(default_factory=dict)
    """How the other files of its series are written."""


@dataclass
class Choice:
    """One open question about a file, with what its values have shown so far."""

    setting: str
    options: tuple[str, str]
    meanings: tuple[str, str]
    given: Given
    fixed: int | None = None
    proofs: dict[int, str] = field(default_factory=dict)
    """For each option, a value that only it can read, as a message quotes it."""
    tally: Counter[str] = field(default_factory=Counter)
    doubtful: str | None = None
    """A value that the two options read differently."""
    used: set[int] = field(default_factory=set)

    def prove(self, option: int, value: str) -> None:
        self.proofs.setdefault(option, value)
        self.tally[self.options[option]] += 1

    def doubt(self, value: str, lean: str | None = None) -> None:
        """`lean` is `firm` or `slight` for a value that suggests the first option without proving it."""
        self.doubtful = self.doubtful or value
        if lean:
            self.tally[lean] += 1

    def best_so_far(self) -> int:
        option = self.fixed if self.fixed is not None else self._decide()[0] or 0
        self.used.add(option)
        return option

    def _decide(self) -> tuple[int | None, bool]:
        """The option, and whether it was given rather than shown."""
        outvoted = self.tally["firm"] + self.tally["slight"] > self.tally[self.options[1]]
        if len(self.proofs) == 1 and not (1 in self.proofs and outvoted):
            return next(iter(self.proofs)), False
        if not self.proofs and self.tally["firm"]:
            return 0, False
        habits = {} if self.proofs or self.tally["slight"] else self.given.habits
        answer = {**habits, **self.given.earlier, **self.given.settings}.get(self.setting)
        if answer is not None and (self.proofs or self.doubtful):
            return self.options.index(answer), True
        return (0 if not self.proofs and (self.tally["slight"] or not self.doubtful) else None), False

    def settle(self) -> bool:
        """Fix the answer. False if part of the file was read under the other, and needs reading again."""
        self.fixed, _ = self._decide()
        if self.fixed is None:
            raise Refusal(self._why_undecided())
        whole, self.used = self.used <= {self.fixed}, set()
        return whole

    @property
    def assumed(self) -> dict[str, str]:
        option, by_setting = self._decide()
        return {self.setting: self.options[option or 0]} if by_setting else {}

    @property
    def notes(self) -> list[str]:
        """A setting is for files that do not show the answer, but one that is overruled may be a surprise."""
        stated, option = self.given.settings.get(self.setting), self.fixed or 0
        if stated in (None, self.options[option]) or not (self.proofs or self.doubtful):
            return []
        proof = self.proofs.get(option, self.doubtful)
        return [f"it was read with {self.meanings[option]}, as {proof} shows, though {self.setting} is '{stated}'"]

    def _why_undecided(self) -> str:
        first, second = self.meanings
        if self.proofs:
            cause = f"{self.proofs.get(0, self.doubtful)} has {first} but {self.proofs[1]} has {second}"
        else:
            cause = f"{self.doubtful} could have {first} or {second}, and no other value tells"
        option, values = self.setting.replace("_", "-"), " or ".join(f"'{value}'" for value in self.options)
        return f"{cause}; set {variable(self.setting)} (--{option}) to {values}"


def date_order(given: Given) -> Choice:
    return Choice("date_order", ("mdy", "dmy"), ("the month first", "the day first"), given)


def decimal_mark(given: Given) -> Choice:
    return Choice("decimal_mark", (".", ","), ("a decimal point", "a decimal comma"), given)
