"""A declared table in the asset graph: with the lake's years, its checks, and the plan's say over what is built."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pyspark.sql import DataFrame

from adventureworks_assets.assets.keys import asset_key
from adventureworks_assets.assets.metadata import column_lineage, column_schema
from adventureworks_assets.assets.steps import (
    check_specs,
    data_version,
    op_options,
    refused_files,
    reporting,
    without_beta_notices,
)
from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.auditing import WARNINGS, checks_of
from adventureworks_assets.build.gold import gold_rows
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.build.rechecking import recheck
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.build.silver import silver_rows
from adventureworks_assets.digest import digest
from adventureworks_assets.ingest.review import safe_change
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.project import EXTRA_GRAIN, Project
from adventureworks_assets.quality.checks import require
from adventureworks_assets.quality.quarantine import QUARANTINE


def table_asset(table: Table, project: Project, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    """A table that is read from files comes with its quarantine."""
    contract, checks = table.contract, checks_of(table)
    metadata = column_schema(contract) | column_lineage(table, project) if contract else {}
    description = contract.grain if contract else table.description or EXTRA_GRAIN
    outs: dict[str, dg.AssetOut] = {table.layer: _out(project, table, table.layer, description, metadata)}
    if table.from_files:
        outs["quarantine"] = _out(project, table, "quarantine", QUARANTINE.grain, column_schema(QUARANTINE))
    ins = {name: _in(project, table, name) for name in table.inputs}
    deps = [asset_key(f"bronze/{source.name}") for source in _reads_files_of(table, project)]
    deps += [project.asset_key(name) for name in project.upstream(table) if name not in ins]

    @dg.multi_asset(
        ins=ins,
        deps=deps,
        outs=outs,
        partitions_def=years if table.year_column else None,
        check_specs=check_specs(table.key, checks, WARNINGS),
        **op_options(table.key, description),
    )
    def step(
        context: dg.AssetExecutionContext, lake: dg.ResourceParam[Lake], plan: dg.ResourceParam[Plan], **inputs: Any
    ) -> Any:
        if context.selected_asset_keys:
            events = _build(context, lake, plan, table, inputs)
        else:
            events = _check(lake, plan, table)
        yield from reporting(context, plan, table.key, events)

    return step


def _reads_files_of(table: Table, project: Project) -> list[Table]:
    """Silver judges a row against those of all years, so it reads bronze itself."""
    if not table.from_files:
        return []
    # Its questions look members up. A backfill gives years a run of their own, which must not come before those land.
    looks_up = table.asks and table.year_column
    return [table, *(other for other in project.from_files if looks_up and other.history)]


def _in(project: Project, table: Table, name: str) -> dg.AssetIn:
    years = None
    if table.years_back and project[name].year_column:
        years = dg.TimeWindowPartitionMapping(
            start_offset=-table.years_back, allow_nonexistent_upstream_partitions=True
        )
    return dg.AssetIn(project.asset_key(name), dagster_type=dg.Any, partition_mapping=years)


def _out(project: Project, table: Table, layer: str, description: str, metadata: dict[str, Any]) -> dg.AssetOut:
    return dg.AssetOut(
        key=[layer, table.name],
        description=description,
        group_name="marts" if table.is_mart else layer,
        kinds={"pyspark", "deltalake", "duckdb"} if table.is_mart else {"pyspark", "deltalake"},
        metadata=metadata,
        code_version=project.code_version(table),
        is_required=False,
    )


def _build(
    context: dg.AssetExecutionContext, lake: Lake, plan: Plan, table: Table, inputs: dict[str, DataFrame]
) -> Iterator[Any]:
    lake.engine.start()
    require([safe_change(table, plan.waits.get(table.name, []))])
    rows: Replace | Append | None = None
    if work := plan.work_for(table):
        rows = silver_rows(lake, plan, table, work) if table.from_files else gold_rows(lake, plan, table, work, inputs)
    version = data_version(digest(plan.fingerprints[table.name]))
    # Silver before its quarantine, which is written with it.
    for key in sorted(context.selected_asset_keys, reverse=True):
        with without_beta_notices():
            output = dg.Output(rows, output_name=key.path[0], metadata={"rebuilt": bool(work)}, data_version=version)
        # The IO manager writes, audits and publishes before this step goes on.
        yield output
    if build := lake.tables.build(table.key):
        yield from build.checks


def _check(lake: Lake, plan: Plan, table: Table) -> Iterator[Any]:
    lake.engine.start()
    refused = refused_files(lake, plan, table)
    for check in recheck(lake, plan, table):
        yield refused if refused and check.name == refused.name else check
