"""What the sample's shop sells, and where."""

import random
from dataclasses import dataclass

CATEGORIES = ["Bikes", "Components", "Clothing", "Accessories"]
TERRITORIES = [
    # Region, country, continent, share of customers.
    ("Northwest", "United States", "North America", 14),
    ("Northeast", "United States", "North America", 2),
    ("Central", "United States", "North America", 2),
    ("Southwest", "United States", "North America", 18),
    ("Southeast", "United States", "North America", 2),
    ("Canada", "Canada", "North America", 11),
    ("France", "France", "Europe", 9),
    ("Germany", "Germany", "Europe", 9),
    ("Australia", "Australia", "Pacific", 22),
    ("United Kingdom", "United Kingdom", "Europe", 11),
]
_FRAMES, _CLOTHES, _ONE_SIZE = ("44", "48", "52", "58"), ("S", "M", "L", "XL"), ("0",)
_RANGES = [
    # Subcategory, category, one item's name, lowest and highest price, sizes, share of order lines.
    ("Mountain Bikes", "Bikes", "Trail Bike", 560, 2900, _FRAMES, 8),
    ("Road Bikes", "Bikes", "Race Bike", 540, 3200, _FRAMES, 12),
    ("Touring Bikes", "Bikes", "Tourer", 740, 2300, _FRAMES, 4),
    ("Wheels", "Components", "Wheel", 60, 350, _ONE_SIZE, 0),
    ("Saddles", "Components", "Saddle", 25, 55, _ONE_SIZE, 0),
    ("Frames", "Components", "Frame", 260, 1400, _FRAMES, 0),
    ("Jerseys", "Clothing", "Jersey", 45, 60, _CLOTHES, 6),
    ("Gloves", "Clothing", "Gloves", 20, 38, _CLOTHES, 3),
    ("Caps", "Clothing", "Cap", 8, 12, _ONE_SIZE, 4),
    ("Shorts", "Clothing", "Shorts", 55, 75, _CLOTHES, 2),
    ("Helmets", "Accessories", "Helmet", 30, 42, _ONE_SIZE, 11),
    ("Bottles and Cages", "Accessories", "Bottle", 4, 11, _ONE_SIZE, 15),
    ("Tires and Tubes", "Accessories", "Tire", 3, 35, _ONE_SIZE, 30),
    ("Fenders", "Accessories", "Fender Set", 19, 26, _ONE_SIZE, 4),
    ("Racks", "Accessories", "Rack", 110, 160, _ONE_SIZE, 1),
]
SUBCATEGORIES = [(n, name, CATEGORIES.index(category) + 1) for n, (name, category, *_) in enumerate(_RANGES, 1)]
_MODELS = ["Alder", "Basalt", "Cirrus", "Dune"]
_COLORS = ["Black", "Red", "Silver", "Blue", "Yellow", "NA"]


@dataclass(frozen=True)
class Product:
    row: tuple[object, ...]
    is_bike: bool
    popularity: float


def products(seed: int) -> list[Product]:
    chance, found = random.Random(seed), list[Product]()
    for subcategory, (_, category, item, low, high, sizes, share) in enumerate(_RANGES, 1):
        for rank, model in enumerate(_MODELS):
            price = low + (high - low) * (rank / 3) ** 1.5 + chance.random()
            cost = price * chance.uniform(*((0.55, 0.62) if category == "Bikes" else (0.36, 0.5)))
            color, appeal = chance.choice(_COLORS), chance.uniform(0.4, 1.6)
            for size in sizes:
                key, sized = 200 + len(found), size != "0"
                name = f"{model} {item}" + f", {color}" * (color != "NA") + f" {size}" * sized
                description = (
                    f'The {model} {item.lower()}: light, hard-wearing, and "ready to ride".' if key % 97 else 0
                )
                sku = f"{item[:2].upper()}-{model[0]}{key}" + f"-{size}" * sized
                style = chance.choice("UMW") if sized else 0
                row = key, subcategory, sku, name, f"{model} {item}", description, color, size, style
                found.append(
                    Product((*row, round(cost, 4), round(price, 4)), category == "Bikes", share * appeal / len(sizes))
                )
    return found
