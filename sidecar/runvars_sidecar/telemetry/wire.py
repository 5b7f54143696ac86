"""Just enough of protobuf's wire format to write OTLP spans, which message objects do ten times slower."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

_MOST_PIECES = 4096
_LARGEST_PIECE = 256
_SMALL = [bytes([number]) for number in range(0x80)]


def varint(number: int) -> bytes:
    """A number that is not negative."""
    if number < 0x80:
        return _SMALL[number]
    return b"%c%b" % (number & 0x7F | 0x80, varint(number >> 7))


def nested(field: int, content: bytes) -> bytes:
    """A field, numbered below 16, that holds bytes, text or a message."""
    if len(content) < 0x80:
        return b"%c%c%b" % (field << 3 | 2, len(content), content)
    return b"%c%b%b" % (field << 3 | 2, varint(len(content)), content)


def string(field: int, text: str) -> bytes:
    """A field that holds text. Half a surrogate pair becomes `?`, as a collector would refuse the whole batch."""
    return nested(field, text.encode(errors="replace"))


class Pieces(dict[Key, bytes], Generic[Key]):
    """Remembers what `encode` returns, within bounds. `encode` must give a large piece for a large key."""

    def __init__(self, encode: Callable[[Key], bytes]) -> None:
        self._encode = encode

    def __missing__(self, key: Key) -> bytes:
        piece = self._encode(key)
        if len(piece) <= _LARGEST_PIECE:
            if len(self) >= _MOST_PIECES:
                self.clear()
            self[key] = piece
        return piece
