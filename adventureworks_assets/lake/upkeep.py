"""Compacting tables, and deleting files that no version in use needs."""

from collections.abc import Iterator, Sequence

from deltalake.exceptions import DeltaError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Snapshot, carrying
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import delta_keys, dotted
from adventureworks_assets.lake.records import Publication, Served
from adventureworks_assets.phrases import counted
from adventureworks_assets.settings import is_url

RETENTION_HOURS = 7 * 24


def all_tables(lake: Lake) -> list[Snapshot]:
    return [snapshot for key in delta_keys(lake) if (snapshot := lake.tables.get(key))]


def optimize(lake: Lake, snapshot: Snapshot, z_order: Sequence[str] = ()) -> str:
    columns = [field.name for field in snapshot.delta.schema().fields if field.name != snapshot.year_column]
    if unusable := [column for column in z_order if column not in columns]:
        raise Refusal(f"Cannot order {dotted(snapshot.key)} by {unusable[0]}. Choose from: {', '.join(columns)}.")
    optimizer, record = snapshot.delta.optimize, carrying(snapshot.build)
    lake.renew_lock()
    try:
        done = (
            optimizer.z_order(z_order, commit_properties=record)
            if z_order
            else optimizer.compact(commit_properties=record)
        )
    except DeltaError as error:
        raise Refusal(f"Cannot optimize {dotted(snapshot.key)}: {error}") from None
    finally:
        lake.tables.forget(snapshot.key)
    if not done["numFilesRemoved"]:
        return f"{dotted(snapshot.key)}: nothing to compact"
    return f"{dotted(snapshot.key)}: {counted(done['numFilesRemoved'], 'file')} rewritten as {done['numFilesAdded']}"


def _in_use(lake: Lake) -> list[Publication]:
    served = lake.load(Served)
    return [publication for publication in (served.warehouse, *served.unconfirmed) if publication]


def vacuum(lake: Lake, snapshot: Snapshot, hours: int = RETENTION_HOURS, dry_run: bool = False) -> list[str]:
    """The files removed, or that would be. Those of the published warehouse always stay."""
    lake.renew_lock()
    try:
        unused = snapshot.delta.vacuum(hours, dry_run=True, enforce_retention_duration=False, full=True)
    except DeltaError as error:
        raise Refusal(f"Cannot vacuum {dotted(snapshot.key)}: {error}") from None
    # By file, not by version, whose log entries may have expired.
    published = set[str]().union(*(publication.files for publication in _in_use(lake)))
    removed = sorted({f"{snapshot.key}/{path}" for path in unused} - published)
    if not dry_run:
        lake.store.delete(removed)
        for key in removed:
            lake.inspector.verified.stamps.pop(key, None)
        if is_url(lake.settings.lake):
            _trim_mirror(lake, snapshot.key)
    return removed


def _trim_mirror(lake: Lake, key: str) -> None:
    needed = {file.key for file in lake.store.files(key)}.union(*(p.files for p in _in_use(lake)))
    lake.home.delete(file.key for file in lake.home.files(key) if file.key not in needed)


def weekly_upkeep(lake: Lake) -> Iterator[str]:
    for snapshot in all_tables(lake):
        yield optimize(lake, snapshot)
    for snapshot in all_tables(lake):
        yield f"{dotted(snapshot.key)}: {counted(len(vacuum(lake, snapshot)), 'file')} removed"
