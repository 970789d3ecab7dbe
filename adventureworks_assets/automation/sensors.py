"""The sensor that reacts to new and changed files."""

import time
import uuid
from typing import Any

import dagster as dg
from pydantic import BaseModel

from adventureworks_assets.automation.jobs import request_for
from adventureworks_assets.automation.lookout import Lookout
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Failures
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.opening import is_manifest

TICK_SECONDS = 5
LONGEST_WAIT_SECONDS = 120
"""How long finished files wait for one that is still growing."""
START_SECONDS = 120
"""A run that has not taken the lake's turn by now is dead, whatever its status says."""
RETRY_PAUSES = (0, 300, 1800)
_LAUNCH_TAG = "adventureworks/launch"


class Cursor(BaseModel):
    """Saves work and stops loops, no more: what has been loaded is in the lake's ledger."""

    idle_state: str = ""
    idle_reason: str = ""
    growing_since: float | None = None
    content: str = ""
    attempts: int = 0
    launch: str = ""
    launched_at: float = 0


class _Idle(Exception):
    """Why this tick starts no run."""


def files_sensor(settings: Settings, job: Any, known: set[str]) -> dg.SensorDefinition:
    """`known` holds the keys of the assets that are defined."""
    source = settings.source or Lake(settings).ledger.source

    @dg.sensor(
        job=job,
        minimum_interval_seconds=settings.http_poll_seconds if source and is_manifest(source) else TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts one run for the files that are new or changed, once they have stopped growing.",
    )
    def new_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        cursor = Cursor.model_validate_json(context.cursor or "{}")
        try:
            _wait_for_runs(context.instance, Lake(settings), cursor)
            outcome: dg.RunRequest | dg.SkipReason = _request(Lookout(settings), cursor, known)
        except _Idle as why:
            outcome = dg.SkipReason(str(why))
        context.update_cursor(cursor.model_dump_json())
        return outcome

    return new_files


def _wait_for_runs(instance: dg.DagsterInstance, lake: Lake, cursor: Cursor) -> None:
    if lake.is_busy():
        raise _Idle("A run is working on the lake.")
    last = instance.get_runs(dg.RunsFilter(tags={_LAUNCH_TAG: cursor.launch}), limit=1) if cursor.launch else []
    recent = time.time() - cursor.launched_at < START_SECONDS
    if last and not last[0].is_finished and (recent or last[0].status == dg.DagsterRunStatus.QUEUED):
        raise _Idle("The last run is still starting or finishing.")


def _request(lookout: Lookout, cursor: Cursor, known: set[str]) -> dg.RunRequest:
    cursor.growing_since = (cursor.growing_since or time.time()) if lookout.growing else None
    if cursor.growing_since and time.time() - cursor.growing_since < LONGEST_WAIT_SECONDS:
        raise _Idle(f"Waiting until {lookout.growing[0].name} has stopped growing.")
    state = lookout.state
    if state == cursor.idle_state and not lookout.origin.is_web:
        raise _Idle(cursor.idle_reason)

    def idle_until_a_change(reason: str) -> _Idle:
        cursor.idle_state, cursor.idle_reason = state, reason
        return _Idle(reason)

    outlook = lookout.look()
    if not outlook.plan.stale:
        cursor.content = ""
        raise idle_until_a_change("The lake is up to date: no file of its tables is new or changed.")
    undefined = [key for key in outlook.plan.stale if key not in known]
    if undefined and outlook.content == cursor.content:
        raise idle_until_a_change(f"{undefined[0]} is a new table. Reload the definitions to load it.")
    if outlook.content != cursor.content:
        cursor.content, cursor.attempts = outlook.content, 0
    elif refusal := next((f for f in lookout.lake.load(Failures).by_asset.values() if f.needs_a_person), None):
        raise idle_until_a_change(f"The last run was refused, and nothing has changed since. {refusal.message}")
    elif cursor.attempts > len(RETRY_PAUSES):
        raise idle_until_a_change(f"{cursor.attempts} runs failed on these files. See: adventureworks status")
    elif time.time() - cursor.launched_at < RETRY_PAUSES[cursor.attempts - 1]:
        raise _Idle("The last run failed. It will be tried again after a pause.")
    # No run key: one fires once for ever, and the same content may rightly come again.
    cursor.attempts, cursor.launch, cursor.launched_at = cursor.attempts + 1, uuid.uuid4().hex, time.time()
    return request_for(outlook.plan, lookout.lake.settings, known, {_LAUNCH_TAG: cursor.launch})
