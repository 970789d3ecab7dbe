"""Full builds and deliveries, beside the peers and the last release."""

import shutil
from collections import defaultdict
from itertools import islice
from pathlib import Path

import duckdb

from adventureworks_assets_tests.support.project import Project, read_rows, write_rows
from benchmarks.harness import (
    REAL,
    WORK,
    Cost,
    fresh,
    ours,
    peer,
    release,
    report,
    require_figures,
    scaled,
    settle,
    typical,
)

_FIGURES = "select count(*), sum(revenue), count(distinct order_number) from {}"


def _sales_of_2017(scale: int) -> tuple[str, list[list[str]]]:
    with (scaled(scale) / "AdventureWorks_Sales_2017.csv").open() as lines:
        return next(lines), [line.rstrip().split(",") for line in islice(lines, 29_481)]


def _write(path: Path, header: str, rows: list[list[str]]) -> Path:
    path.write_text(header + "".join(",".join(row) + "\n" for row in rows))
    return path


def new_day(folder: Path, scale: int, n: int = 0) -> Path:
    """10,000 lines of new orders, on the days after the last sale."""
    header, rows = _sales_of_2017(scale)
    day = f"{7 + n // 18}/{13 + n % 18}/2017"
    lines = [[day, row[1], f"SO{int(row[2][2:]) + 900_000_000 + n * 100_000}", *row[3:]] for row in rows[-10_000:]]
    return _write(folder / f"day {n}.csv", header, lines)


def corrections(folder: Path, scale: int) -> Path:
    """1,000 lines of the last month, each with one unit more."""
    header, rows = _sales_of_2017(scale)
    june = [[*row[:7], str(int(row[7]) + 1)] for row in rows if row[0].startswith("6/")]
    return _write(folder / "corrections.csv", header, june[-1000:])


def whole_day(folder: Path, scale: int) -> None:
    """A day's sales, of which a hundred orders are by new customers, with those customers and the day's returns."""
    header, *lines = read_rows(new_day(folder, scale, 1))
    new = {order: 9_000_000 + n for n, order in enumerate(sorted({line[2] for line in lines})[:100])}
    write_rows(folder / "day 1.csv", [header, *([*line[:4], new.get(line[2], line[4]), *line[5:]] for line in lines)])
    header, *customers = read_rows(REAL / "AdventureWorks_Customers.csv")
    write_rows(folder / "customers 1.csv", [header, *([key, *customers[n][1:]] for n, key in enumerate(new.values()))])
    header, *_ = read_rows(REAL / "AdventureWorks_Returns.csv")
    write_rows(folder / "returns 1.csv", [header, *([lines[0][0], n, lines[0][3], 1] for n in range(1, 11))])


def arrivals(project: Project) -> Path:
    """Files that leave a source stay in the lake, so an empty folder can stand in for the large one."""
    project.source = WORK / "arrivals"
    shutil.rmtree(project.source, ignore_errors=True)
    project.source.mkdir()
    return project.source


def build(scale: int, peers: list[str], repeat: int, spark: str) -> None:
    costs = defaultdict[str, defaultdict[str, list[Cost]]](lambda: defaultdict(list))
    for _ in range(repeat):
        project = fresh(f"lake-x{scale}", scaled(scale))
        costs["a full build"]["ours"].append(ours(project, "run", "--spark", spark))
        require_figures(project, scale)
        costs["nothing new"]["ours"].append(ours(project, "run", "--spark", spark))
        costs["verify"]["ours"].append(ours(project, "verify"))
        for name in peers:
            if name == "release":
                earlier = fresh("release", scaled(scale))
                for what in ("a full build", "nothing new"):
                    costs[what][name].append(release(earlier, "run", "--spark", spark))
                if "dbt" in peers:
                    new_day(arrivals(earlier), scale)
                    costs["a new day"][name].append(release(earlier, "run"))
            else:
                costs["a full build"][name].append(peer(name, scaled(scale)))
            if name == "dbt":
                _deliveries(project, scale, costs)
    for what, by_name in costs.items():
        own = report(f"x{scale} {what}: ours", typical(by_name.pop("ours")))
        for name, cost in ((name, typical(runs)) for name, runs in by_name.items()):
            report(f"x{scale} {what}: {name}", cost, f"ours is {cost.seconds / own.seconds:.2f} times as fast")


def _deliveries(project: Project, scale: int, costs: dict[str, defaultdict[str, list[Cost]]]) -> None:
    """Into our lake and into dbt's finished build, which must end with the same figures."""
    folder = arrivals(project)
    for what, make, since in (("a new day", new_day, "2017-07-13"), ("corrections", corrections, "2017-06-01")):
        file = make(folder, scale)
        settle()
        costs[what]["ours"].append(ours(project, "run"))
        settle()
        costs[what]["dbt"].append(peer("dbt-add", folder, file.name, since))
    with duckdb.connect(next((WORK / "peer/lake").glob("*.duckdb")), read_only=True) as theirs:
        expected = theirs.execute(_FIGURES.format("fact_sales")).fetchall()
    marts = "select (select count(order_year) from gold.fact_sales), sum(revenue), sum(orders) from gold.monthly_sales"
    if (found := project.query(marts)) != expected:
        raise SystemExit(f"After the deliveries we have {found}, and dbt has {expected}.")
    whole_day(folder, scale)
    settle()
    costs["a day with customers and returns"]["ours"].append(ours(project, "run"))


def many_deliveries(scale: int, count: int) -> None:
    project = fresh("many", scaled(scale))
    ours(project, "run")
    folder, costs = arrivals(project), []
    for n in range(count):
        new_day(folder, scale, n)
        costs.append(ours(project, "run"))
    first = report(f"x{scale} the first three deliveries", typical(costs[:3]))
    last = typical(costs[-3:])
    report(f"x{scale} the last three of {count}", last, f"{last.seconds / first.seconds:.2f} of the first")


def sent_again(scale: int) -> None:
    """The largest file, with a few lines changed."""
    project = fresh("again", scaled(scale))
    first = report(f"x{scale} the first load", ours(project, "run"))
    path = Path(shutil.copy(scaled(scale) / "AdventureWorks_Sales_2017.csv", arrivals(project)))
    with path.open("r+b") as file:
        start = file.read(2_000).replace(b",1\r\n", b",4\r\n")
        file.seek(0)
        file.write(start)
    cost = ours(project, "run")
    report(f"x{scale} its largest file again", cost, f"{cost.seconds / first.seconds:.2f} of the first load")
