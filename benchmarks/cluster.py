"""The driver's cost on a standalone cluster, whose workers are not among its processes."""

from adventureworks_assets_tests.support.clusters import standalone_cluster
from benchmarks.harness import compare, fresh, ours, release, require_figures, scaled


def driver(scale: int, beside_release: bool) -> None:
    costs = []
    for run in (ours, release) if beside_release else (ours,):
        project = fresh("cluster", scaled(scale))
        with standalone_cluster(project.folder) as (master, _, _):
            costs.append(run(project, "run", "--spark", master))
        require_figures(project, scale)
    compare(f"x{scale} the driver of a standalone cluster", *costs)
