"""The yearly partitions."""

from collections.abc import Mapping, Sequence

import dagster as dg

from adventureworks_assets.settings import Settings

_RANGE_TAGS = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def yearly(first_year: int) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule="0 0 1 1 *", fmt="%Y", start=str(first_year), end_offset=1, timezone="UTC"
    )


YEARS = yearly(Settings.model_fields["first_year"].default)
"""For a plain asset's `partitions_def`. The definitions move its start to the lake's first year."""


def with_years(asset: dg.AssetsDefinition, years: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    """A user's partitioned asset, on the lake's own years."""
    if asset.partitions_def is None:
        return asset
    [moved] = dg.map_asset_specs(lambda spec: spec.replace_attributes(partitions_def=years), [asset])
    return moved


def range_tags(years: Sequence[int], settings: Settings) -> dict[str, str]:
    """Tags for one run over these years. It passes over the years between that are current."""
    years = years or [settings.first_year]
    return dict(zip(_RANGE_TAGS, (str(min(years)), str(max(years))), strict=True))


def years_of(tags: Mapping[str, str]) -> range:
    """Those that a run with these tags is to build."""
    first, last = (tags.get(name) or tags.get("dagster/partition") for name in _RANGE_TAGS)
    return range(int(first), int(last) + 1) if first and last else range(0)
