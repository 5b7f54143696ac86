"""Cutting a large value into immutable pieces, and putting it together again.

A plain piece holds bytes of JSON, a sealed piece the same encrypted, and a tree piece the ids of the pieces that follow
one another in it. An id is random or a digest of the contents, so it never comes to stand for anything else, and pieces
can be cached for ever. That of a sealed value's piece begins with its owner (sealing.py), and the digest is keyed.
"""

import base64
import secrets
from collections.abc import Callable, Mapping

from pyfastcdc import FastCDC

from runvars_sidecar.store.format.constants import Form, Format
from runvars_sidecar.store.format.sealing import CLEAR, Sealer, altered

Uploads = dict[str, bytes]
"""Pieces by id."""

Cut = Callable[[bytes, Uploads, Sealer], str]
"""Adds a value's pieces to the uploads, and returns the id of the one that stands for it all."""

LARGEST_SHARED = 16 * 1024
_chunks = FastCDC(4096, min_size=1024, max_size=LARGEST_SHARED).cut_buf
_MOST_CHILDREN = 64
_ENDS_A_GROUP = "ABCD"  # One id in sixteen starts with one of these.


def whole(data: bytes, uploads: Uploads, sealer: Sealer) -> str:
    """One piece under a random id, which costs no pass over the value."""
    return _add(secrets.token_urlsafe(16), data, uploads, sealer)


def by_content(data: bytes, uploads: Uploads, sealer: Sealer) -> str:
    """One piece, which an equal value shares."""
    return _add(_name_of(sealer.digest(data)), data, uploads, sealer)


def _name_of(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode()


def _add(name: str, data: bytes, uploads: Uploads, sealer: Sealer) -> str:
    piece = ((Form.SEALED_PIECE + sealer.owner if sealer.key_id else Form.PLAIN) + name)[: Form.ID_LENGTH]
    uploads[piece] = sealer.piece(piece.encode(), data)
    return piece


def _tree_id(owner: str, digest: bytes) -> str:
    return (Form.TREE + owner + _name_of(digest))[: Form.ID_LENGTH]


def _tree_of(children: list[str], uploads: Uploads, sealer: Sealer) -> str:
    """It lists only ids, so it is not encrypted."""
    data = "".join(children).encode()
    piece = _tree_id(sealer.owner, sealer.digest(data))
    uploads[piece] = data
    return piece


def _owner_in(text: str) -> str:
    return text[2 : 2 + Format.OWNER_LENGTH]


def _check_tree(piece: str, data: bytes, loaded: Mapping[str, bytes | None], sealer: Sealer) -> None:
    """A tree's id vouches for what it lists, and its first child for its owner."""
    owner = _owner_in(data.decode(errors="replace"))
    if any(piece == _tree_id(owner, digest) for digest in sealer.digests(data)):
        return
    if piece == _tree_id("", CLEAR.digest(data)):
        sealer.allow_clear()
        return
    for each, sealed in loaded.items():  # A key that is missing would explain it, and is said first.
        if sealed and each.startswith(Form.SEALED_PIECE):
            sealer.open_piece(each.encode(), sealed)
    raise altered()


def shared(data: bytes, uploads: Uploads, sealer: Sealer) -> str:
    """A tree whose cuts depend only on the bytes near them, so that a value which differs a little shares the rest."""
    level = [by_content(bytes(chunk.data), uploads, sealer) for chunk in _chunks(data)]
    while len(level) > 1:
        groups: list[list[str]] = [[]]
        for piece in level:
            group = groups[-1]
            group.append(piece)
            if len(group) == _MOST_CHILDREN or (len(group) > 1 and piece[2 + len(sealer.owner)] in _ENDS_A_GROUP):
                groups.append([])
        level = [_tree_of(group, uploads, sealer) for group in groups if group]
    return level[0]


def children_of(piece: str, data: bytes) -> list[str]:
    """The ids that a piece lists. A plain one has none."""
    text = data.decode(errors="replace") if piece.startswith(Form.TREE) else ""
    return [text[start : start + Form.ID_LENGTH] for start in range(0, len(text), Form.ID_LENGTH)]


def joined(piece: str, loaded: Mapping[str, bytes | None], sealer: Sealer) -> bytes | None:
    """The value that a piece stands for, or None if any of it is missing."""
    if piece.startswith(Form.EVENT_PART):  # The values in it are sealed one by one.
        return loaded.get(piece)
    parts, left = [], [piece]
    while left:
        piece = left.pop()
        if (data := loaded.get(piece)) is None:
            return None
        if piece.startswith(Form.TREE):
            if sealer.key_id:
                _check_tree(piece, data, loaded, sealer)
            left += reversed(children_of(piece, data))
        elif piece.startswith(Form.SEALED_PIECE):
            parts.append(sealer.open_piece(piece.encode(), data))
        elif piece.startswith(Form.PLAIN) and data.startswith(Form.SEALED.encode()):
            parts.append(sealer.open_value(data))  # The script makes a piece of a member that has no room in its leaf.
            if _owner_in(piece).encode() != data[2 : 2 + Format.OWNER_LENGTH]:
                raise altered()
        else:
            sealer.allow_clear()
            parts.append(data)
    return b"".join(parts)
