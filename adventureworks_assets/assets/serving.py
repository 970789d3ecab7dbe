"""The warehouse, the dashboard and PostgreSQL as Dagster assets."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from adventureworks_assets.assets.keys import asset_key, key_text
from adventureworks_assets.assets.steps import check_specs, data_version, op_options, reporting
from adventureworks_assets.build.fingerprints import DASHBOARD, POSTGRES, WAREHOUSE, serving_version
from adventureworks_assets.build.outcome import note_published
from adventureworks_assets.build.plan import Plan, listed
from adventureworks_assets.build.publish import publish, serve
from adventureworks_assets.domain import Dashboard
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.phrases import bullets
from adventureworks_assets.project import Project
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.serving.warehouse import check_warehouse

Step = Callable[[dg.AssetExecutionContext, Lake, Plan], Iterator[Any]]


def serving_assets(project: Project, freshness: dg.FreshnessPolicy | None) -> Iterator[dg.AssetsDefinition]:
    tables = [project.asset_key(table.name) for table in project.tables]
    tables += [asset_key(f"quarantine/{table.name}") for table in project.from_files]
    description = "One DuckDB file with every gold, silver and quarantine table, replaced when all of them are current."
    spec = _spec(project, WAREHOUSE, description, "duckdb", deps=tables, freshness_policy=freshness)
    yield _asset(spec, {"complete": "Every table shows the rows that were built."}, _warehouse)
    if dashboard := project.domain.dashboard:
        description = "One HTML file that shows the published figures and works offline."
        spec = _spec(project, DASHBOARD, description, "html", deps=[asset_key(WAREHOUSE)])
        yield _asset(spec, {"reconciled": "The tables that the page draws on agree."}, _dashboard(dashboard))
    if project.settings.postgres_url:
        description = "The published gold tables in one PostgreSQL schema, for BI tools."
        spec = _spec(project, POSTGRES, description, "postgres", deps=[asset_key(WAREHOUSE)])
        yield _asset(spec, {"reconciled": "PostgreSQL holds as many rows as were built."}, _postgres)


def _spec(project: Project, key: str, description: str, kind: str, **more: Any) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset_key(key),
        description=description,
        group_name="serving",
        kinds={kind},
        code_version=serving_version(project),
        skippable=True,
        **more,
    )


def _asset(spec: dg.AssetSpec, checks: dict[str, str], step: Step) -> dg.AssetsDefinition:
    key = key_text(spec.key)

    @dg.multi_asset(specs=[spec], check_specs=check_specs(key, checks), **op_options(key, spec.description))
    def serving(context: dg.AssetExecutionContext, lake: dg.ResourceParam[Lake], plan: dg.ResourceParam[Plan]) -> Any:
        yield from reporting(context, plan, key, step(context, lake, plan))

    return serving


def _result(lake: Lake, plan: Plan, **metadata: Any) -> dg.MaterializeResult:
    publication, headline = lake.publication(), plan.project.domain.headline
    metadata |= headline(publication, lake.settings.home) if headline else {}
    metadata |= {"data": "generated sample"} if publication.generated else {}
    return dg.MaterializeResult(metadata=metadata, data_version=data_version(publication.fingerprint))


def _again(plan: Plan) -> bool:
    """Whether to make an output that is current."""
    return plan.options.full or plan.options.rebuild


def _warehouse(context: dg.AssetExecutionContext, lake: Lake, plan: Plan) -> Iterator[Any]:
    if not context.selected_asset_keys:
        yield check_warehouse(lake, lake.publication())
    elif waiting := listed(plan.still_to_build()):
        context.log.warning(bullets("The warehouse stays as it is. Still to build:", waiting))
    else:
        note_published(lake)
        check = publish(lake, plan.project, _again(plan), context.instance)
        versions = {key: table.version for key, table in lake.publication().tables.items()}
        yield _result(lake, plan, path=dg.MetadataValue.path(lake.warehouse_path), delta_versions=versions)
        yield check


def _dashboard(dashboard: Dashboard) -> Step:
    def step(context: dg.AssetExecutionContext, lake: Lake, plan: Plan) -> Iterator[Any]:
        if not context.selected_asset_keys:
            intact = lake.inspector.is_sealed(lake.dashboard_path)
            changed = Check.of("reconciled", [f"{lake.dashboard_path} is missing or has changed."])
            yield dashboard.check(lake, lake.publication()) if intact else changed
            return
        check = serve(lake, plan.project, DASHBOARD, lambda published: dashboard.write(lake, published), _again(plan))
        yield _result(lake, plan, path=dg.MetadataValue.path(lake.dashboard_path))
        yield check

    return step


def _postgres(context: dg.AssetExecutionContext, lake: Lake, plan: Plan) -> Iterator[Any]:
    from adventureworks_assets.serving.postgres import check_postgres, publish_to_postgres

    if not context.selected_asset_keys:
        yield check_postgres(lake.settings, lake.publication())
        return

    def copy(published: Publication) -> Check:
        return publish_to_postgres(lake.settings, published, _again(plan))

    check = serve(lake, plan.project, POSTGRES, copy, _again(plan))
    yield _result(lake, plan, schema=lake.settings.postgres_schema)
    yield check
