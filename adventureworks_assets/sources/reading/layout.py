"""What the reader is told about a table, and what it reports about a file."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from adventureworks_assets.digest import code_digest, digest

Kind = Literal["empty", "text", "int", "long", "money", "rate", "double", "date", "timestamp", "boolean"]

# Columns of the text copy, beside the file's own.
DELIVERY, LINE, YEAR, FAULT, RAW, DELETED = "_delivery", "_line", "_year", "_fault", "_raw", "_deleted"
NO_YEAR = 0


def reader_version() -> str:
    return code_digest(Path(__file__).parent)


def parsed(column: str, kind: Kind) -> str:
    """Holds the value that was read. The plain name holds the cell as written, unless that is bare digits."""
    return f"{column}__{kind}"


@lru_cache(maxsize=1024)
def squash(header: str) -> str:
    """A header without letter case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", header.lower())


def snake_case(header: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", header).lower()).strip("_")


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    earliest_year: int = 1900
    required: bool = True
    """Whether a file must have the column. It must have those of the key anyway."""
    aliases: tuple[str, ...] = ()
    upper_case: bool = False
    personal: bool = False

    def quote(self, value: str) -> str:
        """For a message, which may reach Dagster's log and the webhook."""
        return f"a value of {self.name}" if self.personal else repr(value)


@dataclass(frozen=True)
class Layout:
    table: str
    fields: tuple[Field, ...] = ()
    """Empty for an extra table, whose columns are inferred."""
    key: tuple[str, ...] = ()
    name_hint: str = ""
    """A pattern that the names of the table's files tend to hold; by default, the table's name."""
    dated_by: str | None = None
    by_year: bool = False
    added: tuple[str, ...] = ()
    """Columns that the transformation adds. A file may carry them; they are not read."""

    @cached_property
    def version(self) -> str:
        """Differs whenever a file could be read otherwise."""
        return digest(reader_version(), self.fields, self.key, self.dated_by, self.by_year, self.added)


class Reading(BaseModel):
    version: str
    rows: int
    years: dict[int, int]
    """Rows by year; all under NO_YEAR in a table without years."""
    skipped_lines: int = 0
    header: list[str] = []
    sheet: str | None = None
    kinds: dict[str, Kind]
    """Of the columns that the file has."""
    dates: tuple[date, date] | None = None
    """The first and the last in the layout's `dated_by`."""
    deletions: int = 0
    """Rows that `delete_when` marks."""
    delete_when: dict[str, list[str]] = {}
    shown: dict[str, str] = {}
    """What the file's own values prove, such as its date_order."""
    extra_columns: list[str] = []
    renamed: dict[str, str] = {}
    assumed: dict[str, str] = {}
    """The settings that decided what the file itself left open."""
    notes: list[str] = []
    """Warnings for the user, each about "it", the file."""
