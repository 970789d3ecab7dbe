"""Source and lake on S3 and Azure. Runs are processes, because the engine reads its credentials once."""

import hashlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import dagster as dg
import pytest

from adventureworks_assets.errors import Unavailable
from adventureworks_assets.sources.bucket import BucketSource
from adventureworks_assets.storage import cloud, lease, open_store
from adventureworks_assets_tests.support import clouds
from adventureworks_assets_tests.support.daemon import Daemon
from adventureworks_assets_tests.support.figures import assert_published, totals_in
from adventureworks_assets_tests.support.project import sale


@pytest.fixture(scope="module")
def server():
    """Each cloud's is started when a test first asks for it."""
    with ExitStack() as started:
        yield cache(lambda name: started.enter_context(getattr(clouds, name)()))


@pytest.fixture(params=["s3", pytest.param("azure", marks=pytest.mark.needs("azurite-blob"))])
def bucket(request, server, monkeypatch):
    url, variables = server(request.param)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    clouds.make_anew(url)
    return url


def move_to(bucket, project, files):
    project.settings |= {"source": f"{bucket}/in", "lake": f"{bucket}/lake", "local_folder": project.folder / "local"}
    for path in files:
        open_store(bucket).write(f"in/{path.name}", path.read_bytes())


def test_the_real_files_give_the_published_figures(project, real_data, bucket):
    url = bucket.replace("az://sales", "abfss://sales@shop.dfs.core.windows.net")
    move_to(url, project, (real_data / "aw2020").iterdir())
    project.process("adventureworks", "run")
    assert_published(project)


@pytest.mark.needs("azurite-blob")
@pytest.mark.parametrize("bucket", ["azure"], indirect=True)
def test_a_sas_token_serves_in_place_of_the_key_and_is_stored_nowhere(project, bucket, monkeypatch):
    move_to(bucket, project, project.source.iterdir())
    token = clouds.azure_sas(os.environ["AZURE_STORAGE_ACCOUNT_KEY"])
    monkeypatch.delenv("AZURE_STORAGE_ACCOUNT_KEY")
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", token)
    output = project.process("adventureworks", "run")
    assert project.totals() == totals_in(project.source)
    signature, store = token.rpartition("sig=")[2].encode(), open_store(bucket)
    local = [path.read_bytes() for path in (project.folder / "local").rglob("*") if path.is_file()]
    stored = [store.read(file.key) for file in store.files("lake")]
    assert not any(signature in content for content in [output.encode(), *local, *stored])


def test_sensor_rivals_history_and_vacuum(project, bucket):
    move_to(bucket, project, project.source.iterdir())
    rivals = [project.start("adventureworks", "run") for _ in range(2)]
    assert sorted("Nothing new" in rival.communicate()[0] for rival in rivals) == [False, True]
    assert [rival.returncode for rival in rivals] == [0, 0]
    with dg.instance_for_test() as instance:
        daemon = Daemon(project, instance)
        assert "up to date" in daemon.tick()
        project.append("Sales_2016", sale("N1"))
        move_to(bucket, project, [project.file("Sales_2016")])
        assert dg.AssetKey(["silver", "sales"]) in daemon.tick().asset_selection
    assert "no file under" in project.refused("run", "--source", f"{bucket}/inn")
    project.process("adventureworks", "run", "--consume")
    assert open_store(bucket).files("in") == []
    assert len(project.cli("table", "history", "silver.sales").splitlines()) == 4
    assert "1 file removed" in project.cli("table", "vacuum", "silver.sales", "--retain-hours", 0, "--yes")
    assert project.totals()[:2] == totals_in(project.source)[:2]


def test_a_dead_run_s_lease_runs_out_and_a_live_one_s_does_not(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    store, entered = open_store(bucket), threading.Event()
    store.write("lock", b"a run that died")

    def rival():
        with store.lock("lock", lambda: None):
            entered.set()

    with store.lock("lock", lambda: None):
        threading.Thread(target=rival).start()
        assert not entered.wait(3)
    assert entered.wait(30)


def test_a_listing_longer_than_one_page(bucket):
    store = open_store(bucket)
    count = 1_010 if bucket.startswith("s3") else 5_010
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.write(f"many/{n}", b"x"), range(count)))
    assert len(store.files("many")) == count


def test_a_lake_inside_the_source_is_not_listed(bucket):
    store = open_store(bucket)
    for key in ("lake/_meta/ledger.json", "lake/bronze/sales.csv", "lakeside/sales.csv"):
        store.write(key, b"x")
    assert [entry.name for entry in BucketSource(store, may_be_empty=False).entries()] == ["lakeside/sales.csv"]


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(Unavailable, match="no such bucket"), open_store(f"{bucket}-gone").lock("lock", lambda: None):
        pass


def test_folder_markers_are_not_files_but_empty_files_are(bucket):
    for folder in ("in", "in/2016", "in/2016/june", "in/v1.2"):
        clouds.mark_folder(bucket, folder)
    store = open_store(f"{bucket}/in")
    for key, content in {"2016/june/a.csv": b"x", "2016/_SUCCESS": b"", "b.csv": b"", "2016_$folder$": b""}.items():
        store.write(key, content)
    assert sorted(file.key for file in store.files("")) == ["2016/_SUCCESS", "2016/june/a.csv", "b.csv"]
    assert (store.folders(""), store.folders("2016")) == (["2016"], ["june"])
    assert store.stat("2016") is None and store.stat("b.csv") in store.files("")
    store.clear("2016")
    assert [file.key for file in store.files("")] == ["b.csv"]


def test_a_file_is_read_in_chunks_from_one_version_and_sent_in_few_enough_parts(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(cloud, "MOST_PARTS", 2)
    store, content = open_store(bucket), random.Random(1).randbytes(11 << 20)
    (tmp_path / "file").write_bytes(content)
    store.put("file", tmp_path / "file")
    if bucket.startswith("s3"):
        # The ETag of an upload in parts ends in their number.
        assert "-2:" in store.stat("file").stamp
    with store.open("file") as file:
        assert hashlib.file_digest(file, "sha256").digest() == hashlib.sha256(content).digest()
        assert file.read(1) == b""
        file.seek(-4, os.SEEK_END)
        assert (file.read(), file.tell()) == (content[-4:], len(content))
    with store.open("file") as file, pytest.raises(Unavailable):
        store.write("file", content[::-1])
        file.read(1)
    store.write("empty", b"")
    assert store.open("empty").read() == b""
    with pytest.raises(FileNotFoundError):
        store.open("missing")


@pytest.mark.parametrize("bucket", ["s3"], indirect=True)
def test_an_aws_profile_serves_the_store_the_tables_the_engine_and_links(project, bucket, monkeypatch):
    move_to(bucket, project, project.source.iterdir())
    (project.folder / "aws").write_text(
        f"[profile shop]\nregion = us-east-1\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
        "aws_access_key_id = shop\naws_secret_access_key = shop-secret\n"
    )
    for name in ("AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(project.folder / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "shop")
    project.process("adventureworks", "run")
    assert project.totals() == totals_in(project.source)
    project.cli("table", "link", "places", f"{bucket}/lake/silver/territories")
    assert project.cli("sql", "select count(*) n from linked.places", "--format", "csv") == "n\n10\n"
