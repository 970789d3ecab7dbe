"""The files in a zip archive, each as if it had been fetched by itself."""

import os
import re
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from threading import get_ident
from typing import IO
from unicodedata import normalize
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.base import Fetched, is_zip, save
from adventureworks_assets.sources.table_folder import INDEX, TableFolder, split_tables

Members = list[tuple[str, Fetched]]

_DAMAGE = (BadZipFile, EOFError, zlib.error, NotImplementedError, UnicodeError, struct.error)
_DOCUMENT_SIGNS = {"[Content_Types].xml", "mimetype"}
_LAST_RECORD = b"PK\x05\x06"


def is_archive(name: str, path: Path) -> bool:
    """Workbooks, reports and programs are zip files too, under suffixes of their own."""
    if PurePosixPath(name).suffix and not is_zip(name):
        return False
    with path.open("rb") as file:
        start = file.read(len(INDEX))
    return start != INDEX.encode() if is_zip(name) else start.startswith((b"PK\x03\x04", _LAST_RECORD))


def members(name: str, fetched: Fetched, scratch: Path) -> Members:
    """Anything but an archive is its own only member."""
    return _Unpacking(fetched, scratch).members(name, fetched, depth=1)


def enforce_directory_size(path: Path) -> None:
    """From the closing record, because `zipfile` reads the whole directory before it can be asked."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 70_000, 0))
        _, found, record = file.read().rpartition(_LAST_RECORD)
    if found and len(record) >= 12:
        count, size = struct.unpack_from("<HI", record, 6)
        limits.enforce(count, limits.ARCHIVE_MEMBERS, "its number of members")
        limits.enforce(size, limits.ARCHIVE_DIRECTORY_BYTES, "the size in bytes of its list of members")


def _path_of(member: ZipInfo) -> str:
    name = member.filename
    # macOS writes UTF-8 without saying so.
    with suppress(UnicodeError):
        name = name.encode("cp437").decode()
    return normalize("NFC", name).replace("\\", "/")


class _Unpacking:
    """The limits hold for an archive together with those inside it."""

    def __init__(self, outermost: Fetched, scratch: Path) -> None:
        self._stamp, self._scratch = outermost.stamp, scratch
        self._byte_limit = limits.unpacked_limit(outermost.size)
        self._bytes = self._count = 0

    def members(self, name: str, fetched: Fetched, depth: int) -> Members:
        if not is_archive(name, fetched.path):
            return [(name, fetched)]
        try:
            enforce_directory_size(fetched.path)
            with ZipFile(fetched.path) as archive:
                if not _DOCUMENT_SIGNS.isdisjoint(archive.namelist()):
                    return [(name, fetched)]
                limits.enforce(depth, limits.ARCHIVE_DEPTH, "its depth of archives in archives")
                unpacked = self._unpack(archive, PurePosixPath(name).stem)
        except (*_DAMAGE, ValueError) as error:
            raise Refusal(f"it is damaged or cut off ({error})") from None
        return [each for inner, file in unpacked for each in self.members(f"{name}/{inner}", file, depth + 1)]

    def _unpack(self, archive: ZipFile, stem: str) -> Members:
        listed = self._listed(archive)
        single, tables = split_tables({path: member.file_size for path, member in listed.items()})
        folder = self._scratch / uuid4().hex
        folder.mkdir(parents=True)

        handles: dict[int, ZipFile] = {}

        def open_member(path: str) -> IO[bytes]:
            # A ZipFile is not promised to be safe for several threads.
            if get_ident() not in handles:
                handles[get_ident()] = stack.enter_context(ZipFile(str(archive.filename)))
            return handles[get_ident()].open(listed[path])

        def unpack(number: int, item: str | TableFolder) -> tuple[str, Fetched]:
            # Files are numbered, so that no name from the archive becomes a path on this machine.
            target = folder / str(number)
            if isinstance(item, TableFolder):
                return item.name(stem), save(item.packed(open_member), target, self._stamp)
            with open_member(item) as file:
                return item, save(iter(lambda: file.read(limits.MIB), b""), target, self._stamp)

        items: list[str | TableFolder] = [*single, *tables]
        with ExitStack() as stack, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return sorted(pool.map(unpack, range(len(items)), items), key=lambda member: member[0])

    def _listed(self, archive: ZipFile) -> dict[str, ZipInfo]:
        """`zipfile` gives no more of a member than its declared size, so the sizes can be judged beforehand."""
        self._count += len(archive.infolist())
        self._bytes += sum(member.file_size for member in archive.infolist())
        limits.enforce(self._count, limits.ARCHIVE_MEMBERS, "its number of members")
        limits.enforce(self._bytes, self._byte_limit, "its unpacked size in bytes")
        listed: dict[str, ZipInfo] = {}
        for member in archive.infolist():
            path = _path_of(member)
            if path.endswith("/"):
                continue
            if re.match(r"/|[A-Za-z]:/", path) or ".." in path.split("/"):
                raise Refusal(f"the path of its member {path!r} leaves the archive; pack it again")
            if member.header_offset < 0:
                raise BadZipFile("its start is missing")
            if member.flag_bits & 1:
                raise Refusal("it is encrypted; unpack it, or pack it without a password")
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise Refusal(f"its member {path!r} is not packed with plain Deflate; unpack it, or pack it again")
            if listed.setdefault(str(PurePosixPath(path)), member) is not member:
                raise Refusal(f"it holds {path!r} twice; pack it again")
        return listed
