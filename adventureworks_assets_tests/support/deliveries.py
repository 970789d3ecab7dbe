"""A tiny shop whose files are scanned, reviewed and landed as by a run, but never built. It costs a tenth as much."""

from contextlib import contextmanager
from datetime import UTC, datetime

from adventureworks_assets.build.outcome import note_end
from adventureworks_assets.build.plan import Options
from adventureworks_assets.build.planning import load_project, plan_run
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.land import land
from adventureworks_assets.ingest.review import safe_change
from adventureworks_assets.ingest.undo import withdraw
from adventureworks_assets.lake.lake import Lake, load_settings
from adventureworks_assets.lake.records import Failure
from adventureworks_assets_tests.support.model import FIXED
from adventureworks_assets_tests.support.project import SALES_HEADER, Project, sale, write_rows

HEADERS = {
    "Sales": SALES_HEADER,
    "Returns": ["ReturnDate", "TerritoryKey", "ProductKey", "ReturnQuantity"],
    "Products": ["ProductKey", "ProductSubcategoryKey", "ProductName", "ProductCost", "ProductPrice"],
    "Customers": ["CustomerKey", "FirstName", "LastName", "Occupation"],
}


def line(order, day="2016-01-15", product=1, quantity=1):
    return [day, "2015-01-20", *sale(f"SO{order}", product=product, customer=1, quantity=quantity)[2:]]


def prices(first=100):
    return [[key, 1, f"Bike {key}", 40, first if key == 1 else 50] for key in range(1, 21)]


def people(job="Clerk", count=20):
    return [[key, "Zelda", f"Quill{key}", job] for key in range(1, count + 1)]


LINES = [line(1), line(2), line(3, "2016-02-15")]


class Desk(Project):
    def open(self):
        for name, rows in FIXED.items():
            write_rows(self.source / f"{name}.csv", rows)
        self.put("Products.csv", prices())
        self.put("Customers.csv", people())
        self.put("Sales.csv", LINES)
        return self

    def put(self, name, rows, header=None):
        header = header or next(own for table, own in HEADERS.items() if table in name)
        write_rows(self.source / name, [header, *rows])

    @contextmanager
    def locked(self):
        with self.active(), Lake(load_settings()).lock() as lake:
            yield lake, load_project(lake)

    def review(self, **options):
        """What waits, as a run would say it. If nothing does, the deliveries count as published."""
        with self.locked() as (lake, project):
            plan = plan_run(lake, project, Options(**options))
            assert not plan.scan.problems
            for table in project.from_files:
                land(lake, table.name, "run")
            message = "\n".join(safe_change(project[name], waits).message for name, waits in plan.waits.items())
            if plan.waits:
                note_end(
                    lake, plan, [], {"silver": Failure(message=message, at=datetime.now(UTC), needs_a_person=True)}
                )
            for delivery in () if plan.waits else lake.ledger.standing():
                delivery.state = "published"
            lake.save_ledger()
            return message

    def takes(self, **options):
        assert self.review(**options) == ""

    def withdraw(self, file, undo=False):
        with self.locked() as (lake, project):
            return [delivery.name for delivery in withdraw(lake, project, file, undo)]

    def counting(self, table):
        with self.locked() as (lake, _):
            return [delivery.name for delivery in lake.ledger.counting(table)]

    def rows(self, table, *columns, where="true"):
        with self.locked() as (lake, project):
            rows = Delivered(lake, project, lake.ledger)[table].where(where).select(*columns).collect()
            return sorted(map(tuple, rows))
