"""Who gets in, and the bounds on those who do."""

import contextlib
import json
import select
import socket
import ssl
from pathlib import Path

import pytest

from tests.harness.certificates import Certificates
from tests.harness.http_caller import Http, events_of, rpc_path, variable_path
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy
from tests.harness.sidecar import refusal_to_start


@pytest.mark.parametrize(
    "headers",
    [
        {"runvars_caller": None},
        {"runvars_caller": ""},
        {"runvars_caller": None, "authorization": "Bearer anything"},
        {"host": "rebound.example:7413"},
        {"host": "localhost.example"},
        {"host": "127.0.0.1.example"},
        {"origin": "https://page.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
    ids=str,
)
def test_a_mere_url_or_a_foreign_page_is_refused(sidecar, execution, headers):
    for method, path in [("PUT", variable_path(execution, "v")), ("GET", rpc_path("WatchAll")), ("OPTIONS", "/")]:
        reply = sidecar.http.ask(method, path, "1", **headers)
        assert (reply.status, reply.reason) == (403, "PERMISSION_DENIED")
    assert sidecar.http.ask("GET", variable_path(execution, "v")).status == 404


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:9", "[::1]:7413"])
def test_loopback_has_several_names(sidecar, execution, host):
    assert sidecar.http.ask("PUT", variable_path(execution, "v"), "1", host=host).status == 204


def test_beyond_loopback_needs_tls_and_a_token(redis_server):
    assert "beyond loopback" in refusal_to_start("--redis-url", redis_server.url, "--http-listen", "0.0.0.0:0")


def test_a_port_in_use_is_named(redis_server, sidecar):
    assert "--http-listen" in refusal_to_start("--redis-url", redis_server.url, "--http-listen", sidecar.http.address)


def client_of(certificates, *, shows_its_own=True):
    context = ssl.create_default_context(cafile=certificates.ca)
    if shows_its_own:
        context.load_cert_chain(certificates.client_cert, certificates.client_key)
    return context


def test_tls_tokens_and_roles_hold_over_a_rotation(start_sidecar, tmp_path, execution):
    old, tokens = Certificates(tmp_path / "tls"), tmp_path / "tokens"
    tokens.write_text("w worker full\nr support read-only\n")
    flags = ["--tls-cert-file", old.server_cert, "--tls-key-file", old.server_key, "--tls-client-ca-file", old.ca]
    address, path = start_sidecar(*flags, "--token-file", tokens, http=True).http.address, variable_path(execution, "v")
    http = Http(address, client_of(old))
    assert http.ask("PUT", path, "1", authorization="Bearer w", runvars_caller=None).status == 204
    assert http.ask("GET", path, authorization="Bearer r").text == "1"
    assert http.ask("PUT", path, "2", authorization="Bearer r").reason == "PERMISSION_DENIED"
    assert [http.ask("GET", path, authorization=each).status for each in (None, "Bearer x")] == [401, 401]
    history = http.ask("POST", rpc_path("GetHistory"), json.dumps({"execution": execution}), authorization="Bearer r")
    assert json.loads(history.text)["events"][0]["authenticatedAs"] == "worker"
    with pytest.raises(OSError):  # noqa: PT011 (which one depends on when the alert arrives)
        Http(address, client_of(old, shows_its_own=False)).ask("GET", path, authorization="Bearer w")

    new = Certificates(tmp_path / "tls")
    assert Http(address, client_of(new)).ask("GET", path, authorization="Bearer w").text == "1"
    http.tls.load_verify_locations(cadata=Path(new.ca).read_text())
    with pytest.raises(OSError):  # noqa: PT011
        http.ask("GET", path, authorization="Bearer w")


def connect(sidecar):
    host, port = sidecar.http.address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


def head(line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", "Runvars-Caller: test", *headers, "", ""]).encode()


def answer_to(sidecar, *parts):
    with connect(sidecar) as connection, connection.makefile("rb") as reader:
        try:
            for part in parts:
                connection.sendall(part)
            return reader.read()
        except ConnectionError:
            return b""


def test_an_offer_of_http2_keeps_the_body(sidecar, execution):
    line = f"POST {variable_path(execution, 'n', 'increment')}"
    offer = head(line, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA", "Content-Length: 2")
    last = head(line, "Connection: close", "Content-Length: 1")
    assert answer_to(sidecar, offer + b"4", b"0", last + b"2").endswith(b"\r\n\r\n42")


def test_a_body_that_was_never_asked_for_ends_the_connection(sidecar, execution):
    request = head(f"PUT {variable_path(execution, 'n')}", "Content-Length: 5000000", "Expect: 100-continue")
    assert answer_to(sidecar, request).startswith(b"HTTP/1.1 413")


def test_http_1_0_is_not_sent_chunks(sidecar):
    assert answer_to(sidecar, head(f"GET {rpc_path('WatchAll')}").replace(b"1.1", b"1.0")).startswith(b"HTTP/1.1 426")


def test_stalled_bodies_are_bounded_and_keep_no_small_call_out(start_sidecar, execution):
    sidecar = start_sidecar("--max-pending-bytes", "200000", "--max-request-bytes", "100000", http=True)
    path = variable_path(execution, "v")
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(connect(sidecar)) for _ in range(5)]
        for connection in stalled:
            connection.sendall(head(f"PUT {path}", "Content-Length: 99999") + b"1" * 99_000)
        assert select.select(stalled, [], [], 60)[0][0].recv(12) == b"HTTP/1.1 429"
        assert sidecar.http.ask("PUT", path, "1").status == 204
    wait_until(lambda: sidecar.http.ask("PUT", path, [b'"', b"1" * 99_000, b'"']).status == 204)


def test_a_body_that_is_cut_short_writes_nothing(sidecar, execution):
    path = variable_path(execution, "n")
    with connect(sidecar) as connection:
        connection.sendall(head(f"PUT {path}", "Content-Length: 4") + b"12")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert sidecar.http.ask("GET", path).status == 404


@pytest.mark.parametrize(
    "sent",
    [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", head("CONNECT localhost:1"), b"GET /" + b"x" * 70_000, head("GET /") * 2000],
    ids=["gRPC", "proxy", "endless head", "endless pipeline"],
)
def test_what_is_not_a_request_ends_its_connection(sidecar, sent):
    assert answer_to(sidecar, sent)[:12] in (b"HTTP/1.1 400", b"HTTP/1.1 404", b"")


def test_streams_and_connections_are_bounded_and_end_at_shutdown(start_sidecar, execution):
    sidecar, request = start_sidecar("--max-streams", "2", http=True), json.dumps({"execution": execution})
    http = sidecar.http

    def watch_status():
        with http.open("POST", rpc_path("Watch"), request) as response:
            return response.status

    def leave_a_watch_with_a_request_behind_it():
        with connect(sidecar) as left, left.makefile("rb") as reader:
            left.sendall(head(f"GET {rpc_path('WatchAll')}") * 2)
            return b" 200 " in reader.readline() and any(line.startswith(b"data:") for line in reader)

    with http.open("POST", rpc_path("Watch"), json.dumps({"execution": "kept"})) as kept:
        with http.open("POST", rpc_path("Watch"), request):
            assert watch_status() == 429
        wait_until(lambda: watch_status() == 200)
        wait_until(leave_a_watch_with_a_request_behind_it)
        wait_until(lambda: watch_status() == 200)
        idle = [connect(sidecar) for _ in range(6)]
        assert http.ask("PUT", variable_path(execution, "v"), "1").status == 204
        assert idle[0].recv(1) == b""
        for connection in idle:
            connection.close()
        sidecar.stop()
        assert list(events_of(kept))[-1]["data"]["reason"] == "STORE_UNAVAILABLE"
    assert '"error"' not in sidecar.log()


def answer_after_half_closing(sidecar, request):
    with connect(sidecar) as connection, connection.makefile("rb") as reader:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return reader.read()


def test_a_caller_who_closes_its_half_gets_every_answer(sidecar, execution):
    request = head(f"POST {variable_path(execution, 'n', 'increment')}", "Content-Length: 2") + b"21"
    answer = answer_after_half_closing(sidecar, request * 2)
    assert answer.count(b"HTTP/1.1 200") == 2
    assert answer.endswith(b"\r\n\r\n42")


def test_a_watch_whose_caller_closes_its_half_ends_with_a_reason(sidecar):
    assert b"DEADLINE_EXCEEDED" in answer_after_half_closing(sidecar, head(f"GET {rpc_path('WatchAll')}"))


def test_nothing_behind_a_request_that_closes_the_connection_is_applied(sidecar, execution):
    line = f"POST {variable_path(execution, 'n', 'increment')}"
    assert answer_to(sidecar, head(line, "Connection: close") + head(line)).endswith(b"\r\n\r\n1")
    assert sidecar.http.ask("GET", variable_path(execution, "n")).text == "1"


def test_a_write_whose_caller_has_closed_is_not_applied_long_after(start_sidecar, redis_server, execution):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        sidecar = start_sidecar("--redis-timeout", "10m", redis_url=f"redis://{proxy.address}", http=True)
        path, proxy.refusing = variable_path(execution, "v"), True
        proxy.cut()
        wait_until(lambda: not sidecar.is_ready())
        answer = answer_after_half_closing(sidecar, head(f"PUT {path}", "Content-Length: 1") + b"1")
        assert answer[:12] in (b"HTTP/1.1 503", b"HTTP/1.1 504")
        proxy.refusing = False
        assert sidecar.http.ask("GET", path).status == 404
