"""The same code on Apache Spark: local, a standalone cluster, and Spark Connect."""

from decimal import Decimal

import pytest

from adventureworks_assets_tests.support.clusters import connect_server, standalone_cluster
from adventureworks_assets_tests.support.figures import assert_published, awkward_orders
from adventureworks_assets_tests.support.project import SALES_HEADER, Project, read_rows, sale, write_rows
from adventureworks_assets_tests.support.servers import free_port, kill

pytestmark = pytest.mark.needs("java")
EVERYTHING = "silver", "gold", "quarantine"


MODES = """
[files."changes*"]
mode = "upsert"
delete_when = { Operation = ["D"] }
[files."customers *"]
mode = "snapshot"
[files."returns *"]
mode = "append"
"""


def test_local_spark_and_the_embedded_engine_agree_row_for_row(project):
    project.configure(MODES)
    project.append("Sales_2016", sale("N1"), sale("N1"), sale("N1", quantity=2), sale("N2", quantity='2,"5'))
    project.append("Sales_2016", sale("P1", "6/30/2016"), sale("P2", "7/1/2016"), sale("GONE"), sale("KEPT"))
    project.append("Sales_2017", sale("N3", "6/15/2018", customer=7), sale("N4", "1999-99-99"))
    project.deliver("later 2018-06.csv", sale("n3", "6/15/2018", quantity=4), *awkward_orders())
    changes = [[*SALES_HEADER, "Operation"], [*sale("GONE"), "D"], [*sale("KEPT", quantity=3), "U"]]
    write_rows(project.source / "changes 2018-07.csv", changes)
    header, first, *_ = read_rows(project.file("Products"))
    for month, price in (("2016-07", 111), ("2017-01", 222)):
        lacking_colour = [[*row[:6], *row[7:]] for row in (header, [*first[:-2], 100, price])]
        write_rows(project.source / f"products {month}.csv", lacking_colour)
    header, dropped, moved, *others = read_rows(project.file("Customers"))
    write_rows(project.source / "customers 2017-03.csv", [header, [*moved[:-2], "Pilot", moved[-1]], *others])
    returns = [read_rows(project.file("Returns"))[0], *[["6/15/2018", 1, 200, units] for units in (1, 1, 2)]]
    write_rows(project.source / "returns 2018-06.csv", returns)
    project.run()
    lines = "select order_number, order_quantity, revenue from gold.fact_sales where order_number in {} order by 1"
    price = Decimal(first[-1])
    assert project.query(lines.format(("GONE", "KEPT", "N3", "P1", "P2"))) == [
        ("KEPT", 3, 3 * price),
        ("N3", 4, 888),
        ("P1", 1, price),
        ("P2", 1, 111),
    ]
    colours = project.query("select product_color from gold.dim_product_history where product_key = 200")
    assert colours == [(first[6],)] * 3
    assert project.query("select customer_key from gold.dim_customer where not is_active") == [(int(dropped[0]),)]
    assert project.value(f"select count(*) from gold.dim_customer_history where customer_key = {moved[0]}") == 2
    assert project.value("select return_quantity from gold.fact_returns where return_date = '2018-06-15'") == 4

    apache = Project(project.folder / "apache", {"source": project.source, **project.settings})
    output = apache.process("adventureworks", "run", "--spark", "local[2]")
    assert apache.tables(EVERYTHING) == project.tables(EVERYTHING)
    assert "WARN" not in output

    write_rows(project.source / "customers 2018-06.csv", [header, [7, *moved[1:]], moved, *others])
    write_rows(project.source / "more returns.csv", [returns[0], ["6/16/2018", 1, 200, 1]])
    project.deliver("a day.csv", sale("N5", "6/16/2018", customer=7))
    project.run()
    apache.process("adventureworks", "run", "--spark", "local[2]")
    assert apache.tables(EVERYTHING) == project.tables(EVERYTHING)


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


def test_a_driver_can_buffer_uploads_to_object_storage(project):
    """pyspark comes without Hadoop's S3 connector, so this asks for a buffer as that does."""
    program = """
from adventureworks_assets.lake.session import open_session
from adventureworks_assets.settings import Settings

context = open_session(Settings.load(spark="local[1]", lake="s3://bucket/lake")).sparkContext
hadoop = context._jsc.hadoopConfiguration()
hadoop.set("fs.s3a.buffer.dir", "buffers")
print(context._jvm.org.apache.hadoop.fs.LocalDirAllocator("fs.s3a.buffer.dir").getLocalPathForWrite("part", 1, hadoop))
"""
    assert "buffers/part" in project.process("python", "-c", program)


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
def test_spark_connect_gives_the_published_figures_from_both_editions(project, real_data, tmp_path):
    """The engine parses dates, so one is day first. It never sees line ends or workbooks."""
    with connect_server(tmp_path) as address:
        for n, folder in enumerate(["aw2015", "resaved/renamed-dmy-2020"]):
            each = Project(project.folder / str(n), {"source": real_data / folder, "spark": address})
            each.process("adventureworks", "run")
            assert_published(each)


def test_an_unreachable_cluster_is_named(project):
    assert "Cannot reach Spark" in project.refused("run", "--spark", f"spark://127.0.0.1:{free_port()}")
