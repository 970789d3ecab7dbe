"""Ending a command at once on Ctrl-C or SIGTERM. The lake is safe against a kill, so nothing has to unwind."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from psutil import Process

interrupted = threading.Event()
_SIGNALS = signal.SIGINT, signal.SIGTERM
_SECONDS_FOR_ACTIONS = 1.0
_actions: list[Callable[[], object]] = []


def call_interruptibly(command: Callable[[], object]) -> None:
    """The command gets a thread of its own.

    There Dagster and Spark install no signal handlers, and no wait inside an engine delays ours.
    """
    raised: list[BaseException] = []

    def call() -> None:
        try:
            command()
        except BaseException as error:
            raised.append(error)

    for number in _SIGNALS:
        signal.signal(number, _end)
    worker = threading.Thread(target=call, name="command", daemon=True)
    worker.start()
    while worker.is_alive():
        # A signal that the system hands to another thread does not end this wait.
        worker.join(0.05)
    if raised:
        raise raised[0]


@contextmanager
def on_interrupt(action: Callable[[], object]) -> Iterator[None]:
    """If the command is interrupted inside this block, `action` gets up to a second."""
    _actions.append(action)
    try:
        yield
    finally:
        if interrupted.is_set():
            # What follows might close what the action uses, or report the interrupt as a failure.
            threading.Event().wait()
        _actions.remove(action)


def descendants() -> list["Process"]:
    import psutil

    return psutil.Process().children(recursive=True)


def kill_trees(processes: Iterable["Process"]) -> None:
    """All are stopped first, so that none starts another or loses sight of one."""
    import psutil

    stopped: set[Process] = set()
    found = set(processes)
    while found:
        stopped |= found
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        pids = {process.pid for process in stopped if process.is_running()}
        found = {each for each in psutil.process_iter(["ppid"]) if each.info["ppid"] in pids} - stopped
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


def _end(number: int, _: FrameType | None) -> NoReturn:
    try:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        interrupted.set()
        # The command still runs, and would otherwise keep the interpreter for 5 ms after each of our system calls.
        sys.setswitchinterval(1e-5)
        acting = threading.Thread(target=_act, daemon=True)
        acting.start()
        acting.join(_SECONDS_FOR_ACTIONS)
        kill_trees(descendants())
        os.write(2, f"Interrupted by {signal.Signals(number).name}.\n".encode())
    finally:
        os._exit(128 + number)


def _act() -> None:
    for action in _actions[::-1]:
        with suppress(Exception):
            action()
