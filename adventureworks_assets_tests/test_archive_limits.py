"""Archives past a limit are refused by a process with little memory, CPU time and disk."""

import os
import subprocess
import sys
import zipfile

import pytest

from adventureworks_assets.sources import limits
from adventureworks_assets_tests.test_archives import zipped

# The caps come on top of what the imports took.
CAPPED = """
import resource, sys, time
from pathlib import Path
import psutil
from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.archive import members
from adventureworks_assets.sources.base import Fetched

caps = {
    resource.RLIMIT_AS: psutil.Process().memory_info().vms + (256 << 20),
    resource.RLIMIT_CPU: int(time.process_time()) + 5,
    resource.RLIMIT_FSIZE: 8 << 20,
}
for kind, cap in caps.items():
    resource.setrlimit(kind, (cap, cap))
for path in map(Path, sys.argv[1:]):
    try:
        print(members(path.name, Fetched(path, "", path.stat().st_size, ""), path.parent))
    except Refusal as refusal:
        print(refusal)
"""


def bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        archive.open("a.csv", "w") as file,
    ):
        for _ in range(300):
            file.write(bytes(limits.MIB))
    return path.read_bytes()


def understated(content):
    """Its directory claims 100 bytes."""
    size = content.rindex(b"PK\x01\x02") + 24
    return content[:size] + (100).to_bytes(4, "little") + content[size + 4 :]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_refusals_need_little_memory_time_or_disk(tmp_path):
    large, deep = bomb(tmp_path / "bomb"), zipped({"a.csv": "a"})
    for _ in range(50):
        deep = zipped({"inner.zip": deep})
    many = zipped(dict.fromkeys(map(str, range(limits.ARCHIVE_MEMBERS // 2)), ""), zipfile.ZIP_STORED)
    cases = [
        ("unpacked size", large),
        ("unpacked size", zipped({"inner.zip": large})),
        ("damaged", understated(large)),
        ("number of members", zipped(dict.fromkeys(map(str, range(limits.ARCHIVE_MEMBERS + 1)), ""), 0)),
        ("number of members", zipped({f"{n}.zip": many for n in range(2)})),
        ("depth", deep),
        ("leaves the archive", zipped({"a/../../b.csv": "a"})),
        ("leaves the archive", zipped({"C:\\b.csv": "a"})),
    ]
    paths = [tmp_path / f"{n}.zip" for n in range(len(cases))]
    for path, (_, content) in zip(paths, cases, strict=True):
        path.write_bytes(content)
    # glibc would reserve 64 MB of addresses for each thread.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    for (cause, _), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert cause in line
