"""The driver's cost on a standalone cluster, whose workers are not among its processes."""

from adventureworks_assets_tests.support.clusters import standalone_cluster
from benchmarks.harness import fresh, ours, report, require_figures, scaled


def driver(scale: int) -> None:
    project = fresh("cluster", scaled(scale))
    with standalone_cluster(project.folder) as (master, _, _):
        report(f"x{scale} the driver of a standalone cluster", ours(project, "run", "--spark", master))
    require_figures(project, scale)
