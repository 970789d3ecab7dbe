"""Printing the state of a lake. It takes no lock and changes nothing."""

from adventureworks_assets.build.plan import listed
from adventureworks_assets.build.planning import load_project, preview
from adventureworks_assets.cli.printing import GENERATED, age, print_table, say
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.scan import changed_entries
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Failures, Links, Served, set_aside_by_reason
from adventureworks_assets.lake.upkeep import all_tables
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.opening import is_manifest

_DELIVERIES_SHOWN, _PENDING_SHOWN = 50, 10


def print_status(settings: Settings, all_deliveries: bool) -> None:
    lake = Lake(settings)
    say(f"Lake:   {settings.lake}\nSource: {lake.ledger.source or 'none yet'}")
    if lake.ledger.generated:
        say(GENERATED)
    if lake.ledger.deliveries:
        _print_deliveries(lake, all_deliveries)
        _print_tables(lake)
    published = lake.load(Served).warehouse
    say(f"\nWarehouse: published {age(published.published_at)} ago" if published else "\nWarehouse: not published yet")
    failures = lake.load(Failures).by_asset
    for message, asset in {failure.message: asset for asset, failure in failures.items()}.items():
        advice = "Mend the cause, then run" if failures[asset].needs_a_person else "This may pass; run"
        say(f"\nFailed {age(failures[asset].at)} ago, in {asset}:\n{message}\n{advice}: adventureworks run")
    pending = _pending(lake) if lake.ledger.deliveries else ["everything: no file has been delivered yet"]
    if pending:
        say("\n" + bullets("Pending:", pending))
        say("A run is working on it now." if lake.is_busy() else "To load and build it, run: adventureworks run")
    elif not failures:
        unasked = is_manifest(settings.source or lake.ledger.source or "")
        say("Nothing is pending. " + ("Only a run asks an HTTP source." if unasked else "The lake is up to date."))


def _print_deliveries(lake: Lake, show_all: bool) -> None:
    deliveries, current = lake.ledger.deliveries, {delivery.number for delivery in lake.ledger.current()}
    shown = deliveries if show_all else deliveries[-_DELIVERIES_SHOWN:]
    say("\nDeliveries" + f" (the last {len(shown)} of {len(deliveries):,}; see --all)" * (shown != deliveries))
    rows = [
        [
            d.number,
            d.name,
            d.table,
            d.reading.rows,
            d.bytes,
            d.sha256[:12],
            age(d.landed_at),
            d.mode,
            _state(d, d.number in current),
        ]
        for d in shown
    ]
    print_table(["#", "file", "table", "rows", "bytes", "sha256", "age", "mode", "state"], rows)


def _print_tables(lake: Lake) -> None:
    rows, reasons = [], []
    for table in all_tables(lake):
        build = table.build
        if not table.key.startswith("quarantine/"):
            note = "restored" if build and build.as_of else ""
            rows.append([dotted(table.key), table.rows, table.version, age(build.built_at) if build else "", note])
            counts = set_aside_by_reason(build.partitions) if build else []
            reasons += [[dotted(table.key), count, reason] for reason, count in counts]
    rows += [[f"linked.{name}", "", "", "", place] for name, (_, place) in lake.load(Links).by_name.items()]
    say("\nTables")
    print_table(["table", "rows", "version", "age", ""], rows)
    say("\nQuarantine" if reasons else "\nNo unresolved row is in quarantine.")
    if reasons:
        print_table(["table", "rows", "reason"], reasons)
        say('To see them: adventureworks sql "select * from quarantine.TABLE where not resolved"')


def _state(delivery: Delivery, counts: bool) -> str:
    if delivery.withdrawn_at or delivery.left_at:
        return "withdrawn" if delivery.withdrawn_at else "left with its file"
    return (
        {"published": "current", "held": "held back", "new": "not published yet"}[delivery.state]
        if counts
        else "replaced"
    )


def _pending(lake: Lake) -> list[str]:
    project = load_project(lake)
    try:
        inbox = Inbox(lake)
        entries = [] if inbox.is_web else changed_entries(inbox, lake.ledger, project.reader.rules)
        files = [f"{entry.name} is new or touched" for entry in entries]
    except LakehouseError as error:
        files = [f"the source is unknown: {error}"]
    plan = preview(lake, project)
    return at_most(_PENDING_SHOWN, files) + plan.repairs + listed(plan.assets)
