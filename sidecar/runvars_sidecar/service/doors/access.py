"""The bearer token."""

import hmac
import logging
import time
from pathlib import Path

from runvars_sidecar.model.errors import Reason, Refusal, StartupError

log = logging.getLogger(__name__)

_REREAD_EVERY = 1.0


class Tokens:
    """The tokens in a file, one a line, so that an old and a new one can both be good during a rotation."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read_at = time.monotonic()
        try:
            self._tokens = self._read()
        except (OSError, ValueError) as error:
            raise StartupError(f"The token file {path} cannot be used: {_cause(error)}.") from None

    def _read(self) -> list[bytes]:
        tokens = [line.strip() for line in self._path.read_text("utf-8-sig").splitlines() if line.strip()]
        if not tokens:
            raise ValueError("it is empty")
        if not all(token.isascii() and token.isprintable() for token in tokens):
            raise ValueError("a token must be printable ASCII")
        return [token.encode() for token in tokens]

    def check(self, authorization: str) -> None:
        """Refuse unless the header's value holds one of the tokens."""
        if time.monotonic() - self._read_at > _REREAD_EVERY:
            self._read_at = time.monotonic()
            try:
                self._tokens = self._read()
            except (OSError, ValueError) as error:
                log.warning("the token file cannot be used, so the last tokens stay", extra={"cause": _cause(error)})
        scheme, _, given = authorization.partition(" ")
        shown = given.strip().encode()
        if scheme.lower() != "bearer" or not any(hmac.compare_digest(shown, token) for token in self._tokens):
            message = "The bearer token is missing or wrong; set RUNVARS_TOKEN_FILE to the sidecar's token file."
            raise Refusal(Reason.BAD_TOKEN, message)


def _cause(error: Exception) -> str:
    """The cause, without any of the file's bytes."""
    if isinstance(error, UnicodeError):
        return "it is not UTF-8"
    return (error.strerror or "") if isinstance(error, OSError) else str(error)
