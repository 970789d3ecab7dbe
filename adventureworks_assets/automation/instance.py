"""The Dagster home that `adventureworks run` and `adventureworks ui` share, and the runs in it."""

import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore

if TYPE_CHECKING:
    import dagster as dg

_FOLDER = "_dagster"
_TEMPLATE = Path(__file__).with_name("dagster.yaml")
_OLD_MODULE = "adventureworks_assets.automation.event_log"
_MODULE = "adventureworks_assets.automation.sqlite_storage"
_ABANDONED_AFTER = timedelta(days=7)


def dagster_home(settings: Settings) -> Path:
    """The user's `DAGSTER_HOME`, or else a folder beside the warehouse."""
    home, own = settings.home / _FOLDER, os.environ.get("DAGSTER_HOME")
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


def cancel_run(instance: "dg.DagsterInstance", run_id: str) -> None:
    """For a run whose process ends before Dagster can say so."""
    if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
        instance.report_run_canceled(run, "The run was interrupted.")


def prune_runs(instance: "dg.DagsterInstance") -> int:
    """Delete what is older than the last `keep_runs` runs of a lake's own instance. Returns how many runs went."""
    from adventureworks_assets.automation.sqlite_storage import PooledSqliteEventLog, SqliteInstance

    events = instance.event_log_storage
    if not (isinstance(instance, SqliteInstance) and isinstance(events, PooledSqliteEventLog)):
        return 0
    home, keep = Path(instance.root_directory), instance.keep_runs
    if home.name != _FOLDER or not keep or keep < 0 or instance.get_runs_count() <= keep:
        return 0
    records = instance.get_run_records()
    needed, abandoned = events.runs_with_latest_results(), datetime.now(UTC) - _ABANDONED_AFTER
    old = [
        record.dagster_run.run_id
        for record in records[keep:]
        if record.dagster_run.run_id not in needed
        and (record.dagster_run.is_finished or record.update_timestamp < abandoned)
    ]
    for run_id in old:
        instance.delete_run(run_id)
        # Logs and outputs, where the user has turned them on.
        shutil.rmtree(home / "storage" / run_id, ignore_errors=True)
    events.delete_runless_events(before=records[keep - 1].create_timestamp)
    return len(old)
