"""Folders that are one table: Delta, the parts of a Spark job, and `column=value` subfolders."""

import json
import re
import shutil
import tarfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from posixpath import basename
from tempfile import TemporaryDirectory
from typing import IO, Any
from urllib.parse import unquote

from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.base import is_hidden

INDEX = ".adventureworks-table.json"
"""The first file of a packed folder, and so its first bytes: each part's folder columns, and Delta's column names."""
Opener = Callable[[str], AbstractContextManager[IO[bytes]]]

_LOG, _UNFINISHED = "_delta_log/", "_temporary/"
_PARTITIONED = re.compile(r"((?:[^/]+/)*?)(?:[^/=]+=[^/]*/)+([^/]+)")
_PART_SUFFIX = re.compile(r"(?i)(\.(csv|tsv|txt|jsonl?|ndjson|parquet|parq|gz|c\d+))?")
_PART = re.compile(r"part-(?:[mr]-)?\d+")
_PART_OF_JOB = re.compile(r"part-\d{5}-(?:tid-\d+-)?[0-9a-f]{8}-")
_JOB_MARKER = re.compile(r"_(SUCCESS|started_\d+|committed_\w+|(common_)?metadata)$|\..*\.crc$")


@dataclass(frozen=True)
class TableFolder:
    prefix: str
    """With its closing slash; empty if the source itself is the table."""
    sizes: dict[str, int]
    """Of all its files, with logs and markers, by their paths within the source."""

    def name(self, source_name: str) -> str:
        return self.prefix.rstrip("/") or source_name

    def packed(self, open_file: Opener) -> Iterator[bytes]:
        """The live files as a tar file without times or owners, so that the same content gives the same bytes."""
        index = self._delta_index(open_file) if self._log() else {"parts": self._parts()}
        content = json.dumps(index).encode()
        yield _tar_header(INDEX, len(content)) + content + bytes(-len(content) % tarfile.BLOCKSIZE)
        for part in index["parts"]:
            if (size := self.sizes.get(self.prefix + part)) is None:
                raise Refusal(f"its Delta log names the file {part}, which is not there; copy the whole table")
            yield _tar_header(part, size)
            copied = 0
            with open_file(self.prefix + part) as file:
                while chunk := file.read(limits.MIB):
                    copied += len(chunk)
                    yield chunk
            if copied != size:
                raise Unavailable("it is still being written; run again when it is whole")
            yield bytes(-size % tarfile.BLOCKSIZE)
        yield bytes(2 * tarfile.BLOCKSIZE)

    def _log(self) -> list[str]:
        return [key for key in self.sizes if key.startswith(self.prefix + _LOG)]

    def _parts(self) -> dict[str, dict[str, str]]:
        paths = sorted(key.removeprefix(self.prefix) for key in self.sizes if _is_data(key))
        return {path: dict(map(_folder_column, path.split("/")[:-1])) for path in paths}

    def _delta_index(self, open_file: Opener) -> dict[str, Any]:
        """From a copy of the log, so that a folder, a bucket and an archive are read alike."""
        with TemporaryDirectory() as folder:
            for key in self._log():
                copy = Path(folder, key.removeprefix(self.prefix))
                copy.parent.mkdir(parents=True, exist_ok=True)
                with open_file(key) as file, copy.open("wb") as target:
                    shutil.copyfileobj(file, target)
            return _read_delta_log(folder)


def _read_delta_log(folder: str) -> dict[str, Any]:
    import pyarrow as pa
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    way_out = "export it as Parquet, or list it under `ignore`"
    try:
        table = DeltaTable(folder)
        metadata, actions = table.metadata(), pa.table(table.get_add_actions(flatten=True))
        columns = [field.name for field in table.schema().fields]
    except (DeltaError, OSError) as error:
        raise Refusal(f"its Delta log cannot be read ({str(error).splitlines()[0]}); {way_out}") from None
    if metadata.configuration.get("delta.columnMapping.mode", "none") != "none":
        raise Refusal(f"it is a Delta table with column mapping, which is not read; {way_out}")
    if "deletionVectors" in (table.protocol().reader_features or []) and _has_deletion_vectors(table):
        raise Refusal(f"it is a Delta table with deletion vectors; run REORG TABLE ... APPLY (PURGE), {way_out}")
    paths = [unquote(path) for path in actions["path"].to_pylist()] if len(actions) else []
    parts: dict[str, dict[str, str]] = {path: {} for path in sorted(paths)}
    for name in metadata.partition_columns if paths else []:
        for path, value in zip(paths, actions[f"partition.{name}"].cast(pa.string()).to_pylist(), strict=True):
            parts[path][name] = value or ""
    return {"parts": parts, "columns": columns}


def _has_deletion_vectors(table: Any) -> bool:
    try:
        return any(batch.num_rows for batch in table.deletion_vectors())
    except Exception:
        # Only the log was copied, so a vector in a file of its own fails to open, with an error of no fixed type.
        return True


def _tar_header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _folder_column(folder: str) -> tuple[str, str]:
    name, _, value = folder.partition("=")
    return unquote(name), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _is_data(key: str) -> bool:
    return not is_hidden(key) and not _JOB_MARKER.match(basename(key))


def _words(file: str) -> str:
    """What a person chose of a file's name: nothing, for `part-00000-3f1c….parquet` or `data_0.csv`."""
    words = re.findall(r"[^\W_]+", file.partition(".")[0].lower())
    return "".join(re.sub(r"\d", "", w) for w in words if not re.fullmatch(r"[0-9a-f]+|part|data|tid|[mr]", w))


def _prefix_before(folder: str, key: str) -> str | None:
    before, found, _ = f"/{key}".partition(f"/{folder}")
    return f"{before}/"[1:] if found else None


def split_tables(sizes: Mapping[str, int]) -> tuple[list[str], list[TableFolder]]:
    """The files that stand for themselves, and the table folders. Hidden and unfinished ones are in neither."""
    unfinished = {prefix for key in sizes if (prefix := _prefix_before(_UNFINISHED, key)) is not None}
    keys = [key for key in sizes if _prefix_before(_UNFINISHED, key) is None]
    deltas = sorted({prefix for key in keys if (prefix := _prefix_before(_LOG, key)) is not None})
    owners = {key: prefix for prefix in reversed(deltas) for key in keys if key.startswith(prefix)}
    owners |= _owners_of_parts({key for key in keys if key not in owners})
    tables: dict[str, dict[str, int]] = defaultdict(dict)
    for key, prefix in sorted(owners.items()):
        tables[prefix][key] = sizes[key]
    return (
        sorted(key for key in keys if key not in owners and _is_data(key)),
        [TableFolder(p, files) for p, files in tables.items() if p not in unfinished and not is_hidden(p)],
    )


def _owners_of_parts(keys: Collection[str]) -> dict[str, str]:
    owners: dict[str, str] = {}
    markers: dict[str, str] = {}
    partitioned: dict[str, dict[str, str]] = defaultdict(dict)
    for key in keys:
        file, found = basename(key), _PARTITIONED.fullmatch(key)
        prefix = found[1] if found else key.removesuffix(file)
        if not _is_data(key):
            markers |= {key: prefix} if _JOB_MARKER.match(file) else {}
        elif not _PART_SUFFIX.fullmatch(PurePosixPath(file).suffix):
            continue
        elif found:
            partitioned[prefix][key] = _words(file)
        elif _PART_OF_JOB.match(file) or (_PART.match(file) and f"{prefix}_SUCCESS" in keys):
            owners[key] = prefix
    for prefix, files in partitioned.items():
        # `year=2016/Sales.csv` beside `year=2016/Returns.csv` is a way of filing, not a table.
        alike = len(set(files.values())) == 1
        owners |= {key: prefix for key, words in files.items() if alike or not words}
    tables = set(owners.values())
    return owners | {key: prefix for key, prefix in markers.items() if prefix in tables}
