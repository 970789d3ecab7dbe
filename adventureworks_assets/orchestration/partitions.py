"""The yearly partitions of sales."""

import dagster as dg

from adventureworks_assets.settings import Settings

_RANGE_TAGS = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def yearly(settings: Settings) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule="0 0 1 1 *", fmt="%Y", start=str(settings.first_year), end_offset=1, timezone="UTC"
    )


def range_tags(years: list[int], settings: Settings) -> dict[str, str]:
    """Tags for one run over these years. Its steps pass over the years between that are current."""
    years = years or [settings.first_year]
    return dict(zip(_RANGE_TAGS, (str(min(years)), str(max(years))), strict=True))
