"""The optional `adventureworks.toml`: what does not fit in an environment variable."""

import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.phrases import bullets

DateOrder = Literal["mdy", "dmy"]
DecimalMark = Literal[".", ","]
Mode = Literal["replace", "upsert", "snapshot", "append"]
TABLE_NAME = r"^[a-z][a-z0-9_]{0,62}$"


def matches(name: str, patterns: list[str]) -> bool:
    """Whether a pattern fits the file's path within the source, or its last part, in any letter case."""
    path = name.lower()
    # A table folder is one file, and fits the patterns for the files in it.
    patterns = [*patterns, *(re.sub(r"(/\*[^/]*)+$", "", p) for p in patterns if "." not in basename(path))]
    return any(fnmatchcase(part, p.lower()) for p in patterns for part in (path, basename(path)))


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ExtraTable(Strict):
    include: list[str]
    exclude: list[str] = []
    one_per_file: bool = False
    key: list[str] = []
    history: bool = False

    def takes(self, name: str) -> bool:
        return matches(name, self.include) and not matches(name, self.exclude)


class FileForm(Strict):
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    mode: Mode | None = None
    delete_when: dict[str, list[str]] | None = None
    sheets: list[str] | None = None


class Configuration(Strict):
    settings: dict[str, Any] = {}
    ignore: list[str] = []
    columns: dict[str, dict[str, str]] = {}
    files: dict[str, FileForm] = {}
    extra: dict[Annotated[str, StringConstraints(pattern=TABLE_NAME)], ExtraTable] = {}
    spark: dict[str, str] = {}
    answers: dict[str, str] = {}
    sources: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w -]*$")], str] = {}

    def form_of(self, name: str) -> FileForm:
        """What the patterns that fit a file say of it. A later pattern overrules an earlier one."""
        fitting = (form for pattern, form in self.files.items() if matches(name, [pattern]))
        return FileForm(**{key: value for form in fitting for key, value in form if value is not None})


def load_configuration(named: Path | str | None) -> Configuration:
    path = Path(named or "adventureworks.toml")
    if not (named or path.exists()):
        return Configuration()
    try:
        return Configuration.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        causes = [f"{'.'.join(map(str, cause['loc']))}: {cause['msg']}" for cause in error.errors()]
        raise Refusal(bullets(f"{path} is not valid:", causes)) from None
    except (OSError, ValueError) as error:
        raise Refusal(f"Cannot read {path}: {error}") from None
