"""Seeded steps in the life of a tiny shop, each held to the figures that `rules` calculates.

The long form: python -m adventureworks_assets_tests.support.model --steps 1000 --seed 1 --jobs 2
"""

import argparse
import gc
import json
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import count, repeat
from pathlib import Path
from random import Random

import pytest
from deltalake import DeltaTable

from adventureworks_assets.build import staging
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets_tests.support import mishaps, rules
from adventureworks_assets_tests.support.project import Project, write_rows
from adventureworks_assets_tests.support.rules import KEYS, OPTIONAL, Sent, key_of

FILE_ROWS, SMALL_FILES = 64, 2
FULL_IN_PLACE_EVERY = 10
"""So often `--full` has the lake's tables to replace. Otherwise it has bronze alone, which is cheaper."""
MODES = """
[files."upsert/*"]
mode = "upsert"
delete_when = { Operation = ["D"] }
[files."snapshot/*"]
mode = "snapshot"
[files."append/*"]
mode = "append"
"""
FIXED = {
    "Territories": [["SalesTerritoryKey", "Region", "Country", "Continent"], [1, "N", "A", "X"], [2, "S", "B", "X"]],
    "Product_Categories": [["ProductCategoryKey", "CategoryName"], [1, "Bikes"]],
    "Product_Subcategories": [["ProductSubcategoryKey", "SubcategoryName", "ProductCategoryKey"], [1, "Road", 1]],
}
WEIGHTS = {
    "new_day": 12,
    "correction": 4,
    "new_file": 12,
    "change_feed": 10,
    "replacement": 12,
    "snapshot": 5,
    "listed_returns": 4,
    "bad_rows": 4,
    "rivals": 1,
    "resaved_copy": 2,
    "old_copy": 3,
    "rename": 4,
    "file_leaves": 1,
    "withdrawal": 5,
    "undo": 3,
    "restore": 3,
    "damage_alone": 10,
    "lost_ledger": 3,
}


class NothingToActOn(Exception):
    pass


class Shop:
    def __init__(self, folder, seed):
        self.seed, self.chance, self.counts, year = seed, Random(seed), Counter(), date.today().year - 1
        self.project = Project(folder, {"first_year": year, "file_rows": FILE_ROWS})
        self.project.configure(MODES)
        # One shop sees a new year begin, and the next has two years from the start.
        self.today, self.serial = date(year + 1, 1, 10) if seed % 2 else date(year, 12, 30), 0
        self.arrived, self.withdrawn, self.restored, self.versions = [], [], {}, {name: {} for name in KEYS}
        self.contents, self.ledgers, self.story, self.is_damaged = {}, [], [], False
        self.may_die = self.may_be_damaged = False
        self.named = ()
        self.full_of = self.full_tables = None

    def live(self, steps, full_every=1, report=lambda line: None):
        """Each step is a kind with any table and mishaps, as in "snapshot sales killed", or "" for a random one."""
        n = 0
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(staging, "_SMALL_FILES", SMALL_FILES)
            try:
                self.open()
                for n, step in enumerate(steps, 1):
                    told = len(self.story)
                    self.step(*step.split())
                    if n % full_every == 0:
                        self.compare_with_full(in_place=n % FULL_IN_PLACE_EVERY == 0 or n == len(steps))
                    self.counts["steps held"] += 1
                    report(f"{self.seed}.{n} " + "\n     ".join(self.story[told:]))
            except Exception as error:
                error.add_note("\n".join([f"Step {n} of seed {self.seed}, after:", *self.story[-40:]]))
                raise

    def open(self):
        for name, rows in FIXED.items():
            write_rows(self.project.source / f"{name}.csv", rows)
        first_rows = {
            "products": [self.fresh("products", key) for key in range(1, 13)],
            "customers": [self.fresh("customers", key) for key in range(1, 21)],
            "sales": [self.fresh("sales") for _ in range(120)],
            "returns": list({key_of("returns", row): row for row in map(self.fresh, ["returns"] * 20)}.values()),
        }
        for name, rows in first_rows.items():
            self.arrived.append(Sent(name, self.new_path(name), rows, holds_from=rules.BEGINNING))
            self.put(self.arrived[-1])
        self.succeeds("run")

    def step(self, *named):
        self.today += timedelta(days=1)
        before, self.named, kind = self.sales_files(), named, next(iter(named), None)
        self.may_die, self.may_be_damaged = (
            mishap in named if kind else self.chance.random() < 0.15 for mishap in ("killed", "damaged")
        )
        while True:
            chosen = kind or self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
            self.story.append(f"{self.today} {chosen}")
            with suppress(NothingToActOn):
                getattr(self, chosen)()
                break
            self.story.pop()
            kind = None
        self.counts[chosen] += 1
        self.count_writes(before, self.sales_files())

    # What counts

    @property
    def standing(self):
        return [sent for sent in self.arrived if sent not in self.withdrawn]

    @property
    def published(self):
        standing = self.standing
        return [sent for sent in self.arrived if sent in self.restored.get(sent.table, standing)]

    def rows(self, table):
        return list(rules.table(self.standing, table).values())

    def some(self, items, most):
        return self.chance.sample(items, min(len(items), self.chance.randint(1, most)))

    def any_table(self, among=("sales", "sales", "products", "products", "customers", "returns")):
        return self.chance.choice([name for name in among if name in self.named] or among)

    # Rows and files

    def number(self):
        self.serial += 1
        return self.serial

    def some_day(self):
        return self.today - timedelta(days=self.chance.choice([0, 0, self.chance.randrange(40)]))

    def fresh(self, table, key=None):
        """Some facts name a member that has not been delivered yet."""
        pick, n = self.chance.randint, self.number()
        early = bool(self.story) and self.chance.random() < 0.04
        fact = {"ProductKey": pick(13, 16) if early else pick(1, 12), "TerritoryKey": pick(1, 2)}
        if table == "sales":
            days = {"OrderDate": self.some_day(), "StockDate": self.today - timedelta(days=pick(50, 300))}
            order = {"OrderNumber": f"SO{n}", "OrderLineItem": 1, "OrderQuantity": pick(1, 9)}
            return days | order | fact | {"CustomerKey": pick(1, 24)}
        if table == "returns":
            return {"ReturnDate": self.some_day(), **fact, "ReturnQuantity": pick(1, 9)}
        if table == "products":
            names = {"ProductKey": key or pick(13, 16), "ProductSubcategoryKey": 1, "ProductName": "Bike"}
            money = {"ProductCost": Decimal(pick(100, 999)) / 100, "ProductPrice": Decimal(1000 + n) / 100}
            return names | money | {"ProductColor": f"Red {n}"}
        return {"CustomerKey": key or pick(21, 24), "FirstName": "Al", "LastName": f"Ng {n}", "Occupation": f"Job {n}"}

    def changed(self, table, row):
        columns = {
            "sales": ["OrderQuantity", "CustomerKey", "StockDate", "OrderLineItem"],
            "returns": ["ReturnQuantity"],
            "products": ["ProductPrice", "ProductPrice", "ProductCost", "ProductColor"],
            "customers": ["LastName", "Occupation"],
        }
        column = self.chance.choice(columns[table])
        return row | {column: self.chance.randint(2, 4) if column == "OrderLineItem" else self.fresh(table)[column]}

    def edited(self, table, rows, drops=0):
        """With a few rows changed, perhaps one more, and some left out."""
        rows = self.chance.sample(rows, max(len(rows) - drops, 0))
        rows = [self.changed(table, row) for row in rows[:2]] + rows[2:]
        rows += [self.fresh(table)] * (not rows or self.chance.random() < 0.4)
        return list({key_of(table, row): row for row in rows}.values())

    def new_path(self, table, mode="replace", dated=None):
        letters = "".join(chr(ord("k") + int(digit)) for digit in str(self.number()))
        return f"{mode}/{table.title()}_{letters}{f'_{dated}' if dated else ''}.csv"

    def new_delivery(self, table, rows, mode="replace", **more):
        """Its path has no date, tomorrow's, or a late one."""
        dated = self.chance.choice([None, None, self.today + timedelta(days=1), self.some_day()])
        return Sent(table, self.new_path(table, mode, dated), self.perhaps_narrower(table, rows), mode, dated, **more)

    def perhaps_narrower(self, table, rows):
        if self.chance.random() < 0.2:
            return [{name: value for name, value in row.items() if name != OPTIONAL.get(table)} for row in rows]
        names = dict.fromkeys(name for row in rows for name in row)
        return [{name: row.get(name) for name in names} for row in rows]

    def put(self, sent):
        header = list(sent.rows[0])
        lines = [[*(row.get(name) for name in header), "U"] for row in sent.rows + sent.bad]
        lines += [[*(row.get(name) for name in header), "D"] for row in sent.deletes]
        width, path = len(header) + (sent.mode == "upsert"), self.project.source / sent.path
        write_rows(path, [line[:width] for line in [[*header, "Operation"], *lines]])
        self.contents[sent] = path.read_bytes()
        self.story.append(f"  {sent.path}: {len(sent.rows)} rows, {len(sent.deletes)} deleted, {len(sent.bad)} bad")

    def holds(self, sent):
        path = self.project.source / sent.path
        return path.exists() and path.read_bytes() == self.contents[sent]

    # Deliveries

    def new_day(self):
        rows = [self.fresh("sales") | {"OrderDate": self.today} for _ in range(self.chance.randint(1, 4))]
        return self.deliver(Sent("sales", self.new_path("sales", dated=self.today), rows, dated=self.today))

    def correction(self):
        row = self.rows("sales")[-1]
        row = row | {"OrderQuantity": row["OrderQuantity"] + 10}
        return self.deliver(Sent("sales", self.new_path("sales"), [row]))

    def new_file(self):
        table = self.any_table()
        return self.deliver(self.new_delivery(table, self.edited(table, self.some(self.rows(table), 4))))

    def change_feed(self):
        table = self.any_table()
        rows = self.edited(table, self.some(self.rows(table), 3))
        others = [row for row in self.rows(table) if key_of(table, row) not in {key_of(table, own) for own in rows}]
        sent = self.new_delivery(table, rows, "upsert", deletes=self.some(others, 3)[1:])
        if self.chance.random() < 0.5:
            sent.path, sent.dated = f"upsert/{table.title()}.csv", None
        return self.deliver(sent)

    def replacement(self):
        table = self.any_table()
        counting = rules.counting(rules.in_order(self.standing, table))
        if not (earlier := [sent for sent in counting if sent.mode != "upsert"]):
            raise NothingToActOn
        old = self.chance.choice(earlier)
        rows = self.perhaps_narrower(table, self.edited(table, old.rows, self.chance.choice([0, 0, 1, 3])))
        return self.deliver(Sent(table, old.path, rows, old.mode, old.dated))

    def snapshot(self):
        table = self.any_table()
        rows = self.edited(table, self.rows(table), self.chance.choice([0, 1, 3]))
        return self.deliver(self.new_delivery(table, rows, "snapshot"))

    def listed_returns(self):
        rows = [self.fresh("returns"), *self.some(self.rows("returns"), 2)]
        return self.deliver(self.new_delivery("returns", [*rows, rows[0]], "append"))

    def bad_rows(self):
        bad = [self.fresh("sales") | {"OrderQuantity": "two"} for _ in range(self.chance.choice([1, 1, 2]))]
        return self.deliver(self.new_delivery("sales", [self.fresh("sales") for _ in range(6)], bad=bad))

    def resaved_copy(self):
        if not (replaced := [sent for sent in self.replaced() if len(sent.rows) > 1]):
            raise NothingToActOn
        old = self.chance.choice(replaced)
        # Listed returns may share a key. Unlike rows would then go to quarantine, which `rules` does not follow.
        of_key = {key_of(old.table, row): row for row in old.rows}
        rows = [of_key[key_of(old.table, row)] for row in old.rows]
        return self.deliver(Sent(old.table, self.new_path(old.table), rows[::-1]))

    def rivals(self):
        row = self.fresh("sales") | {"ProductKey": 1}
        pair = [Sent("sales", self.new_path("sales"), [row | {"OrderQuantity": n}]) for n in (1, 2)]
        for sent in pair:
            self.put(sent)
        self.refuses([sent.path for sent in pair] + ["disagree"], "run")
        self.restored.pop("sales", None)
        self.arrived += sorted(pair, key=lambda sent: sent.path)
        self.succeeds("run", "--accept")

    def deliver(self, sent):
        path, known = self.project.source / sent.path, set(self.contents.values())
        earlier = path.read_bytes() if path.exists() else None
        self.put(sent)
        if self.contents[sent] in known:
            self.take_away(path, earlier)
            raise NothingToActOn
        if self.may_be_damaged:
            self.damage()
        restores = dict(self.restored)
        self.restored.pop(sent.table, None)
        before = self.published
        sent.holds_from = rules.day_after_the_sales(before)
        reasons = rules.reasons_to_wait(before, sent)
        if sent.table == "products" and rules.restates(before, replace(sent, corrects=not sent.dated)):
            reasons["would restate"] = True
        certain = [words for words, is_certain in reasons.items() if is_certain]
        if rules.any_fails([*before, sent]):
            # What waits is asked before any row is judged.
            self.refuses([sent.path, *(certain or ["are bad"])], "run")
            return self.turn_down("take away", sent, earlier, restores)
        if not certain:
            self.arrived.append(sent)
            if not (refusal := self.command("run")):
                return self.check()
            self.arrived.pop()
            assert any(words in refusal for words in reasons), refusal
        self.refuses([sent.path, "--accept", *certain], "run")
        self.counts.update(f"waits: {words}" for words in reasons)
        answer = self.chance.choice(["accept", "accept", "effective", "effective", "take away", "withdraw"])
        if answer in ("take away", "withdraw"):
            return self.turn_down(answer, sent, earlier, restores)
        return self.let_in(answer, sent, reasons)

    def turn_down(self, answer, sent, earlier, restores):
        """A delivery that is never published ends no restore."""
        self.restored, path = restores, self.project.source / sent.path
        if answer == "take away":
            self.take_away(path, earlier)
            return self.succeeds("run")
        self.succeeds("withdraw", sent.path)
        return self.take_away(path, earlier)

    def let_in(self, answer, sent, reasons):
        self.arrived.append(sent)
        if answer == "effective" and "would restate" in reasons and not sent.dated:
            sent.holds_from = self.some_day()
            self.counts["--effective"] += 1
            return self.succeeds("run", "--effective", sent.holds_from, *["--accept"] * (len(reasons) > 1))
        replaces = any(old.path == sent.path != "upsert/Products.csv" for old in self.standing if old is not sent)
        sent.corrects = "would restate" in reasons and (replaces or not sent.dated)
        self.counts["--accept"] += 1
        return self.succeeds("run", "--accept")

    def take_away(self, path, earlier):
        self.story.append(f"  {path.name} is taken away")
        path.write_bytes(earlier) if earlier else path.unlink()

    # The same bytes

    def replaced(self):
        standing = [sent for sent in self.standing if sent.mode != "upsert"]
        return [sent for n, sent in enumerate(standing) if any(sent.path == later.path for later in standing[n + 1 :])]

    def old_copy(self):
        if not (replaced := self.replaced()):
            raise NothingToActOn
        old = self.chance.choice(replaced)
        path = self.project.source / self.new_path(old.table, old.mode)
        path.write_bytes(self.contents[old])
        self.succeeds("run")
        assert path.name in self.output
        path.unlink()

    def rename(self):
        if not (present := [sent for sent in self.standing if self.holds(sent) and sent.mode != "upsert"]):
            raise NothingToActOn
        chosen = self.chance.choice(present)
        old, new = chosen.path, self.new_path(chosen.table, chosen.mode, chosen.dated)
        self.story.append(f"  {old} becomes {new}")
        (self.project.source / old).rename(self.project.source / new)
        for sent in self.contents:
            sent.path = new if sent.path == old else sent.path
        self.succeeds("run")

    def file_leaves(self):
        if not (present := list(filter(self.holds, self.arrived))):
            raise NothingToActOn
        self.take_away(self.project.source / self.chance.choice(present).path, None)
        self.succeeds("run")

    # Going back

    def withdrawal(self):
        latest = {sent.path: sent for sent in self.standing}
        later = [sent for sent in latest.values() if sent not in self.arrived[: len(KEYS)]]
        # A bad file that came late, behind a snapshot, fails once it counts.
        if not (later := [sent for sent in later if not rules.any_fails([s for s in self.standing if s is not sent])]):
            raise NothingToActOn
        self.withdrawn.append(sent := self.chance.choice(later))
        self.restored.pop(sent.table, None)
        self.succeeds("withdraw", sent.path)

    def undo(self):
        # Under a path, the last withdrawal is undone, and that may be of a change that was never let in.
        refused = {sent.path for sent in self.contents if sent not in self.arrived}
        paths = sorted({sent.path for sent in self.withdrawn})
        if not (paths := [path for path in paths if path not in refused]):
            raise NothingToActOn
        path = self.chance.choice(paths)
        self.withdrawn.remove(sent := [sent for sent in self.withdrawn if sent.path == path][-1])
        self.restored.pop(sent.table, None)
        self.succeeds("withdraw", path, "--undo")

    def restore(self):
        earlier = {name: [v for v, held in list(own.items())[:-1] if held] for name, own in self.versions.items()}
        if not (tables := [name for name in earlier if earlier[name]]):
            raise NothingToActOn
        table = self.any_table(tables)
        log, version = self.chance.choice(earlier[table])
        self.restored[table] = self.versions[table][log, version]
        self.succeeds("table", "restore", f"silver.{table}", "--version", version)

    # Mishaps

    def damage(self):
        lake, kind = self.project.lake, self.chance.choices(mishaps.DERIVED, [4, 4, 2, 1, 1])[0]
        tables = sorted(str(log.parent.relative_to(lake)) for log in lake.glob("*/*/_delta_log"))
        table = self.chance.choice(self.chance.choice([tables, ["silver/sales", "gold/fact_sales"]]))
        if not (files := mishaps.derived_files(lake, kind, table)):
            self.damage()
            return
        path, how = self.chance.choice(files), self.chance.choice(mishaps.HARMS)
        mishaps.harm(path, how)
        self.story.append(f"  {path.relative_to(lake)} is {how}")
        self.counts[f"damage: {kind}"] += 1
        if kind in ("table file", "Delta log") and (versions := self.versions.get(table.removeprefix("silver/"))):
            versions.update(dict.fromkeys(versions))
        self.is_damaged = True

    def damage_alone(self):
        self.damage()
        self.succeeds("run")

    def lost_ledger(self):
        ledger, copy = self.project.lake / "_meta/ledger.json", self.project.lake / "bronze/_ledger.json"
        content = copy.read_bytes()
        older = self.chance.choice([b"", *(own for own in self.ledgers[-3:] if own != content)])
        ledger.write_bytes(older) if self.chance.random() < 0.7 else ledger.unlink()
        if self.chance.random() < 0.3:
            copy.unlink()
            ledger.unlink(missing_ok=True)
            self.refuses(["ledger"], "run")
            ledger.write_bytes(content)
        self.succeeds("run")

    def die_in(self, arguments):
        """A step that asks for its kill must not end before it."""
        writes, is_real = (15, False) if self.named else (self.chance.randrange(90), self.chance.random() < 0.1)
        self.story.append(f"  {'SIGKILL' if is_real else 'killed'} after {writes} writes")
        if is_real:
            process = self.project.start("python", "-m", mishaps.__name__, writes, *arguments)
            process.communicate(timeout=600)
            self.counts["real kills"] += process.returncode == -signal.SIGKILL
            return
        with mishaps.dying_after(writes) as deaths, suppress(mishaps.Killed, LakehouseError):
            self.project.cli(*arguments)
        self.counts["simulated kills"] += bool(deaths)

    # Commands and checks

    def command(self, *arguments):
        """Its refusal, if any."""
        self.story.append(f"  adventureworks {' '.join(map(str, arguments))}")
        if self.may_die:
            self.may_die, ledger = False, self.ledger()
            self.die_in(arguments)
            if not self.is_damaged and self.differences(self.project, self.shown):
                assert not self.differences(self.project, rules.figures(self.published)), "neither old nor new"
                self.shown = rules.figures(self.published)
            # Once a withdrawal or a restore is noted, `run` is what finishes it.
            arguments = arguments if arguments[0] == "run" or self.ledger() == ledger else ["run"]
        try:
            self.output = self.project.cli(*arguments)
        except LakehouseError as refusal:
            return str(refusal)
        return None

    def succeeds(self, *arguments):
        refusal = self.command(*arguments)
        assert refusal is None, refusal
        self.check()

    def refuses(self, causes, *arguments):
        refusal = self.command(*arguments)
        assert refusal and all(cause in refusal for cause in causes), f"expected {causes}, got: {refusal}"
        assert self.is_damaged or not self.differences(self.project, self.shown)
        self.counts["refusals"] += 1

    @staticmethod
    def differences(project, figures):
        with project.connect() as connection:
            pairs = {sql: (Counter(connection.execute(sql).fetchall()), Counter(rows)) for sql, rows in figures.items()}
        return "\n".join(
            f"{sql}\n  has {list(found - wanted)[:6]}\n  for {list(wanted - found)[:6]}"
            for sql, (found, wanted) in pairs.items()
            if found != wanted
        )

    def check(self):
        published, lake = self.published, self.project.lake
        self.shown = rules.figures(published)
        wrong = self.differences(self.project, self.shown)
        assert not wrong, wrong
        if self.is_damaged:
            self.project.cli("verify")
        self.is_damaged = False
        self.ledgers.append((lake / "_meta/ledger.json").read_bytes())
        for name, versions in self.versions.items():
            # A table that has lost its log counts its versions anew, under another id.
            table = DeltaTable(lake / "silver" / name)
            versions.setdefault((table.metadata().id, table.version()), published)

    def ledger(self):
        """What decides the tables. The copy is written first."""
        copy = self.project.lake / "bronze/_ledger.json"
        return copy.exists() and [json.loads(copy.read_bytes())[part] for part in ("deliveries", "restored")]

    def compare_with_full(self, in_place):
        layers = "silver", "gold", "quarantine"
        if in_place or self.ledger() != self.full_of:
            other = self.built_in_full("" if in_place else "bronze")
            wrong = self.differences(other, rules.figures(self.standing))
            assert not wrong, wrong
            self.full_of, self.full_tables = self.ledger(), other.tables(layers)
            shutil.rmtree(other.folder)
        # `--full` ends a restore.
        if not self.restored:
            own, full = self.project.tables(layers), self.full_tables
            assert own == full, f"unlike --full: {[name for name in full if own[name] != full[name]]}"
            self.counts["equal to --full"] += 1

    def built_in_full(self, part):
        """From a copy, so that this lake keeps its small files."""
        other = Project(self.project.folder / "full", self.project.settings | {"source": self.project.source})
        shutil.copytree(self.project.lake / part, other.lake / part, ignore=shutil.ignore_patterns("_dagster"))
        other.run("--full")
        return other

    def sales_files(self):
        """The rows in each."""
        actions = DeltaTable(self.project.lake / "silver/sales").get_add_actions()
        return dict(zip(*(actions.column(name).to_pylist() for name in ("path", "num_records")), strict=True))

    def count_writes(self, before, after):
        for year in {path.partition("/")[0] for path in before}:
            old, new = ({path for path in files if path.startswith(year)} for files in (before, after))
            if old & new and old != new:
                merged = sum(before[path] < FILE_ROWS / 8 for path in old - new) >= SMALL_FILES
                self.counts["compactions" if merged else "partial rewrites" if old - new else "appends"] += 1


def play(folder, seed, steps):
    """How often each thing happened in one shop, and why it failed, if so."""
    # As the command does.
    gc.set_threshold(100_000, 20, 100)
    shop = Shop(folder / f"seed-{seed}", seed)
    try:
        shop.live([""] * steps, report=lambda line: print(line, flush=True))
    except Exception:
        print(failure := traceback.format_exc(), flush=True)
        return shop.counts, failure
    shutil.rmtree(shop.project.folder)
    return shop.counts, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="Of the first shop. Each further one takes the next.")
    parser.add_argument("--shop-steps", type=int, default=100, help="Then another opens, so that steps stay cheap.")
    parser.add_argument("--jobs", type=int, default=1, help="How many shops are open at once.")
    options, folder, started = parser.parse_args(), Path(tempfile.mkdtemp(prefix="model-")), time.monotonic()
    print(f"In {folder}, where a shop that fails stays.", flush=True)
    lengths = [min(options.shop_steps, left) for left in range(options.steps, 0, -options.shop_steps)]
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        shops = list(pool.map(play, repeat(folder), count(options.seed), lengths))
    counts, failures = sum((own for own, _ in shops), Counter()), [failure for _, failure in shops if failure]
    print(*(f"{times:6} {what}" for what, times in sorted(counts.items())), sep="\n")
    print(f"{counts['steps held']} of {options.steps} steps held, in {time.monotonic() - started:.0f} s.")
    if failures:
        sys.exit("\n".join([*failures, f"{len(failures)} of {len(shops)} shops failed."]))
    folder.rmdir()


if __name__ == "__main__":
    main()
