"""The options that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from adventureworks_assets.errors import Refusal

Command = Callable[..., None]
_HELP = {
    "lake": ("PLACE", "A folder or an object-store URL. [default: data/lake]"),
    "config": ("FILE", "The TOML configuration. [default: adventureworks.toml]"),
    "source": ("PLACE", "A folder, an object-store URL, or a manifest. [default: the lake's last, or the sample]"),
    "base_url": ("URL", "What a manifest's relative URLs are relative to."),
    "spark": ("ENGINE", "embedded, local[N], spark://... or sc://... [default: embedded]"),
    "first_year": ("YEAR", "The first yearly partition. [default: the lake's last, or 2015]"),
    "date_order": ("mdy|dmy", "For files that do not show their order of day and month."),
    "decimal_mark": (".|,", "For files that do not show their decimal mark."),
}
_EVERYWHERE = ("lake", "config", "source", "base_url", "spark")


def with_settings(loads_files: bool = False) -> Callable[[Command], Command]:
    """Give a command the settings' options, and the resulting `Settings` as its first argument."""
    names = list(_HELP) if loads_files else list(_EVERYWHERE)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_loaded(**arguments: Any) -> None:
            from adventureworks_assets.lake.lake import load_settings

            given = {name: arguments.pop(name, None) for name in [*names, "consume"]}
            if len(sources := given.pop("source") or ()) > 1:
                raise Refusal(
                    "--source can be given once. Name further sources under [sources] in adventureworks.toml."
                )
            given["source"] = next(iter(sources), None)
            command(load_settings(**given), **arguments)

        decorated: Command = with_loaded
        if loads_files:
            text = "Delete source files once they are in bronze."
            decorated = click.option("--consume", is_flag=True, default=None, help=text)(decorated)
        for name in reversed(names):
            metavar, text = _HELP[name]
            decorated = click.option(
                f"--{name.replace('_', '-')}", metavar=metavar, help=text, multiple=name == "source"
            )(decorated)
        return decorated

    return decorate
