"""Reading every figure off the dashboard, and working out the same from the facts by plain SQL."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_MONTH = re.compile(rf"({'|'.join(MONTHS)})( \d{{4}})?")
_FIGURE = re.compile(r"(▼\s|-)?\$?(\d[\d,]*(?:\.(\d+))?)(K|M|B|%| pts)?")
_UNITS = {None: 1, "K": 1e3, "M": 1e6, "B": 1e9, "%": 0.01, " pts": 0.01}
READ_VIEW = """() => {
    const all = (within, selector) => [...within.querySelectorAll(selector)];
    const texts = (parts) => parts.flatMap((part) => [...part.childNodes]).map((node) => node.textContent).join(" ");
    all(document, ".more:not([hidden])").forEach((more) => more.textContent.startsWith("Show all") && more.click());
    const shown = { kpis: all(document, ".kpi").map((kpi) => [kpi.dataset.measure, texts(all(kpi, "strong, p"))]) };
    for (const card of all(document, "#view .card")) {
        const chart = Chart.getChart(card.querySelector("canvas"));
        shown[card.id] = chart
            ? chart.data.labels.map((label, n) => [label, chart.data.datasets.map(({ data }) => data[n])])
            : [
                ...all(card, ".bar").map((bar) => [bar.firstChild.textContent, texts(all(bar, ".value, .aside"))]),
                ...all(card, "tbody tr").map((row) => [row.firstChild.textContent, texts(all(row, "td:not(.text)"))]),
            ];
    }
    return shown;
}"""


def axe_script():
    tools = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "adventureworks-ci")
    return next(tools.glob("node_modules/axe-core/axe.min.js"), None)


def agrees(text, expected):
    """Whether the text holds just these figures, each rounded to the digits that it shows."""
    found, wanted = list(_FIGURE.finditer(_MONTH.sub("", text))), [value for value in expected if value is not None]
    return len(found) == len(wanted) and all(
        abs(float(match[2].replace(",", "")) * (-1 if match[1] else 1) - value / _UNITS[match[4]])
        <= 0.50001 * 10 ** -len(match[3] or "")
        for match, value in zip(found, wanted, strict=True)
    )


def month_number(name):
    month, year = name.split()[:2]
    return 12 * int(year) + MONTHS.index(month)


def _ratio(part, whole):
    return part / whole if whole else None


def _value(row, measure):
    ratios = {
        "margin": ("profit", "revenue"),
        "returnRate": ("returned", "units"),
        "orderValue": ("revenue", "orders"),
        "customerValue": ("spent", "customers"),
    }
    return _ratio(*(row[name] for name in ratios[measure])) if measure in ratios else row[measure]


def _change(now, before, measure):
    now, before = _value(now, measure), _value(before, measure)
    if None in (now, before):
        return None
    return now - before if measure in ("margin", "returnRate") else _ratio(now - before, abs(before))


@dataclass(frozen=True)
class Choice:
    first: int
    last: int
    category: str = ""
    subcategory: str = ""
    country: str = ""


class Facts:
    """`partial` lists the months that the test made incomplete."""

    def __init__(self, connection, partial):
        self.connection, self.partial, self.sums = connection, partial, cache(self._sums)
        connection.execute("""
            create temp table events as
            select *, 12 * year(day) + month(day) - 1 as month, 'all' as everything,
                nullif(customer_key, -1) as buyer, min(month) over (partition by customer_key) as first_month
            from (
                select order_date as day, order_number, product_key, territory_key, customer_key, revenue, profit,
                    order_quantity as units from gold.fact_sales
                union all by name select return_date as day, product_key, territory_key, return_quantity as returned
                from gold.fact_returns
            )
            join (select product_key, product_name, subcategory_name, category_name from gold.dim_product)
                using (product_key)
            join gold.dim_territory using (territory_key)""")
        self.months = self.sums(Choice(0, 99_999), "month")

    def _sums(self, choice, by):
        result = self.connection.execute(
            f"""select {by}, sum(revenue) as revenue, sum(profit) as profit, sum(units) as units,
                sum(returned) as returned, count(distinct order_number) as orders, count(distinct buyer) as customers,
                count(distinct buyer) filter (month = first_month) as newcomers, customers - newcomers as "returning",
                sum(revenue) filter (buyer is not null) as spent
            from events where month between ? and ? and ? in ('', category_name) and ? in ('', subcategory_name)
                and ? in ('', country) group by 1""",
            list(vars(choice).values()),
        )
        names = [column[0] for column in result.description[1:]]
        return {key: dict(zip(names, (float(v or 0) for v in row), strict=True)) for key, *row in result.fetchall()}

    def of(self, choice, by, key):
        return self.sums(choice, by).get(key, defaultdict(float))

    def is_comparable(self, month):
        return all(self.months.get(each, {}).get("units") and each not in self.partial for each in (month, month - 12))

    def comparison(self, choice):
        months = [month for month in range(choice.first, choice.last + 1) if self.is_comparable(month)]
        months = [month for month in months if month > months[-1] - 12]
        return [replace(choice, first=months[0] - back, last=months[-1] - back) for back in (0, 12)] if months else []

    def kpi(self, choice, measure):
        now = _value(self.of(choice, "everything", "all"), measure)
        if not (spans := self.comparison(choice)):
            return [now]
        compared, before = (self.of(span, "everything", "all") for span in spans)
        if _value(before, measure) is None:
            return [now]
        stretch = None if spans[0] == choice else _value(compared, measure)
        return [now, stretch, _change(compared, before, measure), _value(before, measure)]

    def table(self, choice, by, measures):
        spans = self.comparison(choice)
        like = spans[:1] == [choice]
        rows = {}
        for key in {*self.sums(choice, by), *(self.sums(spans[1], by) if like else ())}:
            now, sides = self.of(choice, by, key), [self.of(span, by, key) for span in spans]
            cells = [[_value(now, name), _value(sides[1], name) if like else None] for name in measures]
            if sides:
                cells[0] += [_change(*sides, measures[0]), *(side[measures[0]] for side in sides if not like)]
            rows[key] = [figure for cell in cells for figure in cell]
        return rows

    def bars(self, choice, by, measure="revenue"):
        spans, rows = self.comparison(choice), self.sums(choice, by)

        def aside(key):
            if measure == "returned":
                return _value(rows[key], "returnRate")
            return _change(*(self.of(span, by, key) for span in spans), measure) if spans else None

        return {key: [row[measure], aside(key)] for key, row in rows.items() if row[measure] > 0}

    def month(self, choice, month, measure, back=0):
        if back and not self.is_comparable(month):
            return None
        return _value(self.of(replace(choice, first=0, last=99_999), "month", month - back), measure)

    def month_table(self, choice, measures):
        rows = {}
        for month in (month for month in self.months if choice.first <= month <= choice.last):
            first, *others = ([self.month(choice, month, name, back) for back in (0, 12)] for name in measures)
            change = _ratio(first[0] - first[1], first[1]) if first[1] else None
            rows[month] = [*first, change, *(figure for cell in others for figure in cell)]
        return rows

    def cohorts(self, choice):
        sql = "select first_month, month, count(distinct buyer) from events where buyer is not null group by all"
        bought = {(first, month): count for first, month, count in self.connection.execute(sql).fetchall()}
        later = [month for month in range(min(self.months), max(self.partial)) if month not in self.partial]
        return {
            first: [size, *(bought.get((first, m), 0) / size for m in later if first < m <= first + 12)]
            for (first, month), size in bought.items()
            if first == month and choice.first <= first <= choice.last
        }

    def top_customers(self, year):
        sql = """select any_value(full_name), count(distinct order_number), coalesce(sum(revenue), 0)::double as spent
            from events join gold.dim_customer using (customer_key) where buyer is not null and ? in (0, year(day))
            group by customer_key order by spent desc, customer_key limit 100"""
        return self.connection.execute(sql, [year]).fetchall()

    def segments(self):
        sql = """
            with buyers as (
                select (select max(day) from events where units > 0) - max(day) as days,
                    count(distinct order_number) as orders, coalesce(sum(revenue), 0) as spent
                from events where buyer is not null group by buyer
            ), judged as (
                select *, orders > avg(orders) over () as often, spent > avg(spent) over () as much from buyers
            )
            select case when days > 365 then 'Lost' when days > 180 then if(often or much, 'At risk', 'Fading')
                when often then if(much, 'Champions', 'Loyal') else if(much, 'Big spenders', 'Occasional') end,
                count(*), sum(spent)::double, sum(spent) / (select sum(spent) from buyers), avg(days)
            from judged group by 1"""
        return {name: figures for name, *figures in self.connection.execute(sql).fetchall()}
