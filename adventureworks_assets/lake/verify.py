"""Reading the whole lake against its records."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.lake import LEDGER, LEDGER_COPY, Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.names import SAVED, delta_keys
from adventureworks_assets.lake.records import Served, UpToDate
from adventureworks_assets.settings import is_url

_REBUILD = "the next run rebuilds it"


def verified_copy(lake: Lake, delivery: Delivery) -> Path:
    """The delivery's bytes in bronze, as a local file."""
    path = lake.store.fetch(delivery.path, lake.scratch() / "file") if lake.store.stat(delivery.path) else None
    if path is None or file_sha256(path) != delivery.sha256:
        raise Refusal(f"its bronze copy {delivery.path} is missing or has changed; put it back")
    return path


def problems_in(lake: Lake) -> Iterator[str]:
    """With the lock. What is found damaged is no longer trusted, so the next run finds it too."""
    lake.require_delivery()
    lake.inspector.verified.stamps.clear()
    lake.save(UpToDate())
    if lake.store.read(LEDGER_COPY) not in (None, lake.store.read(LEDGER)):
        yield f"{LEDGER} and {LEDGER_COPY} differ; the next run writes both anew from the newer"

    def check_bronze(delivery: Delivery) -> str | None:
        try:
            copy = verified_copy(lake, delivery)
        except Refusal as problem:
            return f"{delivery.name}: {problem}"
        if is_url(lake.settings.lake):
            copy.unlink()
        return None

    with ThreadPoolExecutor(2) as pool:
        bronze = pool.map(check_bronze, {delivery.path: delivery for delivery in lake.ledger.deliveries}.values())
        yield from _derived(lake)
        yield from filter(None, bronze)


def _derived(lake: Lake) -> Iterator[str]:
    published = lake.load(Served).warehouse
    # A ledger of format 1 has no serial, and no text copy of that format is used again.
    for delivery in lake.ledger.current() if lake.ledger.serial else ():
        if delivery.reading.rows and delivery.text_folder not in lake.text_copies:
            yield f"the text copy of {delivery.name} is missing or damaged; {_REBUILD}"
    for key in dict.fromkeys([*delta_keys(lake), *(published.tables if published else ())]):
        remedy = "put it back from a backup" if key.startswith(f"{SAVED}/") else _REBUILD
        if (snapshot := lake.tables.get(key)) is None:
            yield f"the Delta log of {key} is missing or damaged; {remedy}"
            continue
        yield from (f"{damage}; {remedy}" for damage in dict.fromkeys(lake.inspector.damage_in(snapshot).values()))
        if published and key in published.tables:
            if snapshot.build is None or snapshot.build.built_at < published.tables[key].build.built_at:
                yield f"{key} is not as a run left it; {remedy}"
            read = {file for files in published.tables[key].files.values() for file in files}
            for name in sorted(read - {file.key for file in snapshot.data_files}):
                if not ((file := lake.store.stat(name)) and lake.inspector.is_intact(file)):
                    yield f"{name}, which the warehouse reads, is missing or damaged; {remedy}"
    for path in (lake.warehouse_path, lake.dashboard_path):
        if path.name in lake.inspector.verified.checksums and not lake.inspector.is_sealed(path):
            yield f"{path.name} is missing or has changed; {_REBUILD}"
