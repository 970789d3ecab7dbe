"""Writing a new project, beside whatever its folder holds."""

import glob
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from adventureworks_assets.configuration import matches
from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.phrases import at_most, bullets
from adventureworks_assets.scaffold.naming import plain_name
from adventureworks_assets.scaffold.profiling import profile_source
from adventureworks_assets.scaffold.proposal import Proposal, propose
from adventureworks_assets.scaffold.rendering import ignore_patterns, printable, render
from adventureworks_assets.settings import Settings, is_url

_OWN_FILES = ("adventureworks.toml", "workspace.yaml", "dagster.yaml", "tables/*.py", "tables/*.sql", "tests/*.py")


@dataclass(frozen=True)
class NewProject:
    tables: list[Proposal]
    left_alone: dict[str, str]
    written: list[str]
    withheld: list[str]
    """The settings whose secrets were not written."""


def create_project(folder: Path, settings: Settings, report: Callable[[str], None]) -> NewProject:
    folder, source = folder.resolve(), str(settings.source)
    _require_free(folder, ["adventureworks.toml"])
    own = []
    if not is_url(source) and folder.is_relative_to(source):
        own = [glob.escape(folder.relative_to(source).as_posix()).removeprefix(".") + f"/{p}" for p in _OWN_FILES]
        own = [pattern.removeprefix("/") for pattern in own]
    contents = profile_source(settings, lambda name: matches(name, own), lambda line: report(printable(line)))
    if not (tables := [table for table in propose(contents.files) if table.columns]):
        causes = [printable(f"{name}: {why}") for name, why in contents.left_alone.items()]
        raise Refusal(bullets(f"No table was found in {redact(source)}.", at_most(20, causes)))
    given = {name: value for name in ("source", "base_url") if (value := getattr(settings, name))}
    places = {name: _without_secrets(value, folder) for name, value in given.items()}
    ignored = ignore_patterns(contents.left_alone, tables) | dict.fromkeys(own, "the project's own")
    files = render(plain_name(folder.name), places, tables, ignored)
    if (folder / ".gitignore").exists():
        del files[".gitignore"]
    _require_free(folder, list(files))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    withheld = [name for name, value in given.items() if is_url(value) and places[name] != value]
    return NewProject(tables, contents.left_alone, sorted(files), withheld)


def _require_free(folder: Path, names: list[str]) -> None:
    if there := [name for name in names if os.path.lexists(folder / name)]:
        raise Refusal(f"{folder} has {', '.join(there)} already. Nothing was written: choose another folder.")


def _without_secrets(place: str, folder: Path) -> str:
    """A source in or beside the project is written so that the two can move together."""
    if is_url(place):
        return redact(place)
    return os.path.relpath(place, folder) if Path(place).is_relative_to(folder.parent) else place
