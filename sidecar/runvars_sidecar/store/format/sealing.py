"""The codec's forms for what is encrypted. The script handles each as text that it can't look into.

    value   Form.SEALED, a character for its type, its owner, and base64. Sealing it again gives other text.
    text    Likewise but with no owner, for a reason or a message.
    name    Form.NAME, the key's id, base64, and Form.NAME_ENDS. It is always the same under one key, so the script can
            find an object's key or a receipt by it.
    step    A name. Once the script has said that it meets an array, its index follows, or `x` if it is none.
    label   A name, and then the term by which the catalog finds it.
    piece   Bytes, under an id that starts with Form.SEALED_PIECE and its owner.

An owner is a digest of the name of the variable that the value was written to. The seal covers it, so a value is not
served as another variable's. It can't cover a scope or a place in a container, since only the script settles those.

Whatever was stored before there was a key stays as it is, so in a run that began in the clear each place may hold
either. In any other, a value or an object's key in the clear has been planted, and is refused.
"""

import binascii
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.store.format.constants import Form, Format

if TYPE_CHECKING:
    from runvars_sidecar.store.format.ciphers import Cipher

OVERHEAD = 58
"""About how many characters a sealed value has besides four for every three bytes of its JSON."""

MOST_MEMBERS = 60_000
"""How many elements, keys and values one call may seal one by one. More would keep the script busy for too long."""

NAMES = re.compile(f"{Form.NAME}([\\w+/]{{4}})([\\w+/=]{{23,}}){Form.NAME_ENDS}".encode())
_SEALED_PARTS = re.compile(f"{Form.SEALED}.[\\w+/=]+|".encode() + NAMES.pattern)
_STRUCTURE = b"[]{},:"
_NOT_STRUCTURE = re.compile(_SEALED_PARTS.pattern + b"(?=:)|[^%b]" % re.escape(_STRUCTURE))
_NO_OWNER, _SEAL_STARTS = "_" * Format.OWNER_LENGTH, 2 + Format.OWNER_LENGTH
_TEXT, _ESCAPED_TEXT = Form.SEALED + "T", Form.SEALED + "="
_SEALED = Form.SEALED.encode()
_TYPES = {byte: bytes([byte]) for byte in b'[{"n'} | dict.fromkeys(b"tf", b"t") | dict.fromkeys(b"-0123456789", b"0")
_MOST_NAMES = 32
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class Named(Protocol):
    """Something of a variable's, such as a target or a change."""

    @property
    def name(self) -> str: ...


class Unsealed(str):
    """JSON in place of a stored value that is never sealed, such as how many to take."""

    __slots__ = ()


def key_missing(key_ids: Iterable[str] = ()) -> Refusal:
    which = f"the key with the id {' or '.join(key_ids)}" if key_ids else "a key"
    return Refusal(
        Reason.ENCRYPTION_KEY_MISSING,
        f"The data is encrypted with {which}, which this sidecar lacks; add that to its --encryption-key-file.",
    )


def altered() -> Refusal:
    message = (
        "Data in Redis has been altered or moved, or is in the clear where it should be encrypted, so it can't be "
        "trusted; restore it, or write it again."
    )
    return Refusal(Reason.DATA_ALTERED, message)


def members_in(parts: json_tree.Parts) -> int:
    """How many things an array or object has to seal."""
    return len(parts) if isinstance(parts, list) else 2 * len(parts)


def too_many_members(count: int) -> Refusal:
    message = (
        f"With encryption on, each element, key and value of an edited array or object is encrypted by itself. This "
        f"call needs that for {count:,}, over the limit of {MOST_MEMBERS:,}; build the value from empty by smaller "
        "extends or merges, or replace it whole."
    )
    return Refusal(Reason.LIMIT_EXCEEDED, message, {"limit": str(MOST_MEMBERS), "size": str(count)})


def _base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _from_base64(text: str | bytes) -> bytes:
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        raise altered() from None


@functools.lru_cache(maxsize=4096)
def _owner(name: str) -> str:
    digest = _base64(hashlib.blake2b(name.encode(), digest_size=Format.OWNER_LENGTH * 3 // 4).digest())
    return digest.replace("+", "_").replace("/", "0")


class Sealer:
    """For one execution. With no cipher, it stores everything as it is and can open nothing.

    `key_id` is that of the key that seals. `scope` tells its opened values from those of any other sealer.
    `may_be_clear` says whether the execution began in the clear. Use `of` for a variable's values: by itself it seals
    for no variable, and opens those of any.
    """

    __slots__ = ("_cipher", "_may_be_clear", "_of_names", "_only_owner", "key_id", "owner", "scope")

    def __init__(
        self, cipher: "Cipher | None" = None, scope: str = "", may_be_clear: Callable[[], bool] = bool, owner: str = ""
    ) -> None:
        self._cipher, self.scope, self._may_be_clear = cipher, scope, may_be_clear
        self.key_id = cipher.keyring.first if cipher else ""
        self.owner = owner or (_NO_OWNER if cipher else "")
        self._only_owner = owner.encode()
        self._of_names: dict[str, Sealer] = {}

    def of(self, name: str) -> "Sealer":
        """For the values of the variables with this name, and no others."""
        if self._cipher is None:
            return self
        if (sealer := self._of_names.get(name)) is None:
            sealer = Sealer(self._cipher, self.scope, self._may_be_clear, _owner(name))
            if len(self._of_names) < _MOST_NAMES:
                self._of_names[name] = sealer
        return sealer

    def of_each(self, owners: Iterable[Named] | None) -> Iterator["Sealer"]:
        """One for each of some values, whose `owners` may not be known."""
        return itertools.repeat(self) if self._cipher is None or owners is None else (self.of(it.name) for it in owners)

    def owns(self, stored: str) -> bool:
        """Whether a sealed value, or the id of a piece, is one that it may open."""
        return self.owner == _NO_OWNER or stored.startswith(self.owner, 2)

    def allow_clear(self) -> None:
        """Raises unless something may be stored in the clear."""
        if self._cipher and not self._may_be_clear():
            raise altered()

    def has_key(self, key_id: str) -> bool:
        return key_id == Form.NO_KEY or (self._cipher is not None and key_id in self._cipher.keyring.keys)

    def type_of(self, data: bytes) -> str:
        """What the script may know of a value's first character."""
        return _TYPES[data[0]].decode() if self._cipher else chr(data[0])

    def value(self, data: bytes) -> str:
        """An empty array or object has nothing to hide, and the script can edit it without asking."""
        if self._cipher is None or (len(data) < 3 and data in (b"", b"[]", b"{}")):
            return data.decode()
        label = _TYPES[data[0]] + self.owner.encode()
        sealed = binascii.b2a_base64(self._cipher.seal(data, label), newline=False)
        return (b"%b%b%b" % (_SEALED, label, sealed)).decode()

    def open_value(self, stored: bytes) -> bytes:
        label, sealed = stored[1:_SEAL_STARTS], _from_base64(stored[_SEAL_STARTS:])
        data = self._cipher.open(sealed, label) if self._cipher else self.open_piece(label, sealed)
        if not label.endswith(self._only_owner):
            raise altered()
        return data

    def open_inline(self, stored: str) -> bytes:
        """The JSON of a stored value that is JSON or a sealed value."""
        data = stored.encode()
        if stored.startswith(Form.SEALED):
            return self.open_value(data)
        if self._cipher is None:
            return data
        if data.strip(_STRUCTURE) and type(stored) is not Unsealed:
            self.allow_clear()
        return self.checked(data)

    def open_all(self, stored: Iterable[str], owners: Iterable[Named] | None) -> list[bytes]:
        """Likewise for several."""
        if self._cipher is None or owners is None:
            return list(map(self.open_inline, stored))
        return list(map(self._open_owned, stored, owners))

    def _open_owned(self, stored: str, owner: Named) -> bytes:
        sealer = self._of_names.get(owner.name) or self.of(owner.name)
        return sealer.open_value(stored.encode()) if stored[:1] == Form.SEALED else sealer.open_inline(stored)

    def open_lines(self, text: bytes) -> bytes:
        """Part of a container's text, with its values and keys opened."""
        if self._cipher and not self._may_be_clear():
            return _NOT_STRUCTURE.sub(self._opened_part, text)
        if ord(Form.SEALED) not in text and ord(Form.NAME) not in text:
            return text
        return _SEALED_PARTS.sub(self._opened_part, text)

    def _opened_part(self, part: re.Match[bytes]) -> bytes:
        if len(text := part[0]) == 1:
            raise altered()
        return self._opened(part) if part[1] else self.open_value(text)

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
        return self._cipher.digest(data, self.key_id) if self._cipher else hashlib.sha256(data).digest()

    def digests(self, data: bytes) -> Iterator[bytes]:
        """Under each key."""
        if cipher := self._cipher:
            yield from (cipher.digest(data, key_id) for key_id in cipher.keyring.keys)

    def text(self, text: str) -> str:
        if self._cipher and text:
            return _TEXT + _base64(self._cipher.seal(text.encode(), b"T"))
        return _ESCAPED_TEXT + text if text.startswith(Form.SEALED) else text

    def open_text(self, stored: str) -> str:
        if stored.startswith(_TEXT):
            return self.open_piece(b"T", _from_base64(stored[2:])).decode()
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
