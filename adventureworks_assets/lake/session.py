"""The Spark session: on embedded Sail by default, or on Apache Spark."""

import logging
import math
import os
import shutil
import socket
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from adventureworks_assets.errors import Refusal, Unavailable, redact
from adventureworks_assets.lake.embedded import start_embedded
from adventureworks_assets.phrases import bullets
from adventureworks_assets.settings import Settings, is_url, variable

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
    "spark.broadcast.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.sql.join.preferSortMergeJoin": "false",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
    "spark.hadoop.parquet.dictionary.page.size": "131072",
}
# Hadoop's usual local file system writes a checksum file beside each, and starts a `chmod` process for both.
# Uploads to object storage need the usual one for their buffers.
_IN_A_FOLDER = {"spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem"}
_JVM = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages -XX:InitialRAMPercentage=25 -XX:+UseParallelGC"
# The optimising compiler is kept for loops over rows; spent on query planning, it would take a fifth of the time.
_PLANNING_ONLY = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
_WITH_ROWS = (
    "-XX:-DontCompileHugeMethods -XX:Tier4InvocationThreshold=100000 "
    "-XX:Tier4MinInvocationThreshold=20000 -XX:Tier4CompileThreshold=200000 -XX:Tier4BackEdgeThreshold=200000"
)
_FEW_BYTES = 32 << 20
"""Of delivered files. Their rows are done before that compiler has earned its time back."""
_NAMED_BY_EACH_EXPRESSION = "functions", "PythonUtils"
_OPENING = threading.Lock()
_sessions: dict[object, SparkSession] = {}
_started: set[str] = set()
_QUIET_LOG = Path(__file__).with_name("log4j2.properties").as_uri()
# Spark does not list these, but hands them to Hadoop or to a catalog with each query.
_READ_PER_QUERY = ("fs.", "parquet.", "spark.sql.catalog.")


def open_session(settings: Settings, data_bytes: float = math.inf) -> SparkSession:
    """One for each process. The first call's `data_bytes` tune a JVM that has to be started."""
    if "SPARK_CONNECT_LOG_LEVEL" not in os.environ:
        # It logs each failed query with a traceback. pyspark disables it, and configuring logging undoes that.
        logging.getLogger("pyspark.sql.connect.client.core").setLevel(logging.CRITICAL)
    with _OPENING:
        own = {} if settings.spark == "embedded" else settings.configuration.spark
        if (key := (settings.spark, *own.items())) not in _sessions:
            _sessions[key] = _session(settings, own, data_bytes)
        return _sessions[key]


def start_early(settings: Settings, data_bytes: float = math.inf) -> threading.Thread | None:
    """Apache Spark's driver takes seconds to start, and can do so while Dagster loads and files are read."""

    def start() -> None:
        # The first step that needs the session meets the same error, and reports it.
        with suppress(Exception):
            open_session(settings, data_bytes).range(1).count()

    if settings.spark in ("embedded", *_started) or settings.spark.startswith("sc://"):
        return None
    _started.add(settings.spark)
    # Its import changes the environment, so that must not run beside the start.
    import pandera.pyspark  # noqa: F401

    starting = threading.Thread(target=start, daemon=True)
    starting.start()
    return starting


def _session(settings: Settings, own: dict[str, str], data_bytes: float) -> SparkSession:
    if settings.spark == "embedded":
        return start_embedded(_SAME_RESULTS)
    if settings.spark.startswith("sc://"):
        return _connect(settings.spark, own)
    return _start_driver(settings, own, data_bytes)


def _require_listener(url: str, default_port: int) -> None:
    """Spark's own clients retry a dead address for minutes."""
    address = urlsplit(redact(url))
    try:
        socket.create_connection((address.hostname, address.port or default_port), timeout=10).close()
    except OSError as error:
        raise Unavailable(f"Cannot reach Spark at {address.scheme}://{address.netloc}: {error}") from None


def _connect(url: str, own: dict[str, str]) -> SparkSession:
    _require_listener(url, 15002)
    session = SparkSession.builder.remote(url).getOrCreate()
    for name, value in (_SAME_RESULTS | _APACHE_SQL).items():
        session.conf.set(name, value)
    if refused := [f"{name}: {cause}" for name, value in own.items() if (cause := _apply(session, name, value))]:
        raise Refusal(bullets("Spark Connect cannot take these settings under [spark]:", refused))
    return session


def _apply(session: SparkSession, name: str, value: str) -> str | None:
    """Why the setting cannot hold, if so. A server accepts names that it will never read, so it is asked first."""
    try:
        if name.startswith(_READ_PER_QUERY) or session.conf.isModifiable(name):
            session.conf.set(name, value)
        elif session.conf.get(name, None) != value:
            return "it is misspelt, or is read only when the server starts. Set it there, and remove it here."
    except PySparkException:
        # The server's message would repeat the value, which may be a secret.
        return "the server rejects its value."
    return None


def _start_driver(settings: Settings, own: dict[str, str], data_bytes: float) -> SparkSession:
    master = settings.spark
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise Refusal(f"Apache Spark needs Java 17. Install it, or leave {variable('spark')} at embedded.")
    # The JVM looks up ANSI mode by thread. This is its default, for threads that did not open the session.
    os.environ["SPARK_ANSI_SQL_MODE"] = "true"
    compilers = _WITH_ROWS if master.startswith("local") and data_bytes > _FEW_BYTES else _PLANNING_ONLY
    conf = {
        "spark.app.name": "adventureworks",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Each plan is written out for the UI, also where that is off.
        "spark.sql.ui.explainMode": "simple",
        # One shuffle file for a task, and not one for each of 200 partitions.
        "spark.shuffle.sort.bypassMergeThreshold": "16",
        # Like queries then share their compiled code.
        "spark.sql.codegen.useIdInClassName": "false",
        "spark.sql.codegen.cache.maxEntries": "1000",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={_QUIET_LOG} {_JVM} {compilers}",
    }
    if master.startswith("local"):
        conf |= _ONE_MACHINE
    if not is_url(settings.lake):
        conf |= _IN_A_FOLDER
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
    session = builder.getOrCreate()
    jvm = session.sparkContext._jvm
    for name in _NAMED_BY_EACH_EXPRESSION:
        setattr(jvm, name, _JavaClass(getattr(jvm, name)))
    return session


class _JavaClass:
    """Looked up once, like its methods. py4j searches all jars each time, which takes an eighth of a small build."""

    def __init__(self, found: object) -> None:
        self._found = found

    def __getattr__(self, name: str) -> object:
        setattr(self, name, method := getattr(self._found, name))
        return method
