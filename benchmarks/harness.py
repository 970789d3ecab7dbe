"""Timing a process with its children, and the data to time it on."""

import compileall
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import gettempdir
from typing import Any

import psutil

from adventureworks_assets.digest import file_sha256
from adventureworks_assets_tests.support.figures import PUBLISHED_TOTALS, SHARED
from adventureworks_assets_tests.support.project import BIN, ROOT, Project

RELEASE = "805c3ac"
WORK = Path(gettempdir(), "adventureworks-benchmarks")
PEERS, REAL = SHARED / "peers", SHARED / "data/aw2015"


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.gigabytes:5.2f} GB"


def typical(costs: list[Cost]) -> Cost:
    return Cost(median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


def report(what: str, cost: Cost, remark: str = "") -> Cost:
    print(f"{what:52} {cost}  {remark}", flush=True)
    return cost


def compare(what: str, own: Cost, earlier: Cost | None = None, remark: str = "") -> None:
    report(what, own, remark)
    if earlier:
        report(f"{what}: release", earlier, f"ours is {earlier.seconds / own.seconds:.2f} times as fast")


def measure(process: subprocess.Popen) -> Cost:
    """Memory is the peak, sampled ten times a second, of the resident sizes of the whole process tree."""
    started, root, done, peaks = time.perf_counter(), psutil.Process(process.pid), threading.Event(), [0]

    def sample() -> None:
        while not done.wait(0.1):
            with suppress(psutil.Error):
                peaks.append(sum(each.memory_info().rss for each in [root, *root.children(recursive=True)]))

    threading.Thread(target=sample, daemon=True).start()
    output = process.communicate()[0]
    done.set()
    if process.returncode:
        raise SystemExit(output[-3000:])
    return Cost(time.perf_counter() - started, max(peaks) / 1e9)


def ours(project: Project, *arguments: object) -> Cost:
    return measure(project.start("adventureworks", *arguments))


def fresh(name: str, source: Path) -> Project:
    shutil.rmtree(WORK / name, ignore_errors=True)
    project = Project(WORK / name)
    project.source = source
    # Whoever runs first would otherwise pay for the disk, and the others read from memory.
    for path in source.glob("*.*"):
        file_sha256(path)
    settle()
    return project


def settle() -> None:
    """So that no process pays for writing out what the one before left."""
    subprocess.run("sync", check=True)


def peer(name: str, source: Path, *more: str) -> Cost:
    """With `more`, into the peer's last build."""
    lake = WORK / "peer/lake" if more else fresh("peer", source).lake
    return _measure_command([PEERS / "run", name, source, lake, *more])


def release(project: Project, *arguments: str) -> Cost:
    """The last release, from this repository's history, on the same libraries."""
    folder = WORK / f"release-{RELEASE}"
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder, "plotly"], check=True)
        compileall.compile_dir(folder / "adventureworks_assets", quiet=1)
    variables = os.environ | project.variables | {"PYTHONPATH": str(folder)}
    return _measure_command([BIN / "adventureworks", *arguments], env=variables, cwd=project.folder)


def _measure_command(command: list, **options: Any) -> Cost:
    return measure(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options))


def scaled(scale: int) -> Path:
    """The real files with their sales repeated."""
    folder = WORK / f"x{scale}"
    if scale > 1 and not folder.exists():
        subprocess.run([PEERS / "scale.py", REAL, WORK / "scaling", str(scale)], check=True)
        (WORK / "scaling").rename(folder)
    return folder if scale > 1 else REAL


def require_figures(project: Project, scale: int) -> None:
    found = project.query("select sum(revenue), sum(profit), sum(orders) from gold.monthly_sales")[0]
    if found != tuple(figure * scale for figure in PUBLISHED_TOTALS[:3]):
        raise SystemExit(f"Wrong figures at x{scale}: {found}")
