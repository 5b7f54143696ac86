"""Checks what executions hold in Redis against their own books, by reading every field."""

import collections
import re
import struct

import msgspec

from runvars_sidecar.store.format import codec, pieces
from runvars_sidecar.store.format.constants import Form, Format

RECORD = struct.Struct("<dIIdII")
PIECE_OVERHEAD = 160
HAS_DEFERRED_AT = 3


def faults_in(client):
    """What is wrong in a server: keys with no expiry, and pieces that are orphaned, missing or miscounted."""
    found = []
    for key in client.scan_iter(count=1000):
        transaction = client.pipeline().pttl(key)
        if key.endswith(b":values"):
            transaction.hgetall(key.replace(b":values", b":state")).hgetall(key)
        expiry, *contents = transaction.execute()
        found += [(key, "no expiry")] * (expiry == -1)
        if contents:
            state, values = ({name.decode(): data for name, data in each.items()} for each in contents)
            found += [(key, fault) for fault in _faults(state, values)]
    return found


def _faults(state, values):
    is_piece = re.compile(r"#[PT].{22}|#S[0-9.]+").fullmatch
    stored = {name: data for name, data in values.items() if is_piece(name)}
    counts = {name[:-1]: int(data) for name, data in values.items() if name[-1] == "n" and is_piece(name[:-1])}
    if stored.keys() != counts.keys():
        yield f"orphaned: {stored.keys() - counts.keys()}; missing: {counts.keys() - stored.keys()}"
    # Only the values of a completed execution are left, and deferred work holds things of its own.
    if "head" not in state or state["head"][0] != Format.NUMBER or state["head"][HAS_DEFERRED_AT]:
        return

    variables = [_record(data) for name, data in state.items() if name[0] in "vV"]
    entries = [msgspec.msgpack.decode(b"\x94" + data)[0] for name, data in state.items() if name[0] == "o"]
    old_containers = {name: _record(data) for name, data in values.items() if name.startswith(Form.OLD_CONTAINER)}
    containers = {record["id"] for record in (*variables, *old_containers.values()) if record["kind"]}
    texts = entries + [record["text"] for record in (*variables, *old_containers.values())]
    texts += [data.decode() for name, data in values.items() if name.startswith("#B")]
    holders = collections.Counter(each.piece for text in texts for each in codec.references_in(text))
    holders.update(child for piece, data in stored.items() for child in pieces.children_of(piece, data))
    if holders != counts | dict.fromkeys(old_containers, 1):
        yield f"miscounted: {set(holders.items()) ^ set((counts | dict.fromkeys(old_containers, 1)).items())}"
    parts = [re.match(r"(?:#[BLM]|k)([0-9]+)", name) for name in (*state, *values)]
    if strays := {int(part[1]) for part in parts if part} - containers:
        yield f"parts of no container: {strays}"

    ledger = msgspec.msgpack.decode(state["ledger"]) if "ledger" in state else {"held": 0, "in_variables": 0}
    held = sum(len(data) + PIECE_OVERHEAD for data in stored.values())
    held += sum(record["size"] - record["in_pieces"] for record in old_containers.values())
    want = held, sum(record["in_pieces"] for record in variables)
    if (ledger["held"], ledger["in_variables"]) != want:
        yield f"the ledger is {ledger}, not {want}"


def _record(packed):
    _, size, _, serial, in_pieces, node_length = RECORD.unpack_from(packed)
    kind, _, text = packed[RECORD.size + node_length :].decode().partition("\x00")
    return {"size": size, "id": int(serial), "in_pieces": in_pieces, "kind": kind, "text": text}
