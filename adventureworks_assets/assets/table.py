"""How a file declares a table."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pyspark.sql import DataFrame

from adventureworks_assets.digest import code_digest
from adventureworks_assets.quality.checks import Hold
from adventureworks_assets.quality.contract import Contract

Transform = Callable[..., DataFrame]
_QUALITY = Path(inspect.getfile(Contract)).parent


@dataclass(frozen=True)
class Table:
    layer: Literal["silver", "gold"]
    name: str
    transform: Transform
    contract: Contract | None
    """None for an extra table, whose contract is inferred from its files."""
    year_column: str | None = None
    dated_by: str | None = None
    name_hint: str = ""
    optional: bool = False
    is_mart: bool = False
    expected_totals: Transform | None = None
    guard: Callable[..., Iterable[Hold]] | None = None

    def __call__(self, *frames: DataFrame, **named: DataFrame) -> DataFrame:
        return self.transform(*frames, **named)

    @property
    def key(self) -> str:
        return f"{self.layer}/{self.name}"

    @cached_property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.transform).parameters)

    @cached_property
    def code_version(self) -> str:
        """Covers the table's own file, the `_helpers.py` files that it imports from, and the checks."""
        own = Path(inspect.getfile(self.transform))
        modules = (inspect.getmodule(value) for value in self.transform.__globals__.values())
        used = {Path(getattr(module, "__file__", None) or own) for module in modules}
        near = own.parent, Path(__file__).parent / self.layer
        helpers = sorted(path for path in used if path.name.startswith("_") and path.parent in near)
        return code_digest(own, *helpers, _QUALITY)


def silver_table(
    model: Any, name_hint: str, optional: bool = False, by_year: tuple[str, str] | None = None
) -> Callable[[Transform], Table]:
    """`name_hint` is a pattern for file names. `by_year` names a date and the column that holds its year."""
    dated_by, year_column = by_year or (None, None)
    return lambda transform: Table(
        "silver", transform.__name__, transform, Contract(model.to_schema()), year_column, dated_by, name_hint, optional
    )


def gold_table(
    model: Any,
    by_year: str | None = None,
    dated_by: str | None = None,
    mart: bool = False,
    expected_totals: Transform | None = None,
    guard: Callable[..., Iterable[Hold]] | None = None,
) -> Callable[[Transform], Table]:
    """Declare a gold table.

    by_year: the partition column. A year's rows must follow from the same year of partitioned inputs.
    dated_by: in a table without partitions, the date by whose year partitioned tables sum it.
    mart: copy the table into the warehouse file rather than point a view at it.
    expected_totals: from the same inputs, one row with what columns must add up to, and `rows`.
    guard: from the rows about to be replaced and the inputs, the changes that wait for `--accept`.
    """
    return lambda transform: Table(
        "gold",
        transform.__name__,
        transform,
        Contract(model.to_schema(), measures_last=mart),
        by_year,
        dated_by,
        is_mart=mart,
        expected_totals=expected_totals,
        guard=guard,
    )
