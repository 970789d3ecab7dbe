"""A declared table as Dagster assets: bronze, silver with its quarantine, or gold."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pyspark.sql import DataFrame

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.assets.extra import GRAIN
from adventureworks_assets.assets.table import Table
from adventureworks_assets.digest import digest
from adventureworks_assets.orchestration.metadata import column_lineage, column_schema, delivery_metadata
from adventureworks_assets.orchestration.steps import SHARED, Outcome, asset_key, check_specs, requested_years, step
from adventureworks_assets.pipeline.draft import Draft
from adventureworks_assets.pipeline.gold import build_gold, gold_checks
from adventureworks_assets.pipeline.landing import land
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.silver import SILVER_CHECKS, build_silver
from adventureworks_assets.quality.quarantine import QUARANTINE
from adventureworks_assets.sources.reading.layout import reader_version

_BRONZE_CHECKS = {"schema": "Every file has the table's columns, and the engine finds its rows as text."}


def _output(context: dg.AssetExecutionContext, run: Run, table: Table, draft: Draft, name: str = "result") -> Any:
    """The data version is that of the partitions asked for, and stays the same while they do."""
    wanted = run.planner().wanted(table)
    version = digest([wanted.get(year) for year in requested_years(context)] or wanted)
    inferred = {} if table.contract or name == "quarantine" else column_schema(run.contract(table))
    return dg.Output(draft, name, inferred | {"rebuilt": bool(draft.scope)}, dg.DataVersion(version))


def bronze_asset(table: Table, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    key = f"bronze/{table.name}"

    @dg.asset(
        key=asset_key(key),
        description=f"One row per data row of the delivered {table.name} files, as text. Kept byte for byte.",
        group_name="bronze",
        kinds={"csv", "python"},
        metadata=column_schema(table.contract, as_text=True) if table.contract else None,
        partitions_def=years if table.year_column else None,
        code_version=reader_version(),
        check_specs=check_specs(key, _BRONZE_CHECKS),
        dagster_type=dg.Any,
        **SHARED,
    )
    def bronze(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Run]) -> Iterator[Any]:
        def work() -> Outcome:
            deliveries, check = land(lake, table)
            if wanted := set(requested_years(context)):
                deliveries = [delivery for delivery in deliveries if wanted & set(delivery.reading.years)]
            version = dg.DataVersion(digest([(delivery.number, delivery.content) for delivery in deliveries]))
            return [dg.Output(deliveries, metadata=delivery_metadata(deliveries), data_version=version)], [check]

        yield from step(context, lake, key, work)

    return bronze


def silver_assets(table: Table, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    def out(layer: str, description: str, metadata: dict[str, Any] | None) -> dg.AssetOut:
        return dg.AssetOut(
            key=[layer, table.name],
            description=description,
            group_name=layer,
            kinds={"pyspark", "deltalake"},
            metadata=metadata,
            code_version=table.code_version,
            is_required=False,
        )

    contract = table.contract

    @dg.multi_asset(
        name=f"silver__{table.name}",
        ins={"text": dg.AssetIn(["bronze", table.name], dagster_type=dg.Any)},
        outs={
            "silver": out(
                "silver", contract.grain if contract else GRAIN, column_schema(contract) if contract else None
            ),
            "quarantine": out("quarantine", QUARANTINE.grain, column_schema(QUARANTINE)),
        },
        partitions_def=years if table.year_column else None,
        check_specs=check_specs(table.key, SILVER_CHECKS),
        can_subset=True,
        **SHARED,
    )
    def silver(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Run], text: DataFrame) -> Iterator[Any]:
        def work() -> Outcome:
            # Asked for checks alone, the step changes nothing and reports those of the stored version.
            layers = sorted((key.path[0] for key in context.selected_asset_keys), reverse=True)
            draft = (
                build_silver(lake, table, text, requested_years(context)) if layers else Draft.unchanged(lake, table)
            )
            return [_output(context, lake, table, draft, layer) for layer in layers], draft.checks

        yield from step(context, lake, table.key, work)

    return silver


def gold_asset(table: Table, catalog: Catalog, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    assert table.contract

    @dg.asset(
        key=asset_key(table.key),
        ins={source.name: dg.AssetIn(asset_key(source.key), dagster_type=dg.Any) for source in catalog.inputs(table)},
        description=table.contract.grain,
        group_name="marts" if table.is_mart else "gold",
        kinds={"pyspark", "deltalake", *["duckdb"] * table.is_mart},
        metadata=column_schema(table.contract) | column_lineage(table, catalog),
        partitions_def=years if table.year_column else None,
        code_version=table.code_version,
        check_specs=check_specs(table.key, gold_checks(table)),
        dagster_type=dg.Any,
        **SHARED,
    )
    def gold(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Run], **inputs: DataFrame) -> Iterator[Any]:
        def work() -> Outcome:
            draft = build_gold(lake, table, inputs, requested_years(context))
            return [_output(context, lake, table, draft)], draft.checks

        yield from step(context, lake, table.key, work)

    return gold
