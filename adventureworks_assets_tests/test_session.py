"""The embedded engine's port, and the settings of a Spark Connect session."""

import subprocess
import sys

import pytest

from adventureworks_assets_tests.support.clusters import connect_server
from adventureworks_assets_tests.support.project import without_spark_connect

OPENING = """
import socket, psutil, pysail.spark
from adventureworks_assets.errors import LakehouseError
from adventureworks_assets.lake.session import open_session
from adventureworks_assets.settings import Settings

def listening():
    return [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
"""


def output_of(program, folder, **variables):
    command, environment = [sys.executable, "-c", OPENING + program], without_spark_connect() | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_embedded_engine_works_with_its_port_closed(tmp_path):
    program = """
from concurrent.futures import ThreadPoolExecutor

spark = open_session(Settings.load())
print(listening(), sum(ThreadPoolExecutor(4).map(lambda n: spark.range(n).count(), range(20))))
print(socket.socket().connect_ex(("127.0.0.1", int(spark.client._builder.endpoint.split(":")[1]))) != 0)
"""
    assert output_of(program, tmp_path).split() == ["[]", "190", "True"]


def test_a_connection_that_came_first_is_cut_off_and_stops_the_run(tmp_path):
    program = """
import subprocess, sys

VISIT = '''
import socket, sys
connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=60)
print(flush=True)
while connection.recv(1000):
    pass
'''

class Visited(pysail.spark.SparkConnectServer):
    def start(self):
        global visitor
        super().start()
        command = [sys.executable, "-c", VISIT, str(self.listening_address[1])]
        visitor = subprocess.Popen(command, stdout=subprocess.PIPE)
        visitor.stdout.readline()

pysail.spark.SparkConnectServer = Visited
try:
    open_session(Settings.load())
except LakehouseError as error:
    print(error, visitor.wait(30), listening())
"""
    assert output_of(program, tmp_path).endswith("was cut off. Find out which, and run again. 0 []\n")


@pytest.mark.needs("java", "SPARK4_HOME")
def test_spark_connect_applies_each_setting_or_refuses_it_by_name(tmp_path):
    (tmp_path / "good.toml").write_text("""[spark]
"spark.sql.shuffle.partitions" = "3"
"spark.ui.enabled" = "false"
"fs.s3a.access.key" = "key"
""")
    refused = "spark.executor.memory", "spark.sql.shufle.partitions", "spark.hadoop.fs.s3a.secret.key"
    refused += ("spark.sql.files.maxPartitionBytes",)
    (tmp_path / "bad.toml").write_text("[spark]\n" + "".join(f'"{name}" = "hush"\n' for name in refused))
    program = """
print(open_session(Settings.load(config="good.toml")).conf.get("spark.sql.shuffle.partitions"))
try:
    open_session(Settings.load(config="bad.toml"))
except LakehouseError as error:
    print(error)
"""
    with connect_server(tmp_path) as address:
        partitions, _, *causes = output_of(program, tmp_path, ADVENTUREWORKS_SPARK=address).splitlines()
    assert partitions == "3"
    assert [name in cause and "hush" not in cause for name, cause in zip(refused, causes, strict=True)] == [True] * 4
    assert "rejects its value" in causes[-1]
