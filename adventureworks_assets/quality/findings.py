"""What checks report, and the changes that wait for a person."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from adventureworks_assets.errors import Refusal


class Finding(BaseModel):
    check: str
    passed: bool
    message: str = ""
    blocks: bool = True
    """False for a warning."""

    @classmethod
    def of(cls, check: str, problems: list[str], otherwise: str = "", blocks: bool = True) -> "Finding":
        return cls(check=check, passed=not problems, message="\n".join(problems) or otherwise, blocks=blocks)


class ChecksFailed(Refusal):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("\n".join(f.message for f in findings if f.blocks and not f.passed))
        self.findings = findings


def require(findings: list[Finding]) -> None:
    if any(finding.blocks and not finding.passed for finding in findings):
        raise ChecksFailed(findings)


HoldKind = Literal["lost keys", "disagreement", "restatement", "no price"]


@dataclass(frozen=True)
class Hold:
    """A change that may be a mistake. Once accepted, one of the same kind and subject passes."""

    kind: HoldKind
    subject: str
    message: str
