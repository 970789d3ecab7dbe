"""Numbers and dates as people write them.

Each function gives two readings of a value, one under each convention, or None where it has none.
`evidence` decides, per file, which counts.
"""

import calendar
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from unicodedata import normalize

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.layout import Kind

THREE_DECIMALS = r"^-?\d+\.\d{3}$"
NULL_WORDS = frozenset({"", "null", "none", "na", "n/a", "#n/a", "nan", "nat", "\\n"})
TIME_OF_DAY = (
    r"(?i)(?:T|,? +)(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?$"
)
CELL_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#N/A")
UNCALCULATED = "#UNCALCULATED!"
_SERIAL = re.compile(r"[1-6]\d{4}(\.\d+)?")
_CLOCK = re.compile(
    r"(?i)(?:T|,? +)(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]m)) ?([ap]m)?"
    r" ?(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?$"
)
_STEPS = {"money": Decimal("0.0001"), "rate": Decimal("0.000001")}
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_LIMITS = {"int": 2**31, "long": 2**63, "money": 10**14, "rate": 10**12}

_CURRENCY = re.compile(r"(?i)(?:US)?\$|[€£¥₹]|USD|EUR|GBP|CHF")
_EXPONENT = r"(?P<exponent>[eE][+-]?\d{1,2})?"


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"(?=.*\d)(?P<whole>\d*|{grouped})(?:[{mark}](?P<part>\d*))?{_EXPONENT}", re.ASCII)


_NUMBER_PATTERNS = _number_pattern(".", ","), _number_pattern(",", ".")

_MONTHS = {name.lower(): n for n, full in enumerate(calendar.month_name) for name in (full, full[:3]) if n}
_MONTHS["sept"] = 9
_WEEKDAY = re.compile(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
_EITHER_ORDER = re.compile(rf"(?P<m>\d\d?)(?P<s>[-/.]) ?(?P<d>\d\d?)(?P=s) ?{_YEAR}", re.ASCII)
_ONE_ORDER = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?|[a-z]{3,9})(?P=s)(?P<d>\d\d?)",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    )
]


def unmistakable(number: str) -> str:
    """A number that a file stores as one, spelled so that its point cannot pass for a thousands mark."""
    return number + "0" if re.match(THREE_DECIMALS, number) else number


def _tidy(text: str) -> str:
    # Spreadsheets protect a value as '123 or ="123".
    return " ".join(re.sub(r'^\'|^="(.*)"$', r"\1", normalize("NFKC", text).strip()).split())


@lru_cache(maxsize=1 << 16)
def read_number(text: str) -> tuple[Decimal | None, Decimal | None]:
    """With a decimal point, and with a decimal comma."""
    bare, currencies = _CURRENCY.subn("", _tidy(text).replace("\u2212", "-"), count=1)
    bare = bare.strip()
    if currencies and bare == "-":
        return Decimal(0), Decimal(0)
    negative = re.fullmatch(r"-(.*)|(.*)-|\((.*)\)", bare)
    digits = (negative[negative.lastindex or 0] if negative else bare.removeprefix("+")).strip()

    def read(pattern: re.Pattern[str]) -> Decimal | None:
        found = pattern.fullmatch(digits) if len(digits) <= 60 else None
        if not found or not (found["whole"] or found["part"]):
            return None
        whole = re.sub(r"\D", "", found["whole"])
        return Decimal(f"{'-' if negative else ''}0{whole}.{found['part'] or 0}{found['exponent'] or ''}")

    return read(_NUMBER_PATTERNS[0]), read(_NUMBER_PATTERNS[1])


def as_kind(number: Decimal | None, kind: Kind) -> int | float | Decimal | None:
    if number is None or abs(number) >= _LIMITS.get(kind, 10**200):
        return None
    if kind == "double":
        # Adding zero makes -0.0 plain 0.0, on which the engines agree.
        return float(number) + 0.0
    if kind not in _STEPS:
        return int(number) if number == int(number) else None
    rounded = number.quantize(_STEPS[kind])
    # 13.086299999999999 is a float's way to write 13.0863; a real fifth decimal is not rounded away.
    return rounded if abs(rounded - number) < Decimal("1e-9") else None


def _match_date(text: str) -> re.Match[str] | None:
    # Most dates need no tidying.
    if found := _EITHER_ORDER.fullmatch(text) or _ONE_ORDER[0].fullmatch(text):
        return found
    bare = _WEEKDAY.sub("", re.sub(TIME_OF_DAY, "", _tidy(text)))
    return next(filter(None, (pattern.fullmatch(bare) for pattern in (_EITHER_ORDER, *_ONE_ORDER))), None)


def looks_like_date(text: str) -> bool:
    return _match_date(text) is not None


@lru_cache(maxsize=1 << 16)
def read_date(text: str, earliest_year: int, epoch: date | None) -> tuple[date | None, date | None]:
    """Month first, and day first. With a workbook's `epoch`, a bare number is a count of days."""
    if epoch and _SERIAL.fullmatch(text):
        day = epoch + timedelta(days=int(float(text)))
        return day, day
    if not (found := _match_date(text)):
        return None, None
    year = int(found["y"]) if len(found["y"]) == 4 else _full_year(int(found["y"]), earliest_year)
    month = int(found["m"]) if found["m"].isdigit() else _MONTHS.get(found["m"].lower(), 0)
    first = _date(year, month, int(found["d"]))
    return first, _date(year, int(found["d"]), month) if found.re is _EITHER_ORDER else first


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _full_year(short: int, earliest_year: int) -> int:
    early, late = 1900 + short, 2000 + short
    if early < earliest_year:
        return late
    if late > date.today().year:
        return early
    raise Refusal(f"the year {short:02} could be {early} or {late}; save the file with four-digit years")


def read_boolean(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


def read_timestamp(text: str, earliest_year: int, epoch: date | None) -> tuple[datetime | None, datetime | None]:
    """Month first, and day first. A time without a zone is taken as UTC."""
    if epoch and _SERIAL.fullmatch(text):
        moment = datetime.combine(epoch, time(), UTC) + timedelta(milliseconds=round(float(text) * 86_400_000))
        return moment, moment
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return (moment := moment.replace(tzinfo=moment.tzinfo or UTC)), moment
    text = _tidy(text)
    found = _CLOCK.search(text)
    clock = _read_clock(found) if found else time(tzinfo=UTC)
    if clock is None:
        return None, None
    first, second = read_date(text[: found.start()] if found else text, earliest_year, None)
    return datetime.combine(first, clock) if first else None, datetime.combine(second, clock) if second else None


def _read_clock(found: re.Match[str]) -> time | None:
    hours, minutes, seconds, fraction, half, zone = found.groups()
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half and int(hours) <= 12 else int(hours)
    try:
        return time.fromisoformat(f"{hour:02}:{minutes or '00'}:{seconds or '00'}.{fraction or 0}{zone or 'Z'}")
    except ValueError:
        return None
