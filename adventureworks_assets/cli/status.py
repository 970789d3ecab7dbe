"""Printing the state of a lake. It takes no turn and changes nothing."""

from adventureworks_assets.cli.printing import GENERATED, age, print_table, say
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.lake.history import row_count
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Failures, Links, Served, set_aside_by_reason
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.pipeline.origin import find_origin
from adventureworks_assets.pipeline.planning import Planner
from adventureworks_assets.pipeline.survey import is_known
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.opening import is_manifest
from adventureworks_assets.upkeep.housekeeping import all_tables

_DELIVERIES_SHOWN = 50


def print_status(settings: Settings) -> None:
    lake = Lake(settings)
    say(f"Lake:   {settings.lake}\nSource: {lake.ledger.source or 'none yet'}")
    if lake.ledger.generated:
        say(GENERATED)
    if lake.ledger.deliveries:
        _print_deliveries(lake)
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


def _print_deliveries(lake: Lake) -> None:
    deliveries, current = lake.ledger.deliveries, {delivery.number for delivery in lake.ledger.current()}
    say(
        "\nDeliveries"
        + f" (the last {_DELIVERIES_SHOWN} of {len(deliveries):,})" * (len(deliveries) > _DELIVERIES_SHOWN)
    )
    rows = [
        [
            d.number,
            d.name,
            d.table,
            d.reading.rows,
            d.bytes,
            d.sha256[:12],
            age(d.landed_at),
            "withdrawn" if d.withdrawn_at else "current" if d.number in current else "replaced",
        ]
        for d in deliveries[-_DELIVERIES_SHOWN:]
    ]
    print_table(["#", "file", "table", "rows", "bytes", "sha256", "age", "state"], rows)


def _print_tables(lake: Lake) -> None:
    rows, reasons = [], []
    for table in all_tables(lake):
        build = table.build
        if not table.key.startswith("quarantine/"):
            note = "restored" if build and build.held_for else ""
            rows.append(
                [dotted(table.key), row_count(table), table.version, age(build.built_at) if build else "", note]
            )
            counts = set_aside_by_reason(build.partitions) if build else []
            reasons += [[dotted(table.key), count, reason] for reason, count in counts]
    rows += [[f"linked.{name}", "", "", "", place] for name, (_, place) in lake.load(Links).by_name.items()]
    say("\nTables")
    print_table(["table", "rows", "version", "age", ""], rows)
    say("\nQuarantine" if reasons else "\nQuarantine is empty.")
    if reasons:
        print_table(["table", "rows", "reason"], reasons)
        say('To see them: adventureworks sql "select * from quarantine.TABLE"')


def _pending(lake: Lake) -> list[str]:
    planner = Planner(lake, lake.ledger)
    try:
        rules = planner.catalog.reader.rules
        origin = find_origin(lake)
        entries = [] if origin.is_web else origin.source.entries()
        files = [f"{entry.name} is new or touched" for entry in entries if not is_known(entry, lake.ledger, rules)]
    except LakehouseError as error:
        files = [f"the source is unknown: {error}"]
    return at_most(_DELIVERIES_SHOWN, files) + planner.plan().describe()
