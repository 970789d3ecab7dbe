"""Zip archives: their members, and those that are refused."""

import hashlib
import io
import zipfile

import pytest

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.archive import members
from adventureworks_assets.sources.base import save
from adventureworks_assets.sources.opening import is_manifest, open_source
from adventureworks_assets_tests.support.reading import SALES, Desk, as_csv, sale


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def unpack(folder, content, name="february.zip"):
    return dict(members(name, save([content], folder / "fetched", "stamp"), folder))


def test_members_come_with_their_own_hash_and_without_litter(tmp_path):
    litter = {"__MACOSX/raw/._Sales.csv": "x", "raw/.DS_Store": "x", "raw/": ""}
    found = unpack(tmp_path, zipped({"raw\\Sales.csv": "a", "more.zip": zipped({"b.csv": "b"}), **litter}))
    assert {name: (file.path.read_text(), file.sha256, file.stamp) for name, file in found.items()} == {
        "february.zip/raw/Sales.csv": ("a", hashlib.sha256(b"a").hexdigest(), "stamp"),
        "february.zip/more.zip/b.csv": ("b", hashlib.sha256(b"b").hexdigest(), "stamp"),
    }


def test_a_table_folder_is_one_member(tmp_path):
    parts = {f"web/Line={n}/part-0.csv": as_csv(SALES[:6] + SALES[7:], sale(n)[:7]) for n in (1, 2)}
    ((name, file),) = unpack(tmp_path, zipped(parts)).items()
    assert name == "february.zip/web"
    assert Desk(tmp_path).column("line", name, path=file.path) == [1, 2]
    assert members(name, file, tmp_path) == [(name, file)]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", b"a,b"), ("a.pbix", zipped({"Layout": "x"})), ("download", zipped({"[Content_Types].xml": "x"}))],
    ids=["text", "report", "workbook"],
)
def test_other_files_are_their_own_member(tmp_path, name, content):
    assert list(unpack(tmp_path, content, name)) == [name]


def encrypted():
    content = bytearray(zipped({"a.csv": "a"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


REFUSED = {
    "'../a.csv' leaves": lambda: zipped({"../a.csv": "a"}),
    "'/a.csv' leaves": lambda: zipped({"/a.csv": "a"}),
    "unpacked size": lambda: zipped({"a.csv": bytes(65 * limits.MIB)}),
    "size in bytes is past": lambda: zipped({f"{n}.zip": zipped({"a": bytes(33 * limits.MIB)}) for n in (1, 2)}),
    "number of members": lambda: zipped(dict.fromkeys(map(str, range(limits.ARCHIVE_MEMBERS + 1)), ""), 0),
    "depth": lambda: zipped({"2.zip": zipped({"3.zip": zipped({"4.zip": zipped({"a": "a"})})})}),
    "encrypted": encrypted,
    "plain Deflate": lambda: zipped({"a.csv": "a"}, zipfile.ZIP_BZIP2),
    "cut off": lambda: zipped({"a.csv": "a"})[:-30],
    "damaged": lambda: zipped({"a.csv": "1234"}, zipfile.ZIP_STORED).replace(b"1234", b"1235"),
    "twice": lambda: zipped({"a.csv": "a", "./a.csv": "b"}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(tmp_path, cause):
    with pytest.raises(Refusal, match=cause):
        unpack(tmp_path, REFUSED[cause]())


def test_a_zip_is_a_source_of_one_entry(tmp_path):
    (tmp_path / "beside.csv").touch()
    (tmp_path / "Raw Data.ZIP").write_bytes(content := zipped({"a.csv": "a"}))
    location = str(tmp_path / "Raw Data.ZIP")
    source = open_source(location, None, Settings(lake="lake"), False, False)
    (entry,) = source.entries()
    assert (entry.name, is_manifest(location)) == ("Raw Data.ZIP", False)
    assert source.fetch(entry, tmp_path / "copy", None).path.read_bytes() == content


def test_a_name_in_utf8_is_read_without_its_flag(tmp_path):
    content = zipped({"Zo--.csv": "a"}).replace(b"--", "ë".encode())
    assert list(unpack(tmp_path, content)) == ["february.zip/Zoë.csv"]
