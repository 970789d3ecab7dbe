"""The same code on Apache Spark: local, a standalone cluster, and Spark Connect."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
import pytest
import requests

from adventureworks_assets_tests.support.figures import assert_published, awkward_orders
from adventureworks_assets_tests.support.project import Project, sale, without_spark_connect
from adventureworks_assets_tests.support.servers import free_port, kill, running, wait_until
from adventureworks_assets_tests.test_real_files import LOADING

pytestmark = pytest.mark.needs("java")
EVERYTHING = "silver", "gold", "quarantine"


def spark_server(home, name, *arguments, port=None):
    environment = without_spark_connect() | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_PUBLIC_DNS": "127.0.0.1",
    }
    environment["PYSPARK_PYTHON"] = sys.executable
    return running([Path(home, "bin/spark-class"), f"org.apache.spark.{name}", *arguments], port, env=environment)


@contextmanager
def standalone_cluster(folder):
    home, port, page = Path(pyspark.__file__).parent, free_port(), free_port()
    master = f"spark://127.0.0.1:{port}"

    def state():
        return requests.get(f"http://127.0.0.1:{page}/json/", timeout=30).json()

    with ExitStack() as stack:
        stack.enter_context(spark_server(home, "deploy.master.Master", "-p", port, "--webui-port", page, port=page))
        options = "-c", 1, "-m", "1g", "--webui-port", 0, "-d", folder / "work"
        workers = [stack.enter_context(spark_server(home, "deploy.worker.Worker", *options, master)) for _ in range(2)]
        wait_until(lambda: len(state()["workers"]) == 2, "two workers")
        yield master, workers, state


def test_local_spark_and_the_embedded_engine_agree_row_for_row(project):
    project.append("Sales_2016", sale("N1"), sale("N1"), sale("N1", quantity=2), sale("N2", quantity='2,"5'))
    project.append("Sales_2017", sale("N3", "6/15/2018", customer=7), sale("N4", "1999-99-99"))
    project.deliver("later.csv", sale("N3", "6/15/2018", quantity=4), *awkward_orders())
    project.run("--accept")
    apache = Project(project.folder / "apache", {"source": project.source})
    output = apache.process("adventureworks", "run", "--accept", "--spark", "local[2]")
    assert apache.tables(EVERYTHING) == project.tables(EVERYTHING)
    assert "WARN" not in output


def test_a_driver_that_started_early_refuses_an_overflow(project):
    program = """
import pyspark.sql.functions as F
from adventureworks_assets.lake.session import open_session, start_early
from adventureworks_assets.settings import Settings

settings = Settings.load(spark="local[1]")
start_early(settings).join()
print(open_session(settings).range(1).select(F.lit(2**40).cast("int")).collect())
"""
    assert "CAST_OVERFLOW" in project.process("python", "-c", program, code=1)


def test_a_standalone_cluster_survives_a_killed_worker(project, real_data):
    project.source = real_data / "aw2015"
    with standalone_cluster(project.folder) as (master, workers, state):
        process = project.start("adventureworks", "run", "--spark", master)
        assert any("built silver/sales" in line for line in process.stdout)
        assert [worker["coresused"] for worker in state()["workers"]] == [1, 1]
        kill(workers[0])
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    assert_published(project)


@pytest.fixture(scope="module")
def connect_server(tmp_path_factory):
    port = free_port()
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("spark"),
    }
    options = [part for name, value in conf.items() for part in ("--conf", f"{name}={value}")]
    service = "--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", "local[2]"
    with spark_server(os.environ["SPARK4_HOME"], "deploy.SparkSubmit", *service, *options, "spark-internal", port=port):
        yield f"sc://127.0.0.1:{port}"


@pytest.mark.needs("SPARK4_HOME")
def test_spark_connect_gives_the_published_figures_from_each_form(project, real_data, connect_server):
    for n, folder in enumerate([LOADING[0], *LOADING[2:]]):
        each = Project(project.folder / str(n), {"source": real_data / folder, "spark": connect_server})
        each.process("adventureworks", "run")
        assert_published(each)


def test_an_unreachable_cluster_is_named(project):
    assert "Cannot reach Spark" in project.refused("run", "--spark", f"spark://127.0.0.1:{free_port()}")
