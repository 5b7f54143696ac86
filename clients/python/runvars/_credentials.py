"""Reads a client's token and TLS files. One that can't be used raises ConfigurationError."""

import re
import ssl
from pathlib import Path

from runvars._settings import Settings
from runvars.errors import ConfigurationError

_COMMENTS = re.compile(r"(^|\s)#.*")


def tls_files(settings: Settings) -> list[bytes | None]:
    """The roots, the key and the certificate, as gRPC takes them. It is empty without TLS."""
    if not settings.tls:
        return []
    # Left to itself, gRPC trusts the roots in its own wheel rather than the system's.
    roots = settings.tls_ca_file or ssl.get_default_verify_paths().cafile
    files = {
        "tls_ca_file": roots,
        "client_key_file": settings.client_key_file,
        "client_cert_file": settings.client_cert_file,
    }
    return [_read_pem(option, Path(path)) if path else None for option, path in files.items()]


def token_headers(settings: Settings) -> tuple[tuple[str, str], ...]:
    """The header with the bearer token, if there is a token file."""
    if (path := settings.token_file) is None:
        return ()
    text = _COMMENTS.sub("", _read("token_file", path).decode("utf-8-sig", "replace"))
    token = text.strip().partition("\n")[0].strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ConfigurationError(f"token_file: {path} must start with a token in printable ASCII")
    return (("authorization", f"Bearer {token}"),)


def _read(option: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigurationError(f"{option}: can't read {path}: {error.strerror}") from None


def _read_pem(option: str, path: Path) -> bytes:
    if b"-----BEGIN " not in (content := _read(option, path)):
        raise ConfigurationError(f"{option}: {path} is not a PEM file")
    return content
