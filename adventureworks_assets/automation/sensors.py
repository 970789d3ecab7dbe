"""The sensor that reacts to new and changed files."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from pydantic import BaseModel

from adventureworks_assets.automation.alerts import notify
from adventureworks_assets.automation.refresh import request_for
from adventureworks_assets.automation.up_to_date import rules_of, state_of
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.build.planning import is_settling, load_project, preview
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import LakehouseError, describe
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.scan import changed_entries
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Alerted, Failures
from adventureworks_assets.project import Project
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.opening import is_manifest

TICK_SECONDS = 5
LONGEST_WAIT_SECONDS = 120
"""How long finished files wait for one that is still growing."""
START_SECONDS = 120
"""A run that has not taken the lake's lock by now is dead, whatever its status says."""
RETRY_PAUSES = (0, 300, 1800)
_REQUESTED_TAG = "requested"


class _Idle(Exception):
    """Why this tick starts no run."""


class Cursor(BaseModel):
    """Saves work and stops loops, no more: what has been loaded is in the lake's ledger."""

    idle_state: str = ""
    """Of the source and the lake, when a tick last found nothing to do."""
    idle_reason: str = ""
    growing_since: float | None = None
    content: str = ""
    """Of the files for which runs were last started."""
    attempts: int = 0
    launch: str = ""
    launched_at: float = 0

    def idle_until_a_change(self, state: str, reason: str) -> _Idle:
        self.idle_state, self.idle_reason = state, reason
        return _Idle(reason)


def files_sensor(settings: Settings, job: Any, known: Collection[str]) -> dg.SensorDefinition:
    """`known` holds the keys of the assets that are defined."""
    remembered = None
    with suppress(LakehouseError):
        remembered = Lake(settings).ledger.source
    sources = filter(None, [settings.source or remembered, *settings.further_sources.values()])

    @dg.sensor(
        job=job,
        minimum_interval_seconds=settings.http_poll_seconds if any(map(is_manifest, sources)) else TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts one run for the files that are new or changed, once they have stopped growing.",
    )
    def new_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        cursor, lake = Cursor.model_validate_json(context.cursor or "{}"), Lake(settings)
        try:
            _wait_for_runs(context.instance, lake, cursor)
            outcome: dg.RunRequest | dg.SkipReason = _request(lake, cursor, known)
        except _Idle as why:
            outcome = dg.SkipReason(str(why))
        except Exception as error:
            _alert(lake, describe(error))
            raise
        _alert(lake, "")
        context.update_cursor(cursor.model_dump_json())
        return outcome

    return new_files


def _alert(lake: Lake, cause: str) -> None:
    """Once for each spell of failed ticks. A failed tick keeps no cursor to note that in."""
    if lake.settings.webhook_url and bool(cause) != lake.load(Alerted).failing:
        if cause:
            notify(lake.settings, cause, "The sensor new_files", None)
        lake.save(Alerted(failing=bool(cause)))


def _wait_for_runs(instance: dg.DagsterInstance, lake: Lake, cursor: Cursor) -> None:
    if lake.is_busy():
        raise _Idle("A run is working on the lake.")
    requested = dg.RunsFilter(tags={_REQUESTED_TAG: cursor.launch})
    last = [record.dagster_run for record in instance.get_run_records(requested, limit=1)] if cursor.launch else []
    recent = time.time() - cursor.launched_at < START_SECONDS
    if last and not last[0].is_finished and (recent or last[0].status == dg.DagsterRunStatus.QUEUED):
        raise _Idle("The last run is still starting or finishing.")


def _request(lake: Lake, cursor: Cursor, known: Collection[str]) -> dg.RunRequest:
    project, inbox = load_project(lake), Inbox(lake)
    code_files = sorted(map(str, project.code_files))
    growing = _wait_for_growing_files(lake, project, inbox, cursor)
    state = digest(state_of(lake, inbox, code_files), growing)
    if state == cursor.idle_state and not inbox.is_web:
        raise _Idle(cursor.idle_reason)

    plan = preview(lake, project, inbox)
    # What the lake would hold, which is the same before and after the files land.
    files = sorted((delivery.name, delivery.sha256) for delivery in lake.ledger.current())
    content = digest(rules_of(lake, code_files), files, sorted(map(str, plan.scan.problems.items())))
    if not plan.assets:
        cursor.content = ""
        raise cursor.idle_until_a_change(state, "The lake is up to date: no file of its tables is new or changed.")
    if content != cursor.content:
        cursor.content, cursor.attempts = content, 0
    elif reason := _why_not_again(lake, plan, cursor, known):
        raise cursor.idle_until_a_change(state, reason)
    elif time.time() - cursor.launched_at < RETRY_PAUSES[cursor.attempts - 1]:
        raise _Idle("The last run failed. It will be tried again after a pause.")

    # No run key: one fires once for ever, and the same content may rightly come again.
    cursor.attempts += 1
    cursor.launched_at = time.time()
    cursor.launch = datetime.now(UTC).isoformat(" ", "milliseconds")
    return request_for(plan, lake, known, {_REQUESTED_TAG: cursor.launch})


def _wait_for_growing_files(lake: Lake, project: Project, inbox: Inbox, cursor: Cursor) -> list[str]:
    """Returns those that have been waited for long enough."""
    changed = changed_entries(inbox, lake.ledger, project.reader.rules)
    growing = [entry.name for entry in changed if is_settling(entry, lake.settings)]
    cursor.growing_since = (cursor.growing_since or time.time()) if growing else None
    if cursor.growing_since and time.time() - cursor.growing_since < LONGEST_WAIT_SECONDS:
        raise _Idle(f"Waiting until {growing[0]} has stopped growing.")
    return growing


def _why_not_again(lake: Lake, plan: Plan, cursor: Cursor, known: Collection[str]) -> str | None:
    """For files that have had their run, and are still not published."""
    if undefined := [key for key in plan.assets if key not in known]:
        return f"{undefined[0]} is a new table. Reload the definitions to load it."
    if refusals := [failure for failure in lake.load(Failures).by_asset.values() if failure.needs_a_person]:
        return f"The last run was refused, and nothing has changed since. {refusals[0].message}"
    if cursor.attempts > len(RETRY_PAUSES):
        return f"{cursor.attempts} runs failed on these files. See: adventureworks status"
    return None
