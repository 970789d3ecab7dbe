"""Damage to a lake's derived files, and commands that die at a chosen write.

As a program: python -m adventureworks_assets_tests.support.mishaps WRITES COMMAND...
"""

import os
import signal
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from deltalake import DeltaTable

from adventureworks_assets.cli.main import main
from adventureworks_assets.storage import LocalStore

HARMS = "missing", "cut off", "garbled"
DERIVED = "table file", "Delta log", "text copy", "warehouse", "dashboard"


class Killed(BaseException):
    pass


def harm(path, how):
    content = path.read_bytes()
    half = len(content) // 2
    # A new file, because this process may still have the old one open.
    path.unlink()
    if how != "missing":
        flipped = bytes(byte ^ 0xFF for byte in content[half : half + 16]) + content[half + 16 :]
        path.write_bytes(content[:half] + (flipped if how == "garbled" else b""))


def derived_files(lake, kind, table):
    if kind == "table file":
        return sorted(map(Path, DeltaTable(lake / table).file_uris()), key=lambda path: path.stat().st_mtime_ns)
    patterns = {
        "Delta log": f"{table}/_delta_log/*",
        "text copy": "_cache/text/*/*",
        "warehouse": "warehouse.duckdb",
        "dashboard": "dashboard.html",
    }
    return sorted(path for path in lake.glob(patterns[kind]) if path.is_file())


def _raise_killed():
    raise Killed


@contextmanager
def dying_after(writes, die=_raise_killed):
    """Every later write dies too, so that no `finally` tidies up. Gives a list that is empty while it lives."""
    made, deaths = count(), []

    def counted(write):
        def dying(*arguments, **options):
            if next(made) >= writes:
                deaths.append(write.__name__)
                die()
            return write(*arguments, **options)

        return dying

    with pytest.MonkeyPatch.context() as patch:
        for name in ("put", "delete", "clear"):
            patch.setattr(LocalStore, name, counted(getattr(LocalStore, name)))
        yield deaths


if __name__ == "__main__":
    with dying_after(int(sys.argv.pop(1)), lambda: os.killpg(0, signal.SIGKILL)):
        main()
