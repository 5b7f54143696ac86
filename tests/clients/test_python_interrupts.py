"""Ctrl-C, or another signal whose handler raises, may come at any moment of a blocking call."""

import subprocess
import sys
import threading

import pytest

from runvars import Client
from tests.harness.processes import clean_environment

# Opening a stream starts threads: the client's, and the one with which gRPC polls the new call.
_PROGRAM = """
import itertools, signal, sys, threading, time
from runvars import Client

start = threading.Thread.start

def start_or_interrupt(thread):
    if next(starts) == unlucky:
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    start(thread)

threading.Thread.start = start_or_interrupt
for unlucky in range(3):
    starts = itertools.count()
    with Client(sys.argv[1]) as client:
        run = client.execution(sys.argv[2])
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
"""


@pytest.mark.parametrize("call", ['run.wait_until("vars.never")', "list(run.watch())", "list(client.watch_all())"])
def test_a_client_closes_after_an_interrupt_as_a_stream_opens(sidecar, execution, call):
    command = [sys.executable, "-c", _PROGRAM.format(call=call), sidecar.address, execution]
    ran = subprocess.run(command, env=clean_environment(), capture_output=True, text=True, timeout=60)
    assert (ran.stdout, ran.returncode) == ("interrupted\n" * 3, 0), ran.stderr


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_a_client_works_and_closes_after_its_thread_failed_to_start(sidecar, execution, monkeypatch, error):
    def fail(_):
        raise error

    with Client(sidecar.address) as client:
        run = client.execution(execution)
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", fail)
            with pytest.raises(error):
                run.increment("n")
        assert run.increment("n") == 1
