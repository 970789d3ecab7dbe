"""Lists and counts in messages."""


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def at_most(limit: int, items: list[str]) -> list[str]:
    return items[:limit] + [f"and {len(items) - limit:,} more"] * (len(items) > limit)


def bullets(heading: str, items: list[str]) -> str:
    return "\n".join([heading, *(f"  - {item}" for item in items)])
