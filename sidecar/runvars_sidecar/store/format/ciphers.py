"""The cryptography of encryption at rest. Each execution has keys of its own, derived from those in the key file.

Values are sealed by AES-256-GCM with a random nonce. That is safe for 2^32 messages under one key, so the key also
depends on a random salt, which is replaced long before then. What the script has to find again, such as an object's
key, is sealed by AES-SIV, which always gives the same for the same and needs no nonce.
"""

import binascii
import hashlib
import hmac
import os
import re
import struct
from collections.abc import Iterator, Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from runvars_sidecar.store.format.sealing import altered, key_missing

_ID_BYTES, _HEADER_BYTES, _NONCE_BYTES = 3, 6, 12
_NONCE_ENDS = _HEADER_BYTES + _NONCE_BYTES
_MESSAGES_FOR_A_SALT = 2**20
_MOST_OPENERS = 32


def _derived(key: bytes, purpose: bytes, context: bytes, size: int = 32) -> bytes:
    return hashlib.blake2b(context, key=key, person=purpose, digest_size=size).digest()


def _id_text(header: bytes) -> str:
    return binascii.b2a_base64(header[:_ID_BYTES], newline=False).decode()


def _nonces() -> Iterator[bytes]:
    """Asking the system for each alone would take as long as sealing a small value."""
    while True:
        yield from struct.unpack(f"{_NONCE_BYTES}s" * 256, os.urandom(_NONCE_BYTES * 256))


_NONCES = _nonces()


class Keyring:
    """`keys` are by their ids, which are four characters and no secret. The first seals, and all open."""

    def __init__(self, lines: Mapping[int, str]) -> None:
        """Raises a ValueError that quotes no line."""
        if not lines:
            raise ValueError("it is empty, apart from any comments")
        self.keys: dict[str, bytes] = {}
        for number, line in lines.items():
            if not re.fullmatch("[0-9a-fA-F]{64}", line):
                raise ValueError(f"line {number} must be 64 hex digits in UTF-8, as `openssl rand -hex 32` prints")
            key = bytes.fromhex(line)
            if self.keys.setdefault(_id_text(_derived(key, b"id", b"")), key) != key:
                raise ValueError(f"the key on line {number} happens to have the id of another; make a new one")
        self.first = next(iter(self.keys))

    def cipher(self, context: str) -> "Cipher":
        return Cipher(self, context.encode())

    def term(self, text: str, key_id: str) -> bytes:
        """A digest that is the same in every execution."""
        return _derived(self.keys[key_id], b"term", text.encode())


class Cipher:
    """What it seals opens only in the same `context`."""

    __slots__ = ("_context", "_header", "_messages_left", "_namers", "_openers", "_sealer", "keyring")

    def __init__(self, keyring: Keyring, context: bytes) -> None:
        self.keyring, self._context = keyring, context
        self._openers: dict[bytes, AESGCM] = {}
        self._namers: dict[str, AESSIV] = {}
        self._messages_left = 0

    def _key(self, key_id: str, purpose: bytes, salt: bytes = b"", size: int = 32) -> bytes:
        if (key := self.keyring.keys.get(key_id)) is None:
            raise key_missing([key_id])
        return _derived(key, purpose, salt + self._context, size)

    def _opener(self, header: bytes) -> AESGCM:
        if len(self._openers) >= _MOST_OPENERS:
            del self._openers[next(iter(self._openers))]
        return self._openers.setdefault(header, AESGCM(self._key(_id_text(header), b"values", header)))

    def seal(self, data: bytes, bound_to: bytes) -> bytes:
        """The key's id, the salt, the nonce, the ciphertext and its tag."""
        if not self._messages_left:
            self._header = binascii.a2b_base64(self.keyring.first) + os.urandom(_HEADER_BYTES - _ID_BYTES)
            self._sealer, self._messages_left = self._opener(self._header), _MESSAGES_FOR_A_SALT
        self._messages_left -= 1
        nonce = next(_NONCES)
        return b"".join((self._header, nonce, self._sealer.encrypt(nonce, data, bound_to)))

    def open(self, sealed: bytes, bound_to: bytes) -> bytes:
        header = sealed[:_HEADER_BYTES]
        opener = self._openers.get(header) or self._opener(header)
        try:
            return opener.decrypt(sealed[_HEADER_BYTES:_NONCE_ENDS], memoryview(sealed)[_NONCE_ENDS:], bound_to)
        except (InvalidTag, ValueError):
            raise altered() from None

    def _namer(self, key_id: str) -> AESSIV:
        return self._namers.get(key_id) or self._namers.setdefault(key_id, AESSIV(self._key(key_id, b"names", size=64)))

    def seal_name(self, data: bytes, key_id: str) -> bytes:
        return self._namer(key_id).encrypt(data, None)

    def open_name(self, sealed: bytes, key_id: str) -> bytes:
        try:
            return self._namer(key_id).decrypt(sealed, None)
        except (InvalidTag, ValueError):
            raise altered() from None

    def digest(self, data: bytes, key_id: str) -> bytes:
        return hmac.digest(self._key(key_id, b"digests"), data, "sha256")
