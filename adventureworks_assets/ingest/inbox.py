"""The sources that a run reads, as one list of files. Generated and real data are kept apart."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from adventureworks_assets.domain import domain_of
from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.settings import GENERATED_MARKER, is_url
from adventureworks_assets.sources.base import CANNOT_CONSUME, Entry, Source, Timed, fetch_timed, fetch_what_can_be
from adventureworks_assets.sources.opening import is_manifest, open_source


class Inbox:
    def __init__(self, lake: Lake, has_lock: bool = False) -> None:
        settings, ledger = lake.settings, lake.ledger
        location = settings.source or ledger.source or (None if settings.further_sources else _sample(lake))
        same = (location and redact(location)) == ledger.source
        self.generated = ledger.generated if same else _is_generated(lake, location)
        base_url = settings.base_url or (ledger.base_url if same else None)
        # Without secrets, as the ledger keeps them.
        self.location, self.base_url = location and redact(location), base_url and redact(base_url)
        places = {f"{name}/": place for name, place in settings.further_sources.items()} | {"": location}
        self._sources: dict[str, Source] = {}
        for prefix, place in places.items():
            if place:
                _require_usable(lake, place)
                known = any(d.file.startswith(prefix) for d in ledger.deliveries) if prefix else same
                self._sources[prefix] = open_source(place, base_url, settings, known or settings.consume, has_lock)
        self.is_web = any(is_manifest(place) for place in places.values() if place)
        self._homes: dict[str, tuple[Source, Entry]] = {}
        self._prefetching: dict[str, Future[dict[str, Timed]]] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """By name, which for a further source's files begins with that source's."""
        for prefix, source in self._sources.items():
            for entry in source.entries():
                if self._homes.setdefault(prefix + entry.name, (source, entry))[0] is not source:
                    raise Refusal(f"Two sources have a file {prefix}{entry.name}. Rename one under [sources].")
        return {name: replace(entry, name=name) for name, (_, entry) in sorted(self._homes.items())}

    def prefetch(self, names: Sequence[str], folder: Path, pool: Executor) -> None:
        fetching = pool.submit(fetch_what_can_be, {name: self._homes[name] for name in names}, folder)
        self._prefetching |= dict.fromkeys(names, fetching)

    def cancel_prefetching(self) -> None:
        for fetching in self._prefetching.values():
            fetching.cancel()

    def fetch(self, name: str, target: Path, known_stamp: str | None) -> Timed:
        """The file is at `target`, unless it was prefetched."""
        fetching = self._prefetching.get(name)
        prefetched = fetching.result() if fetching and not fetching.exception() else {}
        return prefetched.get(name) or fetch_timed(*self._homes[name], target, known_stamp)

    def remove(self, name: str, sha256: str) -> None:
        source, entry = self._homes[name]
        source.remove(entry, sha256)


def _sample(lake: Lake) -> str:
    if not (write_sample := domain_of(lake.settings).write_sample):
        raise Refusal("No source is set. Give one with --source.")
    write_sample(lake.settings.home / "source", lake.settings.first_year)
    return str(lake.settings.home / "source")


def _require_usable(lake: Lake, place: str) -> None:
    if place.rstrip("/") in (lake.settings.lake, str(lake.settings.home)) or lake.owns(place):
        raise Refusal(f"The source {redact(place)} is the lake itself or part of it. Give each a folder of its own.")
    if lake.settings.consume and is_manifest(place):
        raise Refusal(CANNOT_CONSUME)


def _is_generated(lake: Lake, location: str | None) -> bool:
    if location is None:
        return False
    generated, ledger = not is_url(location) and Path(location, GENERATED_MARKER).is_file(), lake.ledger
    if ledger.deliveries and generated != ledger.generated and (is_url(location) or Path(location).exists()):
        kinds = ("real", "generated")
        raise Refusal(
            f"The lake {lake.settings.lake} holds {kinds[ledger.generated]} data and {redact(location)} is "
            f"{kinds[generated]}. They never meet in one lake: choose another with --lake."
        )
    return generated
