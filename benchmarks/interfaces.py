"""The same build through each way in, and the time from a dropped file to the warehouse."""

import shutil
import time
from functools import partial

from adventureworks_assets_tests.support.project import sale
from adventureworks_assets_tests.support.servers import browser_page, dagster_ui, wait_until
from adventureworks_assets_tests.support.ui import GRAPH, REFRESH_JOB, materialize_all, runs
from benchmarks.harness import WORK, fresh, measure, ours, report, require_figures, scaled

_BACKFILLS = {"Materialize all on the asset graph": GRAPH, "Materialize all on the job refresh": REFRESH_JOB}


def _say(what: str, started: float) -> None:
    print(f"{what:52} {time.perf_counter() - started:7.2f} s", flush=True)


def interfaces(scale: int, backfills: bool) -> None:
    report(f"x{scale} adventureworks run", ours(fresh("interface", scaled(scale)), "run"))
    project = fresh("interface", scaled(scale))
    command = "asset", "materialize", "-m", "adventureworks_assets", "--select", "*", "--partition-range", "2015...2017"
    report(f"x{scale} dagster asset materialize", measure(project.start("dagster", *command)))
    require_figures(project, scale)

    for what, where in {"the job update": None, **(_BACKFILLS if backfills else {})}.items():
        project = fresh("interface", scaled(scale))
        project.settings["settle_seconds"] = 10**9  # Keeps the sensor out of it.
        with dagster_ui(project, "adventureworks", "ui") as url:
            with browser_page() as page:
                if where:
                    materialize_all(page, url, where)
                else:
                    page.goto(f"{url}/locations/adventureworks_assets/jobs/update/playground")
                    page.get_by_role("button", name="Launch Run").click(timeout=90_000)
                started = time.perf_counter()
                wait_until(partial(runs, url), "the first run")
            wait_until((project.lake / "dashboard.html").exists, "the run", 1800)
            _say(f"x{scale} {what}, from the click", started)
        require_figures(project, scale)

    project = fresh("interface", WORK / "interface/source")
    shutil.copytree(scaled(scale), project.source)
    with dagster_ui(project, "adventureworks", "ui") as url:
        wait_until(lambda: runs(url), "the sensor", 600)
        started = time.perf_counter()
        wait_until((project.lake / "dashboard.html").exists, "the sensor's run", 1800)
        _say(f"x{scale} a sensor's run, from its request", started)
        require_figures(project, scale)
        project.deliver("2018.csv", sale("N1", "6/15/2018", 214))
        started, warehouse = time.perf_counter(), project.lake / "warehouse.duckdb"
        before = warehouse.stat().st_ino
        wait_until(lambda: warehouse.stat().st_ino != before, "the new year", 600)
        _say(f"x{scale} drop to warehouse", started)
