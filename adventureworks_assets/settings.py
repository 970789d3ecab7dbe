"""Every setting, read once from options, `ADVENTUREWORKS_*` variables and the TOML file."""

import os
import re
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from adventureworks_assets.configuration import Configuration, DateOrder, DecimalMark, load_configuration
from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.phrases import bullets

DEFAULT_BASE_URL = "https://raw.githubusercontent.com/"
DEFAULT_LAKE = Path("data/lake")
GENERATED_MARKER = ".generated"
SAMPLE_LAKE = Path("data/sample")
_PATHS = ("source", "lake", "tables", "local_folder")


def variable(setting: str) -> str:
    return f"ADVENTUREWORKS_{setting.upper()}"


def is_url(location: str) -> bool:
    return "://" in location


def _resolved(location: str, folder: Path = Path()) -> str:
    if is_url(location) and not location.startswith("file://"):
        return location
    return str((folder / Path(location.removeprefix("file://")).expanduser()).resolve())


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str | None = Field(
        None, repr=False, description="A folder, an object-store URL, or a manifest (path or URL)."
    )
    base_url: str | None = Field(None, repr=False, description="What a manifest's relative URLs are relative to.")
    lake: str = Field(description="A folder or an object-store URL.")
    spark: str = Field(
        "embedded",
        repr=False,
        pattern=r"^(embedded|local(\[(\d+|\*)\])?|(spark|sc)://.+)$",
        description="embedded, local[N], spark://... or sc://...",
    )
    config: Path | None = Field(None, description="The TOML file; adventureworks.toml if there is one.")
    tables: Path | None = Field(None, description="A folder of further tables.")
    built_in_tables: bool = Field(True, description="False in a project on other data.")
    local_folder: Path | None = Field(None, description="Where a lake in object storage has its warehouse.")
    first_year: int = Field(2015, ge=1970, description="The first yearly partition.")
    date_order: DateOrder | None = Field(None, description="mdy or dmy, for files that do not show it.")
    decimal_mark: DecimalMark | None = Field(None, description=". or , for files that do not show it.")
    max_bad_percent: float = Field(1, ge=0, le=100)
    max_lost_percent: float | None = Field(None, ge=0, le=100)
    file_rows: int = Field(2_000_000, ge=1, description="About the most rows in one of a table's files.")
    consume: bool = Field(False, description="Delete each source file once it is safe in bronze.")
    token: SecretStr | None = None
    token_host: str | None = None
    postgres_url: SecretStr | None = None
    postgres_schema: str = Field("adventureworks", min_length=1, max_length=63)
    webhook_url: SecretStr | None = None
    cron: str = "0 5 * * *"
    timezone: str = "UTC"
    schedule_start: date | None = None
    schedule_end: date | None = None
    settle_seconds: float = Field(12, ge=0)
    http_poll_seconds: int = Field(300, ge=1)
    run_timeout_seconds: int = Field(4 * 3600, ge=1)

    @field_validator("source", "lake")
    @classmethod
    def _absolute(cls, location: str | None) -> str | None:
        return location and _resolved(location)

    @field_validator("lake")
    @classmethod
    def _not_a_pattern(cls, lake: str) -> str:
        if re.search(r"[*?\[\]{}\\#%]", lake):
            raise ValueError("Spark reads * ? [ ] { } \\ # and % in a path as patterns; choose another")
        return lake.rstrip("/")

    @field_validator("first_year")
    @classmethod
    def _not_in_the_future(cls, year: int) -> int:
        if year > datetime.now(UTC).year:
            raise ValueError("must not be after the current year")
        return year

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        try:
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"not a cron expression: {error}") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            return ZoneInfo(zone).key
        except (KeyError, OSError):
            raise ValueError("not a time zone such as Europe/Paris") from None

    @classmethod
    def load(cls, **options: Any) -> "Settings":
        """Options win over variables, and those over the TOML file. The sample gets a lake of its own."""
        values: dict[str, Any] = {name: value for name in cls.model_fields if (value := os.environ.get(variable(name)))}
        values |= {name: value for name, value in options.items() if value not in (None, "")}
        configuration = load_configuration(values.get("config"))
        folder = Path(values.get("config", "")).parent
        from_file = {
            name: _resolved(value, folder) if name in _PATHS and isinstance(value, str) else value
            for name, value in configuration.settings.items()
            if name not in values
        }
        values |= from_file
        if "lake" not in values:
            real = "source" in values or configuration.sources or (DEFAULT_LAKE / "_meta/ledger.json").exists()
            values["lake"] = str(DEFAULT_LAKE if real else SAMPLE_LAKE)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # The rejected values stay out of the message: they may be secrets.
            found = {str(cause["loc"][0]): cause["msg"].removeprefix("Value error, ") for cause in error.errors()}
            causes = [f"{f'[settings] {n}' if n in from_file else variable(n)}: {why}" for n, why in found.items()]
            raise Refusal(bullets("These settings are not valid:", causes)) from None

    def as_variables(self) -> dict[str, str]:
        """What was set, for another process to read."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        values = {name: value for name, value in values.items() if value is not None}
        return {variable(n): v.get_secret_value() if isinstance(v, SecretStr) else str(v) for n, v in values.items()}

    @cached_property
    def configuration(self) -> Configuration:
        return load_configuration(self.config)

    @property
    def further_sources(self) -> dict[str, str]:
        """By name. A relative path starts at the TOML file."""
        folder = self.config.parent if self.config else Path()
        return {name: _resolved(location, folder) for name, location in self.configuration.sources.items()}

    @property
    def small_file_rows(self) -> float:
        """A table this small is replaced rather than appended to, and files this small are compacted."""
        return self.file_rows / 8

    @property
    def years(self) -> range:
        """The yearly partitions."""
        return range(self.first_year, datetime.now(UTC).year + 1)

    @cached_property
    def home(self) -> Path:
        """The local folder that holds the warehouse and the dashboard."""
        if not is_url(self.lake):
            return Path(self.lake)
        return (self.local_folder or Path("data") / re.sub(r"[^\w.]+", "-", redact(self.lake))).resolve()
