"""The embedded engine: a Sail server inside this process, which only this process can use."""

import atexit
import os
import socket
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from adventureworks_assets.errors import Unavailable

Address = tuple[str, int]

_SAIL = {
    "RUST_LOG": "off",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": "604800",
    "SAIL_EXECUTION__BATCH_SIZE": "32768",
    "SAIL_PARQUET__DATA_PAGE_ROW_COUNT_LIMIT": "200000",
    # Huge pages cost gigabytes when a table has many small files, and gain nothing on large ones.
    "MIMALLOC_ALLOW_THP": "0",
    # In milliseconds. The next query takes the same memory again, and the system would have to clear it first.
    "MIMALLOC_PURGE_DELAY": "1000",
    "SAIL_PARQUET__COMPRESSION": "snappy",
    # Gives up early on a dictionary for columns such as order numbers.
    "SAIL_PARQUET__DICTIONARY_PAGE_SIZE_LIMIT": "16384",
    "SAIL_PARQUET__STATISTICS_ENABLED": "chunk",
}
_SAIL_PLANS = {
    # The check fails on a union whose sides differ only in their fields' empty metadata.
    "execution.skip_physical_aggregate_schema_check": "true",
    # Grouping twice only pays where it shrinks the rows a lot, which takes many rows to tell.
    "execution.skip_partial_aggregation_probe_rows_threshold": 2_000_000,
    "execution.skip_partial_aggregation_probe_ratio_threshold": 0.25,
    # One file at a time keeps neighbouring keys together, so that a correction touches few files.
    "execution.minimum_parallel_output_files": 1,
    # Up to this size, one shared hash table costs less than shuffling the join's large side.
    "optimizer.hash_join_single_partition_threshold": 64 << 20,
    "optimizer.hash_join_single_partition_threshold_rows": 4_000_000,
}
_CHANNEL = [
    # A proxy that is set for downloads must not carry this loopback connection.
    ("grpc.enable_http_proxy", 0),
    # None but "identity". Offered gzip, Sail takes several times as long to hand over a mart.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    # There is no second connection, so gRPC must not drop this one after 30 idle minutes. This value means never.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
]


class _Socket(NamedTuple):
    descriptor: int
    own: Address
    peer: Address | None


def start_embedded(conf: dict[str, str]) -> SparkSession:
    """Sail has no authentication and runs Python for whoever connects, so its port closes behind our client."""
    for name, value in _SAIL.items():
        os.environ.setdefault(name, value)
    # All imports come first, so that the port is open for milliseconds.
    from pysail.spark import SparkConnectServer
    from pyspark.sql.connect import client
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    # `pyspark.sql.functions` picks its Spark Connect forms by this.
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    # pyspark 4 renamed the class.
    channel_builder = getattr(client, "DefaultChannelBuilder", client.ChannelBuilder)
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    # Before the client exists, so that it runs after the last request that pyspark 4 makes at exit.
    atexit.register(server.stop)
    address: Any = server.listening_address
    channel = channel_builder(f"sc://{address[0]}:{address[1]}", _CHANNEL)
    session: Any = ConnectSession.Builder().channelBuilder(channel).create()
    # Resuming a query on a new connection cannot happen here, and costs two more requests for each.
    session.client.disable_reattachable_execute()
    # pyspark 3.5 writes out every plan for a log that is off, which takes a twentieth of a small build.
    session.client._proto_to_string = lambda *_: ""
    # The first request makes the connection.
    session.conf.get("spark.sql.session.timeZone")
    _close_port(address)
    for name, value in conf.items():
        session.conf.set(name, value)
    if _cut_off_others(address):
        # Stopping would wait for those connections for ever.
        atexit.unregister(server.stop)
        raise Unavailable(
            "Another program on this machine connected to the embedded engine as it started, and was cut off. "
            "Find out which, and run again."
        )
    for name, number in _SAIL_PLANS.items():
        session.sql(f"set datafusion.{name} = {number}").collect()
    return session


def _close_port(address: Address) -> None:
    [listener] = [each for each in _sockets() if each.own == address and each.peer is None]
    _disconnect(listener)


def _cut_off_others(address: Address) -> bool:
    """Whether any connection to the server came from another process."""
    sockets = _sockets()
    ours = {each.own for each in sockets if each.peer == address}
    others = [each for each in sockets if each.own == address and each.peer not in ours]
    for each in others:
        _disconnect(each)
    return bool(others)


def _disconnect(target: _Socket) -> None:
    # The server still owns the number, so it gets an unbound socket in place of a closed one.
    with socket.socket() as unbound:
        os.dup2(unbound.fileno(), target.descriptor, inheritable=False)


def _sockets() -> list[_Socket]:
    """This process's TCP and UDP sockets. Linux and macOS both list descriptors in /dev/fd."""
    found = []
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        # Other threads close descriptors meanwhile.
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                borrowed = socket.socket(fileno=descriptor)
                try:
                    if borrowed.family in (socket.AF_INET, socket.AF_INET6):
                        found.append(_Socket(descriptor, _plain(borrowed.getsockname()), _peer(borrowed)))
                finally:
                    borrowed.detach()
    return found


def _peer(connection: socket.socket) -> Address | None:
    try:
        return _plain(connection.getpeername())
    except OSError:
        return None


def _plain(address: tuple[Any, ...]) -> Address:
    # gRPC reaches an IPv4 address through an IPv6 socket.
    return address[0].removeprefix("::ffff:"), address[1]
