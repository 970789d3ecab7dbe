"""The reader on its own, with a small shop's layouts: files in, rows out."""

import csv
import io
import tomllib
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import pyarrow.parquet as pq

from adventureworks_assets.configuration import Configuration, FileForm
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.layout import Field, Layout, parsed
from adventureworks_assets.sources.reading.reader import Reader


def fields(text):
    """`name:kind`, with `?` after an optional one."""
    pairs = ((*word.rstrip("?").partition(":"), word.endswith("?")) for word in text.split())
    return tuple(Field(name, kind or "text", 1970, not optional) for name, _, kind, optional in pairs)


SALES = ["OrderDate", "StockDate", "OrderNumber", "ProductKey", "CustomerKey", "TerritoryKey", "Line", "Quantity"]
LAYOUTS = [
    Layout(
        "sales",
        fields(
            "order_date:date stock_date:date? order_number product_key:int customer_key:int territory_key:int "
            "line:int quantity:int"
        ),
        ("order_number", "line"),
        "sales",
        "order_date",
        True,
    ),
    Layout(
        "customers",
        fields("customer_key:int first_name? last_name? birth_date:date? email_address? income:money? occupation?"),
        ("customer_key",),
        "customer",
    ),
    Layout(
        "products",
        fields("product_key:int product_sku? product_name model_name? color? size? cost:money price:money"),
        ("product_key",),
        "product",
    ),
    Layout("categories", fields("category_key:int category_name"), ("category_key",), "categor"),
    Layout(
        "territories",
        (Field("sales_territory_key", "int", aliases=("TerritoryKey",)), *fields("region country continent")),
        ("sales_territory_key",),
        "territor",
    ),
    Layout("calendar", fields("date:date"), ("date",), "calendar", added=("month", "year")),
]


def sale(number, day="2016-01-15", quantity=1):
    return [day, "2015-12-20", f"SO{number}", 7, 11, 3, 1, quantity]


def as_csv(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


class Desk:
    def __init__(self, folder, layouts=LAYOUTS):
        self.folder, self.layouts = Path(folder), layouts
        self.configure("")

    def configure(self, toml, **settings):
        configuration = Configuration.model_validate(tomllib.loads(toml))
        given = SimpleNamespace(configuration=configuration, model_dump=FileForm(**settings).model_dump)
        self.reader = Reader(given, self.layouts, ())

    def put(self, name, *rows):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rows[0] if isinstance(rows[0], bytes) else as_csv(*rows))
        return path

    def identify(self, name, *rows, path=None, earlier=None):
        return self.reader.identify(name, self.put(name, *rows) if rows else path or self.folder / name, earlier)

    def table_of(self, name, *rows):
        (match,) = self.identify(name, *rows).matches
        return match.layout.table

    def read(self, name, *rows, path=None, habits=None, sheet=0):
        """The reading, and the text copy's rows with each value under its column's plain name."""
        match, copy = self.identify(name, *rows, path=path).matches[sheet], self._copy()
        reading = self.reader.read(name, match, 1, copy, habits or {})
        copy.close()
        found = [row for part in copy.paths for row in pq.read_table(part).to_pylist()]
        for row in found:
            row["written"] = dict(row)
            row |= {column: row.get(parsed(column, kind), row.get(column)) for column, kind in reading.kinds.items()}
        return reading, found

    def column(self, column, name, *rows, **options):
        return [row[column] for row in self.read(name, *rows, **options)[1]]

    def read_again(self, name, table, reading):
        return self.reader.read_again(name, table, reading, self.folder / name, 1, self._copy())

    def _copy(self):
        return CopyFiles(Path(mkdtemp(dir=self.folder, prefix=".")))
