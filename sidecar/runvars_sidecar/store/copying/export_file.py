"""The file that an export is: a line of JSON for each record, and a last line with the checksum of those.

The checksum shows that a file is whole. Anyone can work one out, though, so each record is checked as a request is.
"""

import codecs
import hashlib
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import UNSET, Raw

from runvars_sidecar.model import json_check, labels, names
from runvars_sidecar.model.durations import LONGEST
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import MIB, Limits
from runvars_sidecar.model.operations import INCREMENT, OPERATIONS
from runvars_sidecar.store.copying import records

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(records.AnyRecord | records.End).decode
_OPERATION_NAMES = {operation.name for operation in OPERATIONS.values()}
_LATEST_YEAR = 2080
"""A tombstone has four bytes for the second at which it is forgotten."""


class _Version(msgspec.Struct):
    kind: str
    version: int = 0


class Writer:
    """Gives the line for each record, and then the last line."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def line(self, record: records.AnyRecord) -> bytes:
        line = _encode(record) + b"\n"
        self._digest.update(line)
        return line

    def last_line(self) -> bytes:
        return _encode(records.End(self._digest.hexdigest())) + b"\n"


class Reader:
    """Takes a file's bytes as they come. Line ends, blank lines and a byte order mark make no difference."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._digest = hashlib.sha256()
        self._unfinished = bytearray()
        self._number = 0
        self._header: records.Header | None = None
        self._event: records.Event | None = None
        self._is_whole = False

    def feed(self, data: bytes) -> Iterator[records.AnyRecord]:
        """The records whose lines end in these bytes."""
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._unfinished = bytes(self._unfinished + end) if self._unfinished else end, bytearray()
            if record := self._record(line):
                yield record
        self._unfinished += rest
        if len(self._unfinished) > 3 * self._limits.max_variable_bytes + 8 * MIB:
            raise self._fault("is longer than any that an export has", self._number + 1)

    def finish(self) -> None:
        """Refuse unless the file was whole."""
        try:
            self._record(bytes(self._unfinished))
        except Refusal:
            if self._header is None or self._is_whole or self._unfinished.endswith(b"}"):
                raise
        if not self._is_whole:
            found = "is empty" if self._header is None else f"stops at line {self._number:,}, before its end"
            raise Refusal(Reason.INVALID_REQUEST, f"The file {found}. It was cut off, so export it again.")

    def _fault(self, what: str, number: int = 0) -> Refusal:
        message = f"Line {number or self._number:,} of the file {what}. Nothing was imported; export it again."
        return Refusal(Reason.INVALID_REQUEST, message)

    def _record(self, line: bytes) -> records.AnyRecord | None:
        self._number += 1
        line = (line if self._header else line.removeprefix(codecs.BOM_UTF8)).strip()
        if not line:
            return None
        if self._is_whole:
            raise self._fault("comes after the export's end, and one import takes one execution")
        if self._header is None:
            self._check_version(line)
        try:
            record: records.AnyRecord | records.End = _decode(line)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
            raise self._fault(f"has been edited or damaged ({str(error)[:200]})") from None
        if isinstance(record, records.End):
            self._end(record)
            return None
        self._digest.update(line + b"\n")
        self._check(record)
        return record

    def _check_version(self, line: bytes) -> None:
        try:
            first = msgspec.json.decode(line, type=_Version)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            first = _Version("")
        if first.kind != records.Header.__struct_config__.tag:
            is_utf16 = line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            cause = "is UTF-16, as PowerShell's > makes it; save it as UTF-8" if is_utf16 else "is not a runvars export"
            raise Refusal(Reason.INVALID_REQUEST, f"The file {cause}.")
        if first.version != records.VERSION:
            message = f"The export is of version {first.version}, and this sidecar reads {records.VERSION}; upgrade it."
            raise Refusal(Reason.UNSUPPORTED_FORMAT, message)

    def _end(self, end: records.End) -> None:
        assert self._header
        if end.sha256 != self._digest.hexdigest():
            message = "The file has been edited or damaged, since its checksum does not match. Nothing was imported."
            raise Refusal(Reason.INVALID_REQUEST, message)
        if self._next_revision() != self._header.summary.revision + 1:
            raise self._fault("ends it before its history is whole")
        self._is_whole = True

    def _next_revision(self) -> int:
        assert self._header
        return self._event.revision + 1 if self._event else self._header.first_revision

    def _check(self, record: records.AnyRecord) -> None:
        header, event = self._header, self._event
        match record:
            case records.Header() if header is None and self._is_sound(record):
                self._header = record
            case records.Variable() if header and not event and 0 < record.revision <= header.summary.revision:
                self._check_place(record)
                record.value = self._value(record.value)
            case records.Receipt() if not event:
                record.evaluated = [kept and [self._value(kept[0])] for kept in record.evaluated]
                for each in record.results:
                    each.taken = each.taken and [self._value(each.taken[0])]
                self._check_totals(each.total for each in record.results)
                labels.checked(record.summary.labels if record.summary else {})
            case records.Epoch() if record.id:
                pass
            case records.Event() if record.revision == self._next_revision() and _is_a_time(record.time):
                names.check_scope(record.scope, self._limits)
                labels.checked(record.labels)
                self._event = record
            case records.Change() if event and record.operation in _OPERATION_NAMES:
                self._check_place(record)
                self._check_totals([record.total])
                record.value = record.value if record.value is UNSET else self._value(record.value)
                record.previous = record.previous if record.previous is UNSET else self._value(record.previous)
            case _:
                raise self._fault("has been edited, or is out of place")

    def _is_sound(self, header: records.Header) -> bool:
        summary, longest = header.summary, LONGEST.total_seconds() * 1000
        names.check_execution(header.execution, self._limits)
        names.check_length(summary.workflow, "workflow", self._limits)
        return (
            len(labels.checked(summary.labels)) <= labels.MOST
            and 0 < header.first_revision <= summary.revision + 1 < 2**40
            and (header.has_state or summary.state == "COMPLETED")
            and _is_a_time(summary.started_at)
            and _is_a_time(summary.changed_at)
            and header.ttl_ms != 0
            and max(header.ttl_ms or 0, header.keep_history_ms or 0) <= 2 * longest
        )

    def _check_place(self, record: records.Variable | records.Change) -> None:
        names.check_scope(record.scope, self._limits)
        if not record.hidden:
            names.check_name(record.name, self._limits)

    def _check_totals(self, totals: Iterable[str]) -> None:
        for total in filter(None, totals):
            if INCREMENT.checked("total", total.encode(), self._limits) != total.encode():
                raise self._fault("has been edited")

    def _value(self, value: Raw) -> Raw:
        # An append may put a value that is as deep as can be into an array.
        return Raw(json_check.compact(bytes(value), f"A value on line {self._number:,}", self._limits, within=-2))


def _is_a_time(time: records.Time) -> bool:
    return records.microseconds_of(time) > 0 and time.year <= _LATEST_YEAR
