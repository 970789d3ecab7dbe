"""A table's name as a user types it, such as silver.sales."""

from difflib import get_close_matches

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.lake import Lake

SAVED, LINKED = "saved", "linked"
LAYERS = ("gold", "silver", SAVED, "quarantine")


def delta_keys(lake: Lake) -> list[str]:
    return [f"{layer}/{name}" for layer in LAYERS for name in lake.store.folders(layer)]


def dotted(key: str) -> str:
    return key.replace("/", ".")


def find_table(lake: Lake, name: str) -> Snapshot:
    """A name without its schema means the first of gold, silver and saved that has it."""
    keys, wanted = delta_keys(lake), name.lower().replace(".", "/")
    for key in keys:
        if wanted in (key, key.partition("/")[2]) and (snapshot := lake.tables.get(key)):
            return snapshot
    nearest = "".join(f" Did you mean {dotted(key)}?" for key in get_close_matches(wanted, keys, n=1))
    raise Refusal(f"There is no Delta table {name} in {lake.settings.lake}.{nearest}")
