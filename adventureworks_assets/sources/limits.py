"""Past these, input is refused. docs/reading.md lists them."""

from adventureworks_assets.errors import Refusal

MIB, GIB = 1 << 20, 1 << 30

FILE_BYTES = 64 * GIB
UNPACKED_BYTES = 64 * GIB
UNPACKED_RATIO = 200
LINE_BYTES = MIB
COLUMNS = 1_000
WORKBOOK_UNPACKED_BYTES = GIB
WORKBOOK_CELLS = 25_000_000
ROW_GROUP_BYTES = 2 * GIB
ARCHIVE_MEMBERS = 10_000
ARCHIVE_DIRECTORY_BYTES = 16 * MIB
ARCHIVE_DEPTH = 3
PADDING_BYTES = 64 * MIB
MANIFEST_BYTES = 16 * MIB
MANIFEST_ENTRIES = 10_000


def unpacked_limit(packed_bytes: int) -> int:
    return min(max(packed_bytes * UNPACKED_RATIO, 64 * MIB), UNPACKED_BYTES)


def enforce(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Refusal(f"{what} is past the limit of {limit:,}")
