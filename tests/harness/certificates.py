"""Throwaway certificates."""

import subprocess
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization


def self_signed(directory):
    """The paths of a new certificate for 127.0.0.1 and of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    arguments = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command.split() + arguments, check=True, capture_output=True)
    return certificate, key


class Certificates:
    """A new CA in `directory`, with a pair for a server on loopback and a pair for a client. All are paths as text."""

    def __init__(self, directory):
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        self._authority = trustme.CA()
        self.ca = self._write("ca.pem", self._authority.cert_pem.bytes())
        self.server_cert, self.server_key = self.issue("server", "localhost", "127.0.0.1", "::1")
        self.client_cert, self.client_key = self.issue("client", "worker.example")

    def issue(self, stem, *names, not_after=None):
        """Write, or rotate, a certificate for these names and its key. Either end of a connection may use it."""
        leaf = self._authority.issue_cert(*names, not_after=not_after)
        # PKCS #8 is the one form that every language's TLS library reads.
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._write(f"{stem}.pem", leaf.cert_chain_pems[0].bytes()), self._write(f"{stem}.key", key)

    def _write(self, name, content):
        (self._directory / name).write_bytes(content)
        return str(self._directory / name)
