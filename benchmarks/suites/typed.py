"""How long the Python client takes to encode a value, beside the standard library on the same data as plain JSON."""

import json
import statistics
import timeit
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from benchmarks.lab import Lab
from benchmarks.rows import Comparison, Row
from benchmarks.values import compact, generate
from runvars import _encoding

SIZE = 100_000


@dataclass
class Line:
    id: uuid.UUID
    added: datetime
    sku: str
    price: float


def rows(lab: Lab) -> Iterator[Row]:
    lines = [Line(uuid.UUID(int=n), datetime.fromtimestamp(n, UTC), f"sku-{n}", n + 0.95) for n in range(SIZE // 110)]
    for name, value in (("mixed JSON", json.loads(generate(SIZE, lab.seed))), ("dataclasses", lines)):
        contenders = {
            "client": partial(_time, partial(_encoding.encode, value)),
            "json.dumps": partial(_time, partial(compact, json.loads(_encoding.encode(value)))),
        }
        yield Row("typed", name, contenders, [Comparison("p50_ms", *contenders)])


def _time(encode: Callable[[], object]) -> dict[str, float]:
    return {"p50_ms": statistics.median(timeit.repeat(encode, number=1, repeat=20)) * 1000}
