"""What the reader is told about a table, and what it reports about a file."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from adventureworks_assets.digest import code_digest

Kind = Literal["empty", "text", "int", "long", "money", "double", "date", "timestamp", "boolean"]

# Columns of the text copy, beside the file's own.
DELIVERY, LINE, YEAR, FAULT, RAW = "_delivery", "_line", "_year", "_fault", "_raw"
NO_YEAR = 0


def reader_version() -> str:
    return code_digest(Path(__file__).parent)


def plain(column: str) -> str:
    """The column that holds a value's one plain spelling, where the written one differs."""
    return f"{column}__plain"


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


@dataclass(frozen=True)
class Layout:
    table: str
    fields: tuple[Field, ...] = ()
    """Empty for an extra table, whose columns are inferred."""
    key: tuple[str, ...] = ()
    name_hint: str = ""
    """A pattern that the names of the table's files tend to hold."""
    dated_by: str | None = None


class Reading(BaseModel):
    version: str
    rows: int
    years: dict[int, int]
    """Rows by year; all under NO_YEAR in a table without years."""
    skipped_lines: int = 0
    flawed: bool = False
    """Some row is cut or has a value that cannot be read."""
    header: list[str] = []
    kinds: dict[str, Kind]
    extra_columns: list[str] = []
    renamed: dict[str, str] = {}
    assumed: dict[str, str] = {}
    """The settings that decided what the file itself left open."""
