"""The bronze step: a table's new files enter the lake and the ledger."""

from adventureworks_assets.assets.table import Table
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.phrases import counted
from adventureworks_assets.pipeline.planning import Planner
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.survey import Arrival, Survey, verified_copy
from adventureworks_assets.quality.audit import pandera_problems
from adventureworks_assets.quality.casting import text_contract
from adventureworks_assets.quality.checks import Check, ChecksFailed, require
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR


def land(run: Run, table: Table) -> tuple[list[Delivery], Check]:
    """The deliveries that now count for the table, and the check of those that are new."""
    survey = run.survey()
    if isinstance(error := survey.error(), Unavailable):
        run.forget_survey()
        raise error
    if error:
        raise (ChecksFailed([Check.of("schema", [str(error)])]) if table.name in survey.troubled_tables else error)
    arrivals = [arrival for arrival in survey.arrivals if arrival.delivery.table == table.name]
    try:
        for arrival in arrivals:
            _store_text(run, arrival)
        check = _check(run, table, survey, [arrival.delivery for arrival in arrivals])
        require([check])
        for arrival in arrivals:
            _store_file(run, arrival)
    except Refusal:
        raise
    except Exception:
        # The fetched files may be half moved, so a retry has to fetch them again.
        run.forget_survey()
        raise
    run.lake.ledger.record([arrival.delivery for arrival in arrivals])
    survey.arrivals = [arrival for arrival in survey.arrivals if arrival.delivery.table != table.name]
    remember_sightings(run, survey, table.name)
    if run.settings.consume:
        _consume(run, table, survey)
    return run.lake.ledger.current(table.name), check


def remember_sightings(run: Run, survey: Survey, table: str | None = None) -> None:
    """Save what the survey learned, but nothing about a table's files before they have landed."""
    ledger, seen = run.lake.ledger, survey.ledger
    pending = {arrival.delivery.table for arrival in survey.arrivals} - {table}
    earlier = {name: old for name, old in ledger.sightings.items() if name in seen.sightings}
    ledger.sightings = earlier | {name: new for name, new in sorted(seen.sightings.items()) if new.table not in pending}
    ledger.source, ledger.base_url, ledger.generated = seen.source, seen.base_url, seen.generated
    run.lake.save_ledger()


def _store_text(run: Run, arrival: Arrival) -> None:
    folder = arrival.delivery.text_folder
    parts = {f"{folder}/{part.name}": part for part in arrival.text.iterdir()}
    for key, part in parts.items():
        run.lake.store.put(key, part)
    run.text_files[folder] = sorted(parts)


def _store_file(run: Run, arrival: Arrival) -> None:
    if arrival.file:
        arrival.delivery.run_id = run.run_id
        if not run.lake.store.stat(arrival.delivery.path):
            run.lake.store.put(arrival.delivery.path, arrival.file, durable=True)


def _check(run: Run, table: Table, survey: Survey, deliveries: list[Delivery]) -> Check:
    """The engine must find, as text, the columns and the number of rows that the reader reported."""
    filled = [delivery for delivery in deliveries if delivery.reading.rows]
    if not filled:
        return Check.of("schema", [], "No new rows.")
    key, expected = f"bronze/{table.name}", sum(delivery.reading.rows for delivery in filled)
    contract = Planner(run.lake, survey.ledger).catalog.contract(table, survey.ledger)
    problems = []
    for _, delivery in {tuple(delivery.reading.kinds): delivery for delivery in filled}.items():
        frame = run.engine.read_as_stored(run.text_files[delivery.text_folder][0])
        columns = [
            *(name for name, kind in delivery.reading.kinds.items() if kind == "text"),
            DELIVERY,
            LINE,
            YEAR,
        ]
        problems += pandera_problems(key, frame, text_contract(contract).requiring(columns))
    if not problems and (rows := run.text_frame(contract, filled).count()) != expected:
        problems.append(f"{key}: {expected:,} rows were read, but the engine finds {rows:,}")
    return Check.of("schema", problems, f"{counted(expected, 'row')} of text in {counted(len(filled), 'file')}.")


def _consume(run: Run, table: Table, survey: Survey) -> None:
    stored = {delivery.sha256: delivery for delivery in run.lake.ledger.current(table.name)}
    for entry in survey.consumable(table.name):
        delivery = stored.get(str(survey.ledger.sightings[entry.name].sha256))
        if delivery and survey.origin:
            try:
                verified_copy(run.lake, delivery, run.lake.scratch() / "file")
            except Refusal as problem:
                raise Refusal(f"{entry.name} stays in the source: {problem}") from None
            survey.origin.source.remove(entry, delivery.sha256)
            del survey.ledger.sightings[entry.name]
    remember_sightings(run, survey)
