"""Running `dagster dev`, and taking all its processes along when the command ends."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.cli.printing import say
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.interrupts import descendants, interrupted, kill_trees, on_interrupt
from adventureworks_assets.settings import Settings

_SERVER_TAG = ".dagster/grpc_info"


def serve_ui(settings: Settings, port: int) -> None:
    _require_free(port)
    os.environ["DAGSTER_HOME"] = str(dagster_home(settings))
    import dagster as dg

    from adventureworks_assets.automation.sqlite_storage import cancel_run

    # Opened now: an interrupt leaves no time for it.
    with dg.DagsterInstance.get() as instance:
        # Remembered, because a run worker outlives the code server that a reload replaces.
        started: dict[psutil.Process, list[str]] = {}

        def watch() -> None:
            for process in descendants():
                with suppress(psutil.Error):
                    started[process] = process.cmdline() or started.get(process, [])

        def stop() -> None:
            watch()
            kill_trees(list(started))
            arguments = {argument for command in list(started.values()) for argument in command}
            running = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
            for record in instance.get_run_records(dg.RunsFilter(statuses=running)):
                # The instance may be shared. A run is ours if one of our code servers launched it.
                if json.loads(record.dagster_run.tags.get(_SERVER_TAG, "{}")).get("socket") in arguments:
                    cancel_run(instance, record.dagster_run.run_id)

        say(f"Serving {settings.lake} at http://127.0.0.1:{port}, in a few seconds.")
        with on_interrupt(stop):
            dagster = _start(settings, port)
            relay = threading.Thread(target=_relay, args=[dagster], daemon=True)
            relay.start()
            while dagster.poll() is None:
                watch()
                time.sleep(1)
            stop()
            relay.join(5)
    raise Unavailable("Dagster stopped; its log above says why.")


def _require_free(port: int) -> None:
    """Dagster's webserver would neither serve nor exit."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise Refusal(
            f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None


def _start(settings: Settings, port: int) -> "subprocess.Popen[bytes]":
    environment = os.environ | settings.as_variables() | {"PYTHONUNBUFFERED": "1"}
    # `dagster dev` starts its parts by name, so they have to be found beside this Python.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", "")])
    arguments = ["dev", "--module-name", "adventureworks_assets", "--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "dagster", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def _relay(dagster: "subprocess.Popen[bytes]") -> None:
    """Ctrl-C reaches Dagster's processes too. Their log is passed on a moment late, and so without their tracebacks."""
    assert dagster.stdout
    while (output := os.read(dagster.stdout.fileno(), 1 << 16)) and not interrupted.wait(0.1):
        # With nowhere to write, it is still read, or Dagster would block.
        with suppress(OSError):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
