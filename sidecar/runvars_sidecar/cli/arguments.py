"""What people type: values, scopes, durations and files, and the options that say where a call comes from."""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, TypeVar

import click
import msgspec

from runvars import Client, Execution, Expression, Jq, RawJson, Template, Text
from runvars_sidecar.cli.exits import bad_input
from runvars_sidecar.model import json_slips
from runvars_sidecar.model.durations import parse_duration
from runvars_sidecar.model.errors import quoted

_F = TypeVar("_F", bound=Callable[..., Any])

_READINGS = {
    "string": "a string, even if it looks like JSON",
    "template": "JSON with {{ placeholders }}, or else a string with them",
    "text": "a template that always gives a string",
    "expression": "an expression, such as sum(vars.scores)",
    "jq": "a jq program, or JSON with ${ programs } as strings",
}


@contextlib.contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """A file, or with `-` the standard input."""
    if path == "-" and not sys.stdin:
        raise bad_input("Can't read the standard input, which is closed.")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise bad_input(f"Can't read {quoted(file_name(path), 200)}: {error.strerror}.") from None


def read_bytes(path: str) -> bytes:
    """All that is in a file, or with `-` in the standard input."""
    with opened(path) as file:
        return file.read()


def file_name(path: str) -> str:
    """What a message calls a file."""
    return "<stdin>" if path == "-" else path


def read_text(path: str) -> str:
    """As `read_bytes`, for UTF-8."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise bad_input(f"{file_name(path)} is not UTF-8; save it as UTF-8.") from None


def json_fault(text: str) -> str | None:
    """Why text is not one JSON value, or None if it is."""
    slip = json_slips.first_fault(text)
    return slip and placed(slip, text)


def placed(slip: json_slips.Slip, text: str) -> str:
    """The slip's cause, with its place in words."""
    before, after = text[: slip.offset], text[slip.offset :]
    if not after:
        return slip.cause
    line = " on line " + str(before.count("\n") + 1) if "\n" in text.strip() else ""
    if _may_write_a_secret():
        column = len(before.rpartition("\n")[2]) + 1
        return f"{slip.cause} at character {column}{line}"
    near = before.rpartition("\n")[2][-12:] + after.partition("\n")[0][:12]
    return f"{slip.cause} near {quoted(near)}{line}"


def _may_write_a_secret() -> bool:
    """Whether no message may quote what the command was given. Without --secret, its variable may be one already."""
    ctx = click.get_current_context(silent=True)
    return bool(ctx and "secret" in ctx.params)


def json_argument(typed: str, what: str) -> RawJson:
    """An argument that must be JSON. `-` reads the standard input."""
    text = read_text("-") if typed == "-" else typed
    if fault := json_fault(text):
        raise bad_input(f"{what} is not JSON: {fault}.")
    return RawJson(text)


def operand(typed: str, params: dict[str, Any], default: str | None = None) -> object:
    """VALUE as the client takes it. The flags that say how to read it are taken out of `params`."""
    chosen = [reading for reading in _READINGS if params.pop(reading)]
    if len(chosen) > 1:
        raise bad_input(f"--{chosen[0]} and --{chosen[1]} cannot go together.")
    text = re.sub(r"\r?\n\Z", "", read_text("-")) if typed == "-" else typed
    return read_as(text, chosen[0] if chosen else default, is_piped=typed == "-")


def read_as(text: str, reading: str | None, *, is_piped: bool = False) -> object:
    """Text as the client takes it, given the name of the flag that says how to read it."""
    match reading:
        case "string":
            return text
        case "template":
            return Template(text)
        case "text":
            return Text(text)
        case "expression":
            return Expression(text)
        case "jq":
            return Jq(_as_program(text) if json_fault(text) else RawJson(text))
    fault = json_fault(text)
    if fault and is_piped and not text:
        raise bad_input("The standard input is empty. To store the empty string, add --string.")
    if fault and json_slips.slip_in(text):
        what = "The value" if _may_write_a_secret() else quoted(text)
        raise bad_input(
            f"{what} looks like JSON, but {fault}. Mend it, and keep it in single quotes for the shell. Or "
            "add --template if it has placeholders, or --string to store it as text."
        )
    return text if fault else RawJson(text)


def _as_program(text: str) -> str:
    """The text within `${ }`, unless it has that already. After a comment, the brace needs a new line."""
    if text.lstrip().startswith("${"):
        return text
    return f"${{ {text}\n}}" if "#" in text else f"${{ {text} }}"


def execution_and_options(connect: Callable[[], Client], params: dict[str, Any]) -> tuple[Execution, dict[str, Any]]:
    """The handle that the parameters name, and the rest of them as options of a call. Bad input is refused first."""
    options = {name: given for name, given in params.items() if given is not None}
    for name in ("data", "task_input", "input"):
        if name in options:
            options[name] = json_argument(options[name], "--" + name.replace("_", "-"))
    if options.get("idempotency_key") == "":
        raise bad_input("--key is empty, so a repeat would be applied again. Give it a value or leave it out.")
    run = connect().execution(options.pop("execution"), options.pop("state_token", ""))
    return run.scope(*options.pop("scope", ())).node(options.pop("node", "")), options


class _Whole(click.ParamType[int]):
    name = "integer"

    def __init__(self, least: int | None) -> None:
        self._least = least

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch("-?[0-9]{1,18}", value) or (self._least is not None and int(value) < self._least):
            start = "" if self._least is None else f" from {self._least} up,"
            self.fail(f"{quoted(value)} is not a whole number{start} in at most 18 digits.", param, ctx)
        return int(value)


class _Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        try:
            return parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


SIGNED, WHOLE, COUNT, DURATION = _Whole(None), _Whole(0), _Whole(1), _Duration()


def scope_segments(ctx: click.Context, param: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of an option that takes scopes."""
    return parse_scope(paths)


def parse_scope(paths: Iterable[str]) -> tuple[str, ...]:
    """Scopes as they were typed, joined into one."""
    segments: list[str] = []
    for path in paths:
        try:
            segments += msgspec.json.decode(path, type=list[str]) if path.startswith("[") else path.split("/")
        except msgspec.DecodeError:
            raise click.BadParameter(f"{quoted(path)} starts with [ but is not a JSON array of strings.") from None
    if "" in segments:
        raise click.BadParameter("a segment is empty; write it like rows/17.")
    return tuple(segments)


def _env(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs) or None


def parse_labels(pairs: Iterable[str]) -> dict[str, str]:
    """Labels that were typed as KEY=VALUE."""
    labels: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{quoted(pair)} has no =; write it like order=8841.")
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"{quoted(key)} is given two values, and an execution has one for each key.")
    return labels


def _above_zero(ctx: click.Context, param: click.Parameter, limit: timedelta | None) -> timedelta | None:
    if limit == timedelta(0):
        raise click.BadParameter("it must be above zero. For no limit, leave it out.")
    return limit


def check_path_has_a_name(path: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Refuse --path in a command whose names are optional, if it has none."""
    if path and not names:
        raise bad_input("--path goes on from a variable; give its name too.")


def refuse_options(why: str, *names: str) -> None:
    """Refuse the first of these parameters that was typed. `why` follows its flag in the message."""
    ctx = click.get_current_context()
    for param in ctx.command.params:
        if param.name in names and ctx.get_parameter_source(param.name) is click.ParameterSource.COMMANDLINE:
            ctx.fail(f"{param.opts[0]} {why}.")


def together(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    """One decorator for several parameters, in this order."""
    return lambda function: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), function)


def scope_option(meaning: str) -> Callable[[_F], _F]:
    """--scope, as a tuple of segments."""
    return click.option("--scope", metavar="PATH", multiple=True, callback=scope_segments, help=meaning)


def secret_option(meaning: str) -> Callable[[_F], _F]:
    """--secret. The messages of a command that takes it quote no value."""
    return click.option("--secret", is_flag=True, help=meaning)


def label_option(meaning: str) -> Callable[[_F], _F]:
    """--label, as the dict `labels`."""
    text = f"{meaning} It may be repeated."
    return click.option(
        "--label",
        "labels",
        metavar="KEY=VALUE",
        multiple=True,
        callback=lambda _, __, pairs: parse_labels(pairs),
        help=text,
    )


guard_options = together(
    click.option("--must-exist", is_flag=True, help="Refuse if there is no such execution."),
    click.option("--state-token", metavar="TOKEN", help="From an earlier --json reply. Makes lost state an error."),
)
place_options = together(
    scope_option("The caller's scope, such as rows/17, or a JSON array if a segment has a slash."), guard_options
)
reason_option = click.option("--reason", default="", help="Why, for people to read in history.")
step_options = together(
    click.option("--node", metavar="NAME", help="The workflow step that calls."),
    click.option("--key", "idempotency_key", metavar="KEY", help="A repeat under this key changes nothing."),
    reason_option,
)
write_options = together(
    place_options,
    step_options,
    click.option("--first-wins", is_flag=True, help="Let that repeat carry another value."),
    secret_option("Make the variable secret. Give VALUE as -, so that it stays out of the shell's history."),
)
data_option = click.option("--data", metavar="JSON", help="What `data` and `row` mean in templates and expressions.")
value_options = together(
    *[click.option(f"--{name}", is_flag=True, help=f"VALUE is {meaning}.") for name, meaning in _READINGS.items()],
    data_option,
    click.option("--task-input", metavar="JSON", help="What `.` means in jq."),
    click.option("--env", metavar="NAME=VALUE", multiple=True, callback=_env, help="An entry of jq's $env."),
)
path_option = click.option(
    "--path", metavar="STEP", multiple=True, help="A further step after NAME, dots and all. It may be repeated."
)
time_limit_option = click.option(
    "--timeout",
    "time_limit",
    type=DURATION,
    callback=_above_zero,
    help="Give up after this long, with exit code 7. By default there is no limit, whatever RUNVARS_TIMEOUT is.",
)
raw_option = click.option("--raw", "-r", "unquoted", is_flag=True, help="Print a string without its quotes.")
