"""The driver's cost on a standalone cluster, whose workers are not among its processes."""

from adventureworks_assets_tests.support.clusters import standalone_cluster
from benchmarks.harness import compare, fresh, ours, release, require_figures, scaled, typical


def driver(scale: int, beside_release: bool, repeat: int) -> None:
    costs: dict = {run: [] for run in ((ours, release) if beside_release else (ours,))}
    for run in list(costs) * repeat:
        project = fresh("cluster", scaled(scale))
        with standalone_cluster(project.folder) as (master, _, _):
            costs[run].append(run(project, "run", "--spark", master))
        require_figures(project, scale)
    compare(f"x{scale} the driver of a standalone cluster", *map(typical, costs.values()))
