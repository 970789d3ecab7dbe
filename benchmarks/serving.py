"""Queries, the dashboard, exports and PostgreSQL."""

import time
from collections.abc import Callable

from adventureworks_assets_tests.support.project import Project
from adventureworks_assets_tests.support.servers import postgres
from benchmarks.harness import Cost, compare, fresh, ours, release, scaled, typical


def serving(scale: int, bulk: bool, beside_release: bool) -> None:
    project = fresh("serving", scaled(scale))
    started, process = time.perf_counter(), project.start("adventureworks", "run")
    moments = {line.strip(): time.perf_counter() for line in process.stdout}
    process.wait()
    dashboard, whole = moments["built gold/dashboard"] - moments["built gold/warehouse"], time.perf_counter() - started
    size = (project.lake / "dashboard.html").stat().st_size / 1e6
    print(f"x{scale} the dashboard's step: {dashboard:.2f} s, {dashboard / whole:.1%} of the build, {size:.2f} MB")
    costs = [_costs(ours, project, bulk)]
    if beside_release:
        release(earlier := fresh("release", scaled(scale)), "run")
        costs.append(_costs(release, earlier, bulk))
    for what in costs[0]:
        compare(f"x{scale} {what}", *(own[what] for own in costs))


def _costs(run: Callable[..., Cost], project: Project, bulk: bool) -> dict[str, Cost]:
    query = "select category_name, sum(revenue) from gold.product_performance group by 1"
    costs = {"sql on a mart": typical([run(project, "sql", query) for _ in range(5)])}
    for form in ("csv", "parquet") if bulk else ():
        exports = [run(project, "export", "gold.fact_*", "out", "--format", form) for _ in range(3)]
        costs[f"export gold.fact_* as {form}"] = typical(exports)
    if bulk:
        with postgres() as project.settings["postgres_url"]:
            costs["publish to PostgreSQL"] = run(project, "run")
    return costs
