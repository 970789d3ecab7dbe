"""Queries, the dashboard, exports and PostgreSQL."""

import time

from adventureworks_assets_tests.support.servers import postgres
from benchmarks.harness import fresh, ours, report, scaled, typical


def serving(scale: int, bulk: bool) -> None:
    project = fresh("serving", scaled(scale))
    started, process = time.perf_counter(), project.start("adventureworks", "run")
    moments = {line.strip(): time.perf_counter() for line in process.stdout}
    process.wait()
    dashboard, whole = moments["built gold/dashboard"] - moments["built gold/warehouse"], time.perf_counter() - started
    size = (project.lake / "dashboard.html").stat().st_size / 1e6
    print(f"x{scale} the dashboard's step: {dashboard:.2f} s, {dashboard / whole:.1%} of the build, {size:.2f} MB")
    query = "select category_name, sum(revenue) from gold.product_performance group by 1"
    report(f"x{scale} sql on a mart", typical([ours(project, "sql", query) for _ in range(5)]))
    if bulk:
        for form in ("csv", "parquet"):
            report(
                f"x{scale} export gold.fact_* as {form}",
                ours(project, "export", "gold.fact_*", "out", "--format", form),
            )
        with postgres() as project.settings["postgres_url"]:
            report(f"x{scale} publish to PostgreSQL", ours(project, "run"))
