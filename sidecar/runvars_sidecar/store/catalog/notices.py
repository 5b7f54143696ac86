"""What an outbox says of an execution, and the forms that this takes in the catalog."""

import functools
import hashlib
from collections.abc import Iterable, Mapping

import msgspec

from runvars_sidecar.model.executions import State
from runvars_sidecar.store.catalog_commands import ArchiveQuery, Update
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.format.constants import Form, Format
from runvars_sidecar.store.format.sealing import NAMES, Sealer
from runvars_sidecar.store.outcomes import Description, Notice, as_lua_string

_THREE_TIMES = f"%0{Format.TIME_LENGTH}x" * 3
_pack = msgspec.msgpack.Encoder().encode


class Archived(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An ended execution. There may be millions, so its later times are counted from the earlier."""

    id: str
    state: int
    workflow: str
    labels: str
    revision: int
    started_us: int
    until_last_change_us: int
    until_end_us: int = 0
    kept_ms: int = 0
    """How long it has its variables and history after that."""

    @property
    def ended_us(self) -> int:
        return self.started_us + self.until_last_change_us + self.until_end_us

    def description(self, left_ms: int) -> Description:
        times = self.started_us, self.started_us + self.until_last_change_us, left_ms
        return Description(self.id, self.state, "", self.workflow, self.revision, *times, 0, 0, self.labels)


class FeedEvent(msgspec.Struct, array_like=True, gc=False):
    id: str
    event: int
    workflow: str
    labels: str
    revision: int
    time_us: int


decode_notice = msgspec.msgpack.Decoder(Notice).decode
decode_archived = msgspec.msgpack.Decoder(Archived).decode
decode_feed_event = msgspec.msgpack.Decoder(FeedEvent).decode


def _term(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=Format.TERM_LENGTH // 2).hexdigest()


_common_term = functools.lru_cache(maxsize=256)(_term)
_HAS_CLEAR_LABELS, _HAS_NONE = _term(f"key {Form.NO_KEY}"), _term("")
EVERY_EXECUTION = [_HAS_CLEAR_LABELS, _HAS_NONE]
"""Each entry of the live index has one of these terms."""


def label_keys(labels: Iterable[str]) -> list[str] | None:
    """The ids of the keys that any of these texts of labels are sealed with."""
    return (
        sorted({name[1].decode() for text in labels if Form.NAME in text for name in NAMES.finditer(text.encode())})
        or None
    )


def _other_terms(state: int, workflow: str) -> list[str]:
    return [_common_term(f"{what} {value}") for what, value in (("state", state), ("of", workflow)) if value]


def terms_of(state: int, workflow: str, labels: str) -> list[str]:
    """What to look for to find an execution like this one. A part that is empty has no term.

    A sealed label brings its own, and has another for its key, by which a sidecar that lacks that key meets it.
    Likewise a sidecar that seals meets those in the clear by one term for them all.
    """
    lines = labels.split("\n")[1:-1]
    terms = [line.partition(Form.NAME_ENDS)[2] or _term(f"label {line}") for line in lines]
    terms += [_common_term(f"key {key_id}") for key_id in label_keys([labels]) or ()]
    terms += [_HAS_CLEAR_LABELS] * (len(lines) > labels.count(Form.NAME_ENDS))
    return terms + _other_terms(state, workflow)


def query_of(
    state: int, workflow: str, labels: Mapping[str, str], since_us: int, sealer: Sealer, key_ids: str
) -> ArchiveQuery:
    """Labels may be in the clear, or sealed with any of the keys that the catalog has seen, which are `key_ids`.

    A sidecar that seals sends no unkeyed digest of a label, so it looks at each execution that has any in the clear.
    """
    lacking = [_common_term(f"key {key_id}") for key_id in key_ids.split() if not sealer.has_key(key_id)]
    terms = [
        [
            _HAS_CLEAR_LABELS if sealer.key_id else _term(f"label {key}={value}"),
            *sealer.label_terms(key, value),
            *lacking,
        ]
        for key, value in labels.items()
    ]
    is_clear = not (sealer.key_id or key_ids)
    needles = [(f"\n{key}=" + f"{value}\n" * is_clear).encode() for key, value in labels.items()]
    needles += [_pack(workflow)] * bool(workflow)
    terms += [[term] for term in _other_terms(state, workflow)]
    return ArchiveQuery(terms, list(map(as_lua_string, needles)), since_us // 1000)


def query_for(execution: str) -> ArchiveQuery:
    return ArchiveQuery([[_term(f"id {execution}")]], [], id=as_lua_string(_pack(execution)))


def index_entry(described: Description | Notice, created_us: int, due: int) -> str:
    """The live index's record of an execution, which is `due` to be looked at when its lifetime should end."""
    times = _THREE_TIMES % (created_us, described.changed_us, due)
    terms = terms_of(described.state, described.workflow, described.labels)
    return "".join([times, _HAS_NONE * (_HAS_CLEAR_LABELS not in terms), *terms])


def updates_for(outbox: int, notices: Iterable[Notice], remember_ms: int) -> list[Update]:
    """One for each notice. Only an execution's last is for the live index, which a short run so never enters."""
    updates: list[Update] = []
    earlier: dict[str, Update] = {}
    for notice in notices:
        update, before = Update(outbox, notice.sequence, keys.tag_of(notice.id)), earlier.get(notice.id)
        # A run whose history outlasts the archive stays in the live index.
        is_ended = notice.state >= State.COMPLETED and notice.expires_at <= notice.time_us // 1000 + remember_ms
        if notice.state == State.ABSENT:
            update.erased = query_for(notice.id)
        elif is_ended:
            update.archived, update.ended_ms = as_lua_string(_pack(_archived(notice))), notice.time_us // 1000
            update.terms = [_term(f"id {notice.id}"), *terms_of(notice.state, notice.workflow, notice.labels)]
        else:
            created_us = int(before.entry[: Format.TIME_LENGTH], 16) if before and before.entry else notice.changed_us
            update.entry = index_entry(notice, created_us, notice.expires_at)
            update.is_new_run = before is not None and (before.is_new_run or before.entry is None)
        if notice.event:
            revision = notice.revision + (notice.state == State.EXPIRED)
            event = FeedEvent(notice.id, notice.event, notice.workflow, notice.labels, revision, notice.time_us)
            update.event = as_lua_string(_pack(event))
        if before:
            before.tag = before.entry = None
        earlier[notice.id] = update
        updates.append(update)
    return updates


def _archived(notice: Notice) -> Archived:
    times = notice.started_us, notice.changed_us - notice.started_us, notice.time_us - notice.changed_us
    kept_ms = max(notice.expires_at - notice.time_us // 1000, 0)
    return Archived(notice.id, notice.state, notice.workflow, notice.labels, notice.revision, *times, kept_ms)
