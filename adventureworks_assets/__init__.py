"""A checked bronze, silver and gold lakehouse for the AdventureWorks sales files."""

from typing import Any


# `dagster -m adventureworks_assets` looks for `defs` here. It loads on first use, so that the
# `adventureworks` command starts without importing Dagster.
def __getattr__(name: str) -> Any:
    if name != "defs":
        raise AttributeError(name)
    from adventureworks_assets.definitions import build_definitions

    return globals().setdefault("defs", build_definitions())


def __dir__() -> list[str]:
    return ["defs"]
