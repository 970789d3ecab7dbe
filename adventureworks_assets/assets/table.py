"""How a file declares a table: a function from frames to a frame, made a Dagster asset with a contract."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import dagster as dg
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from adventureworks_assets.errors import LakehouseError, Refusal, Unavailable, redact
from adventureworks_assets.quality.checks import ChecksFailed
from adventureworks_assets.quality.contract import Contract

Transform = Callable[..., DataFrame]
_SAIL_LACKS_A_COLUMN = r'attribute ObjectName\(.*Identifier\("(\w+)"\)\]\) is missing from the schema.*'


def is_frame(value: object) -> bool:
    """Before pyspark 4, a Spark Connect frame is no instance of the DataFrame that annotations name."""
    return hasattr(value, "sparkSession")


dg.make_python_type_usable_as_dagster_type(
    DataFrame, dg.DagsterType(lambda _, value: is_frame(value), "DataFrame", description="A Spark frame.")
)


@dataclass(frozen=True)
class Table:
    layer: Literal["silver", "gold"]
    name: str
    transform: Transform | None
    """None for a plain Dagster asset, which computes itself."""
    contract: Contract | None
    """None where the columns are inferred."""
    file: Path | None = None
    inputs: tuple[str, ...] = ()
    description: str = ""
    """Of a table without a contract."""
    named_layers: tuple[tuple[str, str], ...] = ()
    """The layer and name of each input that a query gives with its layer."""
    year_column: str | None = None
    dated_by: str | None = None
    # The options of `silver_table`.
    name_hint: str = ""
    optional: bool = False
    history: bool = False
    row_by_row: bool = False
    history_of: str | None = None
    worth: Callable[..., DataFrame] | None = None
    asks: Mapping[str, Callable[..., Iterable[Any]]] = field(default_factory=dict)
    # The options of `gold_table`.
    is_mart: bool = False
    years_back: int = 0
    incremental_by: str | None = None
    shares_of: tuple[str, ...] = ()
    looks_up: Mapping[str, Sequence[str]] = field(default_factory=dict)
    adds: tuple[str, ...] = ()
    expected_totals: Transform | None = None
    reports: str | None = None

    @property
    def key(self) -> str:
        return f"{self.layer}/{self.name}"

    @property
    def is_own(self) -> bool:
        """Declared in a file of the user's, whose code may fail on any row that breaks the contract."""
        return self.file is not None and not self.file.is_relative_to(Path(__file__).parent)

    @property
    def is_query(self) -> bool:
        return self.file is not None and self.file.suffix == ".sql"

    @property
    def view_prefix(self) -> str:
        """A query reads its inputs as views of its own, which no name in it can be mistaken for."""
        return f"inputs_of_{self.name}__"

    @property
    def label(self) -> str:
        """What a message calls it."""
        return str(self.file) if self.is_query else self.key

    @property
    def compared_inputs(self) -> tuple[str, ...]:
        """The inputs whose change it can follow without knowing their changed rows."""
        return *self.looks_up, *self.adds

    def has_groups_in(self, source: "Table") -> bool:
        """Whether that input's changed rows tell which groups are touched."""
        has_column = source.contract is not None and self.incremental_by in source.contract.names
        return source.name in self.shares_of or (has_column and source.name not in self.compared_inputs)

    @property
    def from_files(self) -> bool:
        return self.layer == "silver" and self.history_of is None


@contextmanager
def naming_its_file(table: Table) -> Iterator[None]:
    """A query is also wrong in ways that show only when the engine runs it. Their messages name its file."""
    try:
        yield
    except Exception as error:
        if not table.is_query or isinstance(error, ChecksFailed | Unavailable):
            raise
        # Apache Spark wraps the cause, and appends its plan and its stack.
        text = str(error).rpartition("Caused by: ")[2]
        cause = redact(re.split(r";\n|\n+JVM stacktrace|\n\tat ", text)[0])[:1000]
        cause = re.sub(_SAIL_LACKS_A_COLUMN, r"there is no column \1", cause)
        kind = Refusal if isinstance(error, AnalysisException | Refusal) else LakehouseError
        raise kind(f"{table.file}: {cause.replace(table.view_prefix, '')}") from None


TABLES: WeakKeyDictionary[dg.AssetsDefinition, Table] = WeakKeyDictionary()
"""What each declared asset says of its table."""


def _declare(layer: Any, transform: Transform, contract: Contract, **options: Any) -> dg.AssetsDefinition:
    """An asset that can be called on frames. The definitions hold it as `table_asset` has fitted it to the lake."""
    name, parameters = transform.__name__, tuple(inspect.signature(transform).parameters)
    ins = {parameters[0]: dg.AssetIn(["bronze", name])} if layer == "silver" else None
    asset = dg.asset(key=[layer, name], ins=ins, description=contract.grain)(transform)
    inputs = parameters if layer == "gold" else ()
    TABLES[asset] = Table(layer, name, transform, contract, Path(inspect.getfile(transform)), inputs, **options)
    return asset


def silver_table(
    model: Any,
    name_hint: str = "",
    optional: bool = False,
    by_year: tuple[str, str] | None = None,
    dated_by: str | None = None,
    history: bool = False,
    row_by_row: bool = False,
    worth: Callable[..., DataFrame] | None = None,
    asks: Mapping[str, Callable[..., Iterable[Any]]] | None = None,
) -> Callable[[Transform], dg.AssetsDefinition]:
    """Declare a table that is read from files. Its function gets the rows that keep the contract, and adds columns.

    name_hint: a pattern that its files' names tend to hold.
    by_year: a date, and the added column that holds its year, by which to partition.
    dated_by: the date of a fact in a table without partitions. No fact is taken away unasked.
    history: also keep `<name>_history`, with each key's values over time.
    row_by_row: the function keeps each key, and looks at no other row, so a small delivery can be appended.
    worth: from some rows and the `Delivered` tables, one row of amounts with which a waiting change is shown.
    asks: by the name of its standing answer, a function from a `Change` to the reasons for it to wait.
        `change.about(deliveries, reason)` lays one on only some of its files.
    """
    day, year_column = by_year or (dated_by, None)
    options = {
        "name_hint": name_hint,
        "optional": optional,
        "history": history,
        "row_by_row": row_by_row,
        "worth": worth,
        "asks": asks or {},
    }
    return lambda transform: _declare(
        "silver", transform, Contract(model.to_schema()), year_column=year_column, dated_by=day, **options
    )


def gold_table(
    model: Any,
    by_year: str | None = None,
    years_back: int = 0,
    dated_by: str | None = None,
    mart: bool = False,
    incremental_by: str | None = None,
    shares_of: tuple[str, ...] = (),
    looks_up: Mapping[str, Sequence[str]] | None = None,
    adds: tuple[str, ...] = (),
    expected_totals: Transform | None = None,
    reports: str | None = None,
) -> Callable[[Transform], dg.AssetsDefinition]:
    """Declare a table that is made from others, which its function's parameters name.

    by_year: the partition column. A year's rows must follow from the same year of partitioned inputs,
    years_back: and from this many years before it.
    dated_by: in a table without partitions, the date by whose year partitioned tables sum it.
    mart: copy the table into the warehouse file rather than point a view at it.
    incremental_by: a column of the first input. Rows that differ in it, or in its month if it is a date, never
        affect each other's part in the result. It cannot be nullable. A small delivery then costs only what it
        touches, if the column or its `month_of` is in the key; or, unless it is a date, if every column is in the key,
        describes one in the key, is a ratio, or is an exact number that ADDS_UP and is never null.
    shares_of: inputs that are sums with the same `incremental_by`, of which a group needs only what it adds itself.
    looks_up: dimensions, each of whose rows affects only the first input's rows with its key, with the columns that
        the function is given beside that key. A change to one then costs what it touches, too.
    adds: in a table of sums, inputs whose part in them depends on no other input. The same goes for these.
    expected_totals: from the same inputs, one row with what columns must add up to, and `rows`.
    reports: a reconciled column whose total for each year a run shows, before and after.
    """
    return lambda transform: _declare(
        "gold",
        transform,
        Contract(model.to_schema(), measures_last=mart),
        year_column=by_year,
        years_back=years_back,
        dated_by=dated_by,
        is_mart=mart,
        incremental_by=incremental_by,
        shares_of=shares_of,
        looks_up=looks_up or {},
        adds=adds,
        expected_totals=expected_totals,
        reports=reports,
    )
