"""Data of other shapes and spellings, each against the clean files of about the same size."""

import os
import random
import re
import shutil
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import groupby, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from deltalake import write_deltalake

from adventureworks_assets.sample.generator import generate
from adventureworks_assets_tests.support.project import read_rows, write_rows
from benchmarks.harness import WORK, compare, fresh, ours, release, report, require_figures, scaled


def _rewrite_sales(source: Path, folder: Path, change: Callable[[str], str]) -> None:
    shutil.copytree(source, folder)
    for path in source.glob("*Sales*"):
        with path.open() as lines, (folder / path.name).open("w") as copy:
            copy.writelines(map(change, lines))


def day_first_semicolons(folder: Path, scale: int) -> None:
    dates = re.compile(r"(\d+)/(\d+)/(\d+),(\d+)/(\d+)/")
    _rewrite_sales(scaled(scale), folder, lambda line: dates.sub(r"\2/\1/\3,\5/\4/", line).replace(",", ";"))


def bad_and_repeated_rows(folder: Path, scale: int) -> None:
    chance = random.Random(0)

    def spoiled(line: str) -> str:
        """Half a percent of each, beside the good row, so that the figures stay the same."""
        draw = chance.random() if line[0].isdigit() else 1
        return line + line * (draw < 0.005) + line.replace(",SO", ",X").replace("\n", "x\n") * (0.005 <= draw < 0.01)

    _rewrite_sales(scaled(scale), folder, spoiled)


def two_million_customers(folder: Path, scale: int) -> None:
    generate(folder, scale, seed=1, customers=2_000_000)


def twelve_years(folder: Path, scale: int) -> None:
    generate(folder, scale, seed=2, years=12)


def four_years(folder: Path, scale: int) -> None:
    generate(folder, scale, seed=3, years=4)


def a_file_a_day(folder: Path, scale: int) -> None:
    """The four years as 1,277 files, with ISO dates, since one day's file cannot show its order of day and month."""
    four_years(folder, scale)
    for path in list(folder.glob("*Sales*")):
        header, *lines = path.read_text().splitlines(keepends=True)
        for day, rows in groupby(lines, key=lambda line: line.partition(",")[0]):
            text = re.sub(r"(\d+)/(\d+)/(\d+)", r"\3-\1-\2", "".join(rows))
            (folder / f"sales {day.replace('/', '-')}.csv").write_text(header + text)
        path.unlink()


def twelve_price_lists(folder: Path, scale: int) -> None:
    """Every product's price rises every other month."""
    shutil.copytree(scaled(scale), folder, copy_function=shutil.copyfile if scale == 1 else os.link)
    header, *rows = read_rows(folder / "AdventureWorks_Products.csv")
    for n in range(1, 12):
        dearer = [[*row[:-1], Decimal(row[-1]) + n] for row in rows]
        write_rows(folder / f"Products_{2015 + (6 + 2 * n) // 12}-{(6 + 2 * n) % 12 + 1:02}.csv", [header, *dearer])


def a_zip(folder: Path, scale: int) -> None:
    shutil.make_archive(str(folder / "everything"), "zip", scaled(scale))


def _typed_sales(folder: Path, scale: int) -> Iterator[pa.Table]:
    """Each year's sales, after the other files have been copied."""
    shutil.copytree(scaled(scale), folder, ignore=shutil.ignore_patterns("*Sales*"))
    for path in sorted(scaled(scale).glob("*Sales*")):
        sales = arrow_csv.read_csv(path, convert_options=arrow_csv.ConvertOptions(timestamp_parsers=["%m/%d/%Y"]))
        yield sales.cast(pa.schema(f.with_type(pa.date32()) if "Date" in f.name else f for f in sales.schema))


def a_delta_table(folder: Path, scale: int) -> None:
    for sales in _typed_sales(folder, scale):
        write_deltalake(folder / "sales", sales, mode="append")


def partitioned_parquet(folder: Path, scale: int) -> None:
    for sales in _typed_sales(folder, scale):
        pq.write_to_dataset(sales, folder / "sales", partition_cols=["TerritoryKey"])


def the_same_lines_in_1277_files(folder: Path, scale: int) -> None:
    _in_pieces(folder, scale, 1277)


def ten_thousand_files(folder: Path, scale: int) -> None:
    _in_pieces(folder, scale, 10_000)


def _in_pieces(folder: Path, scale: int, files: int) -> None:
    """The real files' sales in even pieces, with ISO dates."""
    lines = sum(sum(1 for _ in path.open("rb")) - 1 for path in scaled(scale).glob("*Sales*"))
    plain, done = arrow_csv.WriteOptions(quoting_style="none", quoting_header="none"), 0
    for sales in _typed_sales(folder, scale):
        first, end = (files * n // lines for n in (done, done + len(sales)))
        cuts = [len(sales) * n // (end - first) for n in range(end - first + 1)]
        for number, (start, stop) in enumerate(pairwise(cuts), first):
            arrow_csv.write_csv(sales[start:stop], folder / f"sales part {number:05}.csv", plain)
        done += len(sales)


SAME_FIGURES = [
    day_first_semicolons,
    bad_and_repeated_rows,
    a_zip,
    a_delta_table,
    partitioned_parquet,
    the_same_lines_in_1277_files,
    ten_thousand_files,
]
SHAPES = [*SAME_FIGURES, twelve_price_lists, two_million_customers, twelve_years, four_years, a_file_a_day]
NEW_SINCE_THE_RELEASE = a_zip, a_delta_table, partitioned_parquet, twelve_price_lists
SAME_LINES = {a_file_a_day: four_years}


def shapes(scale: int, only: list[str], beside_release: bool) -> None:
    chosen = {make for make in SHAPES if not only or any(word in make.__name__ for word in only)}
    costs = {"clean": report(f"x{scale} clean", ours(fresh("shape", scaled(scale)), "run"))}
    for make in (make for make in SHAPES if make in chosen or make in map(SAME_LINES.get, chosen)):
        if not (folder := WORK / f"{make.__name__}-x{scale}").exists():
            make(folder, scale)
        project = fresh("shape", folder)
        cost = costs[_title(make)] = ours(project, "run")
        if make in SAME_FIGURES:
            require_figures(project, scale)
        others = ["clean", _title(SAME_LINES[make])] if make in SAME_LINES else ["clean"]
        ratios = ", ".join(f"{cost.seconds / costs[other].seconds:.2f} of {other}" for other in others)
        compares = beside_release and make not in NEW_SINCE_THE_RELEASE
        earlier = release(fresh("shape", folder), "run") if compares else None
        compare(f"x{scale} {_title(make)}", cost, earlier, ratios)


def _title(make: Callable) -> str:
    return make.__name__.replace("_", " ")
