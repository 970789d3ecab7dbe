"""Plain text for a terminal. Values from files are shown, never interpreted."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal

import click

GENERATED = "These figures come from generated sample data."


def _printable(text: str, keep: str = "") -> str:
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def say(text: str = "", err: bool = False) -> None:
    click.echo(_printable(text, keep="\n"), err=err)


def progress(text: str) -> None:
    say(f"  {text}", err=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], grouped: bool = True, places: int | None = None
) -> None:
    """`grouped` writes numbers with thousands separators. Decimals are rounded to `places`."""

    def text(value: object) -> str:
        if isinstance(value, Decimal) and places is not None:
            value = value.quantize(Decimal(10) ** -places, ROUND_HALF_UP)
        if isinstance(value, int | Decimal) and not isinstance(value, bool):
            return f"{value:{',' * grouped}{'f' * isinstance(value, Decimal)}}"
        return _printable("NULL" if value is None else str(value))

    rows = list(rows)
    numeric = [any(isinstance(row[n], int | float | Decimal) for row in rows) for n in range(len(header))]
    lines = [[text(value) for value in row] for row in [header, *rows]]
    widths = [max(len(line[n]) for line in lines) for n in range(len(header))]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        cells = zip(line, widths, numeric, strict=True)
        click.echo(
            "  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells).rstrip()
        )


def age(moment: datetime) -> str:
    seconds = max((datetime.now(UTC) - moment).total_seconds(), 0)
    size, unit = next(
        pair for pair in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s")) if max(seconds, 1) >= pair[0]
    )
    return f"{seconds // size:.0f} {unit}"
