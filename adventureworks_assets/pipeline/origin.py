"""Which source a run reads, and keeping generated and real data apart."""

from dataclasses import dataclass
from pathlib import Path

from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.sample.generator import MARKER, generate_once
from adventureworks_assets.settings import is_url
from adventureworks_assets.sources.base import CANNOT_CONSUME, Source
from adventureworks_assets.sources.opening import is_manifest, open_source


@dataclass(frozen=True)
class Origin:
    location: str
    """Without secrets, as the ledger keeps it."""
    base_url: str | None
    generated: bool
    source: Source

    @property
    def is_web(self) -> bool:
        return is_manifest(self.location)


def find_origin(lake: Lake, has_lock: bool = False) -> Origin:
    settings, ledger = lake.settings, lake.ledger
    location = settings.source or ledger.source
    if location is None:
        location = str(settings.home / "source")
        generate_once(Path(location), settings.first_year)
    if location.rstrip("/") in (settings.lake, str(settings.home)) or lake.owns(location):
        raise Refusal(f"The source {redact(location)} is the lake itself or part of it. Give each a folder of its own.")
    same = redact(location) == ledger.source
    generated = ledger.generated if same else not is_url(location) and Path(location, MARKER).is_file()
    if ledger.deliveries and generated != ledger.generated and (is_url(location) or Path(location).exists()):
        kinds = ("real", "generated")
        raise Refusal(
            f"The lake {settings.lake} holds {kinds[ledger.generated]} data and {redact(location)} is "
            f"{kinds[generated]}. They never meet in one lake: choose another with --lake."
        )
    if settings.consume and is_manifest(location):
        raise Refusal(CANNOT_CONSUME)
    base_url = settings.base_url or (ledger.base_url if same else None)
    source = open_source(location, base_url, settings, may_be_empty=same or settings.consume, has_lock=has_lock)
    return Origin(redact(location), base_url and redact(base_url), generated, source)
