"""What sales and returns are worth, and the changes to sales and prices that wait for a person."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Window

from adventureworks_assets.assets._prices import priced, units_by_day
from adventureworks_assets.phrases import at_most, counted
from adventureworks_assets.sources.reading.layout import DELIVERY

if TYPE_CHECKING:
    from adventureworks_assets.ingest.changes import Change, Wait
    from adventureworks_assets.ingest.delivered import Delivered
    from adventureworks_assets.lake.ledger import Delivery

_SHOWN = 5
_FEWEST_REPEATED_LINES = 20
_SAMPLED_LINES, _FEWEST_SAMPLED_LINES = 200, 50
"""Of the smallest file. The sample is thinned towards the second, to keep it near _WHOLE_SAMPLE."""
_WHOLE_SAMPLE = 100_000


def revenue(sales: DataFrame, tables: "Delivered") -> DataFrame:
    lines = priced(sales, tables["products_history"], "order_date")
    return lines.agg(F.sum(F.col("order_quantity") * F.col("product_price")).alias("revenue"))


def return_value(returns: DataFrame, tables: "Delivered") -> DataFrame:
    lines = priced(returns, tables["products_history"], "return_date")
    return lines.agg(F.sum(F.col("return_quantity") * F.col("product_price")).alias("the value of returns"))


def restated_sales(change: "Change") -> Iterator[str]:
    columns = "product_key", "valid_from", "valid_to", "product_price", "product_cost"
    old, new = (
        change.lake.engine.keep(side["products_history"].select(*columns))[0] for side in (change.before, change.after)
    )
    spans = new.subtract(old).select("product_key").join(old, "product_key", "left_semi")
    if spans.isEmpty():
        return
    was = priced(units_by_day(change.before["sales"].join(spans, "product_key", "left_semi")), old, "order_date")
    both = priced(was.toDF("product_key", "order_date", "lines", "units", "was_price", "was_cost"), new, "order_date")
    moves = (
        both.where("was_price != product_price or was_cost != product_cost")
        .groupBy("product_key", "was_price", "product_price", "was_cost", "product_cost")
        .agg(F.sum("units"), F.sum("lines"))
    )
    if moved := sorted(moves.collect()):
        money = sum((price - was) * units for _, was, price, _, _, units, _ in moved)
        cost = sum((now - was) * units for _, _, _, was, now, units, _ in moved)
        values = [f"product {row[0]}: price {row[1]} -> {row[2]}, cost {row[3]} -> {row[4]}" for row in moved]
        yield (
            f"a new price or cost for {counted(len({row[0] for row in moved}), 'product')} would restate published "
            f"sales: {counted(sum(row[-1] for row in moved), 'order line')}, revenue by {money:+,.2f} and profit by "
            f"{money - cost:+,.2f}" + "".join(f"\n      {line}" for line in at_most(_SHOWN, values))
        )


def unpriced_sales(change: "Change") -> Iterator["Wait"]:
    products = change.after["products_history"].select("product_key")
    sold = change.after.text("sales", change.counting).select("product_key").dropna().distinct()
    if sold.join(products, "product_key", "left_anti").isEmpty():
        return
    lines = change.rows_of(change.counting).join(products, "product_key", "left_anti")
    found = lines.groupBy("product_key").agg(F.count(F.lit(1)), F.sum("order_quantity"), F.collect_set(DELIVERY))
    unpriced = sorted(found.collect())
    reasons = [
        f"product {product} has no price, so its {counted(count, 'order line')} ({counted(units, 'unit')}) "
        "would count without revenue until it has"
        for product, count, units, _ in unpriced
    ]
    if numbers := {number for *_, own in unpriced for number in own}:
        blamed = [delivery for delivery in change.counting if delivery.number in numbers]
        yield change.about(blamed, "\n      ".join(at_most(_SHOWN, reasons)))


def _overlapping(deliveries: list["Delivery"]) -> list["Delivery"]:
    """Those that share days with another."""
    spans = sorted((d.reading.dates, d.number, d) for d in deliveries if d.reading.dates)
    found, reach = [], date.min
    for n, ((first, last), _, delivery) in enumerate(spans):
        if first <= reach or (n + 1 < len(spans) and spans[n + 1][0][0] <= last):
            found.append(delivery)
        reach = max(reach, last)
    return found


def repeated_sales(change: "Change") -> Iterator["Wait"]:
    """A cleaned copy with its order numbers respelled would count every sale twice."""
    files = {d.number: d for d in _overlapping(change.after.ledger.counting("sales"))}
    suspects = {d.number: d for d in change.new if d.number in files and d.reading.rows >= _FEWEST_REPEATED_LINES}
    if not suspects:
        return
    days = [day for delivery in suspects.values() for day in delivery.reading.dates or ()]
    rest = F.xxhash64("order_date", "product_key", "customer_key", "territory_key", "order_line_item", "order_quantity")
    # Lines that are alike are in the sample or out of it together.
    smallest, rows = min(d.reading.rows for d in suspects.values()), sum(d.reading.rows for d in files.values())
    step = max(smallest // _SAMPLED_LINES, min(rows // _WHOLE_SAMPLE, smallest // _FEWEST_SAMPLED_LINES), 1)
    lines = change.after.text("sales", list(files.values())).where(F.col("order_date").between(min(days), max(days)))
    sample = lines.select(DELIVERY, "order_number", rest.alias("rest")).where(F.col("rest") % step == 0).distinct()
    resent = F.count(F.lit(1)).over(Window.partitionBy("rest", "order_number")) > 1
    alike = sample.withColumn("resent", resent).groupBy("rest", DELIVERY)
    counts = alike.agg(F.count(F.lit(1)).alias("lines"), F.count_if(~F.col("resent")).alias("own"))
    elsewhere = F.sum("own").over(Window.partitionBy("rest")) - F.col("own")
    shares = (
        counts.withColumn("repeats", F.least("own", elsewhere)).groupBy(DELIVERY).agg(F.sum("repeats") / F.sum("lines"))
    )
    if high := {suspects[n]: share for n, share in sorted(shares.collect()) if n in suspects and share > 0.5}:
        yield change.about(
            list(high),
            f"about {min(high.values()):.0%} of the lines repeat other files' lines in all but the order number, "
            f"such as:{change.describe(None, change.rows_of(list(high)))}",
        )
