"""The quick checks on a large value's text agree with parsing it."""

import json
import random

import pytest

from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.limits import Limits

TEXTS = ["", "[", "]]", "{", '"', "\\", '\\"', '\\\\"[', "1e999", "é[", "9" * 400]


def nested(rng, depth):
    """A value that is exactly this deep, among strings that look like structure."""
    if not depth:
        return rng.choice([*TEXTS, 1e300, None])
    members = [nested(rng, depth - 1), *(nested(rng, rng.randrange(min(depth, 2))) for _ in range(rng.randrange(4)))]
    rng.shuffle(members)
    return members if rng.random() < 0.5 else {rng.choice(TEXTS) + str(i): each for i, each in enumerate(members)}


def test_depth_is_measured_through_strings_and_escapes():
    rng, limits = random.Random(4), Limits(max_json_depth=6)
    for _ in range(2000):
        depth = rng.randrange(10)
        value = nested(rng, depth)
        text = json.dumps(value, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        if depth > 6:
            with pytest.raises(Refusal) as refused:
                values.compact(text, "It", limits)
            assert refused.value.metadata["size"] == str(depth)
        else:
            assert json.loads(values.compact(text, "It", limits)) == value


@pytest.mark.parametrize(
    "number", ["1e309", "-1E+309", "1.8e308", "1e0000309", "9" * 309, "9" * 215 + "e99", "1" * 5000]
)
def test_a_number_beyond_a_double_is_found_in_a_large_value(number):
    for text in (number, f'[{" " * 400}{{"a":{number}}}]'):
        with pytest.raises(Refusal, match="range"):
            values.compact(text, "It", Limits())


@pytest.mark.parametrize("ending", [",]", "] 1", "", ",01]", ',"\\ud800"]', ',"\x01"]', ",NaN]", ",1.]", ',"\\q"]'])
def test_a_large_value_is_checked_to_its_end(ending):
    with pytest.raises(Refusal, match="not JSON"):
        values.compact("[0" + ",0" * 400 + ending, "It", Limits())
