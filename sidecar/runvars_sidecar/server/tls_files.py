"""The files that the sidecar serves TLS with, which may be replaced while it runs."""

import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple


class TlsFiles(NamedTuple):
    cert: Path
    key: Path
    client_ca: Path | None

    def contents(self) -> list[bytes]:
        return [path.read_bytes() for path in self if path]

    def context(self) -> ssl.SSLContext:
        """One for the files as they are now. Raises an OSError if they can't be used."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key, password=bytes)  # Or OpenSSL would ask at the terminal.
        context.options |= ssl.OP_NO_TICKET  # A resumed session would outlive the CA that let it in.
        context.num_tickets = 0
        if self.client_ca:
            context.load_verify_locations(self.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def problem(self) -> str:
        """What is wrong with the files, if anything."""
        from cryptography import x509  # It takes memory that most sidecars can spare.

        try:
            pem, *_ = self.contents()
            self.context()
            certificate = x509.load_pem_x509_certificate(pem)
        except (ssl.SSLError, ValueError) as error:
            is_mismatch = getattr(error, "reason", "") == "KEY_VALUES_MISMATCH"
            cause = "the key is not the certificate's" if is_mismatch else "one is not valid PEM"
            names = ", ".join([str(path) for path in self if path])
            return f"the TLS files {names} cannot be used, so the last good ones stay: {cause}"
        except OSError as error:
            return f"the TLS file {error.filename} cannot be read, so the last good ones stay: {error.strerror}"
        first, last = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        if first <= datetime.now(UTC) <= last:
            return ""
        return f"the TLS certificate {self.cert} is valid only from {first:%F %R} to {last:%F %R} UTC"
