"""Ctrl-C and SIGTERM end a command and all that it started."""

import os
import signal
import socket
from contextlib import suppress

import dagster as dg
import psutil
import pytest

from adventureworks_assets_tests.support.servers import free_port, kill, wait_until

WAITING_RUN = """
import os, subprocess, sys, time, uuid
import dagster as dg
from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.automation.sqlite_storage import cancel_run
from adventureworks_assets.interrupts import call_interruptibly, on_interrupt
from adventureworks_assets.settings import Settings

DEAF = "trap '' INT TERM; sleep 600 & echo ready; wait"

@dg.asset(retry_policy=dg.RetryPolicy(max_retries=2))
def slow():
    subprocess.run(["sh", "-c", DEAF])

def command():
    run_id, quiet = str(uuid.uuid4()), {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    job = dg.Definitions([slow], jobs=[dg.define_asset_job("all")]).resolve_job_def("all")
    with dg.DagsterInstance.from_config(str(dagster_home(Settings.load()))) as instance:
        with on_interrupt(lambda: cancel_run(instance, run_id)):
            job.execute_in_process(quiet, instance, run_id=run_id)

call_interruptibly(command)
"""
WAYS = {"Ctrl-C": (os.killpg, signal.SIGINT), "SIGTERM": (os.kill, signal.SIGTERM)}


def interrupt(process, way):
    """What the process printed from here on. It has to end with one line, and leave no process behind."""
    send, number = WAYS[way]
    try:
        children = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        output = process.communicate(timeout=60)[0]
        wait_until(lambda: not any(map(is_alive, children)), "its children to end", 10)
    finally:
        kill(process)
    assert process.returncode == 128 + number
    assert output.endswith(f"Interrupted by {number.name}.\n")
    assert "Traceback" not in output
    return output


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def statuses(project):
    with dg.DagsterInstance.from_config(str(project.lake / "_dagster")) as instance:
        return [run.status.value for run in instance.get_runs()]


@pytest.mark.parametrize("way", WAYS)
def test_a_step_that_waits_is_ended_and_its_run_canceled(project, way):
    process = project.start("python", "-c", WAITING_RUN)
    assert process.stdout.readline() == "ready\n"
    assert interrupt(process, way).count("\n") == 1
    assert statuses(project) == ["CANCELED"]


def test_an_interrupted_build_publishes_nothing_and_the_next_is_whole(project, clean_tables):
    process = project.start("adventureworks", "run")
    wait_until(lambda: (project.lake / "silver").exists(), "the first table")
    interrupt(process, "Ctrl-C")
    assert not (project.lake / "warehouse.duckdb").exists()
    project.run()
    assert project.tables() == clean_tables


@pytest.mark.needs("java")
def test_the_jvm_ends_with_the_command(project):
    process = project.start("adventureworks", "run", "--spark", "local[1]")
    wait_until(lambda: "java" in [child.name() for child in psutil.Process(process.pid).children()], "the JVM")
    interrupt(process, "Ctrl-C")


def test_the_ui_ends_with_its_servers_and_its_run(project):
    project.settings["settle_seconds"] = 0
    process = project.start("adventureworks", "ui", "--port", free_port())
    assert any("RUN_START" in line for line in process.stdout)
    interrupt(process, "Ctrl-C")
    assert statuses(project) == ["CANCELED"]
    assert not (project.lake / "warehouse.duckdb").exists()


def test_the_ui_refuses_a_port_that_is_taken(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use. Choose another with --port" in project.refused("ui", "--port", taken.getsockname()[1])


def test_workers_end_with_a_run_that_is_killed(project):
    program = """
import time
from adventureworks_assets.ingest import workers

with workers.running() as pool:
    pool.submit(int).result()
    pool.submit(time.sleep, 600)
    print("ready", flush=True)
    time.sleep(600)
"""
    process = project.start("python", "-c", program)
    assert process.stdout.readline() == "ready\n"
    assert psutil.Process(process.pid).children()
    process.kill()
    # They hold the pipe, so it closes only once all have gone.
    process.communicate(timeout=60)
