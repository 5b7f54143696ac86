"""Cutting a large value into immutable pieces, and putting it together again.

A plain piece holds bytes of JSON, and a tree piece the ids of the pieces that follow one another in it. An id is random
or a digest of the contents, so it never comes to stand for anything else, and pieces can be cached for ever.
"""

import base64
import hashlib
import secrets
from collections.abc import Callable, Mapping

from pyfastcdc import FastCDC

from runvars_sidecar.store.format.constants import Form

Uploads = dict[str, bytes]
"""Pieces by id."""

Cut = Callable[[bytes, Uploads], str]
"""Adds a value's pieces to the uploads, and returns the id of the one that stands for it all."""

LARGEST_SHARED = 16 * 1024
_chunks = FastCDC(4096, min_size=1024, max_size=LARGEST_SHARED).cut_buf
_MOST_CHILDREN = 64
_ENDS_A_GROUP = "ABCD"  # One id in sixteen starts with one of these.


def whole(data: bytes, uploads: Uploads) -> str:
    """One piece under a random id, which costs no pass over the value."""
    piece = Form.PLAIN + secrets.token_urlsafe(16)
    uploads[piece] = data
    return piece


def by_content(data: bytes, uploads: Uploads, kind: str = Form.PLAIN) -> str:
    """One piece, which an equal value shares."""
    piece = (kind + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode())[: Form.ID_LENGTH]
    uploads[piece] = data
    return piece


def shared(data: bytes, uploads: Uploads) -> str:
    """A tree whose cuts depend only on the bytes near them, so that a value which differs a little shares the rest."""
    level = [by_content(bytes(chunk.data), uploads) for chunk in _chunks(data)]
    while len(level) > 1:
        groups: list[list[str]] = [[]]
        for piece in level:
            group = groups[-1]
            group.append(piece)
            if len(group) == _MOST_CHILDREN or (len(group) > 1 and piece[2] in _ENDS_A_GROUP):
                groups.append([])
        level = [by_content("".join(group).encode(), uploads, Form.TREE) for group in groups if group]
    return level[0]


def children_of(piece: str, data: bytes) -> list[str]:
    """The ids that a piece lists. A plain one has none."""
    text = data.decode() if piece.startswith(Form.TREE) else ""
    return [text[start : start + Form.ID_LENGTH] for start in range(0, len(text), Form.ID_LENGTH)]


def joined(piece: str, loaded: Mapping[str, bytes | None]) -> bytes | None:
    """The value that a piece stands for, or None if any of it is missing."""
    parts, left = [], [piece]
    while left:
        piece = left.pop()
        if (data := loaded.get(piece)) is None:
            return None
        if children := children_of(piece, data):
            left += reversed(children)
        else:
            parts.append(data)
    return b"".join(parts)
