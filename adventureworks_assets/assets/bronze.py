"""A table's bronze asset: its files, kept byte for byte."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.metadata import column_schema, delivery_metadata
from adventureworks_assets.assets.steps import SHARED, asset_key, check_specs, data_version, op_name, reporting
from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.land import check_text, consume, land
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.quality.checks import Check, require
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

    @dg.multi_asset(name=op_name(key), specs=[spec], check_specs=check_specs(key, _CHECKS), **SHARED)
    def bronze(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Lake], plan: dg.ResourceParam[Plan]) -> Any:
        yield from reporting(context, plan, key, _step(context, lake, plan, table))

    return bronze


def _step(context: dg.AssetExecutionContext, lake: Lake, plan: Plan, table: Table) -> Iterator[Any]:
    if plan.scan.troubles(table.name):
        if isinstance(error := plan.scan.error(lake.ledger), Refusal):
            require([Check.of("schema", [str(error)]).comparing(files_refused=len(plan.scan.problems))])
        # The source was tried, with its own retries, before this step.
        raise dg.Failure(str(error), allow_retries=False)
    deliveries = lake.ledger.counting(table.name)
    fresh = [delivery for delivery in deliveries if delivery.number in lake.ledger.arriving]
    require([check := check_text(lake, table.name, fresh if fresh and context.selected_asset_keys else deliveries)])
    if context.selected_asset_keys:
        land(lake, table.name, context.run.run_id)
        if lake.settings.consume and not lake.dry_run:
            consume(lake, plan.scan, table.name)
        for year in context.partition_keys if table.year_column else ():
            context.add_asset_metadata(delivery_metadata(deliveries, int(year)), partition_key=year)
        version = data_version(digest([(delivery.number, delivery.content) for delivery in deliveries]))
        yield dg.MaterializeResult(
            metadata=None if table.year_column else delivery_metadata(deliveries), data_version=version
        )
    unread = [
        f"{name} is named like a file of {table.name}, but is left alone: {why}"
        for seen in lake.ledger.files.values()
        for name, why in seen.left_alone.items()
        if not seen.hashes
        and plan.project.reader.likely_table(name) == table.name
        and not plan.project.reader.is_ignored(name)
    ]
    yield Check.of("schema", unread, blocks=False).comparing(**check.compared) if unread else check
