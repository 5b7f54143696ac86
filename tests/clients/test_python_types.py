"""Dataclasses, pydantic models and the other types that the Python client sends and gives back."""

import enum
import json
import math
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest

from runvars import Client, DecodeError, InvalidValueError, RawJson, Template, VariableNotFoundError
from runvars._decoding import decode
from runvars._encoding import encode_text


class Status(enum.Enum):
    OPEN = "open"


class Tagged(pydantic.BaseModel):
    class Cat(pydantic.BaseModel):
        kind: Literal["cat"]

    class Dog(pydantic.BaseModel):
        kind: Literal["dog"]

    pet: Cat | Dog = pydantic.Field(discriminator="kind")


@dataclass
class Line:
    sku: str
    price: Decimal


@dataclass
class Order:
    id: UUID
    status: Status
    placed: datetime
    due: date
    cutoff: time
    grace: timedelta
    seal: bytes
    serial: int
    tags: set[str]
    lines: list[Line] = field(default_factory=list)


OrderModel = pydantic.create_model("OrderModel", __config__={"strict": True}, **Order.__annotations__)


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    photo: bytes


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    page: pydantic.HttpUrl = pydantic.Field(alias="homePage")

    @pydantic.computed_field
    def loud(self) -> bool:
        return True


@dataclass
class Home:
    pets: list[Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]]


class Loose(pydantic.BaseModel):
    anything: Any = None
    number: float = 0


@dataclass
class Box:
    anything: Any


FIELDS = {
    "id": UUID(int=1),
    "status": Status.OPEN,
    "placed": datetime(2027, 1, 2, 3, 4, 5, 6, UTC),
    "due": date(2027, 1, 3),
    "cutoff": time(17, 30),
    "grace": timedelta(days=1),
    "seal": b"\xff\xfe\x00",
    "serial": 10**30,
    "tags": {"b", "a"},
    "lines": [Line("a", Decimal("1.10")), Line("b", Decimal("0.100000000000000000000000000001"))],
}
TEXT = (
    '{"id":"00000000-0000-0000-0000-000000000001","status":"open","placed":"2027-01-02T03:04:05.000006Z",'
    '"due":"2027-01-03","cutoff":"17:30:00","grace":"P1D","seal":"//4A","serial":1000000000000000000000000000000,'
    '"tags":["a","b"],"lines":[{"sku":"a","price":1.10},{"sku":"b","price":0.100000000000000000000000000001}]}'
)


@pytest.fixture
def run(sidecar, execution):
    with Client(sidecar.address) as client:
        yield client.execution(execution)


@pytest.mark.parametrize("kind", [Order, OrderModel])
def test_a_dataclass_and_a_model_are_stored_alike_and_come_back_whole(run, kind):
    order = kind(**FIELDS)
    run.set("orders", {"open": [order]})
    assert run.read("orders.open.0").variables[0].value_json == TEXT
    (found,) = run.get("orders.open", type=list[kind])
    assert found == order
    assert encode_text(found) == TEXT
    assert run.get("orders.open.0.placed", type=datetime) == order.placed


def test_models_keep_their_aliases_unions_and_own_types_inside_a_dataclass():
    home = Home([Cat(photo=b"\xff"), Dog(homePage="https://example.com/rex")])
    text = encode_text(home)
    assert json.loads(text)["pets"] == [
        {"kind": "cat", "photo": "/w=="},
        {"kind": "dog", "homePage": "https://example.com/rex"},
    ]
    assert decode(text, type=Home) == home


@pytest.mark.parametrize("kind", [Box, Loose])
def test_a_field_of_no_type_is_decoded_as_a_plain_value_is(kind):
    text = encode_text(kind(anything=[RawJson("1.10")]))
    assert decode(text, type=kind).anything == [1.1]
    assert repr(decode(text, type=kind, decimals=True).anything) == "[Decimal('1.10')]"


@pytest.mark.parametrize("kind", [Box, Loose])
@pytest.mark.parametrize(
    "fault", [math.nan, [-math.inf], Decimal("NaN"), {1: 2}, "\ud800", Template("{{ a }}"), object()], ids=range(7)
)
def test_what_json_cannot_hold_is_refused_inside_a_type_too(kind, fault):
    with pytest.raises(InvalidValueError):
        encode_text([kind(anything=fault)])


def test_a_model_never_has_nan_as_null_or_a_secret_as_asterisks():
    login = pydantic.create_model("Login", password=pydantic.SecretStr)(password="s3cret")
    for model, cause in ((Loose(number=math.nan), "nan"), (login, "SecretStr")):
        with pytest.raises(InvalidValueError, match=cause):
            encode_text(model)


@pytest.mark.parametrize("kind", [Order, OrderModel])
def test_a_value_that_does_not_fit_says_where_and_quotes_nothing(run, kind):
    text = TEXT.replace("1.10", '"s3cret"')
    run.set("order", RawJson(text))
    with pytest.raises(DecodeError, match=rf"{kind.__name__}.*lines.0.*price") as raised:
        run.get("order", type=kind)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.reason, error.value_json) == ("TYPE_MISMATCH", text)
    assert "s3cret" not in error.message


@pytest.mark.parametrize("kind", [Status, Literal["open"], Literal[1], Tagged], ids=["enum", "text", "number", "tag"])
def test_a_wrong_choice_is_not_quoted_since_it_may_be_a_secret(kind):
    text = {Tagged: '{"pet": {"kind": "it\'s 4321"}}', Literal[1]: "4321"}.get(kind, '"it\'s \\"4321\\""')
    with pytest.raises(DecodeError) as raised:
        decode(text, type=kind)
    assert "4321" not in raised.value.message


def test_a_mask_is_only_ever_a_string_and_any_other_type_is_told_why(run):
    run.set("pin", 1234, secret=True)
    assert run.get("pin", type=int) == 1234
    assert [run.get("pin", peek=True, type=kind) for kind in (None, str, str | None)] == ["[secret]"] * 3
    for kind in (int, bytes, Order, OrderModel):
        with pytest.raises(DecodeError, match="'pin' is secret"):
            run.get("pin", at_revision=1, type=kind)
    with pytest.raises(DecodeError, match="'pin' is secret"):
        run.read(peek=True).to_dict(type=int)


def test_a_default_is_given_as_it_is(run):
    assert run.get("order", None, type=Order) is None


def test_a_snapshot_gives_each_variable_its_own_type(run):
    line = Line("a", Decimal(1))
    run.set("line", line)
    run.set("due", FIELDS["due"])
    snapshot = run.read()
    assert (snapshot.get("line", type=Line), snapshot.get("due", type=date)) == (line, FIELDS["due"])
    assert snapshot.get("absent", 0) == 0
    with pytest.raises(VariableNotFoundError):
        snapshot.get("absent")
    lines = run.read("line")
    assert (lines.to_dict(type=Line), lines.by_scope(type=Line)) == ({"line": line}, {(): {"line": line}})
    assert lines.variables[0].decode(type=Line) == line


def test_rows_may_be_dataclasses(run):
    defined = run.node("n").define_per_row("v", Template("{{ row.sku }}!"), FIELDS["lines"], key="sku")
    assert (defined.rows, defined.values) == (FIELDS["lines"], ["a!", "b!"])


def test_take_gives_typed_elements_and_loses_none_that_do_not_fit(run):
    assert run.extend("queue", (each for each in [*FIELDS["lines"], "no line"])) == 3
    with pytest.raises(TypeError):
        run.take("queue", type=Line | Box)  # Nothing in the JSON tells the two apart.
    assert run.take("queue", type=Line) == FIELDS["lines"][:1]
    with pytest.raises(DecodeError) as raised:
        run.take("queue", 2, type=Line)
    assert [type(each) for each in json.loads(raised.value.value_json)] == [dict, str]


def test_pydantic_is_not_imported_for_other_types():
    script = """
import dataclasses, sys
from runvars import Client, _decoding, _encoding
Point = dataclasses.make_dataclass("Point", [("x", int)])
assert _decoding.decode(_encoding.encode_text([Point(1)]), type=list[Point]) == [Point(1)]
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "pydantic_core"} & set(loaded)


def test_a_dataclass_that_is_also_something_else_is_stored_as_that():
    @pydantic.dataclasses.dataclass
    class Page:
        title: str = pydantic.Field(alias="pageTitle")

    @dataclass(init=False)
    class Sku(str):
        checked: bool = False

    values = [Page(pageTitle="a"), Sku("b"), Box(RawJson("1.0"))]
    assert encode_text(values) == '[{"pageTitle":"a"},"b",{"anything":1.0}]'
