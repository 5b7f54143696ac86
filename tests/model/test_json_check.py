"""The check of JSON takes several short cuts. Each must give what a plain, slow reference gives."""

import json
import math
import random
import re

import psutil
import pytest

from benchmarks.values import generate
from runvars_sidecar.model import json_fast_check
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.json_check import compact
from runvars_sidecar.model.limits import Limits

INVALID, TOO_DEEP = Reason.INVALID_VALUE, Reason.LIMIT_EXCEEDED
LARGE = 8000

SCALARS = [
    *["0", "-0", "1.10", "1E+2", "1e-999", "1e308", "true", "false", "null", "[]", "{}", "18446744073709551615"],
    *['""', '"a b"', '"a, b: [c] {d}"', r'"\\"', r'"\" ]"', r'"\ud83d\ude00"', '"東 😀"', '"\x7f"', r'"\u0000"'],
]
RARE_SCALARS = ["18446744073709551616", "-" + "9" * 308, "0." + "3" * 400, '"' + "7" * 400 + '"', '"1e999"']
KEYS = ['"a"', r'"\u0061"', '"a b"', r'"a\u0020b"', '"a\x7fb"', r'"a\u0000b"', r'"a\u0000c"', '"é"', r'"\u00e9"', '""']
FAULTS = [
    *[b"1e309", b"-1E+999", b"9" * 309, b"9" * 5000, b"NaN", b"nan", b"-Infinity", b"01", b"1.", b"-", b"tru", b"1 2"],
    *[rb'"\ud83d"', rb'"\ude00"', rb'"\ud83d\u0041"', rb'"\ "', rb'"\u 041"', b'"\n"', b'"\x01"', b"\x7f", b"\x0c1"],
    *[b'"\xff"', b'"\xc0\x80"', b'"\xed\xa0\x80"', b'"\xe6\x9d"', b'{"\xff":1}', b"\xef\xbb\xbf1", b"1\x00", b""],
    *[b"1],[2", b"1]],[[2", b"1,2", b'"a","b"', b"[1,]", b'"'],
]


class Members(list):
    """An object's pairs, with any repeats."""


def reference(data, limits, unique_keys):
    """The compact bytes, or the reasons of which a refusal may give one."""
    reasons = set()

    def number(digits):
        if not math.isfinite(float(digits)):
            reasons.add(INVALID)

    def walk(value, depth):
        if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            reasons.add(INVALID)
        elif isinstance(value, list):
            if depth > limits.max_json_depth:
                reasons.add(TOO_DEEP)
            for part in [part for pair in value for part in pair] if isinstance(value, Members) else value:
                walk(part, depth + 1)

    try:
        hooks = {"parse_int": number, "parse_float": number, "parse_constant": number, "object_pairs_hook": Members}
        value = json.loads(data.decode(), **hooks)
    except ValueError:
        return {INVALID}
    walk(value, 1)
    if unique_keys and isinstance(value, Members) and len(dict(value)) < len(value):
        reasons.add(INVALID)
    return reasons or re.sub(rb'("(?:[^"\\]|\\.)*")|\s', rb"\1", data)


def assert_as_the_reference(data, limits, unique_keys=False):
    expected = reference(data, limits, unique_keys)
    try:
        result = compact(data, "The value", limits, unique_keys)
    except Refusal as refusal:
        result = refusal.reason
    if isinstance(expected, set):
        assert result in expected, data
    else:
        assert result == expected, data
        assert (result is data) == (expected == data), data
    return result if isinstance(result, Reason) else "accepted"


def tokens_of(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.3:
        return [rng.choice(RARE_SCALARS if rng.random() < 0.02 else SCALARS)]
    tokens = []
    for _ in range(rng.randint(1, 3)):
        tokens += [",", *([rng.choice(KEYS), ":"] if kind < 0.7 else []), *tokens_of(rng, depth - 1)]
    return ["{", *tokens[1:], "}"] if kind < 0.7 else ["[", *tokens[1:], "]"]


def random_value(rng):
    tokens = [token.encode() for token in tokens_of(rng, rng.randint(0, 6))]
    padding = rng.choice([b"x", b"x y", "é ".encode()]) * rng.choice([0, 300, LARGE, LARGE])
    tokens[:1] = {b"[": [b'["%b"' % padding, b","], b"{": [b'{"%b":0' % padding, b","]}.get(tokens[0], tokens[:1])
    if tokens[0].startswith(b'"'):
        tokens[0] = b'"' + padding + tokens[0][1:]
    if rng.random() < 0.25:
        tokens[rng.randrange(len(tokens))] = rng.choice(FAULTS)
    for _ in range(rng.choice([0, 0, 1, 30])):
        tokens.insert(rng.randint(0, len(tokens)), rng.choice([b" ", b" ", b"\n", b"\t", b"\r"]))
    return b"".join(tokens)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("simdjson", [True, False], ids=["with simdjson", "without"])
def test_random_values_fare_as_with_the_reference(seed, simdjson, monkeypatch):
    if not simdjson:
        monkeypatch.setattr(json_fast_check, "_Parser", None)
    rng = random.Random(seed)
    outcomes = {
        assert_as_the_reference(random_value(rng), Limits(max_json_depth=rng.choice([3, 5, 128])), rng.random() < 0.5)
        for _ in range(1000)
    }
    assert outcomes == {"accepted", INVALID, TOO_DEEP}


@pytest.mark.parametrize("size", [0, 300, LARGE])
@pytest.mark.parametrize("form", [b'["%b",%b]', b'["%b"],%b', b'"%b"%b"', b'{"%b": %b}'])
def test_every_fault_is_judged_alike_at_every_size(size, form):
    outcomes = {assert_as_the_reference(form % (b"x " * size, fault), Limits()) for fault in FAULTS}
    assert INVALID in outcomes


@pytest.mark.parametrize("form", [b"%b],[2", b"%b]],[[2", b"%b,2", b'%b,"x"],[2', b"]%b["])
def test_a_large_value_cannot_be_followed_by_another(form):
    assert assert_as_the_reference(form % generate(LARGE).encode(), Limits()) == INVALID


@pytest.mark.parametrize("limit", [1, 2, 128, 200])
@pytest.mark.parametrize("innermost", [b"[]", b"{}", b"[1]", b'{"a":1}'])
@pytest.mark.parametrize("size", [0, LARGE])
def test_the_depth_limit_is_exact(limit, innermost, size):
    def nested(depth):
        return b'["%b",%b]' % (b"[" * size, b"[" * (depth - 2) + innermost + b"]" * (depth - 2))

    limits = Limits(max_json_depth=limit + 1)
    assert assert_as_the_reference(nested(limit + 1), limits) == "accepted"
    assert assert_as_the_reference(nested(limit + 2), limits) == TOO_DEEP


def test_nesting_past_any_stack_is_refused():
    with pytest.raises(Refusal) as refused:
        compact(b"[" * 10**6 + b"]" * 10**6, "The value", Limits())
    assert refused.value.reason == TOO_DEEP


@pytest.mark.skipif(json_fast_check._Parser is None, reason="simdjson has no wheel for this platform")
def test_ordinary_large_values_need_only_the_fast_check():
    array = generate(100_000).encode()
    for data in (array, b'{"a b":%b,"c":1}' % array, json.dumps(array.decode()).encode()):
        assert json_fast_check.is_fine_and_compact(data, 128, unique_keys=True)


def test_a_huge_value_leaves_no_memory_behind():
    data = b"[" + b"1," * 8_000_000 + b"1]"  # simdjson's buffers for it take 200 MB.
    before = psutil.Process().memory_info().rss
    assert compact(data, "The value", Limits()) is data
    assert psutil.Process().memory_info().rss - before < 3 * len(data)
