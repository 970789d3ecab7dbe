"""Short, stable digests, by which the lake tells whether anything changed."""

import hashlib
import json
from functools import cache
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def files_digest(*files: Path) -> str:
    return digest(*(hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None for file in files))


def folder_digest(folder: Path) -> str:
    """Of the names and contents of the code in it, at any depth."""
    files = sorted(path for path in folder.rglob("*.*") if path.suffix in (".py", ".sql", ".js", ".css", ".html"))
    return digest([path.relative_to(folder) for path in files], files_digest(*files))


@cache
def code_digest(*folders: Path) -> str:
    """Of the package's own code, which stays the same while it runs."""
    return digest(*map(folder_digest, folders))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
