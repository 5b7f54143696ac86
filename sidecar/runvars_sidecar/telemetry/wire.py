"""Just enough of protobuf's wire format to write OTLP spans without making a message object for each."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

_MOST_PIECES = 4096
_SMALL = [bytes([number]) for number in range(0x80)]
_CONTINUED = [bytes([number | 0x80]) for number in range(0x80)]


class Pieces(dict[Key, bytes], Generic[Key]):
    """Remembers a bounded number of results of up to `largest` bytes. `encode` must exceed that for a large key."""

    __slots__ = ("_encode", "_largest")

    def __init__(self, encode: Callable[[Key], bytes], largest: int = 256) -> None:
        self._encode = encode
        self._largest = largest

    def __missing__(self, key: Key) -> bytes:
        piece = self._encode(key)
        if len(piece) <= self._largest:
            if len(self) >= _MOST_PIECES:
                self.clear()
            self[key] = piece
        return piece


def varint(number: int) -> bytes:
    """A number that is not negative."""
    digits = b""
    while number >= 0x80:
        digits += _CONTINUED[number & 0x7F]
        number >>= 7
    return digits + _SMALL[number]


def header(field: int, size: int) -> bytes:
    """What comes before `size` bytes of text or of a message in a field that is numbered below 16."""
    return _SMALL[field << 3 | 2] + varint(size)


def nested(field: int, content: bytes) -> bytes:
    """A field that holds bytes or a message."""
    return header(field, len(content)) + content


def string(field: int, text: str) -> bytes:
    """A field that holds text."""
    return nested(field, text.encode())


def headers_of(wrap: Callable[[bytes], bytes]) -> Pieces[int]:
    """For each size of content, all that `wrap` puts before it. `wrap` must put nothing after it."""
    return Pieces(lambda size: wrap(bytes(size)).removesuffix(bytes(size)))
