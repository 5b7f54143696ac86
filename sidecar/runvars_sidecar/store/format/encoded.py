"""What the codec makes for the script, besides stored values themselves."""

import msgspec

from runvars_sidecar.model.operations import Where


class Container(msgspec.Struct):
    """An array or object as lua/includes/lines.lua stores it."""

    kind: str
    size: int
    count: int
    in_pieces: int
    tail: str
    blocks: list[str]
    long_values: dict[str, str]
    references: list[str]


class Mutation(msgspec.Struct, omit_defaults=True, gc=False):
    """A local one may be for the scope key `below` the call's. A Set may bring its value as a `container` too."""

    operation: int
    name: str
    value: str
    where: Where = Where.NEAREST
    if_revision: int | None = None
    below: str | None = None
    container: Container | None = None


class Record(msgspec.Struct):
    """See lua/includes/records.lua."""

    revision: int
    size: int
    count: int
    id: int
    in_pieces: int
    node: str
    kind: str
    text: str
