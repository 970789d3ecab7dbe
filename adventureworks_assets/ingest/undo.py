"""Taking back a delivery, giving it back, and bringing back a table's version."""

from datetime import UTC, datetime

from deltalake.exceptions import DeltaError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.recognising import WITHDRAWN
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.names import SAVED, dotted
from adventureworks_assets.lake.versions import Version, readable_as_of
from adventureworks_assets.phrases import bullets
from adventureworks_assets.project import Project


def restore(lake: Lake, project: Project, snapshot: Snapshot, version: Version) -> None:
    """A silver table goes back to the deliveries of that version, so its history and all that follows agree with it."""
    (layer, name), build = snapshot.key.split("/"), version.build
    readable_as_of(lake, snapshot.key, version.number)
    if version.number == snapshot.version:
        raise Refusal(f"{dotted(snapshot.key)} is at version {version.number} already.")
    if layer == SAVED:
        lake.renew_lock()
        try:
            snapshot.delta.restore(version.number)
        except DeltaError as error:
            raise Refusal(f"Cannot restore {dotted(snapshot.key)}: {error}") from None
        lake.tables.forget(snapshot.key)
    elif layer != "silver" or name not in project or not project[name].from_files:
        raise Refusal(
            f"{dotted(snapshot.key)} follows from other tables, and an earlier version would contradict them. Restore "
            f"a silver table or withdraw a file. To look at it, use sql with --at {layer}.{name}={version.number}"
        )
    elif build is None:
        raise Refusal(f"Version {version.number} was written by another tool, not from deliveries.")
    else:
        lake.ledger.restored[name] = build.as_of or build.built_at
        lake.ledger.suspended.pop(name, None)
        lake.save_ledger()


def _find(candidates: list[Delivery], file: str, missing: str) -> list[Delivery]:
    """The latest delivery of a path; of an archive or a workbook, all that came with it."""
    found = [d for d in candidates if file in (d.name, d.origin, f"#{d.number}")]
    whole = [] if found else [d for d in candidates if file in (d.file, d.source_path)]
    if whole:
        return [delivery for delivery in whole if delivery.batch == whole[-1].batch]
    ending = f"/{file.removeprefix('./')}"
    found = found or [d for d in candidates if f"/{d.origin}".endswith(ending) or d.name.endswith(ending)]
    if not found:
        raise Refusal(f"{missing} `adventureworks status` lists them.")
    if len(names := sorted({delivery.name for delivery in found})) > 1:
        raise Refusal(bullets(f"{file} could be any of these; give the whole name:", names))
    return found[-1:]


def withdraw(lake: Lake, project: Project, file: str, undo: bool = False) -> list[Delivery]:
    """Its bronze copy stays."""
    if _withdraw_unread(lake, file, undo):
        return []
    if undo:
        withdrawn = sorted((d for d in lake.ledger.deliveries if d.withdrawn_at), key=lambda d: str(d.withdrawn_at))
        return _toggle(lake, _find(withdrawn, file, f"No delivery of {file} is withdrawn."))
    standing = [delivery for delivery in lake.ledger.deliveries if not (delivery.withdrawn_at or delivery.left_at)]
    chosen = _find(standing, file, f"No delivery of {file} stands.")
    staying = {delivery.table for delivery in set(standing) - set(chosen)}
    for delivery in chosen:
        if delivery.table not in staying and not project[delivery.table].optional:
            raise Refusal(
                f"{delivery.name} is the only delivery of {delivery.table}, which is required. Replace it instead."
            )
    return _toggle(lake, chosen)


def _withdraw_unread(lake: Lake, file: str, undo: bool) -> bool:
    """A file that the last run could not read has no delivery, and an earlier one of its path has to stay."""
    ledger, seen = lake.ledger, lake.ledger.files.get(file)
    if undo:
        contents = {sha256 for sha256, name in ledger.withdrawn_unread.items() if name == file}
        ledger.withdrawn_unread = {sha256: name for sha256, name in ledger.withdrawn_unread.items() if name != file}
    else:
        refused = seen.hashes.values() if seen and not seen.stamp else ()
        contents = set(refused) - {delivery.sha256 for delivery in ledger.deliveries}
        ledger.withdrawn_unread |= dict.fromkeys(contents, file)
        if seen and contents:
            seen.stamp = seen.refused_stamp
    if contents:
        _note_files(ledger, contents, withdrawn=not undo)
        lake.report(f"{file}, which could not be read, is {'no longer ' if undo else ''}left alone")
        lake.save_ledger()
    return bool(contents)


def _toggle(lake: Lake, deliveries: list[Delivery]) -> list[Delivery]:
    now = datetime.now(UTC)
    for delivery in deliveries:
        if delivery.withdrawn_at:
            delivery.withdrawn_before.append((delivery.withdrawn_at, now))
        delivery.withdrawn_at = None if delivery.withdrawn_at else now
        lake.ledger.suspend_restore(delivery.table)
        if delivery.state == "published":
            lake.ledger.suspended.pop(delivery.table, None)
    contents = {delivery.sha256 for delivery in deliveries}
    stays = any(d.sha256 in contents and not (d.withdrawn_at or d.left_at) for d in lake.ledger.deliveries)
    _note_files(lake.ledger, contents, withdrawn=not stays)
    lake.save_ledger()
    return deliveries


def _note_files(ledger: Ledger, contents: set[str], withdrawn: bool) -> None:
    """Files with withdrawn content are known to be left alone. What becomes of others, the next run finds out."""
    if not withdrawn:
        ledger.forget_files(contents)
    for seen in ledger.files.values():
        seen.left_alone |= {name: WITHDRAWN for name, sha256 in seen.hashes.items() if sha256 in contents}
