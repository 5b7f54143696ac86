"""Checks what executions hold in Redis against their own books, by reading every field."""

import collections
import hashlib
import re
import struct

import msgspec

from runvars_sidecar.store.format import pieces
from runvars_sidecar.store.format.constants import Form, Format

RECORD = struct.Struct("<dIIdIBI")
PIECE_OVERHEAD = 160
HAS_DEFERRED_AT = 3
LONG_LEAD = 64
REFERENCE = re.compile(rb"\x02(.)(?:(\d+)(#[^\n\x02]+)|(#N.{16})(.{8})(.{8})(.{8})(.{10}))")


def faults_in(client):
    """What is wrong in a server: keys with no expiry, and pieces or nodes that are orphaned, missing or miscounted."""
    found = []
    for key in client.scan_iter(count=1000):
        transaction = client.pipeline().pttl(key)
        if key.endswith(b":state") or (key.endswith(b":values") and not client.exists(key[:-6] + b"state")):
            prefix = key.rpartition(b":")[0]
            transaction.hgetall(prefix + b":state").hgetall(prefix + b":values")
        expiry, *contents = transaction.execute()
        found += [(key, "no expiry")] * (expiry == -1)
        if contents:
            state, values = ({name.decode(): data for name, data in each.items()} for each in contents)
            found += [(key, fault) for fault in _faults(state, values)]
    return found


def size_of_state(client, state_key):
    """What the head counts for variables and receipts, without the results that are kept for resends."""
    return struct.unpack_from("<4B7d", client.hget(state_key, "head"))[-1]


class _Books:
    """What the texts that it is shown refer to, with each container's totals checked on the way."""

    def __init__(self, values):
        self.values = values
        self.faults = []
        self.holders = collections.Counter()
        self.nodes = collections.Counter()
        self.index = {}

    def container(self, text, size, in_pieces, count, object_id):
        found = self._measure(text, object_id)
        if (found[0] + 2 - (found[2] > 0), *found[1:]) != (size, in_pieces, count):
            self.faults.append(f"a container has {found}, and says {size, in_pieces, count}")

    def node(self, reference, object_id=0):
        """Returns the size, in_pieces and count that it adds to the text that refers to it."""
        kind, node = reference[1], reference[4].decode()
        size, in_pieces, count, number = (int(each, 16) for each in reference.groups()[4:])
        self.nodes[node] += 1
        text = self.values.get(node, b"")
        if kind in b"[{":
            self.container(text, size, in_pieces, count, number)
            return size, in_pieces, 0
        if (found := self._measure(text, object_id)) != (size, in_pieces, count):
            self.faults.append(f"the branch {node} has {found}, and says {size, in_pieces, count}")
        for lead in re.findall(b"\n[^\t]*\t", text) if object_id and kind == b"a" else ():
            short = lead if len(lead) <= LONG_LEAD else b"\x02" + hashlib.sha1(lead).hexdigest().encode()
            self.index[f"k{object_id:x}{short.decode()}"] = b"%d" % number
        return size, in_pieces, count

    def _measure(self, text, object_id):
        totals = len(text), 0, text.count(b"\n")
        for reference in REFERENCE.finditer(text):
            if reference[3]:
                self.holders[reference[3].decode()] += 1
            size, in_pieces, count = (
                (int(reference[2]),) * 2 + (0,) if reference[3] else self.node(reference, object_id)
            )
            totals = totals[0] + size - len(reference[0]), totals[1] + in_pieces, totals[2] + count
        return totals


def _faults(state, values):
    is_counted = re.compile(r"#[PQT].{22}|#S[0-9.]+|#N.{16}").fullmatch
    counts = {name[:-1]: int(data) for name, data in values.items() if name[-1] == "n" and is_counted(name[:-1])}
    stored = {name: data for name, data in values.items() if is_counted(name) and not name.startswith(Form.NODE)}
    if (orphaned := stored.keys() - counts.keys()) | (missing := counts.keys() - values.keys()):
        yield f"orphaned: {orphaned}; missing: {missing}"
    # Only the values of a completed execution are left, and deferred work holds things of its own.
    if "head" not in state or state["head"][0] != Format.NUMBER or state["head"][HAS_DEFERRED_AT]:
        return

    books, held, in_variables = _Books(values), sum(len(data) + PIECE_OVERHEAD for data in stored.values()), 0
    for packed in (data for name, data in state.items() if name[0] in "vV"):
        _, size, count, object_id, in_pieces, _, node_length = RECORD.unpack_from(packed)
        kind, _, text = packed[RECORD.size + node_length :].partition(b"\x00")
        in_variables += in_pieces
        if kind:
            books.container(text, size, in_pieces, count, int(object_id))
        elif in_pieces:
            books.holders[REFERENCE.match(text)[3].decode()] += 1
    for packed in (data for name, data in state.items() if re.fullmatch("o[a-z]+[0-9]+", name)):
        reference = REFERENCE.match(msgspec.msgpack.decode(b"\x94" + packed)[0].encode())
        name = (reference[3] or reference[4]).decode()
        books.holders[name] += 1
        if reference[4] and books.holders[name] == 1:
            size, in_pieces, _ = books.node(reference)
            held += size - in_pieces + PIECE_OVERHEAD
        elif reference[3] and name.startswith(Form.NODE):  # A single node that is kept for a read in progress.
            books.nodes[name] += 1
            held += int(reference[2]) + PIECE_OVERHEAD
    books.holders.update(child for piece, data in stored.items() for child in pieces.children_of(piece, data))
    yield from books.faults
    if books.holders != counts:
        yield f"miscounted: {set(books.holders.items()) ^ set(counts.items())}"
    nodes = {name: 1 for name in values if name.startswith(Form.NODE) and is_counted(name)}
    if books.nodes != nodes:
        yield f"nodes without exactly one owner: {set(books.nodes.items()) ^ set(nodes.items())}"
    if strays := set(books.index.items()) ^ {(name, data) for name, data in state.items() if name[0] == "k"}:
        yield f"{len(strays)} wrong entries in the index of keys, such as {min(strays)}"
    if patches := [name for name in values if name.startswith(Form.PATCH)]:
        yield f"patches of no merge: {patches}"
    ledger = msgspec.msgpack.decode(state["ledger"]) if "ledger" in state else {"held": 0, "in_variables": 0}
    if (ledger["held"], ledger["in_variables"]) != (held, in_variables):
        yield f"the ledger is {ledger}, not {held, in_variables}"
