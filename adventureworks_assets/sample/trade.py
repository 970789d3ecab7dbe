"""The sample's orders and returns, a day at a time."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adventureworks_assets.sample.people import FIRST_CUSTOMER, written
from adventureworks_assets.sample.stock import TERRITORIES, Product

_ORDERS_AT_ONCE = 100_000


class Trade:
    def __init__(self, products: list[Product], customers: int, scale: float, seed: int) -> None:
        self._chance, self._customers, self._scale = np.random.default_rng(seed), customers, scale
        self._keys = np.array([product.row[0] for product in products])
        self._is_bike = np.array([product.is_bike for product in products])
        self._popularity = np.array([product.popularity for product in products])
        self._homes = np.repeat(np.arange(1, len(TERRITORIES) + 1), [share for *_, share in TERRITORIES])
        self._next_order = 40_001
        self._coming_back: dict[date, Counter[tuple[int, int]]] = {}

    def sales(self, day: date, progress: float) -> Iterator[Any]:
        """`progress` runs from 0 to 1 over the sample, as the shop grows. Sales peak in June and December."""
        season = 1 + 0.25 * math.cos(2 * math.pi * (day.timetuple().tm_yday - 170) / 365) + 0.35 * (day.month == 12)
        orders = self._chance.poisson(
            self._scale * (12 + 30 * progress) * season * (1.15 if day.weekday() > 4 else 0.94)
        )
        for done in range(0, orders, _ORDERS_AT_ONCE):
            yield self._orders(day, min(orders - done, _ORDERS_AT_ONCE), progress)

    def _orders(self, day: date, count: int, progress: float) -> Any:
        chance = self._chance
        sizes = np.minimum(1 + chance.poisson(0.7 + 0.8 * progress, count), 8)
        order = np.repeat(np.arange(count), sizes)
        line = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes) + 1
        # A bike leads its order; what follows is gear for it.
        product = np.where(line == 1, self._pick(len(order), bikes=3.0), self._pick(len(order), bikes=0.0))
        customer = (self._customers * chance.random(count) ** 1.3).astype(np.int64)[order]
        territory = self._homes[customer * 37 % len(self._homes)]
        quantity = np.where(self._is_bike[product], 1, chance.choice([1, 2, 3], len(order), p=[0.45, 0.47, 0.08]))
        for n in np.flatnonzero(chance.random(len(order)) < 0.03):
            later = self._coming_back.setdefault(day + timedelta(int(2 + n % 19)), Counter())
            later[int(territory[n]), int(self._keys[product[n]])] += 1
        numbers = pa.array(order + self._next_order).cast(pa.string())
        self._next_order += count
        stocked = pa.array([written(day - timedelta(days)) for days in range(15, 120)])
        columns = [
            pa.repeat(written(day), len(order)),
            stocked.take(chance.integers(0, len(stocked), len(order))),
            pc.binary_join_element_wise("SO", numbers, ""),
            *(self._keys[product], customer + FIRST_CUSTOMER, territory, line, quantity),
        ]
        return pa.table(columns, names=[str(n) for n in range(len(columns))])

    def _pick(self, count: int, bikes: float) -> Any:
        weights = self._popularity * np.where(self._is_bike, bikes, 1)
        return self._chance.choice(len(weights), count, p=weights / weights.sum())

    def returns(self, day: date) -> list[tuple[object, ...]]:
        return [(written(day), *place, units) for place, units in sorted(self._coming_back.pop(day, {}).items())]
