"""All assets."""

from contextlib import suppress

import dagster as dg

from adventureworks_assets.assets.catalog import Catalog
from adventureworks_assets.assets.extra import extra_rule
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.orchestration.partitions import yearly
from adventureworks_assets.orchestration.serving_assets import dashboard_asset, postgres_asset, warehouse_asset
from adventureworks_assets.orchestration.table_assets import bronze_asset, gold_asset, silver_assets
from adventureworks_assets.pipeline.origin import find_origin
from adventureworks_assets.settings import Settings


def load_catalog(settings: Settings) -> Catalog:
    """With one table per file, the assets depend on what the source holds now."""
    lake, configuration, arriving = Lake(settings), settings.configuration, []
    if any(rule.one_per_file for rule in configuration.extra.values()):
        # An unreachable source must not take the definitions down; runs and the sensor report it.
        with suppress(LakehouseError):
            entries = find_origin(lake).source.entries()
            arriving = [rule[0] for entry in entries if (rule := extra_rule(entry.name, configuration))]
    return Catalog(settings, lake.ledger, arriving)


def build_assets(
    settings: Settings, catalog: Catalog, freshness: dg.FreshnessPolicy | None
) -> list[dg.AssetsDefinition]:
    years = yearly(settings)
    return [
        *(bronze_asset(table, years) for table in catalog.silver),
        *(silver_assets(table, years) for table in catalog.silver),
        *(gold_asset(table, catalog, years) for table in catalog.gold),
        warehouse_asset(catalog, freshness),
        dashboard_asset(),
        *([postgres_asset()] if settings.postgres_url else []),
    ]
