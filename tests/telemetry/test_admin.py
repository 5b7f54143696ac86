import asyncio
import contextlib
import subprocess
import sys

import pytest
import uvloop

from runvars_sidecar.server.admin import admin_server


def with_admin(scenario, ready=lambda: True, metrics=lambda: b"up 1\n"):
    async def main():
        server = admin_server(ready, metrics)
        server.port = await server.listen("127.0.0.1", 0)
        try:
            return await scenario(server)
        finally:
            await server.close()

    return uvloop.run(main())


async def ask(server, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    with contextlib.closing(writer):
        writer.write(request)
        head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    return int(head.split()[1]), body


def request(line):
    return f"{line}\r\nHost: sidecar\r\n\r\n".encode()


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("GET /livez HTTP/1.1", 200),
        ("GET /livez?verbose HTTP/1.0", 200),
        ("GET /readyz HTTP/1.1", 503),
        ("GET /other HTTP/1.1", 404),
        ("POST /livez HTTP/1.1", 405),
        ("PRI * HTTP/2.0", 400),
        ("", 400),
    ],
)
def test_a_request_gets_its_status(line, status):
    assert with_admin(lambda server: ask(server, request(line)), ready=lambda: False)[0] == status


@pytest.mark.parametrize(("method", "size"), [("GET", 5_000_000), ("HEAD", 0)])
def test_large_metrics_arrive_whole(method, size):
    line = f"{method} /metrics HTTP/1.1"
    status, body = with_admin(lambda server: ask(server, request(line)), metrics=lambda: b"#" * 5_000_000)
    assert (status, len(body)) == (200, size)


def test_failing_metrics_are_a_server_error():
    assert with_admin(lambda server: ask(server, request("GET /metrics HTTP/1.1")), metrics=lambda: 1 / 0)[0] == 500


def test_idle_connections_are_bounded_and_keep_neither_probes_out_nor_the_server_open():
    async def scenario(server):
        idle = [await asyncio.open_connection("127.0.0.1", server.port) for _ in range(100)]
        assert (await ask(server, request("GET /readyz HTTP/1.1")))[0] == 200
        assert await idle[0][0].read() == b""
        assert not idle[-1][0].at_eof()
        await server.close()
        for reader, writer in idle:
            assert await reader.read() == b""
            writer.close()

    with_admin(scenario)


def test_a_request_that_never_ends_is_dropped(monkeypatch):
    monkeypatch.setattr("runvars_sidecar.service.doors.http.connections._PATIENCE_SECONDS", 0.1)

    async def scenario(server):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
            writer.write(b"GET /livez")
            assert await reader.read() == b""

    with_admin(scenario)


def test_a_port_in_use_is_an_os_error():
    with pytest.raises(OSError, match="in use"):
        with_admin(lambda server: admin_server(bool, bytes).listen("127.0.0.1", server.port))


def test_a_head_that_trickles_is_dropped(monkeypatch):
    monkeypatch.setattr("runvars_sidecar.service.doors.http.connections._PATIENCE_SECONDS", 0.1)

    async def scenario(server):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(b"GET /")
            while not (reader.at_eof() or writer.is_closing()):
                writer.write(b"x")
                await asyncio.sleep(0.02)

    with_admin(scenario)


def test_a_sidecar_starts_without_the_http_door_or_jinja():
    program = "import sys, runvars_sidecar.server.sidecar; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"runvars_sidecar.service.doors.http.door", "starlette", "jinja2"}
