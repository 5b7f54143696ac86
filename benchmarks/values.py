"""Seeded JSON of a given size. Its shape varies, so that no result rests on one kind of value."""

import functools
import json
import random

_WORDS = [
    "order",
    "naïve",
    "東京",
    "line\nbreak",
    'say "hi"',
    "C:\\temp",
    "😀",
    "{{ not a template }}",
    "total",
    "pending",
]


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _scalar(rng):
    text = " ".join(rng.choices(_WORDS, k=rng.randint(1, 8)))
    return rng.choice(
        [text, text, rng.randrange(100), rng.getrandbits(62), round(rng.uniform(-1e4, 1e4), 2), True, None]
    )


def _element(rng, depth=0):
    kind = rng.random() + depth / 4
    if kind < 0.5:
        return {f"field_{rng.randrange(50)}": _element(rng, depth + 1) for _ in range(rng.randint(1, 6))}
    if kind < 0.65:
        return [_element(rng, depth + 1) for _ in range(rng.randint(0, 8))]
    return _scalar(rng)


@functools.cache
def generate(size, *seed):
    """The text of an array that takes exactly `size` bytes, which must be 4 or more."""
    rng, parts, left = random.Random(repr((size, seed))), [], size - len('[""]')
    for _ in range(size):
        part = compact(_element(rng)) + ","
        if len(part.encode()) <= left:
            parts.append(part)
            left -= len(part.encode())
        elif left < 100:
            break
    return f'[{"".join(parts)}"{"x" * left}"]'
