"""Kills, rivals and overwrites on one lake, while a reader watches the warehouse.

The long form: python -m adventureworks_assets_tests.support.chaos
"""

import random
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from adventureworks_assets.sample.generator import generate
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import Project, sale
from adventureworks_assets_tests.support.servers import kill, wait_until

_REVENUES = " union all ".join(
    f"select sum(revenue) from gold.{table}" for table in ("fact_sales", "daily_sales", "customer_summary")
)


class Chaos:
    def __init__(self, project, seed=0):
        self.project, self.chance, self.changes = project, random.Random(seed), 0
        self.whole_states = {totals_in(project.source)[0]}

    def change(self):
        self.changes += 1
        self.project.append("Sales_2016", sale(f"C{self.changes}"))
        self.whole_states.add(totals_in(self.project.source)[0])

    def assert_current(self):
        assert self.project.totals() == totals_in(self.project.source)
        assert not (self.project.lake / "_work").exists()

    @contextmanager
    def watched(self):
        done, seen = threading.Event(), []

        def read():
            while not done.wait(0.3):
                try:
                    seen.append({revenue for (revenue,) in self.project.query(_REVENUES)})
                except Exception as error:
                    seen.append({error})

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()
        assert seen
        assert [state for state in seen if len(state) > 1 or not state <= self.whole_states] == []

    def start_working(self):
        """A run, at the moment when it has read the changed file."""
        self.change()
        process = self.project.start("adventureworks", "run")
        assert "read " in process.stdout.readline()
        return process

    def kills(self, times):
        process, started = self.start_working(), time.monotonic()
        process.communicate()
        usual, killed = time.monotonic() - started, 0
        while killed < times:
            process = self.start_working()
            time.sleep(self.chance.uniform(0.2, 1) * usual)
            if process.poll() is None:
                killed += 1
            else:
                # The machine has become less busy since the run that was timed.
                usual *= 0.8
            kill(process)
            if self.chance.random() < 0.5:
                self.project.run()
                self.assert_current()
        self.project.run()
        self.assert_current()

    def rivals(self, count):
        self.change()
        processes = [self.project.start("adventureworks", "run", *["--full"] * (n % 2)) for n in range(count)]
        wait_until(lambda: all(process.poll() is not None for process in processes), "the rival runs", 300)
        assert [process.communicate()[0] for process in processes if process.returncode] == []
        self.assert_current()

    def overwrites(self, times):
        for _ in range(times):
            self.change()
            self.project.run()
            self.assert_current()


def main():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        generate(project.source, scale=0.2)
        project.run()
        chaos = Chaos(project)
        for trial, count in ((chaos.kills, 50), (chaos.rivals, 4), (chaos.overwrites, 50)):
            with chaos.watched():
                trial(count)
            print(f"{count} {trial.__name__}: no row lost or doubled, and every reader saw a whole warehouse")


if __name__ == "__main__":
    main()
