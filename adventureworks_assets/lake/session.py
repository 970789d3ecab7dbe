"""The Spark session: on embedded Sail by default, or on Apache Spark."""

import atexit
import os
import shutil
import socket
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyspark.sql import SparkSession

from adventureworks_assets.errors import Refusal, Unavailable, redact
from adventureworks_assets.settings import Settings, variable

_SAME_RESULTS = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
_APACHE_SQL = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
    # One open file per year, in place of sorting all rows by year.
    "spark.sql.maxConcurrentOutputFileWriters": "64",
    "spark.sql.optimizer.plannedWrite.enabled": "false",
}
_ONE_MACHINE = {
    "spark.driver.memory": "4g",
    "spark.sql.shuffle.partitions": str(os.cpu_count() or 2),
    "spark.sql.adaptive.enabled": "false",
    "spark.shuffle.compress": "false",
    "spark.sql.codegen.useIdInClassName": "false",
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.broadcast.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.join.preferSortMergeJoin": "false",
    # Hadoop's usual one writes a checksum file beside each, and starts a `chmod` process for both.
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "spark.hadoop.parquet.dictionary.page.size": "131072",
}
# The optimising compiler is kept for loops over rows; spent on query planning, it would take a fifth of the time.
_SHORT_LIVED_JVM = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages -XX:InitialRAMPercentage=25 "
    "-XX:+UseParallelGC -XX:-DontCompileHugeMethods -XX:Tier4InvocationThreshold=100000 "
    "-XX:Tier4MinInvocationThreshold=20000 -XX:Tier4CompileThreshold=200000 -XX:Tier4BackEdgeThreshold=200000"
)
_OPENING = threading.Lock()
_PROXY_EXEMPT = "no_grpc_proxy"
_QUIET_LOG = Path(__file__).with_name("log4j2.properties").as_uri()
_SAIL = {
    "RUST_LOG": "off",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": "604800",
    "SAIL_EXECUTION__BATCH_SIZE": "32768",
    "SAIL_PARQUET__WRITE_BATCH_SIZE": "8192",
    "SAIL_PARQUET__DATA_PAGE_ROW_COUNT_LIMIT": "200000",
    # Huge pages cost gigabytes when a table has many small files, and gain nothing on large ones.
    "MIMALLOC_ALLOW_THP": "0",
    # In milliseconds. The next query takes the same memory again, and the system would have to clear it first.
    "MIMALLOC_PURGE_DELAY": "5000",
    "SAIL_PARQUET__COMPRESSION": "snappy",
    # Gives up early on a dictionary for columns such as order numbers.
    "SAIL_PARQUET__DICTIONARY_PAGE_SIZE_LIMIT": "16384",
    "SAIL_PARQUET__STATISTICS_ENABLED": "chunk",
}
_SAIL_PLANS = {
    # Grouping twice only pays where it shrinks the rows a lot, and an order has few lines.
    "execution.skip_partial_aggregation_probe_ratio_threshold": 0.25,
    # Up to this size, one shared hash table costs less than shuffling the join's large side.
    "optimizer.hash_join_single_partition_threshold": 64 << 20,
    "optimizer.hash_join_single_partition_threshold_rows": 4_000_000,
}


def open_session(settings: Settings) -> SparkSession:
    with _OPENING:
        return _session(settings.spark, tuple(settings.configuration.spark.items()))


def start_early(settings: Settings) -> threading.Thread | None:
    """Apache Spark's driver takes seconds to start, and can do so while files are read."""

    def start() -> None:
        # The first step that needs the session meets the same error, and reports it.
        with suppress(Exception):
            open_session(settings).range(1).count()

    if settings.spark == "embedded" or settings.spark.startswith("sc://"):
        return None
    starting = threading.Thread(target=start, daemon=True)
    starting.start()
    return starting


@cache
def _session(engine: str, own: tuple[tuple[str, str], ...]) -> SparkSession:
    if engine == "embedded":
        session = _connect(_start_sail(), _SAME_RESULTS)
        for name, value in _SAIL_PLANS.items():
            session.sql(f"set datafusion.{name} = {value}").collect()
        return session
    if engine.startswith("sc://"):
        return _connect(engine, _SAME_RESULTS | _APACHE_SQL | dict(own))
    return _start_driver(engine, dict(own))


def _start_sail() -> str:
    for name, value in _SAIL.items():
        os.environ.setdefault(name, value)
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    atexit.register(server.stop)
    address: Any = server.listening_address
    # A proxy that is set for downloads must not carry this loopback connection.
    exempt = os.environ.get(_PROXY_EXEMPT) or os.environ.get("no_proxy") or "localhost"
    os.environ[_PROXY_EXEMPT] = f"{exempt},{address[0]}"
    return f"sc://{address[0]}:{address[1]}"


def _require_listener(url: str, default_port: int) -> None:
    """Spark's own clients retry a dead address for minutes."""
    address = urlsplit(url.partition(",")[0])
    try:
        socket.create_connection((address.hostname, address.port or default_port), timeout=10).close()
    except OSError as error:
        raise Unavailable(f"Cannot reach Spark at {address.scheme}://{redact(address.netloc)}: {error}") from None


def _connect(url: str, conf: dict[str, str]) -> SparkSession:
    _require_listener(url, 15002)
    session = SparkSession.builder.remote(url).getOrCreate()
    for name, value in conf.items():
        session.conf.set(name, value)
    return session


def _start_driver(master: str, own: dict[str, str]) -> SparkSession:
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise Refusal(f"Apache Spark needs Java 17. Install it, or leave {variable('spark')} at embedded.")
    # The JVM looks up ANSI mode by thread. This is its default, for threads that did not open the session.
    os.environ["SPARK_ANSI_SQL_MODE"] = "true"
    conf = {
        "spark.app.name": "adventureworks",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={_QUIET_LOG} {_SHORT_LIVED_JVM}",
    }
    if master.startswith("local"):
        conf |= _ONE_MACHINE
    if master.startswith("spark://") and "," not in master:
        _require_listener(master, 7077)
    if master.startswith(("local", "spark://127.", "spark://localhost")):
        conf |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    elif os.environ.get("SPARK_LOCAL_IP") == "127.0.0.1":
        # Importing pandera sets this, and workers elsewhere could not reach such a driver.
        del os.environ["SPARK_LOCAL_IP"]
    builder = SparkSession.builder.master(master)
    for name, value in (_SAME_RESULTS | _APACHE_SQL | conf | own).items():
        builder = builder.config(name, value)
    return builder.getOrCreate()
