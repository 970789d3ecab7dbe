"""Reading a ledger of any released format. The next save writes the current one, all at once."""

import json
from collections.abc import Callable
from typing import Any

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import BUILD_KEY, Snapshot
from adventureworks_assets.lake.ledger import LAKE_FORMAT, Ledger, date_in, in_order

FindTable = Callable[[str], Snapshot | None]


def parse_ledger(content: bytes | None, find_table: FindTable) -> Ledger | None:
    """None if it is missing or damaged."""
    try:
        stored = json.loads(content or b"")
        if stored["format"] > LAKE_FORMAT:
            raise Refusal(f"The lake has format {stored['format']}; this release reads {LAKE_FORMAT}. Upgrade.")
        return _from_format_1(stored, find_table) if stored["format"] == 1 else Ledger.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        return None


def _from_format_1(stored: dict[str, Any], find_table: FindTable) -> Ledger:
    seen_files = stored.get("sightings", {})
    for delivery in stored["deliveries"]:
        consumed, admitted = delivery.pop("adds"), delivery.pop("admitted")
        delivery |= {
            "batch": delivery.pop("scan"),
            "file": delivery["name"],
            "dated": date_in(delivery["name"]),
            "mode": "upsert" if consumed else "replace",
            "consumed": consumed,
            "state": "published" if admitted else "new",
            "corrects": admitted,
            "format": 1 if admitted else LAKE_FORMAT,
        }
    files = {
        name: {"stamp": seen["stamp"], "sha256": seen["sha256"], "hashes": {name: seen["sha256"]}}
        for name, seen in seen_files.items()
        if seen["outcome"] == "delivered"
    }
    ledger = Ledger.model_validate(stored | {"format": LAKE_FORMAT, "files": files, "accepted": {}})
    for table in {delivery.table for delivery in ledger.deliveries}:
        own = [delivery for delivery in ledger.deliveries if delivery.table == table]
        # Dates in paths did not count then, and must not reorder what was published.
        if [d.number for d in in_order(own)] != [d.number for d in own]:
            for delivery in own:
                delivery.dated = None
        _keep_restore(ledger, table, find_table(f"silver/{table}"))
    return ledger


def _keep_restore(ledger: Ledger, table: str, snapshot: Snapshot | None) -> None:
    """Format 1 noted a restore in the table's commit alone."""
    if snapshot and snapshot.build and json.loads(snapshot.commit[BUILD_KEY]).get("held_for"):
        ledger.restored[table] = snapshot.build.built_at
