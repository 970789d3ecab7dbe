"""An S3 server and Azurite on loopback. Each yields a URL for `make_anew`, and the variables that reach it."""

import base64
import os
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import requests

from adventureworks_assets_tests.support.project import BIN
from adventureworks_assets_tests.support.servers import free_port, running


@contextmanager
def s3():
    port = free_port()
    with running([BIN / "moto_server", "-H", "127.0.0.1", "-p", port], port):
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        yield "s3://sales", variables


@contextmanager
def azure():
    port, key = free_port(), base64.b64encode(b"a key for tests").decode()
    endpoint = f"http://127.0.0.1:{port}/shop"
    with tempfile.TemporaryDirectory() as folder:
        options = "--blobHost", "127.0.0.1", "--blobPort", port, "--skipApiVersionCheck", "--disableTelemetry"
        with running(["env", f"AZURITE_ACCOUNTS=shop:{key}", "azurite-blob", *options], port, cwd=folder):
            variables = {
                "AZURE_STORAGE_ENDPOINT": endpoint,
                "AZURE_ALLOW_HTTP": "true",
                # A library that finds no credentials would otherwise ask the cloud's metadata address.
                "AZURE_MSI_ENDPOINT": endpoint,
                "AZURE_STORAGE_ACCOUNT_NAME": "shop",
                "AZURE_STORAGE_ACCOUNT_KEY": key,
            }
            yield "az://sales", variables


def _blob_service():
    from azure.storage.blob import BlobServiceClient

    key = {"account_name": "shop", "account_key": os.environ["AZURE_STORAGE_ACCOUNT_KEY"]}
    return BlobServiceClient(os.environ["AZURE_STORAGE_ENDPOINT"], key)


def make_anew(bucket):
    if bucket.startswith("s3"):
        requests.post(f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/reset", timeout=30).raise_for_status()
        requests.put(f"{os.environ['AWS_ENDPOINT_URL']}/sales", timeout=30).raise_for_status()
        return
    container = _blob_service().get_container_client("sales")
    if container.exists():
        container.delete_container()
    container.create_container()


def azure_sas(key):
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(hours=1)
    return generate_container_sas("shop", "sales", key, permission="racwdl", expiry=expiry)


def mark_folder(bucket, folder):
    """An empty object, as S3's console makes for a folder, and as the Blob API shows one of ADLS Gen2."""
    if bucket.startswith("s3"):
        requests.put(f"{os.environ['AWS_ENDPOINT_URL']}/sales/{folder}/", timeout=30).raise_for_status()
        return
    _blob_service().get_blob_client("sales", folder).upload_blob(b"", metadata={"hdi_isfolder": "true"})
