"""What the sidecar asks of the script about the catalog and the outboxes. None of these is about one execution."""

import msgspec

from runvars_sidecar.store import outcomes
from runvars_sidecar.store.commands import Command


class Collect(Command[outcomes.Collected], tag=20):
    """The catalog has the notices up to the sequence number `known`, which were the first `count`."""

    known: int
    count: int
    most: int


class ArchiveQuery(msgspec.Struct, omit_defaults=True):
    """An entry must have a term of each group and contain all the needles, and not have come before `since`.

    With an `id`, the entry's first field must be packed as that.
    """

    terms: list[list[str]]
    needles: list[msgspec.Raw]
    since: int | None = None
    id: msgspec.Raw | None = None


class Update(msgspec.Struct, omit_defaults=True, gc=False):
    """With a `tag`, the live index gets this `entry` for it, or none, unless its entry is only `postponed_to` a time.

    That can depend on the index having no entry (`if_new`), or one that is due at a time (`if_due`).
    """

    outbox: int | None = None
    sequence: int = 0
    tag: str | None = None
    entry: str | None = None
    is_new_run: bool = False
    postponed_to: int | None = None
    if_new: bool = False
    if_due: int | None = None
    archived: msgspec.Raw | None = None
    terms: list[str] | None = None
    ended_ms: int | None = None
    erased: ArchiveQuery | None = None
    event: msgspec.Raw | None = None


class UpdateCatalog(Command[outcomes.Updated], tag=21):
    """`label_keys` are the ids of the keys that the updates' labels are sealed with."""

    updates: list[Update]
    label_keys: list[str] | None = None
    ends_scan: bool = False

    def needs_confirming(self) -> bool:
        """An outbox drops a notice once the catalog has it. What else is lost will be found out again."""
        return any(each.outbox is not None for each in self.updates)


class ClaimUpkeep(Command[outcomes.DueUpkeep], tag=22):
    """With `sweep_every`, one sidecar is told that often to look in every outbox."""

    most: int
    may_scan: bool
    sweep_every: int | None = None
    observer: bool = True


class SearchLive(Command[outcomes.LiveHits], tag=23):
    terms: list[list[str]]
    since_us: int
    before: str
    most: int
    observer: bool = True


class SearchArchive(Command[outcomes.ArchiveHits], tag=24):
    """It looks at the positions from `first` up to `before`, or up to the end."""

    query: ArchiveQuery
    first: int
    most: int
    before: int | None = None
    observer: bool = True


class ReadFeed(Command[outcomes.FeedPage], tag=25):
    """With no position it starts at the end, or `from_oldest`."""

    check: str
    from_oldest: bool
    most: int
    room: int
    position: int | None = None
