"""The warehouse, the dashboard and PostgreSQL as Dagster assets."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.orchestration.steps import SHARED, Outcome, asset_key, check_specs, step
from adventureworks_assets.phrases import bullets
from adventureworks_assets.pipeline.planning import DASHBOARD, POSTGRES, WAREHOUSE, serving_version, stored_keys
from adventureworks_assets.pipeline.publishing import publish, serve
from adventureworks_assets.pipeline.run import Run


def _serving_asset(
    key: str,
    description: str,
    kind: str,
    deps: list[str],
    checks: dict[str, str],
    work: Callable[[dg.AssetExecutionContext, Run], Outcome],
    freshness: dg.FreshnessPolicy | None = None,
) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        asset_key(key),
        deps=map(asset_key, deps),
        description=description,
        group_name="serving",
        kinds={kind},
        code_version=serving_version(),
        freshness_policy=freshness,
        skippable=True,
    )

    @dg.multi_asset(
        name=key.replace("/", "__"), specs=[spec], check_specs=check_specs(key, checks), can_subset=True, **SHARED
    )
    def serving(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Run]) -> Iterator[Any]:
        if context.selected_asset_keys:
            yield from step(context, lake, key, lambda: work(context, lake))

    return serving


def _result(key: str, publication: Publication, **metadata: Any) -> dg.MaterializeResult:
    metadata |= {"data": "generated sample"} if publication.generated else {}
    version = dg.DataVersion(publication.fingerprint)
    return dg.MaterializeResult(asset_key=asset_key(key), metadata=metadata, data_version=version)


def warehouse_asset(catalog: Catalog, freshness: dg.FreshnessPolicy | None) -> dg.AssetsDefinition:
    def work(context: dg.AssetExecutionContext, run: Run) -> Outcome:
        if waiting := run.planner().tables_plan().describe():
            context.log.warning(bullets("The warehouse stays as it is. Still to build:", waiting))
            return [], []
        publication, check = publish(run)
        versions = {key: table.version for key, table in publication.tables.items()}
        path = dg.MetadataValue.path(run.lake.warehouse_path)
        return [_result(WAREHOUSE, publication, path=path, delta_versions=versions)], [check]

    return _serving_asset(
        WAREHOUSE,
        "One DuckDB file with every gold, silver and quarantine table, replaced when all of them are current.",
        "duckdb",
        [key for table in catalog.tables for key in stored_keys(table)],
        {"complete": "Every table shows the rows that were built."},
        work,
        freshness,
    )


def dashboard_asset() -> dg.AssetsDefinition:
    def work(_: dg.AssetExecutionContext, run: Run) -> Outcome:
        from adventureworks_assets.assets.dashboard.page import write_dashboard

        check = serve(run, DASHBOARD, lambda publication: write_dashboard(run.lake, publication))
        return [_result(DASHBOARD, run.lake.publication(), path=dg.MetadataValue.path(run.lake.dashboard_path))], [
            check
        ]

    description = "One HTML file that shows the published figures and works offline."
    checks = {"reconciled": "Revenue is the same by month, product, category, territory and customer."}
    return _serving_asset(DASHBOARD, description, "plotly", [WAREHOUSE], checks, work)


def postgres_asset() -> dg.AssetsDefinition:
    def work(_: dg.AssetExecutionContext, run: Run) -> Outcome:
        from adventureworks_assets.serving.postgres import publish_to_postgres

        check = serve(run, POSTGRES, lambda published: publish_to_postgres(run.settings, published, run.options.full))
        return [_result(POSTGRES, run.lake.publication(), schema=run.settings.postgres_schema)], [check]

    description = "The published gold tables in one PostgreSQL schema, for BI tools."
    checks = {"reconciled": "PostgreSQL took as many rows as were built."}
    return _serving_asset(POSTGRES, description, "postgres", [WAREHOUSE], checks, work)
