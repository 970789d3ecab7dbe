"""Apache Spark servers on loopback."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
import requests

from adventureworks_assets_tests.support.project import without_spark_connect
from adventureworks_assets_tests.support.servers import free_port, running, wait_until

# On so few rows, the optimising compiler would take a core and never earn it back. Executors inherit this.
_SHORT_LIVED_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


def spark_server(home, name, *arguments, port=None):
    environment = without_spark_connect() | {
        "JAVA_TOOL_OPTIONS": _SHORT_LIVED_JVM,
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


@contextmanager
def connect_server(folder):
    port = free_port()
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.warehouse.dir": folder / "spark",
    }
    options = [part for name, value in conf.items() for part in ("--conf", f"{name}={value}")]
    service = "--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", "local[2]"
    with spark_server(os.environ["SPARK4_HOME"], "deploy.SparkSubmit", *service, *options, "spark-internal", port=port):
        yield f"sc://127.0.0.1:{port}"
