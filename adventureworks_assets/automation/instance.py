"""The Dagster home that `adventureworks run` and `adventureworks ui` share."""

import os
from pathlib import Path

from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore


def dagster_home(settings: Settings) -> Path:
    """The user's `DAGSTER_HOME`, or else a folder beside the warehouse."""
    if own := os.environ.get("DAGSTER_HOME"):
        return Path(own).expanduser()
    home = settings.home / "_dagster"
    if not (home / "dagster.yaml").exists():
        LocalStore(home).write("dagster.yaml", Path(__file__).with_name("dagster.yaml").read_bytes())
    return home
