"""What a lake must hold after some deliveries, and which of them must wait. Plain Python, and none of the product."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

BEGINNING, UNKNOWN = date(1900, 1, 1), -1
KEYS = {
    "sales": ("OrderNumber", "OrderLineItem"),
    "returns": ("ReturnDate", "TerritoryKey", "ProductKey"),
    "products": ("ProductKey",),
    "customers": ("CustomerKey",),
}
OPTIONAL = {"sales": "StockDate", "products": "ProductColor", "customers": "Occupation"}


@dataclass(eq=False)
class Sent:
    table: str
    path: str
    rows: list
    mode: str = "replace"
    dated: date | None = None
    deletes: list = field(default_factory=list)
    bad: list = field(default_factory=list)
    holds_from: date | None = None
    corrects: bool = False

    @property
    def fails(self):
        bad, lines = len(self.bad), len(self.rows + self.deletes + self.bad)
        return bad > lines / 100 and not (bad <= 5 and bad < lines / 5)


def key_of(table, row):
    return tuple(row[name] for name in KEYS[table])


def in_order(sent, table):
    ordered = []
    for new in (each for each in sent if each.table == table):
        later = [n for n, old in enumerate(ordered) if new.dated and old.dated and old.dated > new.dated]
        ordered.insert(min(later, default=len(ordered)), new)
    return ordered


def counting(ordered):
    found = []
    for new in ordered:
        if new.mode == "snapshot":
            found = []
        found = [old for old in found if new.mode == "upsert" or old.path != new.path] + [new]
    return found


def any_fails(sent):
    return any(each.fails for each in counting(in_order(sent, "sales")))


def rows_after(ordered):
    rows, last_given, counts = {}, {}, counting(ordered)
    for each in ordered:
        blank = {OPTIONAL[each.table]: None} if each.table in OPTIONAL else {}
        for row in each.rows:
            key = key_of(each.table, row)
            whole = last_given[key] = blank | last_given.get(key, {}) | row
            if each.mode == "append" and key in rows:
                whole = whole | {"ReturnQuantity": row["ReturnQuantity"] + rows[key]["ReturnQuantity"]}
            if each in counts:
                rows[key] = whole
        for row in each.deletes if each in counts else ():
            rows.pop(key_of(each.table, row), None)
    return rows


def table(sent, name):
    return rows_after(in_order(sent, name))


def history(sent, name):
    """For each key, its (first day, values), earliest first."""
    ordered, versions = in_order(sent, name), {}
    for n, each in enumerate(ordered):
        for (key,), row in rows_after(ordered[: n + 1]).items():
            own = versions.setdefault(key, [(BEGINNING, row, each.dated)])
            since, values, path_date = own[-1]
            if values != row:
                corrects = each.corrects and each.dated in (None, path_date)
                day = since if corrects else max(each.dated or each.holds_from, since)
                own.append((day, row, each.dated))
    return {key: _spans(own) for key, own in versions.items()}


def _spans(versions):
    spans = []
    for day, row in {day: row for day, row, _ in versions}.items():
        if not spans or spans[-1][1] != row:
            spans.append((day, row))
    return spans


def price_on(prices, product, day):
    """With the cost. None for a product that was never delivered."""
    held = [row for since, row in prices.get(product, ()) if since <= day]
    return (held[-1]["ProductPrice"], held[-1]["ProductCost"]) if held else None


def day_after_the_sales(sent):
    return max((row["OrderDate"] for row in table(sent, "sales").values()), default=BEGINNING) + timedelta(days=1)


def restates(sent, new):
    old, now = history(sent, "products"), history([*sent, new], "products")
    sold = {(row["ProductKey"], row["OrderDate"]) for row in table(sent, "sales").values()}
    return any(price_on(old, *sale) not in (None, price_on(now, *sale)) for sale in sold)


def reasons_to_wait(sent, new):
    """Other than a price. For each, words that the refusal has, and whether the rules leave no doubt."""
    name, before, after = new.table, table(sent, new.table), table([*sent, new], new.table)
    earlier, reasons = in_order(sent, name), {}
    lost = before.keys() - after.keys() if new.mode != "upsert" else ()
    if len(lost) > (0 if name in ("sales", "returns") else len(before) / 10):
        reasons["would be dropped"] = True
    counts = counting(in_order([*sent, new], name))
    gone = [old for old in counting(earlier) if old not in counts]
    if all(old.mode == "append" for old in gone) and (fewer := _times(*gone) - _times(new)):
        # Each listed return counts by itself, unless a later delivery has overruled it.
        reasons["would be dropped"] = bool(lost) or any(before.get(key) != after.get(key) for key in fewer)
    if new not in counts:
        return reasons
    if name == "returns" and new.mode != "append" and set(_times(new).values()) not in ({1}, {2}):
        reasons["has several rows"] = True
    if name == "sales" and {row["ProductKey"] for row in new.rows} - history(sent, "products").keys():
        reasons["has no price"] = True
    if new.mode in ("replace", "snapshot") and all(old.path != new.path for old in earlier):
        blank = {OPTIONAL[name]: None} if name in OPTIONAL else {}
        known = [blank | row for old in earlier for row in old.rows]
        if revived := {key for key, row in after.items() if row != before.get(key) and row in known}:
            # A list with a date may rightly go back to an earlier value, and to add to a return is not to correct it.
            added_to = _times(*(old for old in earlier if old.mode == "append"))
            reasons["would bring back"] = not new.dated and bool(revived - added_to.keys())
    return reasons


def _times(*sent):
    return Counter(key_of(each.table, row) for each in sent for row in each.rows)


def figures(sent):
    """For each query, the rows that the warehouse must give."""
    prices, people = history(sent, "products"), history(sent, "customers")
    sales, returned, value = [], Counter(), {}
    for row in table(sent, "sales").values():
        units, price = row["OrderQuantity"], price_on(prices, row["ProductKey"], row["OrderDate"])
        members = (
            row["ProductKey"] if price else UNKNOWN,
            row["CustomerKey"] if row["CustomerKey"] in people else UNKNOWN,
        )
        money = (units * price[0], units * price[1]) if price else (None, None)
        sales.append((*key_of("sales", row), row["OrderDate"], row["StockDate"], *members, units, *money))
    for (day, territory, product), row in table(sent, "returns").items():
        price = price_on(prices, product, day)
        key = day, territory, product if price else UNKNOWN
        returned[key] += row["ReturnQuantity"]
        value[key] = price and price[0] * row["ReturnQuantity"]
    totals = [(sum(line[-2] or 0 for line in sales), sum(line[-3] for line in sales))]
    orders = Counter(month for _, month in {(line[0], line[2].replace(day=1)) for line in sales})
    marts = "daily_sales monthly_sales sales_cube product_performance category_performance territory_performance"
    return {
        "select order_number, order_line_item, order_date, stock_date, product_key, customer_key, order_quantity, "
        "revenue, cost from gold.fact_sales": sales,
        "select return_date, territory_key, product_key, return_quantity, return_value from gold.fact_returns": [
            (*key, units, value[key]) for key, units in returned.items()
        ],
        "select month_start, orders from gold.monthly_sales where orders > 0": list(orders.items()),
        "select count(*) from quarantine.sales": [(sum(len(each.bad) for each in counting(in_order(sent, "sales"))),)],
        **{f"select sum(revenue), sum(units) from gold.{mart}": totals for mart in marts.split()},
        **_dimension(sent, "product", prices, product_price="ProductPrice", product_color="ProductColor"),
        **_dimension(sent, "customer", people, last_name="LastName", occupation="Occupation"),
    }


def _dimension(sent, member, versions, **columns):
    active, rows = table(sent, f"{member}s"), []
    for key, spans in versions.items():
        for (since, row), until in zip(spans, [day for day, _ in spans[1:]] + [None], strict=True):
            rows.append((key, *(row[name] for name in columns.values()), (key,) in active, since, until))
    selected, known = f"select {member}_key, {', '.join(columns)}, is_active", f"where {member}_key >= 0"
    return {
        f"{selected}, valid_from, valid_to from gold.dim_{member}_history {known}": rows,
        f"{selected} from gold.dim_{member} {known}": [row[:-2] for row in rows if row[-1] is None],
    }
