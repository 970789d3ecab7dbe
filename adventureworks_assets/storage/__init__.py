"""One small file API over a local folder or an object store."""

from pathlib import Path

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import is_url
from adventureworks_assets.storage.base import Store, Stored
from adventureworks_assets.storage.local import LocalStore

__all__ = ["LocalStore", "Store", "Stored", "open_store"]


def open_store(location: str) -> Store:
    if not is_url(location):
        return LocalStore(Path(location))
    scheme = location.partition("://")[0]
    if scheme not in ("s3", "az", "abfs", "abfss"):
        raise Refusal(f"{scheme}:// is not supported here: use a folder, s3://, az:// or abfss://.")
    try:
        from adventureworks_assets.storage.cloud import CloudStore
    except ModuleNotFoundError:
        extra = "s3" if scheme == "s3" else "azure"
        raise Refusal(f"{scheme}:// needs an extra. In the project, run: pip install '.[{extra}]'") from None
    return CloudStore(location)
