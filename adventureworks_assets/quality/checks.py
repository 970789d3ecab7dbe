"""What checks report, and the changes that wait for a person."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from adventureworks_assets.errors import Refusal


class Check(BaseModel):
    name: str
    passed: bool
    message: str = ""
    blocks: bool = True
    """False for a warning."""

    @classmethod
    def of(cls, name: str, problems: list[str], otherwise: str = "", blocks: bool = True) -> "Check":
        return cls(name=name, passed=not problems, message="\n".join(problems) or otherwise, blocks=blocks)


class ChecksFailed(Refusal):
    def __init__(self, checks: list[Check]) -> None:
        super().__init__("\n".join(f.message for f in checks if f.blocks and not f.passed))
        self.checks = checks


def require(checks: list[Check]) -> None:
    if any(check.blocks and not check.passed for check in checks):
        raise ChecksFailed(checks)


HoldKind = Literal["lost keys", "disagreement", "restatement", "no price"]


@dataclass(frozen=True)
class Hold:
    """A change that may be a mistake. Once accepted, one of the same kind and subject passes."""

    kind: HoldKind
    subject: str
    message: str
