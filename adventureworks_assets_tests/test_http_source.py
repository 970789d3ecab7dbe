import gzip
import json
import time
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pytest

from adventureworks_assets.digest import file_sha256
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.manifest import parse_manifest
from adventureworks_assets.sources.opening import open_source
from adventureworks_assets_tests.support.figures import assert_published, totals_in
from adventureworks_assets_tests.support.project import sale
from adventureworks_assets_tests.support.servers import free_port, http_server


class Site:
    """Serves a folder's files under any path, after first playing `faults` on each."""

    def __init__(self, folder, faults=(), elsewhere=""):
        self.folder, self.faults, self.elsewhere = folder, faults, elsewhere
        self.asked, self.sent, self.tokens, self.times = Counter(), [], set(), []

    def handler(site):
        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def answer(self, status, body=b"", **headers):
                self.send_response(status)
                for name, value in ({"Content_Length": len(body)} | headers).items():
                    self.send_header(name.replace("_", "-"), str(value))
                self.end_headers()
                self.wfile.write(body)

            def do_GET(self):
                name = unquote(urlsplit(self.path).path).rpartition("/")[2]
                path, attempt = site.folder / name, site.asked[name]
                site.asked[name] += 1
                site.tokens.add(self.headers["Authorization"])
                site.times.append((name, time.monotonic()))
                fault = site.faults[attempt] if attempt < len(site.faults) else None
                if not path.exists():
                    self.answer(404)
                elif fault == "busy":
                    self.answer(503, Retry_After=1)
                elif fault == "cut":
                    self.answer(200, path.read_bytes()[:20], Content_Length=path.stat().st_size)
                elif fault in ("gzip", "cut gzip"):
                    packed = gzip.compress(path.read_bytes())
                    self.answer(200, packed if fault == "gzip" else packed[: len(packed) // 2], Content_Encoding="gzip")
                elif fault == "moved":
                    self.answer(302, Location=f"{site.elsewhere}/moved{self.path}")
                elif fault != "drop" and self.headers["If-None-Match"] == file_sha256(path):
                    self.answer(304)
                elif fault != "drop":
                    site.sent.append(name)
                    self.answer(200, path.read_bytes(), ETag=file_sha256(path))

        return Handler


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda site: stack.enter_context(http_server(site.handler()))


def use_manifest(project, url, more=()):
    entries = [{"rel_url": path.name, "sink_file": path.name} for path in project.source.iterdir()]
    (project.folder / "manifest.json").write_text(json.dumps([*entries, *more]))
    project.settings |= {"source": project.folder / "manifest.json", "base_url": url}


@pytest.mark.parametrize("name", ["Bou-Mery", "DE-romane", "tahir007malik"])
def test_a_data_factory_manifest_loads_from_a_flaky_server(project, real_data, serve, name):
    site = Site(real_data / "aw2015", ["busy", "drop", "cut", "moved"])
    project.settings |= {"source": real_data / f"manifests/{name}.git.json", "base_url": serve(site)}
    project.run()
    assert_published(project)
    first, second, *_ = (moment for file, moment in site.times if "Returns" in file)
    assert second - first >= 1, "Retry-After was not honoured"
    site.sent.clear()
    assert "Nothing new" in project.run()
    assert site.sent == []


def test_a_list_of_urls_loads_and_only_a_changed_file_is_fetched_again(project, serve):
    site = Site(project.source)
    url = serve(site)
    (project.source / "list.txt").write_text("\n".join(f"{url}/{path.name}" for path in project.source.glob("*.csv")))
    project.settings["source"] = f"{url}/list.txt"
    project.run()
    project.append("Sales_2016", sale("N1"))
    site.sent.clear()
    project.run()
    assert site.sent == ["list.txt", "AdventureWorks_Sales_2016.csv"]
    assert project.totals() == totals_in(project.source)
    assert "Only a run asks" in project.cli("status")
    # The same path with another query may be another file, of which the old validator says nothing.
    listing = project.source / "list.txt"
    listing.write_text(listing.read_text().replace("Returns.csv", "Returns.csv?version=2"))
    project.run()
    assert site.sent[-1] == "AdventureWorks_Returns.csv"


@pytest.mark.parametrize(
    ("body", "cause"),
    [("<!DOCTYPE html><p>Sign in", "an HTML page"), ("version https://git-lfs.github.com/spec/v1", "Git LFS")],
)
def test_what_is_not_the_file_never_becomes_a_delivery(project, serve, body, cause):
    project.file("Returns").write_text(body)
    use_manifest(project, serve(Site(project.source)))
    assert cause in project.refused()
    assert not (project.lake / "bronze").exists()


def test_the_token_goes_to_its_own_host_only_and_is_stored_nowhere(project, serve):
    other = Site(project.source)
    other_url = serve(other)
    own = Site(project.source, ["moved"], other_url)
    use_manifest(project, serve(own), [{"url": f"{other_url}/again/{project.file('Returns').name}?sig=hush-hush"}])
    project.settings["token"] = "hush-hush"
    project.run()
    assert (own.tokens, other.tokens) == ({"Bearer hush-hush"}, {None})
    assert not [path for path in project.lake.rglob("*") if path.is_file() and b"hush-hush" in path.read_bytes()]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"url": "a.csv", "sink_folder": "../..", "sink_file": "a.csv"}], "without '..'"),
        ([{"url": "file:///a.csv"}], "not an http or https URL"),
        ([{"url": f"{n}.csv"} for n in range(10_001)], "past the limit"),
    ],
)
def test_a_bad_manifest_is_refused(project, entries, cause):
    use_manifest(project, f"http://127.0.0.1:{free_port()}", entries)
    assert cause in project.refused()


def test_a_zip_url_is_one_entry_and_a_compressed_answer_must_be_whole(tmp_path, serve):
    (tmp_path / "Raw Data.zip").write_text(content := "".join(f"{n * n}\n" for n in range(50_000)))
    site = Site(tmp_path, ["cut gzip", "gzip"])
    source = open_source(f"{serve(site)}/Raw%20Data.zip?sig=hush", None, Settings(lake="lake"), False, False)
    (entry,) = source.entries()
    assert entry.name == "Raw Data.zip" and "hush" not in entry.origin
    assert source.fetch(entry, tmp_path / "copy", None).path.read_text() == content
    assert site.asked == {"Raw Data.zip": 2}


def test_relative_urls_keep_the_query_of_the_base_and_absolute_ones_do_not():
    listed = json.dumps(["a.csv", "/2016/b.csv?v=2&sp=w", "http://127.0.0.1:2/c.csv"]).encode()
    assert list(parse_manifest(listed, "http://127.0.0.1:1/raw?sp=r&sig=a%2Fb").values()) == [
        "http://127.0.0.1:1/raw/a.csv?sp=r&sig=a%2Fb",
        "http://127.0.0.1:1/raw/2016/b.csv?v=2&sp=w&sig=a%2Fb",
        "http://127.0.0.1:2/c.csv",
    ]
