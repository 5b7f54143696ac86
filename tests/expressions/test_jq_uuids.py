import io
import itertools
import json
import os
import uuid

import pytest

from runvars_sidecar.expressions.child.jq_uuids import UuidSupply
from tests.expressions.caller import refusal


def assert_new(ids, count):
    assert all(str(uuid.UUID(each, version=4)) == each for each in ids)
    assert len(ids) == len(set(ids)) == count


def test_every_free_bit_of_a_uuid_is_the_systems_randomness(monkeypatch):
    randomness = os.urandom(16 * 100)
    monkeypatch.setattr(os, "urandom", io.BytesIO(randomness).read)
    expected = [str(uuid.UUID(bytes=randomness[at : at + 16], version=4)) for at in range(0, len(randomness), 16)]
    assert json.loads(f"[{UuidSupply(100).json()}]") == [1, expected]


@pytest.mark.parametrize(
    ("program", "count"),
    [
        ("[uuid, uuid, uuid]", 3),
        ("[range(20000) | uuid]", 20000),
        ('[range(300) | try uuid catch "caught"]', 300),
        ("[range(300) | first(uuid, uuid)? // 0]", 300),
        ("[limit(300; repeat(0) | uuid)]", 300),
        ("def id: uuid; [range(300)] | .[] |= id", 300),
        ("[uuid] + (reduce range(60000) as $n (0; first(1, 2)) | [range(50) | uuid])", 51),
        ("[range(300) | reduce range(. % 7 * 50) as $n (0; first(1, 2)) | uuid, uuid]", 600),
    ],
)
def test_each_use_gives_a_new_uuid_however_the_program_loops(run, program, count):
    assert_new(json.loads(run.task(set={"ids": f"${{ {program} }}"}).result_json)["ids"], count)


def test_rows_that_need_very_different_numbers_of_uuids_share_none(run):
    counts = [0, 1, 500, 2, 9000, 9000, 9000, 1]
    rows = {f"row{index}": count for index, count in enumerate(counts)}
    replies = run.define("ids", {"jq_json": '"${ [range(.) | uuid] }"'}, rows).rows
    ids = [json.loads(row.value_json) for row in replies]
    assert [len(each) for each in ids] == counts
    assert_new(list(itertools.chain(*ids)), sum(counts))


def test_the_list_stays_short_for_a_few_uuids_among_very_many_labels():
    supply = UuidSupply.for_rows(1, 2).after_running_out(2**32 - 5, 10**8, finished_a_row=False)
    assert supply.length < 20000
    assert supply.length * supply.stride > 10**8


def test_a_uuid_is_refused_only_where_it_is_used_and_would_not_be_stored(run):
    assert refusal(run.jq, "try uuid catch 1").reason == "NON_DETERMINISTIC"
    assert run.jq("{uuid: 1}.uuid // uuid") == "1"
