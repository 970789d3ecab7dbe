"""Worker processes for hundreds of small files. Their cost is mostly Python's, which threads cannot share."""

import gc
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.bundling import Bundler
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.layout import Reading
from adventureworks_assets.sources.reading.reader import Reader, Unrelated

File = TypeVar("File")
CORES = min(os.cpu_count() or 1, 8)
_FEWEST_FILES = 500
"""For fewer, starting the workers costs more than they save."""
_FILES_AT_A_TIME = 250


class SmallFile(NamedTuple):
    number: int
    name: str
    path: Path
    earlier_table: str | None


@dataclass
class Read:
    tables: dict[int, tuple[str, Reading]] = field(default_factory=dict)
    """By number. A file is left out unless it is one table and nothing else, and could be read without help."""
    bundles: list[tuple[list[int], list[Path]]] = field(default_factory=list)


def are_worth_it(files: int) -> bool:
    return CORES > 1 and files >= _FEWEST_FILES


@cache
def _pool() -> Executor:
    # Unlike the standard library's, its workers neither fork this process nor run the main script again.
    from loky import ProcessPoolExecutor, cpu_count

    variables = {"OPENBLAS_NUM_THREADS": "1"}
    return ProcessPoolExecutor(min(CORES, cpu_count()), initializer=_prepare, initargs=(os.getpid(),), env=variables)


@contextmanager
def running() -> Iterator[Executor]:
    """Within another such block, the same workers. They end with the inner one."""
    pool = _pool()
    try:
        yield pool
    finally:
        _pool.cache_clear()
        pool.shutdown()


def in_shares(files: Sequence[File]) -> list[Sequence[File]]:
    """As many for each worker."""
    size = math.ceil(len(files) / (CORES * math.ceil(len(files) / (CORES * _FILES_AT_A_TIME))))
    return [files[n : n + size] for n in range(0, len(files), size)]


def read_in_workers(reader: Reader, files: Sequence[SmallFile], scratch: Path) -> Iterator[Read]:
    """Should a worker die, its files and the rest are left out too."""
    with running() as pool, suppress(BrokenExecutor):
        yield from pool.map(partial(_read, reader, scratch), in_shares(files))


def _prepare(parent: int) -> None:
    # Arrow would import it at the first array.
    import pandas  # noqa: F401

    def end_with_the_run() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=end_with_the_run, daemon=True).start()
    gc.freeze()


def _read(reader: Reader, scratch: Path, files: Sequence[SmallFile]) -> Read:
    read = Read()
    with closing(Bundler[int](lambda *bundle: read.bundles.append(bundle))) as bundler:
        for number, name, path, earlier_table in files:
            with suppress(Refusal, Unrelated):
                contents = reader.identify(name, path, earlier_table)
                if len(contents.matches) == 1 and not contents.left_alone:
                    match, copy = contents.matches[0], CopyFiles(scratch / str(number))
                    read.tables[number] = match.layout.table, reader.read(name, match, number, copy, {})
                    bundler.add(number, *read.tables[number], copy)
    return read
