"""Seeded property tests. Each example builds a lake, so there are few, with much in each."""

import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import tally
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.figures import totals_of
from adventureworks_assets_tests.support.project import Project, read_rows, sale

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
    chance, fates, set_aside, standing = random.Random(seed), Counter(), [], []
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
                fates["duplicate"] += 1
            else:
                seen.append(row)
                if first.setdefault(key, row) is not row:
                    set_aside.append((name, line))
            rows.append(row)
            line += 1 + "".join(map(str, row)).count("\n")
            fates["read"] += bool(row)
        built.deliver(name, *rows)
        standing += first.items()
    winners = dict(standing)
    for key, row in standing:
        fates["loaded" if row is winners[key] else "duplicate" if row == winners[key] else "superseded"] += 1
    fates["quarantined"], clean = len(set_aside), built.totals()[3]
    built.settings["max_bad_percent"] = 100
    built.run("--accept")
    recorded = tally(Lake(Settings.load(lake=str(built.lake))).tables.build("silver/sales").partitions, "counts")
    assert recorded == fates + Counter(read=clean, loaded=clean)
    assert built.query("select source_file, source_line from quarantine.sales order by all") == set_aside
    loaded = built.query("select order_number, order_quantity from silver.sales where order_number like 'N%'")
    assert dict(loaded) == {row[2]: row[7] for row in winners.values()}


def test_any_history_ends_as_a_full_rebuild_and_a_plain_calculation_do(template, tmp_path):
    years, names = st.sampled_from([2015, 2016, 2018, 2019]), st.sampled_from(["a.csv", "b.csv", "c.csv"])
    base = [row for path in template.source.glob("*Sales*") for row in read_rows(path)[1:]]

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.project = Project(Path(tempfile.mkdtemp(dir=tmp_path)))
            shutil.copytree(template.folder, self.project.folder, dirs_exist_ok=True)
            self.files, self.year_of, self.customers, self.serial = {}, {}, set(), 0

        def send(self, name, quantities):
            """A file's rows carry a customer that is unknown at first, and a mark that makes its bytes new."""
            self.files.pop(name, None)
            self.files[name] = quantities
            self.serial += 1
            self.project.deliver(name, *self.rows(quantities), *[[]] * self.serial)

        def rows(self, quantities):
            return [sale(f"N{k}", f"6/15/{self.year_of[k]}", 200 + k, k, quantity=n) for k, n in quantities.items()]

        def standing(self):
            return {key: units for quantities in self.files.values() for key, units in quantities.items()}

        @initialize()
        def first_delivery(self):
            self.deliver("a.csv", {0: 1, 1: 2, 2: 3}, 2018)

        @rule(name=names, quantities=st.dictionaries(st.integers(0, 5), st.integers(1, 9), max_size=5), year=years)
        def deliver(self, name, quantities, year):
            self.year_of = dict.fromkeys(quantities, year) | self.year_of
            self.send(name, quantities)
            self.refresh()

        @rule(key=st.integers(0, 2), year=years)
        def move(self, key, year):
            self.year_of[key] = year
            for name in sorted(name for name, quantities in self.files.items() if key in quantities):
                self.send(name, self.files[name])
            self.refresh()

        @rule(key=st.integers(0, 5))
        def late_customer(self, key):
            self.customers.add(key)
            self.project.append("Customers", [key, *read_rows(template.file("Customers"))[1][1:]])
            self.refresh()

        def refresh(self):
            self.project.run("--accept")
            products = read_rows(template.file("Products"))[1:]
            assert self.project.totals() == totals_of(base + self.rows(self.standing()), products)
            found = self.project.query(
                "select order_number, order_year, customer_key from gold.fact_sales where order_number like 'N%'"
            )
            assert set(found) == {(f"N{k}", self.year_of[k], k if k in self.customers else -1) for k in self.standing()}

        def teardown(self):
            if self.files:
                incremental = self.project.tables(("silver", "gold", "quarantine"))
                self.project.run("--full")
                assert self.project.tables(("silver", "gold", "quarantine")) == incremental

    run_state_machine_as_test(
        History, settings=settings(max_examples=4, stateful_step_count=6, phases=[Phase.generate])
    )
