"""From files to proposed tables: which belong together, their columns, and a key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa

from adventureworks_assets.scaffold.keys import guess_key, is_unique
from adventureworks_assets.scaffold.naming import column_name, table_name, words_of
from adventureworks_assets.scaffold.profiling import File
from adventureworks_assets.sources.reading.layout import Kind, squash
from adventureworks_assets.sources.reading.respelling import ARROW_TYPES

_WIDENING: list[list[Kind]] = [["long", "money", "double"], ["date", "timestamp"]]
_TELLING_COLUMNS = 5
"""Files with the same columns are of one kind whatever their names, if they have this many."""


@dataclass(frozen=True)
class Column:
    name: str
    header: str
    kind: Kind
    alias: str | None
    """The name to look for in a file, where the column's own would not find it."""
    optional: bool


@dataclass(frozen=True)
class Proposal:
    name: str
    files: list[File]
    columns: list[Column]
    key: list[str]
    assumed: dict[str, str]
    """The settings that its files need, because they leave them open."""
    doubts: list[str]

    @property
    def rows(self) -> int:
        return sum(file.profile.reading.rows for file in self.files)


def propose(files: Iterable[File]) -> list[Proposal]:
    series: list[list[File]] = []
    for file in files:
        _join(series, next((own for own in series if _continues(own[0], file)), None), [file])
    kinds: list[list[File]] = []
    for own in series:
        _join(kinds, next((kind for kind in kinds if _are_one_kind(kind, own)), None), own)
    proposals: list[Proposal] = []
    for kind in kinds:
        name = table_name(_shared_words(kind) or words_of(kind[0]), [each.name for each in proposals])
        proposals.append(_proposal(name, kind))
    return proposals


def _join(groups: list[list[File]], group: list[File] | None, files: list[File]) -> None:
    if group is None:
        groups.append(files)
    else:
        group.extend(files)


def _names(file: File) -> dict[str, str]:
    """By the spelling that all files share."""
    return {squash(name): name for name in file.profile.headers}


def _continues(first: File, file: File) -> bool:
    ours, theirs = _names(first).keys(), _names(file).keys()
    return words_of(first) == words_of(file) and len(ours & theirs) >= 0.6 * len(ours | theirs)


def _shared_words(files: Sequence[File]) -> list[str]:
    return [word for word in words_of(files[0]) if all(word in words_of(file) for file in files)]


def _are_one_kind(first: list[File], second: list[File]) -> bool:
    """Not where a key repeats between them: only the file's name would tell their rows apart."""
    names, both = _names(first[0]).keys(), first + second
    if names != _names(second[0]).keys() or not (_shared_words(both) or len(names) >= _TELLING_COLUMNS):
        return False
    columns = _columns(both)
    key = guess_key(_rows(first, columns))
    return not key or is_unique(_rows(both, columns), key)


def _wider(first: Kind, second: Kind) -> Kind:
    if "empty" in (first, second) or first == second:
        return second if first == "empty" else first
    return next((max(first, second, key=each.index) for each in _WIDENING if {first, second} <= set(each)), "text")


def _columns(files: Sequence[File]) -> dict[str, Column]:
    seen: dict[str, list[tuple[str, File]]] = {}
    for file in files:
        for squashed, name in _names(file).items():
            seen.setdefault(squashed, []).append((name, file))
    columns: dict[str, Column] = {}
    for squashed, places in seen.items():
        name, profile = places[0][0], places[0][1].profile
        header = profile.headers[name]
        if not squash(header) and any(sum(not squash(c) for c in f.profile.reading.header) > 1 for _, f in places):
            continue
        # A new name must not be one that a later column answers to.
        own = column_name(name, [*(seen.keys() - {squashed}), *(column.name for column in columns.values())])
        sought = header if squash(header) in ("", squashed) else name
        kind = reduce(_wider, (file.profile.reading.kinds[each] for each, file in places))
        columns[squashed] = Column(
            own, header, kind, None if squash(sought) == squash(own) else sought, len(places) < len(files)
        )
    return columns


def _rows(files: Sequence[File], columns: dict[str, Column]) -> pa.Table:
    """Of the columns that could be in a key. One without a name is a row number, which starts anew in each file."""
    chosen = {squashed: c for squashed, c in columns.items() if not c.optional and squash(c.header)}
    schema = pa.schema([(c.name, ARROW_TYPES.get(c.kind, pa.string())) for c in chosen.values()])

    def values(file: File, squashed: str, kind: pa.DataType) -> pa.ChunkedArray:
        rows, name = file.profile.rows, _names(file)[squashed]
        if pa.types.is_decimal(kind) or pa.types.is_floating(kind) or file.profile.reading.kinds[name] == "empty":
            return pa.nulls(len(rows), kind)
        return rows[name].cast(kind)

    parts = [[values(file, name, kind) for name, kind in zip(chosen, schema.types, strict=True)] for file in files]
    return pa.concat_tables(pa.table(part, schema=schema) for part in parts)


def _proposal(name: str, files: list[File]) -> Proposal:
    columns, doubts = _columns(files), []
    rows, readings = _rows(files, columns), [file.profile.reading for file in files]
    key = guess_key(rows)
    if key and len(rows) < sum(reading.rows for reading in readings):
        doubts.append(f"the key was tried on {len(rows):,} of its rows")
    if not key and len(files) > 1 and (own := guess_key(_rows(files[:1], columns))):
        doubts.append(f"{' and '.join(own)} may be the key, if later files hold newer versions of the same rows")
    if any(_names(file).keys() - columns.keys() for file in files):
        doubts.append("several columns have no name, and are not loaded")
    doubts += [f"{c.name} is always empty, and taken for text" for c in columns.values() if c.kind == "empty"]
    doubts += [f"{c.name} is not in every file" for c in columns.values() if c.optional]
    shown = {setting: value for reading in readings for setting, value in reading.shown.items()}
    assumed = {setting: shown.get(setting, value) for each in readings for setting, value in each.assumed.items()}
    doubts += [
        f'its files do not show their {setting}; "{value}" is set in adventureworks.toml'
        for setting, value in assumed.items()
        if setting not in shown
    ]
    return Proposal(name, files, list(columns.values()), key, assumed, doubts)
