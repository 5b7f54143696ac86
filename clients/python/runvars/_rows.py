"""The rows of a `define`: their keys, and the batches in which they are sent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from runvars._encoding import encode_text
from runvars._requests import segments
from runvars._results import Row
from runvars._values import UNSET
from runvars.errors import InvalidRequestError
from runvars.v1 import evaluation_pb2

_ROWS_PER_CALL = 1000
_ROW_BYTES_PER_CALL = 1 << 20


def row_keys(rows: Sequence[Row], key: str | Callable[[Row], str | int]) -> tuple[str, ...]:
    """Each row's key, from a function or from the field of that name."""
    if not isinstance(key, str):
        return segments(map(key, rows))
    keys: list[str] = []
    for index, row in enumerate(rows):
        found: Any = row.get(key, UNSET) if isinstance(row, Mapping) else getattr(row, key, UNSET)
        if found is UNSET:
            raise InvalidRequestError(f"Row {index} does not have the field {key!r}, which `key` names.")
        keys += segments([found], f"the key of row {index}")
    return tuple(keys)


def row_batches(keys: Sequence[str], rows: Sequence[object]) -> Iterator[tuple[int, list[evaluation_pb2.Row]]]:
    """The rows in calls' worth, each with the index of its first row. There is always at least one."""
    seen: set[str] = set()
    for index, key in enumerate(keys):
        # The sidecar sees one batch at a time, and a repeat in another would overwrite the first row's value.
        if not key or key in seen:
            raise InvalidRequestError(f"Row {index} has the key {key!r}; each row needs a key of its own.")
        seen.add(key)
    texts = [encode_text(row) for row in rows]  # A row that is not JSON is refused before any batch commits.
    batch: list[evaluation_pb2.Row] = []
    first = size = 0
    for index, (key, text) in enumerate(zip(keys, texts, strict=True)):
        row = evaluation_pb2.Row(key=key, json=text)
        length = row.ByteSize()
        if batch and (len(batch) == _ROWS_PER_CALL or size + length > _ROW_BYTES_PER_CALL):
            yield first, batch
            batch, first, size = [], index, 0
        batch.append(row)
        size += length
    yield first, batch
