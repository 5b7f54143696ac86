"""The codec's forms for what is encrypted. The script handles each as text that it can't look into.

    value   Form.SEALED, a character for its type, and base64. Sealing the same value again gives other text.
    text    Likewise, for a reason or a message.
    name    Form.NAME, the key's id, base64, and Form.NAME_ENDS. It is always the same under one key, so the script can
            find an object's key or a receipt by it.
    step    A name. Once the script has said that it meets an array, its index follows, or `x` if it is none.
    label   A name, and then the term by which the catalog finds it.
    piece   Bytes, under an id that starts with Form.SEALED_PIECE.

Whatever was stored before there was a key stays as it is, so each place may hold either.
"""

import binascii
import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.store.format.constants import Form, Format

if TYPE_CHECKING:
    from runvars_sidecar.store.format.ciphers import Cipher

NAMES = re.compile(f"{Form.NAME}([\\w+/]{{4}})([\\w+/=]{{23,}}){Form.NAME_ENDS}".encode())
_SEALED_PARTS = re.compile(f"{Form.SEALED}.[\\w+/=]+|".encode() + NAMES.pattern)
_TEXT, _ESCAPED_TEXT = Form.SEALED + "T", Form.SEALED + "="
_SEALED = Form.SEALED.encode()
_TYPES = {byte: bytes([byte]) for byte in b'[{"n'} | dict.fromkeys(b"tf", b"t") | dict.fromkeys(b"-0123456789", b"0")
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def key_missing(key_ids: Iterable[str] = ()) -> Refusal:
    which = f"the key with the id {' or '.join(key_ids)}" if key_ids else "a key"
    return Refusal(
        Reason.ENCRYPTION_KEY_MISSING,
        f"The data is encrypted with {which}, which this sidecar lacks; add that to its --encryption-key-file.",
    )


def altered() -> Refusal:
    message = (
        "Encrypted data in Redis has been altered or moved, so it can't be trusted; restore it, or write it again."
    )
    return Refusal(Reason.DATA_ALTERED, message)


def _base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _from_base64(text: str | bytes) -> bytes:
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        raise altered() from None


class Sealer:
    """For one execution. With no cipher, it stores everything as it is and can open nothing.

    `key_id` is that of the key that seals. `scope` tells its opened values from those of any other sealer.
    """

    __slots__ = ("_cipher", "key_id", "scope")

    def __init__(self, cipher: "Cipher | None" = None, scope: str = "") -> None:
        self._cipher, self.scope = cipher, scope
        self.key_id = cipher.keyring.first if cipher else ""

    def has_key(self, key_id: str) -> bool:
        return key_id == Form.NO_KEY or (self._cipher is not None and key_id in self._cipher.keyring.keys)

    def type_of(self, data: bytes) -> str:
        """What the script may know of a value's first character."""
        return _TYPES[data[0]].decode() if self._cipher else chr(data[0])

    def value(self, data: bytes) -> str:
        """An empty array or object has nothing to hide, and the script can edit it without asking."""
        if self._cipher is None or (len(data) < 3 and data in (b"", b"[]", b"{}")):
            return data.decode()
        kind = _TYPES[data[0]]
        return (b"%b%b%b" % (_SEALED, kind, binascii.b2a_base64(self._cipher.seal(data, kind), newline=False))).decode()

    def open_value(self, stored: bytes) -> bytes:
        return self.open_piece(stored[1:2], _from_base64(stored[2:]))

    def open_inline(self, stored: str) -> bytes:
        """The JSON of a stored value that is JSON or a sealed value."""
        data = stored.encode()
        return self.open_value(data) if stored.startswith(Form.SEALED) else self.checked(data)

    def open_lines(self, text: bytes) -> bytes:
        """Part of a container's text, with its values and keys opened."""
        if ord(Form.SEALED) not in text and ord(Form.NAME) not in text:
            return text
        return _SEALED_PARTS.sub(lambda part: self._opened(part) if part[1] else self.open_value(part[0]), text)

    def checked(self, data: bytes) -> bytes:
        """JSON that was stored in the clear, or put together from parts. It may be what is left of an altered seal."""
        try:
            if self._cipher and data:
                _check_json(data)
        except (msgspec.MsgspecError, RecursionError):
            raise altered() from None
        return data

    def piece(self, bound_to: bytes, data: bytes) -> bytes:
        return self._cipher.seal(data, bound_to) if self._cipher else data

    def open_piece(self, bound_to: bytes, sealed: bytes) -> bytes:
        if self._cipher is None:
            raise key_missing([_base64(sealed[:3])])
        return self._cipher.open(sealed, bound_to)

    def digest(self, data: bytes) -> bytes:
        return self._cipher.digest(data) if self._cipher else hashlib.sha256(data).digest()

    def text(self, text: str) -> str:
        if self._cipher and text:
            return _TEXT + _base64(self._cipher.seal(text.encode(), b"T"))
        return _ESCAPED_TEXT + text if text.startswith(Form.SEALED) else text

    def open_text(self, stored: str) -> str:
        if stored.startswith(_TEXT):
            return self.open_value(stored.encode()).decode()
        return stored.removeprefix(_ESCAPED_TEXT)

    def name(self, text: str, key_id: str = "") -> str:
        """As it is spelled under the key that seals, or under another."""
        key_id = key_id or self.key_id
        if self._cipher is None or not text:
            return text
        return Form.NAME + key_id + _base64(self._cipher.seal_name(text.encode(), key_id)) + Form.NAME_ENDS

    def open_name(self, stored: str) -> str:
        """It also opens a step or a label."""
        if not stored.startswith(Form.NAME):
            return stored
        if (match := NAMES.match(stored.encode())) is None:
            raise altered()
        return self._opened(match).decode()

    def _opened(self, name: re.Match[bytes]) -> bytes:
        if self._cipher is None:
            raise key_missing([name[1].decode()])
        return self._cipher.open_name(_from_base64(name[2]), name[1].decode())

    def steps(self, path: Sequence[str]) -> list[str]:
        """A path as the script takes it. In the clear, each step is a JSON string."""
        if self._cipher is None:
            return [values.string(step) for step in path]
        return [self.name(values.string(step)) for step in path]

    def known_steps(self, path: Sequence[str | int]) -> list[str]:
        """Likewise for a path whose indexes are known to be that."""
        return [f'"{step}"' if isinstance(step, int) else self.name(values.string(step)) for step in path]

    def with_index(self, step: str) -> str:
        """A sealed step that meets an array."""
        index = json_tree.index_of(msgspec.json.decode(self.open_name(step)))
        return step + ("x" if index is None else str(index))

    def spellings(self, text: str) -> list[str]:
        """A name under each key, the one that seals first."""
        return [self.name(text, key_id) for key_id in self._cipher.keyring.keys] if self._cipher else []

    def open_steps(self, steps: Iterable[str | int]) -> tuple[str | int, ...]:
        return tuple([step if isinstance(step, int) else self.open_name(step) for step in steps])

    def label(self, key: str, value: str) -> str:
        if self._cipher is None or not value:
            return value
        return self.name(value) + self.label_terms(key, value)[0]

    def label_terms(self, key: str, value: str) -> list[str]:
        """Under each key, the one that seals first."""
        keyring = self._cipher.keyring if self._cipher else None
        terms = [keyring.term(f"{key}={value}", key_id) for key_id in keyring.keys] if keyring else []
        return [term.hex()[: Format.TERM_LENGTH] for term in terms]


CLEAR = Sealer()
