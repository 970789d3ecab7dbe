"""One small file API over a local folder or an object store."""

from pathlib import Path

from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import is_url
from adventureworks_assets.storage.access import AzureAccess, S3Access, is_azure
from adventureworks_assets.storage.base import Store, Stored
from adventureworks_assets.storage.local import LocalStore

__all__ = ["LocalStore", "Store", "Stored", "open_store"]


def open_store(location: str) -> Store:
    if not is_url(location):
        return LocalStore(Path(location))
    scheme = location.partition("://")[0]
    if "?" in location:
        raise Refusal("Give a SAS token in AZURE_STORAGE_SAS_TOKEN, not in the URL.")
    if scheme != "s3" and not is_azure(location):
        raise Refusal(f"{scheme}:// is not supported here: use a folder, s3://, az:// or abfss://.")
    extra, access = ("s3", S3Access) if scheme == "s3" else ("azure", AzureAccess)
    try:
        from adventureworks_assets.storage.cloud import CloudStore

        return CloudStore(access(location.rstrip("/")))
    except ModuleNotFoundError:
        raise Refusal(f"{scheme}:// needs an extra. In the project, run: pip install '.[{extra}]'") from None
