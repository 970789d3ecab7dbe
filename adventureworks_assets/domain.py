"""What a project has beside its table files. It loads without Dagster or Spark, for the commands that need neither."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.quality.checks import Check
from adventureworks_assets.settings import Settings


@dataclass(frozen=True)
class Dashboard:
    write: Callable[[Lake, Publication], Check]
    check: Callable[[Lake, Publication], Check]
    write_notice: Callable[[Lake, list[str]], None]
    """Say on the page why newer data is held back."""
    folder: Path
    """Of its code."""


@dataclass(frozen=True)
class Domain:
    table_packages: tuple[str, ...] = ()
    write_sample: Callable[[Path, int], None] | None = None
    """Into a folder, from a first year on."""
    headline: Callable[[Publication, Path], dict[str, str]] | None = None
    """The few figures that end a run, by name."""
    dashboard: Dashboard | None = None


def domain_of(settings: Settings) -> Domain:
    from adventureworks_assets.assets.adventureworks import ADVENTUREWORKS

    return ADVENTUREWORKS if settings.built_in_tables else Domain()
