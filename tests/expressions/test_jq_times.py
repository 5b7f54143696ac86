import json
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.expressions.caller import refusal

EIGHT_UTC = 1772352000
ISO = "%Y-%m-%dT%H:%M:%S%z"


def strptime(text, layout):
    return f"{json.dumps(text)} | strptime({json.dumps(layout)})"


def random_times(seed):
    """Times in many zones, each with one of its offset's spellings."""
    chance = random.Random(seed)
    for _ in range(300):
        minutes = chance.choice([0, 60 * chance.randint(-23, 23), chance.randint(-1439, 1439)])
        seconds = chance.choice([chance.randint(-(2**32), 2**33), chance.randint(-90000, 90000)])
        time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        time = time.astimezone(timezone(timedelta(minutes=minutes)))
        plain = time.strftime("%z")
        spellings = [plain, f"{plain[:3]}:{plain[3:]}", *[plain[:3]] * (minutes % 60 == 0), *["Z"] * (minutes == 0)]
        yield chance, time, chance.choice(spellings)


def test_strptime_applies_an_offset_as_pythons_datetime_does(run):
    layouts = [ISO, "%z %Y-%m-%d %H:%M:%S", "%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%T%z", "%F%z %I:%M:%S %p Z-01 %%z"]
    cases, expected = [], []
    for chance, time, zone in random_times(1):
        layout = chance.choice(layouts)
        cases.append([time.strftime(layout.replace("%z", zone, 1)), layout])
        utc = time.utctimetuple()
        expected.append([utc.tm_year, utc.tm_mon - 1, *utc[2:6], (utc.tm_wday + 1) % 7, utc.tm_yday - 1])
    run.set("cases", json.dumps(cases))
    assert json.loads(run.jq("$data.cases | map(. as [$text, $layout] | $text | strptime($layout))")) == expected


@pytest.mark.parametrize("function", ["fromdate", "fromdateiso8601"])
def test_fromdate_reads_offsets_and_fractions_as_pythons_datetime_does(run, function):
    texts = [
        time.strftime(f"%Y-%m-%d{chance.choice('TT ')}%H:%M:%S")
        + chance.choice(["", "." + "".join(chance.choices("0123456789", k=chance.randint(1, 9)))])
        + zone
        for chance, time, zone in random_times(2)
    ]
    texts += ["1969-12-31T23:59:59Z", "1969-12-31T23:59:58Z", "2026-03-01T23:59:59.999999999Z"]
    run.set("texts", json.dumps(texts))
    expected = [datetime.fromisoformat(text).timestamp() for text in texts]
    assert json.loads(run.jq(f"$data.texts | map({function})")) == expected


def test_fromdate_reads_the_times_that_templates_give(run):
    run.start()
    run.set("times", {"expression": "[now(), exec.batchTimestamp]"})
    expected = [datetime.fromisoformat(text).timestamp() for text in json.loads(run.variables()["times"])]
    assert json.loads(run.jq("$data.times | map(fromdate)")) == expected


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        *((f"2026-03-01 {time}", "%F %H:%M %Z") for time in ("08:00 UTC", "08:00 GMT", "08:00 Z", "11:00 +03")),
        ("2026-03-01 09:00 +0100 CET", "%F %H:%M %z %Z"),
        ("Sun, 01 Mar 2026 02:30:00 -0530 (a comment)", "%a, %d %b %Y %T %z"),
        ("Sun Mar 01 2026 10:00:00 GMT+0200", "%a %b %d %Y %T GMT%z"),
        ("2026-03-01 08:00 %z %Z", "%F %H:%M %%z %%Z"),
        ("2026-03-01 10:00 %+02", "%F %H:%M %%%z"),
        ("2026-03 -08", "%Y-%m %z"),
        ("1772352000", "%s"),
        ("1772352000 +0200", "%s %z"),
    ],
)
def test_a_format_may_give_the_zone_in_other_ways(run, text, layout):
    assert run.jq(f"{strptime(text, layout)} | mktime") == str(EIGHT_UTC)


def test_a_leap_second_is_the_second_after_it(run):
    assert run.jq('["2016-12-31T23:59:60Z", "2017-01-01t00:59:60+01:00"] | map(fromdate)') == "[1483228800,1483228800]"


@pytest.mark.parametrize(
    "text",
    [
        *("2026-02-30T10:00:00Z", "2026-02-29T10:00:00+02:00", "2026-04-31T10:00:00Z", "2026-13-01T10:00:00Z"),
        *("2026-03-01T24:00:00Z", "2026-03-01T10:00:60Z", "2026-03-01T23:59:61Z", "2026-03-00T10:00:00Z"),
        *(
            f"2026-03-01T10:00:00{zone}"
            for zone in ("+99:99", "+24:00", "+0260", "+2", "+020", "+02:", "+02:00:30", "")
        ),
        *("2026-03-01", "", None, 1772352000),
    ],
)
def test_a_time_that_is_impossible_or_has_no_zone_is_refused(run, text):
    assert refusal(run.jq, f"{json.dumps(text)} | fromdate").reason == "EXPRESSION_FAILED"
    assert refusal(run.jq, strptime(text, ISO)).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        *((f"2026-03-01 10:00 {zone}", "%F %H:%M %Z") for zone in ("CET", "NZ", "GMT+2", "UTC +2")),
        ("2026-03-01 +01 +02", "%F %z %z"),
        ("2026 366 +01", "%Y %j %z"),
    ],
)
def test_a_zone_is_never_skipped_or_guessed(run, text, layout):
    assert refusal(run.jq, strptime(text, layout)).reason == "EXPRESSION_FAILED"
