"""Bringing back a table's version, and taking back a delivery."""

from datetime import UTC, datetime

from deltalake.exceptions import DeltaError

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Snapshot, carrying
from adventureworks_assets.lake.history import Version, readable_as_of
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.names import SAVED, dotted
from adventureworks_assets.phrases import bullets
from adventureworks_assets.pipeline.run import Run


def restore(run: Run, snapshot: Snapshot, version: Version) -> None:
    (layer, name), build = snapshot.key.split("/"), None
    old = readable_as_of(run.lake, snapshot.key, version.number)
    if version.number == snapshot.version:
        raise Refusal(f"{dotted(snapshot.key)} is at version {version.number} already.")
    if layer == "quarantine":
        raise Refusal(f"Quarantine follows its table's files. Restore silver.{name}, or withdraw a file.")
    if layer != SAVED:
        planner = run.planner()
        table = planner.catalog[name]
        if version.build is None or not old.has_shape(run.contract(table).struct.json()):
            raise Refusal(f"Version {version.number} has other columns than the table now, or is not the pipeline's.")
        build = version.build.model_copy(update={"held_for": digest(planner.wanted(table))})
    run.lake.renew_lock()
    try:
        snapshot.delta.restore(version.number, commit_properties=carrying(build))
    except DeltaError as error:
        raise Refusal(f"Cannot restore {dotted(snapshot.key)}: {error}") from None
    finally:
        run.lake.tables.forget(snapshot.key)


def withdraw(run: Run, file: str) -> Delivery:
    """Mark the file's latest delivery as withdrawn. Its bronze copy stays."""
    ledger = run.lake.ledger
    standing = [delivery for delivery in ledger.deliveries if not delivery.withdrawn_at]
    found = [d for d in standing if file in (d.name, d.origin, f"#{d.number}")] or [
        d for d in standing if f"/{d.origin}".endswith(f"/{file.removeprefix('./')}") or d.name.endswith(f"/{file}")
    ]
    if not found:
        raise Refusal(f"No delivery of {file} stands. `adventureworks status` lists them.")
    if len(names := sorted({delivery.name for delivery in found})) > 1:
        raise Refusal(bullets(f"{file} could be any of these; give the whole name:", names))
    latest = found[-1]
    last_one = [delivery for delivery in standing if delivery.table == latest.table] == [latest]
    if last_one and not run.planner().catalog[latest.table].optional:
        raise Refusal(f"{latest.name} is the only delivery of {latest.table}, which is required. Replace it instead.")
    latest.withdrawn_at = datetime.now(UTC)
    for seen in ledger.sightings.values():
        if seen.sha256 == latest.sha256 and latest.sha256 not in {d.sha256 for d in ledger.current()}:
            seen.outcome, seen.note = "withdrawn", "this content was withdrawn"
    run.lake.save_ledger()
    return latest
