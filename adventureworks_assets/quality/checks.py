"""What a check reports."""

from collections.abc import Iterable

from pydantic import AliasChoices, BaseModel, Field

from adventureworks_assets.errors import Refusal


class Check(BaseModel):
    name: str = Field(validation_alias=AliasChoices("name", "check"))
    passed: bool
    message: str = ""
    blocks: bool = True
    """False for a warning."""
    compared: dict[str, int | str] = {}

    @classmethod
    def of(cls, name: str, problems: list[str], otherwise: str = "", blocks: bool = True) -> "Check":
        return cls(name=name, passed=not problems, message="\n".join(problems) or otherwise, blocks=blocks)

    def comparing(self, **figures: object) -> "Check":
        shown = {name: value if isinstance(value, int) else str(value) for name, value in figures.items()}
        return self.model_copy(update={"compared": self.compared | shown})


class ChecksFailed(Refusal):
    def __init__(self, checks: list[Check], deliveries: Iterable[int] = ()) -> None:
        """`deliveries` are the numbers of those to blame."""
        super().__init__("\n".join(check.message for check in checks if check.blocks and not check.passed))
        self.checks, self.deliveries = checks, set(deliveries)


def require(checks: list[Check], deliveries: Iterable[int] = ()) -> None:
    if any(check.blocks and not check.passed for check in checks):
        raise ChecksFailed(checks, deliveries)
