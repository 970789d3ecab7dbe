"""A table's versions, and the table as it was at one of them."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

from deltalake.exceptions import DeltaError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Snapshot, build_in
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Build


@dataclass(frozen=True)
class Version:
    number: int
    at: datetime
    operation: str
    build: Build | None


def versions(snapshot: Snapshot) -> list[Version]:
    """Newest first, and no further back than a damaged entry of the log."""

    @cache
    def history(entries: int) -> list[dict[str, Any]] | None:
        with suppress(DeltaError):
            commits = list(snapshot.delta.history(entries))
            return commits if all("timestamp" in commit for commit in commits) else None
        return None

    entries = snapshot.version + 1
    if history(entries) is None:
        entries = bisect_left(range(1, entries), True, key=lambda tried: history(tried) is None)
    return [
        Version(c["version"], datetime.fromtimestamp(c["timestamp"] / 1000, UTC), c["operation"].lower(), build_in(c))
        for c in history(entries) or ()
    ]


def find_version(snapshot: Snapshot, when: str) -> Version:
    """`when` is a version's number, or an ISO time, which is UTC unless it names a zone."""
    known, name = versions(snapshot), dotted(snapshot.key)
    if when.isdecimal():
        found = [version for version in known if version.number == int(when)]
    else:
        try:
            moment = datetime.fromisoformat(when)
        except ValueError:
            raise Refusal(f"{when!r} is neither a version nor a time such as 2026-03-01T09:30.") from None
        # History shows whole seconds, and a time copied from it has to find its version.
        second = moment.replace(tzinfo=moment.tzinfo or UTC)
        found = [v for v in known if (v.at if moment.microsecond else v.at.replace(microsecond=0)) <= second]
    if not found:
        raise Refusal(
            f"{name} has no version at {when}. It has {known[-1].number} to {known[0].number}, "
            f"since {known[-1].at:%Y-%m-%dT%H:%M:%S} UTC."
        )
    return found[0]


def readable_as_of(lake: Lake, key: str, number: int) -> Snapshot:
    try:
        old = lake.tables.open(key, number)
    except DeltaError:
        raise Refusal(
            f"Version {number} of {dotted(key)} cannot be read: its Delta log is damaged or expired."
        ) from None
    present = {file.key for file in lake.store.files(key)}
    if any(file not in present for files in old.files.values() for file in files):
        raise Refusal(f"Version {number} of {dotted(key)} cannot be read: vacuum has removed its files.")
    return old
