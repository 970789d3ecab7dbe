"""The sample's customers, put together at random from common names."""

import random
from collections.abc import Iterator
from datetime import date, timedelta

FIRST_CUSTOMER = 11_000
_GIVEN = {
    "F": "ADA ALICE AMÉLIE BEA CHLOÉ CLARA DANA ELENA FREYA GRACE INÉS IRIS JUNE LENA MAYA NORA RUTH ZOË".split(),
    "M": "ADAM ANDRÉ BEN CARL DEV ELI FINN HUGO IVAN JOSÉ JÜRGEN KAI LEO MARK NOAH OMAR RAÚL SAM".split(),
}
_FAMILY = (
    "ABBOTT BAKER CHEN DUBOIS EVANS FISCHER GARCÍA HALL ITO JONES KAUR LEFÈVRE MÜLLER MUÑOZ NGUYEN O'BRIEN PATEL "
    "QUINN ROSSI SILVA TAYLOR USMAN VOGEL WALKER XU YOUNG ZHOU BROOKS CLARK DIAZ FOSTER GREEN HUGHES KIM LOPEZ MOORE"
).split()
_INCOME_BY_WORK = {"Manual": 20, "Clerical": 32, "Skilled Manual": 50, "Professional": 75, "Management": 100}
_EDUCATION = ["Bachelors", "Partial College", "High School", "Graduate Degree", "Partial High School"]


def written(day: date) -> str:
    return f"{day.month}/{day.day}/{day.year}"


def customers(count: int, seed: int) -> Iterator[tuple[object, ...]]:
    chance, occupations = random.Random(seed), list(_INCOME_BY_WORK)
    for key in range(FIRST_CUSTOMER, FIRST_CUSTOMER + count):
        gender, married, unstated = chance.choice("FM"), chance.random() < 0.55, chance.random() < 0.007
        given, work = chance.choice(_GIVEN[gender]), chance.choices(occupations, (13, 16, 25, 30, 16))[0]
        income = max(round(_INCOME_BY_WORK[work] * chance.lognormvariate(0, 0.3), -1), 10) * 1000
        yield (
            key,
            "" if unstated else "MR." if gender == "M" else "MRS." if married else "MS.",
            given,
            chance.choice(_FAMILY),
            written(date(1935, 1, 1) + timedelta(chance.triangular(0, 21_000, 13_000))),
            "M" if married else "S",
            "NA" if unstated else gender,
            f"{given.lower()}{key}@example.com",
            f"${income:,.0f} ",
            chance.choices(range(6), (28, 20, 20, 12, 12, 8))[0],
            chance.choice(_EDUCATION),
            work,
            "Y" if chance.random() < 0.68 else "N",
        )
