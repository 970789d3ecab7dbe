"""What a reader should know about the data behind the figures, in plain words."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from adventureworks_assets.lake.records import Build, Publication
from adventureworks_assets.phrases import at_most, counted

# Table: what one of its rows is called, and what follows if it is left out.
_ROWS = {
    "sales": ("order line", "Sales figures are too low by that much."),
    "returns": ("return", "Returns are too low by that much."),
    "products": ("product", "Any sales of such a product count as Unknown, without revenue."),
    "customers": ("customer", "Any sales to such a customer count in the totals, but not among the customers."),
}
_UNKNOWN = {
    ("fact_sales", "product_key"): (
        "order line",
        "a product that is not in the product list. Units and orders count under Unknown; revenue and profit are "
        "missing, as there is no price.",
    ),
    ("fact_sales", "customer_key"): (
        "order line",
        "a customer who is not in the customer list. Such sales count in the totals, but not among the customers.",
    ),
    ("fact_sales", "territory_key"): (
        "order line",
        "a territory that is not in the territory list. Such sales count under the country Unknown.",
    ),
    ("fact_returns", "product_key"): (
        "return",
        "a product that is not in the product list. Such returns count under Unknown.",
    ),
    ("fact_returns", "territory_key"): (
        "return",
        "a territory that is not in the territory list. Such returns count under the country Unknown.",
    ),
    ("dim_product", "product_category_key"): ("product", "no known category. Such sales count under Unknown."),
}
_COUNTS = {
    "read": "Received",
    "loaded": "In use",
    "duplicate": "Sent twice",
    "superseded": "Replaced",
    "deleted": "Removed",
    "open": "Left out",
    "resolved": "Left out, then corrected",
}


def _total(build: Build, field: str) -> Counter[str]:
    return sum((Counter(getattr(part, field)) for part in build.partitions.values()), Counter())


def _counts(build: Build) -> Counter[str]:
    counts = _total(build, "counts")
    counts["open"] = counts["quarantined"] - counts["resolved"]
    return counts


def _plain(reason: str) -> str:
    """A setting's value in place of its name, and column names as words."""
    return re.sub(r"\b[A-Z]+_[A-Z_]+ \((.*?)\)", r"\1", reason).replace("_", " ")


def _left_out(table: str, build: Build) -> Iterator[str]:
    if rows := _counts(build)["open"]:
        noun, effect = _ROWS.get(table, ("row", ""))
        what = counted(rows, noun) + f" of {table.replace('_', ' ')}" * (table not in _ROWS)
        reasons = at_most(3, [_plain(reason) for reason, _ in _total(build, "reasons").most_common()])
        yield f"{what} could not be used and {'is' if rows == 1 else 'are'} left out ({'; '.join(reasons)}). {effect}"


def state_of(publication: Publication) -> dict[str, Any]:
    builds = {key: table.build for key, table in sorted(publication.tables.items())}
    silver = {key.removeprefix("silver/"): build for key, build in builds.items() if key.startswith("silver/")}
    caveats = [sentence.strip() for table, build in silver.items() for sentence in _left_out(table, build)]
    for (table, column), (noun, meaning) in _UNKNOWN.items():
        if rows := _total(builds[f"gold/{table}"], "unknown")[column]:
            caveats.append(f"{counted(rows, noun)} {'has' if rows == 1 else 'have'} {meaning}")
    return {
        "loaded_at": max(build.built_at for build in builds.values()),
        "generated": publication.generated,
        "checks": len(publication.checks),
        "passed": sum(check.passed for check in publication.checks),
        "caveats": caveats,
        "headings": list(_COUNTS.values()),
        "counts": {
            table.replace("_", " ").capitalize(): [_counts(build)[name] for name in _COUNTS]
            for table, build in silver.items()
        },
    }
