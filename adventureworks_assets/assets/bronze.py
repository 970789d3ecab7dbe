"""A table's bronze asset: its files, kept byte for byte."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.keys import asset_key
from adventureworks_assets.assets.metadata import column_schema, delivery_metadata
from adventureworks_assets.assets.steps import (
    check_specs,
    data_version,
    op_options,
    refused_files,
    reporting,
)
from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.digest import digest
from adventureworks_assets.ingest.land import check_text, consume, land
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.project import Project
from adventureworks_assets.quality.checks import Check, ChecksFailed, require
from adventureworks_assets.sources.reading.layout import reader_version

_CHECKS = {"schema": "Every file of the table can be read and has its columns, and the engine finds its rows."}


def bronze_asset(table: Table, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    key = f"bronze/{table.name}"
    spec = dg.AssetSpec(
        asset_key(key),
        description=f"One row per data row of the delivered {table.name} files, which are kept byte for byte.",
        group_name="bronze",
        kinds={"csv", "python"},
        metadata=column_schema(table.contract, delivered=True) if table.contract else None,
        partitions_def=years if table.year_column else None,
        code_version=reader_version(),
        skippable=True,
    )

    @dg.multi_asset(specs=[spec], check_specs=check_specs(key, _CHECKS), **op_options(key, spec.description))
    def bronze(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Lake], plan: dg.ResourceParam[Plan]) -> Any:
        yield from reporting(context, plan, key, _step(context, lake, plan, table))

    return bronze


def _step(context: dg.AssetExecutionContext, lake: Lake, plan: Plan, table: Table) -> Iterator[Any]:
    if refused := refused_files(lake, plan, table):
        raise ChecksFailed([refused])
    deliveries = lake.ledger.counting(table.name)
    materializes = bool(context.selected_asset_keys)
    arriving = [delivery for delivery in deliveries if delivery.number in lake.ledger.arriving]
    check = check_text(lake, table.name, arriving if arriving and materializes else deliveries)
    require([check])
    if materializes:
        land(lake, table.name, context.run.run_id)
        if lake.settings.consume and not lake.dry_run:
            consume(lake, plan.scan, table.name)
        yield _result(context, table, deliveries)
    if unread := list(_left_alone(lake, plan.project, table)):
        check = Check.of("schema", unread, blocks=False).comparing(**check.compared)
    yield check


def _result(context: dg.AssetExecutionContext, table: Table, deliveries: list[Delivery]) -> dg.MaterializeResult:
    version = data_version(digest([(delivery.number, delivery.content) for delivery in deliveries]))
    if not table.year_column:
        return dg.MaterializeResult(metadata=delivery_metadata(deliveries), data_version=version)
    for year in context.partition_keys:
        context.add_asset_metadata(delivery_metadata(deliveries, int(year)), partition_key=year)
    return dg.MaterializeResult(data_version=version)


def _left_alone(lake: Lake, project: Project, table: Table) -> Iterator[str]:
    """Files that hold no table's rows, although their names suggest this one's."""
    for seen in lake.ledger.files.values():
        for name, why in () if seen.hashes else seen.left_alone.items():
            if project.reader.likely_table(name) == table.name and not project.reader.is_ignored(name):
                yield f"{name} is named like a file of {table.name}, but is left alone: {why}"
