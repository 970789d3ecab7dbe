"""Addresses, credentials and transfers, against small servers on loopback."""

import os
import re
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from deltalake import DeltaTable

from adventureworks_assets.errors import Refusal
from adventureworks_assets.storage import LocalStore, access, open_store
from adventureworks_assets_tests.support.servers import http_server

MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


class Service(BaseHTTPRequestHandler):
    def answer(self, body=b"", status=200, length=None, **headers):
        self.send_response(status)
        for name, value in {
            "Content-Length": length or len(body),
            "ETag": "1",
            "Last-Modified": MODIFIED,
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Points both clouds at a handler, with credentials, so that no library looks for any elsewhere."""

    @contextmanager
    def serving(handler=Service):
        with http_server(handler) as url:
            variables = {
                **dict.fromkeys(["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "AZURE_MSI_ENDPOINT"], url),
                **dict.fromkeys(["AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "AWS_EC2_METADATA_DISABLED"], "true"),
                **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], os.devnull),
                **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AZURE_STORAGE_TOKEN"], "test"),
                "AZURE_STORAGE_ACCOUNT_NAME": "shop",
            }
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            yield url

    return serving


def test_a_folder_lists_its_files_in_order_and_follows_no_linked_folder(tmp_path):
    store = LocalStore(tmp_path)
    for key in ("a/z", "a/b/c", "a/.d", "ab"):
        store.write(key, b"x")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "a/broken").symlink_to("nowhere")
    assert store.files("a") == store.files("a/") == [store.stat(key) for key in ("a/.d", "a/b/c", "a/z")]
    assert [file.key for file in store.files("")] == ["a/.d", "a/b/c", "a/z", "ab"]
    assert store.files("ab") == store.files("none") == []
    assert (store.options, store.engine_url("a", embedded=False)) == ({}, f"file://{tmp_path}/a")


ADLS, ONELAKE = "abfss://c@shop.dfs.core.windows.net/x", "abfss://ws@onelake.dfs.fabric.microsoft.com/S.Lakehouse/Files"


@pytest.mark.parametrize(
    ("given", "embedded", "hadoop"),
    [
        ("s3://b/x/", "s3://b/x", "s3a://b/x"),
        ("az://c/x", "az://c/x", ADLS),
        ("abfs://c/x", "abfs://c/x", ADLS),
        ("wasbs://c@shop.blob.core.windows.net/x", ADLS, ADLS),
        ("https://shop.dfs.core.windows.net/c/x", ADLS, ADLS),
        (ONELAKE, ONELAKE, ONELAKE),
        ("https://onelake.blob.fabric.microsoft.com/ws/S.Lakehouse/Files", ONELAKE, ONELAKE),
    ],
)
def test_each_engine_gets_an_address_that_it_knows(serve, given, embedded, hadoop):
    with serve():
        store = open_store(given)
    assert (store.engine_url("k", True), store.engine_url("k", False)) == (f"{embedded}/k", f"{hadoop}/k")


@pytest.mark.parametrize(
    ("given", "unset", "message"),
    [
        ("az://c/x", ["AZURE_STORAGE_ACCOUNT_NAME"], "Set AZURE_STORAGE_ACCOUNT_NAME"),
        ("az://c/x?sig=secret", [], "not in the URL"),
        ("abfss://c@shop/x", [], "is not an address such as"),
        (ONELAKE.replace("ws@", "My sales@"), [], "use the workspace's and the item's IDs"),
        ("s3://b/x", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "no credentials"),
        ("s3://b/x", ["AWS_SECRET_ACCESS_KEY"], "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_what_cannot_be_reached_is_refused_at_once(serve, monkeypatch, given, unset, message):
    with serve(), pytest.raises(Refusal, match=message):
        for name in unset:
            monkeypatch.delenv(name)
        open_store(given)


def identities_used(serve, location, prepare):
    """The Authorization header of the store's first request, and of deltalake's."""
    seen = []

    class Recording(Service):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.answer(status=404)

        do_HEAD = do_GET

    with serve(Recording) as url:
        prepare(url)
        store = open_store(location)
        assert store.read("k") is None
        with suppress(Exception):
            DeltaTable(store.url("t"), storage_options=store.options)
    return seen[0], seen[1]


def test_of_two_azure_credentials_all_use_the_same(serve, monkeypatch):
    used = identities_used(serve, "az://c", lambda _: monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=x"))
    assert used == ("Bearer test", "Bearer test")


def test_an_aws_profile_gives_all_its_key_and_region(serve, monkeypatch, tmp_path):
    def use_profile(_):
        (tmp_path / "aws").write_text("[default]\nregion=eu-north-1\naws_access_key_id=shop\naws_secret_access_key=x\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    for header in identities_used(serve, "s3://b", use_profile):
        assert re.search(r"Credential=shop/\d+/eu-north-1/", header)


def test_the_engine_is_told_a_profile_s_endpoint_and_no_secret(serve, monkeypatch, tmp_path):
    with serve() as url:
        (tmp_path / "aws").write_text(f"[default]\nendpoint_url = {url}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        variables = open_store("s3://b").engine_variables
    assert variables == {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "AWS_TIMEOUT": "10m"}


@pytest.mark.parametrize("location", ["s3://b", "az://c"])
def test_a_download_outlasts_the_timeout_while_bytes_come_and_is_tried_again_when_none_do(
    serve, monkeypatch, tmp_path, location
):
    requests = []

    class Slow(Service):
        def do_GET(self):
            requests.append(self.path)
            if len(requests) == 1:
                # Silent until the client hangs up.
                self.rfile.read()
                return
            self.answer(length=5)
            for _ in range(5):
                time.sleep(0.05)
                self.wfile.write(b"x")

    monkeypatch.setattr(access, "SILENCE_SECONDS", 1.5)
    for name in ("AWS_TIMEOUT", "AZURE_TIMEOUT"):
        monkeypatch.setenv(name, "100ms")
    with serve(Slow):
        assert open_store(location).fetch("k", tmp_path / "k").read_bytes() == b"xxxxx"


def hierarchical(paths):
    """The Blob API of ADLS Gen2: a folder, here of size None, is listed, outlasts its files and goes only if empty."""

    class Hierarchical(Service):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            prefix, entries = query.get("prefix", [""])[0], ""
            for path, size in sorted(paths.items()):
                if not path.startswith(prefix) or ("delimiter" in query and "/" in path.removeprefix(prefix)):
                    continue
                if size is None and "delimiter" in query:
                    entries += f"<BlobPrefix><Name>{path}/</Name></BlobPrefix>"
                    continue
                entries += (
                    f"<Blob><Name>{path}</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified><Etag>1</Etag>"
                    f"<Content-Length>{size or 0}</Content-Length><Content-Type>x</Content-Type>"
                    f"<ResourceType>{'directory' if size is None else 'file'}</ResourceType></Properties></Blob>"
                )
            self.answer(f"<EnumerationResults><Blobs>{entries}</Blobs></EnumerationResults>".encode())

        def do_POST(self):
            batch, parts = self.rfile.read(int(self.headers["Content-Length"])).decode(), ""
            for n, path in enumerate(map(unquote, re.findall(r"DELETE /\w+/(\S+)", batch))):
                status = "409 Conflict" if any(other.startswith(f"{path}/") for other in paths) else "202 Accepted"
                if status.startswith("202"):
                    del paths[path]
                parts += (
                    f"--b\r\nContent-Type: application/http\r\nContent-ID: {n}\r\n\r\nHTTP/1.1 {status}\r\nA: b\r\n\r\n"
                )
            self.answer(f"{parts}--b--\r\n".encode(), 202, **{"Content-Type": "multipart/mixed; boundary=b"})

    return Hierarchical


def test_folders_of_adls_gen2_count_only_with_files_and_are_cleared(serve):
    paths = dict.fromkeys(["x", "x/w", "x/w/empty", "x/w/a", "x/w/a/b"]) | {"x/w/a/b/file": 1, "x/other": 1}
    with serve(hierarchical(paths)):
        store = open_store(ADLS)
        assert ([file.key for file in store.files("w")], store.folders("w")) == (["w/a/b/file"], ["a"])
        store.clear("w")
    assert sorted(paths) == ["x", "x/other", "x/w"]


def test_onelake_is_read_but_refused_where_files_must_be_deleted(serve):
    with serve(hierarchical({"S.Lakehouse/Files/2016": None, "S.Lakehouse/Files/2016/sales.csv": 1})):
        store = open_store(ONELAKE)
        assert [file.key for file in store.files("")] == ["2016/sales.csv"]
        with pytest.raises(Refusal, match="can be a source"):
            store.delete(["2016/sales.csv"])
        with pytest.raises(Refusal, match="can be a source"), store.lock("lock", lambda: None):
            pass
