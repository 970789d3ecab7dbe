"""Columns of whole numbers as compressed text, which model.js opens again."""

import zlib
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np


def packed_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Doubles with all their first bytes together, then all the second, which compresses better."""
    numbers = np.concatenate(list(columns.values())).astype("<f8")
    planes = numbers.view(np.uint8).reshape(-1, 8).T.tobytes()
    return {"names": list(columns), "bytes": b64encode(zlib.compress(planes, level=1)).decode()}
