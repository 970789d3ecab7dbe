"""The same code on Apache Spark: local, a standalone cluster, and Spark Connect."""

import pytest

from adventureworks_assets_tests.support.clusters import connect_server, standalone_cluster
from adventureworks_assets_tests.support.figures import assert_published, awkward_orders
from adventureworks_assets_tests.support.project import Project, sale
from adventureworks_assets_tests.support.servers import free_port, kill
from adventureworks_assets_tests.test_real_files import LOADING

pytestmark = pytest.mark.needs("java")
EVERYTHING = "silver", "gold", "quarantine"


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


@pytest.mark.needs("SPARK4_HOME")
def test_spark_connect_gives_the_published_figures_from_each_form(project, real_data, tmp_path):
    with connect_server(tmp_path) as address:
        for n, folder in enumerate([LOADING[0], *LOADING[2:]]):
            each = Project(project.folder / str(n), {"source": real_data / folder, "spark": address})
            each.process("adventureworks", "run")
            assert_published(each)


def test_an_unreachable_cluster_is_named(project):
    assert "Cannot reach Spark" in project.refused("run", "--spark", f"spark://127.0.0.1:{free_port()}")
