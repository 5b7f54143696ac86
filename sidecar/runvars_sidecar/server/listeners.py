"""Where the sidecar listens, and who may reach it there."""

import errno
import os
import socket
import stat
from pathlib import Path
from typing import Any

import grpc

from runvars_sidecar.model.errors import StartupError, quoted
from runvars_sidecar.server.settings import Settings
from runvars_sidecar.server.tls_files import TlsFiles
from runvars_sidecar.service.doors.access import is_loopback


def host_and_port(address: str, flag: str) -> tuple[str, int]:
    """Split HOST:PORT. The host may be in brackets, and none means every interface."""
    host, colon, port = address.strip().rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise StartupError(f"{flag} has {quoted(address)}, which is not HOST:PORT.")
    return host.removeprefix("[").removesuffix("]") or "0.0.0.0", int(port)


def check_guarded(address: str, host: str, settings: Settings) -> None:
    """Refuse to listen beyond loopback without TLS and a way to tell who calls."""
    if not is_loopback(host) and not (settings.tls_cert_file and (settings.token_file or settings.tls_client_ca_file)):
        raise StartupError(
            f"{address} is beyond loopback, where anyone who reaches it could read and change every execution. "
            "Give --tls-cert-file and --tls-key-file, with --token-file or --tls-client-ca-file."
        )


def bind(server: grpc.aio.Server, settings: Settings) -> list[str]:
    """Take every address in --listen, and return them with the ports that were chosen."""
    files = tls_files(settings)
    credentials = _credentials(files) if files else None
    bound = []
    for address in map(str.strip, settings.listen.split(",")):
        if address.startswith("unix:"):
            bound.append(_bind_socket(server, Path(address.removeprefix("unix://").removeprefix("unix:"))))
            continue
        host, port = host_and_port(address, "--listen")
        check_guarded(address, host, settings)
        host = f"[{host}]" if ":" in host else host
        try:
            target = f"{host}:{port}"
            port = server.add_secure_port(target, credentials) if credentials else server.add_insecure_port(target)
        except RuntimeError:
            causes = "Another process has it" + (", or the TLS files do not match" if credentials else "")
            raise StartupError(f"Cannot listen on {address}. {causes}; choose another with --listen.") from None
        bound.append(f"{host}:{port}")
    return bound


def _bind_socket(server: grpc.aio.Server, path: Path) -> str:
    # gRPC removes whatever socket is at the path, even one that is in use.
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            code = probe.connect_ex(str(path))
        except OSError as error:
            raise StartupError(f"Cannot listen on unix:{path}: {error}.") from None
    if code in (0, errno.EAGAIN):
        raise StartupError(f"Cannot listen on unix:{path}, since another process does.")
    if path.exists() and not stat.S_ISSOCK(path.stat().st_mode):
        raise StartupError(f"Cannot listen on unix:{path}, since a file that is not a socket is there.")
    umask = os.umask(0o117)
    try:
        server.add_insecure_port(f"unix:{path}")
    except RuntimeError:
        raise StartupError(f"Cannot listen on unix:{path}; check that its folder exists and is writable.") from None
    finally:
        os.umask(umask)
    return f"unix:{path}"


def tls_files(settings: Settings) -> TlsFiles | None:
    cert_file, key_file, ca_file = settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file
    if not (cert_file or key_file or ca_file):
        return None
    if not (cert_file and key_file):
        raise StartupError("TLS needs both --tls-cert-file and --tls-key-file.")
    return TlsFiles(cert_file, key_file, ca_file)


def _credentials(files: TlsFiles) -> grpc.ServerCredentials:
    loaded: list[bytes] = []

    def fetch() -> Any:
        """The files' configuration if they have changed. gRPC asks before each handshake."""
        cert, key, *ca = now = files.contents()
        if now == loaded:
            return None
        loaded[:] = now
        return grpc.ssl_server_certificate_configuration([(key, cert)], *ca)

    def fetch_quietly() -> Any:
        try:
            return fetch()
        except OSError:
            return None  # In the middle of a rotation; the last files stay in use.

    try:
        return grpc.dynamic_ssl_server_credentials(
            fetch(), fetch_quietly, require_client_authentication=bool(files.client_ca)
        )
    except OSError as error:
        raise StartupError(f"The TLS file {error.filename} cannot be read: {error.strerror}.") from None
