"""Short, stable digests, by which the lake tells whether anything changed."""

import hashlib
import json
from functools import cache
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@cache
def code_digest(*paths: Path) -> str:
    """A digest of source files; a folder stands for the Python files in it."""
    files = [file for path in paths for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])]
    return digest(*(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
