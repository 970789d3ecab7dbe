"""Seeded property tests. Each example builds a lake, so there are few, with much in each."""

import random
from collections import Counter

import pytest

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import tally
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.project import sale

BAD = [
    lambda row: ["1999-99-99", *row[1:]],
    lambda row: ["011/11/2017", *row[1:]],
    lambda row: [*row[:7], "2.5"],
    lambda row: [*row[:7], "0"],
    lambda row: [*row[:3], "", *row[4:]],
    lambda row: [*row[:4], "two\nlines", *row[5:]],
    lambda row: row[:6],
    lambda row: [*row, "surplus"],
]


@pytest.mark.parametrize("seed", range(5))
def test_every_row_is_accounted_for_and_quarantine_names_its_line(built, seed):
    chance, outcomes, set_aside, standing = random.Random(seed), Counter(), [], []
    bad_share, keys = chance.choice([0.05, 0.3, 0.6]), chance.choice([5, 40, 400])
    for name in ("a.csv", "b.csv", "c.csv"):
        rows, line, seen, first = [], 2, [], {}
        for _ in range(chance.randint(1, 80)):
            key = chance.randrange(keys)
            row = sale(f"N{key}", f"6/15/{2015 + key % 4}", quantity=chance.randint(1, 3))
            if chance.random() < 0.05:
                row = []
            elif chance.random() < bad_share:
                row = chance.choice(BAD)(row)
                set_aside.append((name, line))
            elif row in seen:
                outcomes["duplicate"] += 1
            else:
                seen.append(row)
                if first.setdefault(key, row) is not row:
                    set_aside.append((name, line))
            rows.append(row)
            line += 1 + "".join(map(str, row)).count("\n")
            outcomes["read"] += bool(row)
        built.deliver(name, *rows)
        standing += first.items()
    winners = dict(standing)
    for key, row in standing:
        outcomes["loaded" if row is winners[key] else "duplicate" if row == winners[key] else "superseded"] += 1
    outcomes["quarantined"], clean = len(set_aside), built.totals()[3]
    built.settings["max_bad_percent"] = 100
    built.run_accepting()
    recorded = tally(Lake(Settings.load(lake=str(built.lake))).tables.build("silver/sales").partitions, "counts")
    del recorded["resolved"]
    assert recorded == outcomes + Counter(read=clean, loaded=clean)
    assert built.query("select source_file, source_line from quarantine.sales order by all") == set_aside
    loaded = built.query("select order_number, order_quantity from silver.sales where order_number like 'N%'")
    assert dict(loaded) == {row[2]: row[7] for row in winners.values()}
