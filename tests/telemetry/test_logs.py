"""Each test logs in a process of its own, since configure_logs changes the whole process."""

import json
import subprocess
import sys

import pytest

PREAMBLE = """
import asyncio, logging, sys, threading, time
from runvars_sidecar.telemetry.logs import configure_logs
level, format, text = sys.argv[1:]
configure_logs(level, format)
log = logging.getLogger("runvars_sidecar.test")
"""


def logged(program, text="", level="info", format="auto"):
    command = [sys.executable, "-c", PREAMBLE + program, level, format, text]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stderr


def records(*arguments, **keywords):
    return [json.loads(line) for line in logged(*arguments, **keywords).splitlines()]


def test_extras_become_fields_and_cannot_replace_the_standard_ones():
    [record] = records("log.info('serving', extra={'listen': text, 'calls': 3, 'level': 'x'})", 'a"\n%s\x1b[2J')
    assert record.pop("time").endswith("Z")
    standard = {"level": "info", "message": "serving", "logger": "runvars_sidecar.test"}
    assert record == standard | {"listen": 'a"\n%s\x1b[2J', "calls": 3}


def test_users_text_cannot_forge_a_line_or_a_field_or_steer_a_terminal():
    text = "a b=c\nERROR forged\x1b[2J\x9b\u202e\u2028é"
    [line] = logged("log.warning('saw %s', text, extra={'id': text, 'n': 1})", text, format="text").splitlines()
    assert line.isprintable()
    assert line.endswith(r' id="a b=c\nERROR forged\u001b[2J\x9b\u202e\u2028é" n=1')


def test_a_caller_who_leaves_as_its_call_ends_is_no_error():
    program = """
from grpc._cython.cygrpc import ExecuteBatchError
logging.getLogger("grpc._cython.cygrpc").error("left", exc_info=ExecuteBatchError())
logging.getLogger("grpc._cython.cygrpc").error("a fault", exc_info=ValueError())
"""
    assert [record["message"] for record in records(program)] == ["a fault"]


def test_debug_is_for_our_loggers_alone():
    program = "log.debug('ours'); other = logging.getLogger('urllib3'); other.debug('a URL'); other.warning('theirs')"
    assert [record["message"] for record in records(program, level="debug")] == ["ours", "theirs"]
    assert records(program, level="error") == []


@pytest.mark.parametrize("format", ["json", "text"])
def test_no_exceptions_message_is_logged(format):
    program = """
def fail(value):
    try:
        raise KeyError(value)
    except KeyError as error:
        raise ExceptionGroup(value, [ValueError(value)]) from error
async def in_a_task():
    fail(text)
async def main():
    asyncio.get_running_loop().call_soon(fail, text)
    asyncio.create_task(in_a_task())
    await asyncio.sleep(0)
asyncio.run(main())
thread = threading.Thread(target=fail, args=[text])
thread.start()
thread.join()
try:
    fail(text)
except Exception:
    log.exception("a call failed")
fail(text)
"""
    output = logged(program, "planted-secret", format=format)
    assert "planted-secret" not in output
    assert output.count("in fail") == 10
    assert output.count("ValueError") == output.count("KeyError") == 5


def test_a_repeated_message_is_limited_and_the_rest_are_counted():
    program = """
def complain(n):
    log.warning("Redis is away, attempt %d", n)
for n in range(100):
    complain(n)
log.warning("another")
later = time.monotonic() + 61
time.monotonic = lambda: later
complain(100)
"""
    *burst, other, after = records(program)
    assert (len(burst), other["message"], after["suppressed"]) == (10, "another", 90)
