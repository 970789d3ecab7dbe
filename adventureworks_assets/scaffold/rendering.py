"""The text of a project's files. Whatever comes from the source enters them only as a quoted string."""

import glob
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import jinja2

from adventureworks_assets.configuration import matches
from adventureworks_assets.scaffold.profiling import NOT_DATA
from adventureworks_assets.scaffold.proposal import Column, Proposal
from adventureworks_assets.sources.reading.layout import Layout, squash
from adventureworks_assets.sources.reading.matching import hinted_table

_TYPES = {"long": "Long", "money": "Decimal", "double": "Double", "date": "Date", "timestamp": "Timestamp"}
_TYPES |= {"boolean": "Boolean", "text": "Text", "empty": "Text"}
_LINE = 88


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _python(text: str) -> str:
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + printable(text.replace("\\", "\\\\").replace(quote, f"\\{quote}")) + quote


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _wrapped(start: str, items: Sequence[str], end: str, indent: str = "") -> str:
    """On one line if it fits, or else on one line each, as ruff and black leave it."""
    line = f"{indent}{start}{', '.join(items)}{end}"
    if len(line.encode()) < _LINE or not items:
        return line
    return "\n".join([indent + start, *(f"{indent}    {item}," for item in items), indent + end])


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"python": _python, "toml": _toml, "printable": printable}
_TEMPLATES.globals["wrapped"] = _wrapped


def render(
    name: str, settings: Mapping[str, str], tables: Sequence[Proposal], ignored: Mapping[str, str]
) -> dict[str, str]:
    """By path within the project. `ignored` holds patterns, with the reason."""
    largest = max(tables, key=lambda table: table.rows)
    dates = (column.name for column in largest.columns if column.kind in ("date", "timestamp"))
    summary = f"{largest.name}_summary"
    values: dict[str, object] = {"name": name, "settings": settings, "tables": tables, "ignored": ignored}
    values |= {"forms": _forms(tables), "largest": largest, "date": next(dates, None)}
    templates = {
        "adventureworks.toml": "adventureworks.toml",
        "workspace.yaml": "workspace.yaml",
        "dagster.yaml": "dagster.yaml",
        ".gitignore": "gitignore",
        "tests/test_tables.py": "test_tables.py",
    }
    if all(table.name != summary for table in tables):
        templates[f"tables/{summary}.sql"] = "summary.sql"
    files = {path: _TEMPLATES.get_template(f"{template}.jinja").render(values) for path, template in templates.items()}
    return files | {f"tables/{table.name}.py": _table_file(table, tables) for table in tables}


def ignore_patterns(left_alone: Mapping[str, str], tables: Sequence[Proposal]) -> dict[str, str]:
    """None of them fits a file that is to be loaded, or the archive that holds it."""
    loaded = {str(p) for t in tables for f in t.files for p in [PurePosixPath(f.name), *PurePosixPath(f.name).parents]}
    patterns = {}
    for name, why in left_alone.items():
        suffix = PurePosixPath(name).suffix
        by_suffix = [f"*{glob.escape(suffix)}"] if why == NOT_DATA and suffix else []
        for pattern in [*by_suffix, glob.escape(name)]:
            if pattern in patterns or not any(matches(path, [pattern]) for path in loaded):
                patterns[pattern] = why
                break
    return patterns


def _forms(tables: Sequence[Proposal]) -> dict[str, dict[str, str]]:
    """For each series of files, the `[files]` settings that it needs."""
    forms: dict[str, dict[str, str]] = {}
    for table in tables:
        form = ({} if table.key else {"mode": "append"}) | table.assumed
        others = [file.name for other in tables if other is not table for file in other.files]
        for file in table.files if form else ():
            series = re.sub(r"\d+([-_.]\d+)*", "*", glob.escape(file.base_name))
            pattern = glob.escape(file.name) if any(matches(name, [series]) for name in others) else series
            forms.setdefault(pattern, {}).update(form)
    return forms


def _table_file(table: Proposal, tables: Sequence[Proposal]) -> str:
    model = table.name.title().replace("_", "")
    types = sorted({_TYPES[column.kind] for column in table.columns})
    optional, aliased = any(c.optional for c in table.columns), any(c.alias is not None for c in table.columns)
    model += "Row" * (model in {*_TYPES.values(), "DataFrame", "None", "True", "False"} or len(model) == 1)
    return _TEMPLATES.get_template("table.py.jinja").render(
        table=table,
        model=model,
        vocabulary=["OPTIONAL"] * optional + types + ["also_called"] * aliased,
        fields=[_field(column, column.name in table.key) for column in table.columns],
        arguments=[model, *(f"name_hint={_python(hint)}" for hint in _name_hint(table, tables)), "row_by_row=True"],
    )


def _field(column: Column, in_key: bool) -> str:
    arguments = ["nullable=True"] * (not in_key)
    if column.alias is not None:
        start = f"metadata={'OPTIONAL | ' * column.optional}also_called("
        arguments.append(_wrapped(start, [_python(column.alias)], ")", " " * 8).lstrip())
    elif column.optional:
        arguments.append("metadata=OPTIONAL")
    if squash(column.header) and column.header != column.name:
        arguments.append(f"description={_python(column.header)}")
    return _wrapped(f"{column.name}: {_TYPES[column.kind]} = pa.Field(", arguments, ")", "    ")


def _name_hint(table: Proposal, tables: Sequence[Proposal]) -> list[str]:
    """Needed where another table has the same columns, and the table's name would not tell whose a file is."""
    own = {column.name for column in table.columns}
    twins = [Layout(other.name) for other in tables if own == {column.name for column in other.columns}]
    names = sorted({(file.profile.reading.sheet or file.base_name).lower() for file in table.files})
    if len(twins) == 1 or all(hinted_table(name, twins) == Layout(table.name) for name in names):
        return []
    return ["|".join(map(re.escape, names))]
