"""Who may call the sidecar."""

from datetime import UTC, datetime
from pathlib import Path

import grpc
import pytest

from runvars.v1.diagnosis_pb2 import VERDICT_PROBLEM
from tests.harness.certificates import Certificates
from tests.harness.processes import free_port, wait_until
from tests.harness.sidecar import refusal_to_start
from tests.harness.stub import Stub, reason_of

READ = "/runvars.v1.VariableService/Read"


def bearer(token):
    return {"metadata": [("authorization", f"Bearer {token}")], "context": {"execution": "access"}}


def reaches(address, ca=None, key=None, certificate=None):
    """Whether a new connection with these files gets as far as the service."""
    files = [path and Path(path).read_bytes() for path in (ca, key, certificate)]
    options = [("grpc.use_local_subchannel_pool", 1)]
    with grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options) as channel:
        return reason_of(channel.unary_unary(READ), b"", timeout=30) == "INVALID_REQUEST"


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", ""])
def test_listening_beyond_loopback_needs_tls_and_a_way_to_tell_callers(redis_server, tmp_path, host):
    files = Certificates(tmp_path)
    (tmp_path / "token").write_text("s3cret")
    tls = ["--tls-cert-file", files.server_cert, "--tls-key-file", files.server_key]
    for flags in ([], tls, ["--token-file", tmp_path / "token"]):
        message = refusal_to_start("--redis-url", redis_server.url, "--listen", f"{host}:{free_port()}", *flags)
        assert "beyond loopback" in message


def test_every_door_needs_the_token_and_it_rotates(start_sidecar, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfold-s3cret\r\n")
    sidecar = start_sidecar("--token-file", tmp_path / "token")
    stub = sidecar.stub
    assert reason_of(stub.Read, **bearer("old-s3cret")) is None
    assert reason_of(stub.Read, **bearer("wrong-s3cret")) == reason_of(stub.Diagnose) == "BAD_TOKEN"
    pipeline = stub.channel.stream_stream("/runvars.v1.PipelineService/Pipeline")(iter([]), timeout=30)
    for stream in (stub.Watch(execution="access"), pipeline):
        assert reason_of(next, stream) == "BAD_TOKEN"

    (tmp_path / "token").write_text("new-s3cret\nold-s3cret\n")
    wait_until(lambda: reason_of(stub.Read, **bearer("new-s3cret")) is None)
    (tmp_path / "token").write_text("")
    wait_until(lambda: reason_of(stub.Read, **bearer("new-s3cret")) == "BAD_TOKEN")
    assert reason_of(stub.Read, **bearer("")) == "BAD_TOKEN"
    (tmp_path / "token").write_text("new-s3cret\n")
    wait_until(lambda: reason_of(stub.Read, **bearer("new-s3cret")) is None)
    assert reason_of(stub.Read, **bearer("old-s3cret")) == "BAD_TOKEN"
    assert "s3cret" not in sidecar.log()


def test_an_empty_token_file_is_refused(redis_server, tmp_path):
    (tmp_path / "token").write_text("\n")
    assert "empty" in refusal_to_start("--redis-url", redis_server.url, "--token-file", tmp_path / "token")


def test_client_certificates_are_required_and_all_the_files_rotate(start_sidecar, tmp_path):
    files, stranger = Certificates(tmp_path / "ours"), Certificates(tmp_path / "theirs")
    flags = ["--tls-cert-file", files.server_cert, "--tls-key-file", files.server_key]
    address = start_sidecar(*flags, "--tls-client-ca-file", files.ca).address
    assert reaches(address, files.ca, files.client_key, files.client_cert)
    assert not reaches(address, files.ca)
    assert not reaches(address, files.ca, stranger.client_key, stranger.client_cert)
    assert reason_of(Stub(address).Diagnose, timeout=0.5) == "DEADLINE_EXCEEDED"
    files = Certificates(tmp_path / "ours")
    assert reaches(address, files.ca, files.client_key, files.client_cert)


@pytest.mark.parametrize("fault", ["other key", "garbage", "missing", "bad authority", "expired"])
def test_doctor_reports_a_bad_certificate_after_a_rotation(start_sidecar, tmp_path, fault):
    files, socket = Certificates(tmp_path), f"unix:{tmp_path}/s"
    flags = ["--tls-cert-file", files.server_cert, "--tls-key-file", files.server_key, "--tls-client-ca-file", files.ca]
    start_sidecar(*flags, "--listen", f"{socket},127.0.0.1:0")

    def problems():
        return [each.subject for each in Stub(socket).Diagnose().findings if each.verdict == VERDICT_PROBLEM]

    assert problems() == []
    if fault == "expired":
        files.issue("server", "localhost", not_after=datetime(2001, 1, 1, tzinfo=UTC))
    elif fault == "missing":
        Path(files.server_key).unlink()
    else:
        text = Path(files.client_cert).read_text() if fault == "other key" else "garbage"
        Path(files.ca if fault == "bad authority" else files.server_cert).write_text(text)
    assert problems() == ["tls"]
    Certificates(tmp_path)
    assert problems() == []


def test_a_key_that_is_not_the_certificates_is_refused(redis_server, tmp_path):
    files = Certificates(tmp_path)
    flags = ["--tls-cert-file", files.server_cert, "--tls-key-file", files.client_key]
    assert "TLS" in refusal_to_start("--redis-url", redis_server.url, *flags)
