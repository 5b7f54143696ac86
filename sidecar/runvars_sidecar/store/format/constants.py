"""The numbers and marks of the stored format that the sidecar and the script share. script.py writes them into Lua."""

from typing import Final

from runvars_sidecar.model import labels

_SECOND = 1000
_MINUTE = 60 * _SECOND


class Format:
    NUMBER: Final = 2
    FENCE: Final = 255
    """In place of a head's state, it says that the head of format 1 follows, and that a migration has begun."""
    FIELD_OVERHEAD: Final = 48
    """What a variable or receipt counts toward the execution's size, besides its text."""
    MOST_LABELS: Final = labels.MOST
    TERM_LENGTH: Final = 12
    """Of the digest by which the catalog finds a state, a workflow, a label or an id."""
    TIME_LENGTH: Final = 14
    """Of a time in the catalog's index, in hexadecimal."""
    SMALL: Final = 4096
    """A larger value is kept in pieces."""
    LEAF: Final = 2048
    """A container's last lines become a leaf at this size."""
    LARGEST_LEAF: Final = 8192
    SHORT_MEMBER: Final = 64
    """A longer value that would take a leaf past its largest size is kept in a piece."""
    INLINE_CONTAINER: Final = 256
    """An array or object that has been edited stays JSON in its parent's line up to this size."""
    OWNER_LENGTH: Final = 8
    """Of the digest of its variable's name that a sealed value or piece has."""


class Form:
    """How the stored forms of a value begin (codec.py and sealing.py), and the fields of the values hash."""

    REFERENCE: Final = 2
    LINES: Final = "\x03"
    NOT_KEPT: Final = "\x04"
    PARTIAL: Final = "\x05"
    SEALED: Final = "\x06"
    NAME: Final = "\x07"
    NAME_ENDS: Final = "\x08"
    NO_KEY: Final = "...."
    """In place of a key's id, for what is in the clear."""
    VALUES_FIELD: Final = ord("#")
    """What each field of the values hash starts with."""
    PLAIN: Final = "#P"
    SEALED_PIECE: Final = "#Q"
    TREE: Final = "#T"
    NODE: Final = "#N"
    EVENT_PART: Final = "#S"
    LARGE_EVENT: Final = "#E"
    PATCH: Final = "#M"
    ID_LENGTH: Final = 24
    """Of a plain, sealed or tree piece."""
    NODE_WIDTH: Final = 54
    """Of a reference to a node."""


class Lifetime:
    """In milliseconds."""

    RESEND: Final = 2 * _MINUTE
    """A resend that is later than this may have been forgotten."""
    OUTCOME: Final = 5 * _MINUTE
    """How long an outcome is kept for a resend. The rest is room for queues, and for clocks that differ."""
    ENDED: Final = 60 * _MINUTE
    """How long a deletion is remembered."""
    ENDED_MARKER: Final = 6 * _MINUTE
    """How long a completed run has a marker as well as a tombstone, for resends and for sidecars of format 1."""
    UNNOTICED: Final = _MINUTE
    """How far the catalog may be behind on when an execution last changed."""
    EXPIRED_MARKER: Final = 30 * 24 * 60 * _MINUTE
    WATCH: Final = 10 * _SECOND
    """How long a watch counts as open after it last looked."""
    PIN: Final = _MINUTE
    COPY: Final = _MINUTE
