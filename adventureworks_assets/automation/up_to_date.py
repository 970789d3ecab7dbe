"""Telling that nothing has changed since a run left the lake up to date, without loading Dagster or Spark."""

from contextlib import suppress
from pathlib import Path

from adventureworks_assets.digest import code_digest, digest, files_digest, folder_digest
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.lake.lake import BUILT_LAYERS, LEDGER, LEDGER_COPY, Lake
from adventureworks_assets.lake.ledger import TEXT_CACHE
from adventureworks_assets.lake.records import UpToDate


def rules_of(lake: Lake, code_files: list[str]) -> str:
    """A digest of the code and the settings."""
    settings = lake.settings
    code = code_digest(Path(__file__).parents[1]), settings.tables and folder_digest(settings.tables.resolve())
    chosen = (
        settings.model_dump(exclude={"source", "base_url"}),
        settings.postgres_url and settings.postgres_url.get_secret_value(),
    )
    return digest(
        code, files_digest(*map(Path, code_files)), chosen, settings.configuration.model_dump(), settings.years
    )


def state_of(lake: Lake, inbox: Inbox, code_files: list[str]) -> str:
    """Differs whenever a run could find something to do. It lists files, and reads none."""
    derived = [
        file
        for folder in (*BUILT_LAYERS, TEXT_CACHE)
        for store in {lake.store.url(): lake.store, lake.home.url(): lake.home}.values()
        for file in store.files(folder)
    ]
    records = map(lake.store.stat, [LEDGER, LEDGER_COPY, "_meta/failures.json"])
    served = map(lake.home.stat, [lake.warehouse_path.name, lake.dashboard_path.name, "_meta/served.json"])
    stamps = [file and (file.key, file.stamp) for file in (*derived, *records, *served)]
    return digest(
        rules_of(lake, code_files), stamps, inbox.location, [(e.name, e.stamp) for e in inbox.entries.values()]
    )


def note_up_to_date(lake: Lake, inbox: Inbox | None, code_files: set[Path]) -> None:
    if inbox and not inbox.is_web:
        files = sorted(map(str, code_files))
        lake.save(UpToDate(state=state_of(lake, inbox, files), code_files=files))


def is_up_to_date(lake: Lake) -> bool:
    noted = lake.load(UpToDate)
    # Whatever is wrong, the run that follows reports it.
    with suppress(LakehouseError):
        if noted.state and not lake.is_busy() and not (inbox := Inbox(lake)).is_web:
            return noted.state == state_of(lake, inbox, noted.code_files)
    return False
