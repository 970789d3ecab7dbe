"""What is wrong with a project's tables, found when they load and before any row is read."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.ledger import Ledger
from adventureworks_assets.quality.contract import ColumnSpec

if TYPE_CHECKING:
    from adventureworks_assets.project import Project


def problems_of(project: "Project") -> Iterator[str]:
    asked = {name: table for table in project.tables for name in table.asks}
    for name, answer in project.settings.configuration.answers.items():
        allowed = ["ask", *(["forward", "restate"] if name in asked and asked[name].history else ["accept"])]
        if name not in asked:
            yield f"[answers] has {name}, which no table asks. They ask: {', '.join(asked) or 'nothing'}"
        elif answer not in allowed:
            yield f"[answers] {name} must be one of {', '.join(allowed)}"
    for table in project.tables:
        yield from (f"{table.label}: {problem}" for problem in _problems_of_table(project, table))


def _problems_of_table(project: "Project", table: Table) -> Iterator[str]:
    yield from (
        f"it takes {name}, but there is no table of that name"
        for name in project.upstream(table)
        if name not in project
    )
    if table.name in table.inputs:
        yield "it takes itself as an input"
    for layer, name in table.named_layers:
        if name in project and project[name].layer != layer:
            yield f"there is no {layer}.{name}, but there is {project[name].layer}.{name}"
    if table.years_back and (table.years_back < 0 or not table.year_column):
        yield "years_back needs by_year, and cannot be negative"
    if table.history and (table.year_column or not project.contract(table, Ledger()).has_full_key):
        yield "history needs a key that is not nullable, and does not go with by_year"
    if not table.contract or table.history_of:
        return
    yield from _problems_of_increments(project, table)
    named = [*table.contract.key, table.year_column, table.dated_by, table.reports]
    yield from (f"it has no column {name}" for name in named if name and name not in table.contract.names)
    for column in table.contract.columns:
        flaws = column.flaws(table.from_files and column in table.contract.source_columns)
        yield from (f"column {column.name}: {flaw}" for flaw in flaws)
        yield from _problems_of_sources(project, table, column)


def _problems_of_increments(project: "Project", table: Table) -> Iterator[str]:
    if isinstance(table.adds, str) or isinstance(table.shares_of, str) or not isinstance(table.looks_up, Mapping):
        yield "adds and shares_of take tuples of inputs, and looks_up a dict from inputs to their columns"
        return
    contracts = {name: project[name].contract for name in table.inputs if name in project}
    first = contracts.get(next(iter(table.inputs), ""))
    columns = first.names if first else []
    if table.compared_inputs and not table.incremental_by:
        yield "looks_up and adds need incremental_by"
    if table.incremental_by and table.incremental_by not in columns:
        yield f"incremental_by names {table.incremental_by}, which the model of its first input does not have"
    if nullable := [name for name, own in contracts.items() if own and table.incremental_by in own.nullable]:
        yield f"incremental_by names {table.incremental_by}, which is nullable in {nullable[0]}"
    for name in (*table.shares_of, *table.compared_inputs):
        own = contracts.get(name)
        if name not in table.inputs[1:]:
            yield f"{name} is not among its inputs after the first"
        elif name in table.looks_up and not (own and own.has_full_key and own.key in ([c] for c in columns)):
            yield f"it looks up {name}, whose key is not one column, never null, that {table.inputs[0]} has too"
        elif own and (lacking := [column for column in table.looks_up.get(name, ()) if column not in own.names]):
            yield f"it looks up {lacking[0]} in {name}, but there is no such column"


def _problems_of_sources(project: "Project", table: Table, column: ColumnSpec) -> Iterator[str]:
    for source in column.metadata.get("sources", ()):
        name, _, own = source.partition(".")
        if name not in project or ((contract := project[name].contract) and own not in contract.names):
            yield f"{column.name} is made from {source}, but there is no such column"
        elif "sum_of" in column.metadata and name not in table.inputs:
            yield f"{column.name} is the sum of {source}, but {name} is not an input"
    if (name := column.metadata.get("references", "")) in project:
        referred = (
            project.contract(project[name], Ledger()) if project[name].layer == "silver" else project[name].contract
        )
        if not referred or len(referred.key) != 1:
            yield f"{column.name} refers to {name}, whose key is not one column"
