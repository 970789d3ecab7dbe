"""The bronze step: a table's new files enter the lake and the ledger."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from posixpath import dirname

import pyarrow.parquet as pq
import pyspark.sql.functions as F

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.scan import Scan
from adventureworks_assets.ingest.text import PLACE, stored_rows
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.verify import verified_copy
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.checks import Check


def turn_away(ledger: Ledger, tables: set[str]) -> None:
    """Leave the arriving files of these tables for a later run."""
    files = {d.file for d in ledger.deliveries if d.number in ledger.arriving and d.table in tables}
    numbers = {d.number for d in ledger.deliveries if d.number in ledger.arriving and d.file in files}
    ledger.deliveries = [delivery for delivery in ledger.deliveries if delivery.number not in numbers]
    ledger.arriving = {number: path for number, path in ledger.arriving.items() if number not in numbers}
    ledger.files = {name: seen for name, seen in ledger.files.items() if name not in files}


def land(lake: Lake, table: str, run_id: str) -> None:
    ledger = lake.ledger
    arriving = [d for d in ledger.deliveries if d.number in ledger.arriving and d.table == table]
    if lake.dry_run or not arriving:
        return
    if not ledger.serial:
        # Bronze without a ledger would look like a lake that has lost it.
        lake.save_ledger()
    # A workbook's sheets share their file. Several at once, because each waits for the store.
    files = {delivery.path: delivery for delivery in arriving}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(_store, lake), files.values()))
    lake.store.flush(files)
    for delivery in arriving:
        delivery.run_id = run_id
        del ledger.arriving[delivery.number]
    lake.save_ledger()


def _store(lake: Lake, delivery: Delivery) -> None:
    fetched = lake.ledger.arriving[delivery.number]
    stored = lake.store.stat(delivery.path) and lake.store.fetch(delivery.path, lake.scratch() / "file")
    if not stored or file_sha256(stored) != delivery.sha256:
        if delivery.reading.sheet is not None:
            # Another table's sheet may still need it.
            fetched = shutil.copyfile(fetched, lake.scratch() / "file")
        lake.store.put(delivery.path, fetched)


def check_text(lake: Lake, table: str, deliveries: list[Delivery]) -> Check:
    """The text copies must have their columns, and the engine must find the rows that the reader reported."""
    filled = [delivery for delivery in deliveries if delivery.reading.rows]
    expected, problems = sum(delivery.reading.rows for delivery in filled), []
    for delivery in {tuple(delivery.reading.kinds): delivery for delivery in filled}.values():
        with lake.store.open(lake.text_copies.holding(delivery)[0]) as content:
            found = pq.read_schema(content).names
        wanted = [*(name for name, kind in delivery.reading.kinds.items() if kind == "text"), *PLACE]
        problems += [
            f"bronze/{table}: the text copy of {delivery.name} has no {name}" for name in wanted if name not in found
        ]
    # Not `count()`, which goes through pandas.
    rows = stored_rows(lake, filled, {}).agg(F.count(F.lit(1))).collect()[0][0] if filled else 0
    problems += [f"bronze/{table}: {expected:,} rows were read, but the engine finds {rows:,}"] * (rows != expected)
    check = Check.of("schema", problems, f"{counted(expected, 'row')} in {counted(len(filled), 'file')}.")
    return check.comparing(files=len(filled), rows_read=expected, rows_found=rows)


def consumable(ledger: Ledger, scan: Scan) -> dict[str, list[Delivery]]:
    """The source's files of which all is in the lake, each with the deliveries that hold it."""
    stored = {delivery.sha256: delivery for delivery in ledger.standing()}
    entries, found = scan.inbox.entries if scan.inbox else {}, {}
    for name, seen in ledger.files.items():
        # What is left alone of a workbook is in bronze with it; an archive's other members are not.
        whole = all(part in seen.hashes or dirname(part) in seen.hashes for part in seen.left_alone)
        unchanged = name in entries and entries[name].stamp == seen.stamp
        if whole and unchanged and seen.hashes and stored.keys() >= set(seen.hashes.values()):
            found[name] = [stored[sha256] for sha256 in seen.hashes.values()]
    return found


def consume(lake: Lake, scan: Scan, table: str) -> None:
    ledger, taken = lake.ledger, {}
    landing = {d.file for d in ledger.deliveries if d.number in ledger.arriving}
    for name, deliveries in consumable(ledger, scan).items():
        if name not in landing and any(d.table == table or d.file == name for d in deliveries):
            try:
                for delivery in deliveries:
                    verified_copy(lake, delivery)
            except Refusal as problem:
                raise Refusal(f"{name} stays in the source: {problem}") from None
            taken[name] = ledger.files[name].sha256
    for delivery in ledger.deliveries:
        delivery.consumed |= delivery.file in taken
    lake.save_ledger()
    for name, sha256 in taken.items():
        assert scan.inbox
        scan.inbox.remove(name, sha256)
        del ledger.files[name]
    lake.save_ledger()
