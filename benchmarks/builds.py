"""Full and incremental builds beside the peers."""

import shutil
from collections import defaultdict

from adventureworks_assets_tests.support.project import Project, sale
from benchmarks.harness import WORK, Cost, fresh, ours, peer, report, require_figures, scaled, typical


def build(scale: int, peers: list[str], repeat: int, spark: str) -> None:
    source, costs = scaled(scale), defaultdict[str, list[Cost]](list)
    for _ in range(repeat):
        project = fresh(f"lake-x{scale}", source)
        costs["ours"].append(ours(project, "run", "--spark", spark))
        require_figures(project, scale)
        for name in peers:
            costs[name].append(peer(name, source))
    own = report(f"x{scale} ours, {spark}", typical(costs.pop("ours")))
    for name, cost in ((name, typical(runs)) for name, runs in costs.items()):
        report(f"x{scale} {name}", cost, f"ours is {cost.seconds / own.seconds:.2f} times as fast")
    if "dbt" in peers and spark == "embedded":
        _increments(project, scale, typical(costs["dbt"]))


def _increments(project: Project, scale: int, dbt: Cost) -> None:
    idle, small = typical([ours(project, "run") for _ in range(3)]), typical([peer("dbt", scaled(1)) for _ in range(3)])
    report(f"x{scale} nothing new", idle, f"{idle.seconds / small.seconds:.2f} of dbt's x1 build")
    # Files that leave a source stay in the lake, so an empty folder can stand in for the large one.
    project.source = WORK / "arrivals"
    shutil.rmtree(project.source, ignore_errors=True)
    for what, year in (("a new year", 2018), ("an existing year", 2017)):
        project.deliver(f"{year}.csv", *(sale(f"N{year}-{n}", f"6/15/{year}", 214) for n in range(10_000)))
        cost = ours(project, "run")
        report(f"x{scale} 10,000 lines for {what}", cost, f"{dbt.seconds / cost.seconds:.2f} times as fast as dbt")
