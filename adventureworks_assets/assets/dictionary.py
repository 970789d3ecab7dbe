"""The data dictionary as Markdown. `make docs` writes it to docs/data-dictionary.md."""

from adventureworks_assets.project import Project
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.quarantine import QUARANTINE
from adventureworks_assets.settings import Settings


def _section(name: str, contract: Contract, year_column: str | None = None) -> str:
    facts = [contract.grain]
    facts += [f"Key: `{'`, `'.join(contract.key)}`."] if contract.key else []
    facts += [f"Partitioned by `{year_column}`."] if year_column else []
    lines = [f"## {name}", "", " ".join(facts), "", "| column | type | meaning | rules |", "| --- | --- | --- | --- |"]
    for column in contract.columns:
        rules = [rule.text.removeprefix("must ").replace("not be", "not").removeprefix("be ") for rule in column.rules]
        rules += [f"a key of {contract.references[column.name]}"] if column.name in contract.references else []
        rules += [f"adds up to {column.metadata['sum_of']}"] if "sum_of" in column.metadata else []
        rules += [f"{', '.join(words)} read as null"] if (words := column.metadata.get("placeholders")) else []
        rules += [word for word in ("optional", "personal") if word in column.metadata]
        lines.append(f"| `{column.name}` | {column.type.simpleString()} | {column.description} | {'; '.join(rules)} |")
    return "\n".join(lines)


def data_dictionary() -> str:
    tables = sorted(
        Project(Settings.model_validate({"lake": "."})).tables,
        key=lambda table: (table.layer == "gold", table.is_mart, table.name),
    )
    sections = [_section(f"{t.layer}.{t.name}", t.contract, t.year_column) for t in tables if t.contract]
    opening = "# Data dictionary\n\nMade from the tables' pandera models by `make docs`."
    return "\n\n".join([opening, *sections, _section("quarantine.*", QUARANTINE)]) + "\n"


if __name__ == "__main__":
    print(data_dictionary(), end="")
