"""The Dagster home that `adventureworks run` and `adventureworks ui` share."""

import os
import re
from pathlib import Path

from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore

FOLDER = "_dagster"
_TEMPLATE = Path(__file__).with_name("dagster.yaml")
_OLD_MODULE = "adventureworks_assets.automation.event_log"
_MODULE = "adventureworks_assets.automation.sqlite_storage"


def dagster_home(settings: Settings) -> Path:
    """The user's `DAGSTER_HOME`, or else a folder beside the warehouse."""
    home, own = settings.home / FOLDER, os.environ.get("DAGSTER_HOME")
    file = home / "dagster.yaml"
    if file.exists():
        # Also with `DAGSTER_HOME`, which may name this very folder.
        if _OLD_MODULE in (text := file.read_text(encoding="utf-8")):
            LocalStore(home).write(file.name, _migrated(text).encode())
    elif not own:
        LocalStore(home).write(file.name, _TEMPLATE.read_bytes())
    return Path(own).expanduser() if own else home


def _migrated(text: str) -> str:
    """Edited as text, so that the user's settings and comments stay."""
    import yaml

    present = yaml.safe_load(text) or {}
    sections = re.split(r"\n{2,}", _TEMPLATE.read_text(encoding="utf-8").strip())
    # `keep_runs` is a setting of our instance class, and no other would take it.
    added = {"retention"} if "instance_class" in present else {"retention", "instance_class", "keep_runs"}
    missing = [section for section in sections if yaml.safe_load(section).keys() <= added - present.keys()]
    return "\n\n".join([text.replace(_OLD_MODULE, _MODULE).rstrip(), *missing]) + "\n"
