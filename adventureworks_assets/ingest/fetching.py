"""Copying the source's changed files to a local folder, and unpacking the archives among them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from adventureworks_assets.errors import LakehouseError, Unavailable
from adventureworks_assets.ingest.inbox import Inbox
from adventureworks_assets.ingest.intake import Intake
from adventureworks_assets.ingest.recognising import Candidate
from adventureworks_assets.lake.ledger import SourceFile
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.archive import is_archive, members
from adventureworks_assets.sources.base import Entry
from adventureworks_assets.sources.reading.reader import Unrelated

_AT_ONCE = 6
_LOOK_BEFORE_COPYING = 64 * limits.MIB
_IGNORED = "the configuration ignores it"


def fetch_all(intake: Intake, inbox: Inbox, entries: Sequence[Entry]) -> list[Candidate]:
    """The ledger notes each file anew, and the intake what is wrong with any."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [candidate for own in pool.map(partial(_try_to_fetch, intake, inbox), entries) for candidate in own]


def _try_to_fetch(intake: Intake, inbox: Inbox, entry: Entry) -> list[Candidate]:
    try:
        return _fetch(intake, inbox, entry)
    except Unrelated as why:
        seen = SourceFile(stamp=entry.stamp or "", rules=intake.reader.rules, left_alone={entry.name: str(why)})
        intake.lake.ledger.files[entry.name] = seen
    except (FileNotFoundError, PermissionError) as error:
        intake.trouble(entry.name, entry.name, Unavailable(f"it cannot be read ({error.strerror})"))
    except LakehouseError as error:
        intake.trouble(entry.name, entry.name, error)
    return []


def _fetch(intake: Intake, inbox: Inbox, entry: Entry) -> list[Candidate]:
    reader, ledger = intake.reader, intake.lake.ledger
    if reader.is_ignored(entry.name):
        raise Unrelated(_IGNORED)
    if entry.path and entry.size > _LOOK_BEFORE_COPYING and not is_archive(entry.name, entry.path):
        intake.identify(entry.name, entry.path, ledger.latest_by_path().get(entry.name))
    limits.enforce(entry.size, limits.FILE_BYTES, "its size in bytes")
    fetched, seconds = inbox.fetch(entry.name, intake.spare_path(), ledger.known_stamp(entry.name, reader.rules))
    if not fetched:
        return []
    contents = members(entry.name, fetched, intake.spare_path())
    if not contents:
        raise Unrelated("it is an empty archive")
    if not entry.path or fetched.size > _LOOK_BEFORE_COPYING:
        intake.lake.report(f"fetched {entry.name} ({fetched.size / 1e6:,.1f} MB)")
    ignored = {name: _IGNORED for name, _ in contents if reader.is_ignored(name)}
    seen = SourceFile(stamp=fetched.stamp, sha256=fetched.sha256, rules=reader.rules, left_alone=ignored)
    ledger.files[entry.name] = seen
    return [Candidate(name, entry, own, seconds) for name, own in contents if name not in ignored]
