"""A gold table from a `.sql` file. sqlglot only finds its inputs: the engine runs the text as it was written."""

import re
from pathlib import Path

import pyspark.sql.types as T
import sqlglot
from pyspark.sql import DataFrame
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from adventureworks_assets.assets.table import Table, naming_its_file
from adventureworks_assets.configuration import TABLE_NAME
from adventureworks_assets.errors import Refusal

_LAYERS = ("gold", "silver")
_STORABLE = (T.NumericType, T.StringType, T.BooleanType, T.DateType, T.TimestampType, T.TimestampNTZType)


def sql_table(path: Path) -> Table:
    if not re.fullmatch(TABLE_NAME, path.stem):
        raise Refusal(f"{path}: its name is the table's, so it needs lower-case letters, digits and underscores.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        query = _parse(text)
        sources = _sources(query)
    except ParseError as error:
        found = error.errors[0] if error.errors else {}
        place = f"{path}, line {found['line']}, near {found['highlight']!r}" if found.get("line") else path
        raise Refusal(f"{place}: this is not Spark SQL.") from None
    except (SqlglotError, Refusal, OSError, UnicodeError) as error:
        raise Refusal(f"{path}: {error}") from None

    def transform(**inputs: DataFrame) -> DataFrame:
        with naming_its_file(table):
            for name, frame in inputs.items():
                frame.createOrReplaceTempView(table.view_prefix + name)
            rows = frame.sparkSession.sql(_with_views(text, query, sources, table.view_prefix))
            return _storable(rows.toDF(*[name.lower() for name in rows.columns]))

    table = Table(
        "gold",
        path.stem,
        transform,
        contract=None,
        file=path,
        inputs=tuple(dict.fromkeys(source.name for source in sources)),
        description=_leading_comment(text) or f"The rows of the query in {path.name}.",
        named_layers=tuple(sorted({(source.db, source.name) for source in sources if source.db})),
    )
    return table


def _storable(rows: DataFrame) -> DataFrame:
    fields = rows.schema.fields
    if odd := next((field for field in fields if not isinstance(field.dataType, _STORABLE)), None):
        kind = odd.dataType.simpleString()
        raise Refusal(f"the column {odd.name} is of type {kind}; cast it to text, a number, a date or a time.")
    # A time without a zone would need a newer Delta reader.
    local = [field.name for field in fields if isinstance(field.dataType, T.TimestampNTZType)]
    return rows.withColumns({name: rows[name].cast("timestamp") for name in local}) if local else rows


def _parse(text: str) -> exp.Expr:
    statements = [each for each in sqlglot.parse(text, "spark") if each and not isinstance(each, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise Refusal("it must hold one SELECT query, and nothing else.")
    return normalize_identifiers(statements[0], "spark")


def _sources(query: exp.Expr) -> list[exp.Table]:
    """The tables that it reads: not its CTEs, nor functions such as `range`."""
    found = {
        id(table): table
        for scope in traverse_scope(query)
        for table in scope.tables
        if isinstance(table.this, exp.Identifier) and (table.db or table.name not in scope.cte_sources)
    }
    for table in found.values():
        if table.catalog or table.db not in ("", *_LAYERS) or not re.fullmatch(r"\w+", table.name):
            raise Refusal(f"it reads {exp.table_name(table)}, but only gold and silver tables can be inputs.")
    if not found:
        raise Refusal("it reads no table.")
    return sorted(found.values(), key=lambda table: table.this.meta["start"])


def _with_views(text: str, query: exp.Expr, sources: list[exp.Table], prefix: str) -> str:
    edits = [(t.parts[0], t.this, f"`{prefix}{t.name}`" + ("" if t.alias else f" `{t.name}`")) for t in sources]
    with_layer = (column for column in query.find_all(exp.Column) if column.db in _LAYERS)
    edits += [(column.args["db"], column.args["table"], f"`{column.table}`") for column in with_layer]
    for first, last, new in sorted(edits, key=lambda edit: -edit[0].meta["start"]):
        text = text[: first.meta["start"]] + new + text[last.meta["end"] + 1 :]
    return text


def _leading_comment(text: str) -> str:
    found = re.match(r"\s*(?:/\*(.*?)\*/|((?:[ \t]*--[^\n]*\n)+))", text, re.DOTALL)
    lines = (found[1] or found[2] or "").splitlines() if found else []
    return " ".join(filter(None, (line.strip().lstrip("-*").strip() for line in lines)))
