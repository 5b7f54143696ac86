"""The Lua in `lua/`, bundled into the script that Redis runs, with the constants and shapes that it shares with Python.

A name such as `OPERATION.SET` or `CHANGE.VALUE` becomes its value or its field's index. The module `shapes.write`, and
one like it for each other command, turns the fields that Python packs in order into a table that has them by name.
"""

import enum
import functools
import hashlib
import re
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple, get_args

import msgspec

from runvars_sidecar.model.executions import Lifecycle, State
from runvars_sidecar.model.operations import OPERATIONS, Where
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.store import catalog_commands, commands, outcomes
from runvars_sidecar.store.format import constants, events, keys

_COMMANDS: list[type[commands.Command[Any]]] = [
    each
    for module in (commands, catalog_commands)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, commands.Command) and each.__struct_config__.tag is not None
]

# A module's functions are created on every run of the script, so each is set up only when it is first needed.
# `require('name')` becomes `modules[number]`, which costs no call once the module is there.
_BUNDLE = """\
local modules = {{ {room} }}
local function load_module(number)
{choice}end
setmetatable(modules, {{ __index = function(_, number)
  local module = load_module(number)
  modules[number] = module
  return module
end }})
return load_module({main})
"""


class Mode(enum.Enum):
    """The script's flags. Redis refuses the usual one whole when it is out of memory, or takes no writes."""

    USUAL = ""
    FULL = " flags=allow-oom"
    READ_ONLY = " flags=no-writes"


class Script(NamedTuple):
    source: bytes
    sha: bytes


@functools.cache
def script(mode: Mode) -> Script:
    """The script that serves commands."""
    source = f"#!lua{mode.value}\n{_bundled_modules()}".encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest().encode())


@functools.cache
def small_script(name: str) -> bytes:
    """One of the scripts that stand alone and are sent whole."""
    return _code(_folder().joinpath(f"{name}.lua")).encode()


def _folder() -> Traversable:
    return resources.files(__package__).joinpath("lua")


def _code(file: Traversable) -> str:
    return re.sub(r"(?m)^ *(--.*)?\n", "", file.read_text("utf-8"))


@functools.cache
def _bundled_modules() -> str:
    modules = {"main": _code(_folder().joinpath("main.lua"))}
    for folder, prefix in (("includes", ""), ("commands", "commands.")):
        for file in _folder().joinpath(folder).iterdir():
            modules[prefix + file.name.removesuffix(".lua")] = _code(file)
    modules |= _shapes()
    modules["command_table"] = _command_table()
    numbers = {name: number for number, name in enumerate(sorted(modules), 1)}
    choice = _choice([(number, modules[name]) for name, number in numbers.items()])
    code = _BUNDLE.format(room=", ".join(["nil"] * len(modules)), choice=choice, main=numbers["main"])
    code = re.sub(r"\brequire\('([\w.]+)'\)", lambda match: f"modules[{numbers[match[1]]}]", code)
    named = _constants()
    return re.sub(r"\b[A-Z]+\.[A-Z_]+\b", lambda match: _literal(named[match[0]]), code)


def _choice(modules: list[tuple[int, str]]) -> str:
    """Lua that runs the code with the right `number`, after a binary search."""
    if len(modules) == 1:
        return modules[0][1]
    low, high = modules[: len(modules) // 2], modules[len(modules) // 2 :]
    return f"if number < {high[0][0]} then\n{_choice(low)}else\n{_choice(high)}end\n"


def _command_table() -> str:
    """A function from a command's code to its handler and its shape."""
    names = {each.__struct_config__.tag: _snake_case(each) for each in _COMMANDS}
    cases = [
        f"if code == {code} then return require('commands.{name}'), require('shapes.{name}') end\n"
        for code, name in names.items()
    ]
    return f"return function(code)\n{''.join(cases)}error('there is no command ' .. code)\nend\n"


def _literal(value: int | str) -> str:
    if isinstance(value, int):
        return f"({value:d})"
    return "('" + "".join(f"\\{byte:03d}" for byte in value.encode()) + "')"


def _snake_case(shape: type[Any]) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", shape.__name__).lower()


def _constants() -> dict[str, Any]:
    groups: dict[str, dict[str, Any]] = {
        "operation": {operation.name: operation.code for operation in OPERATIONS.values()},
        "outcome": {_snake_case(each): each.__struct_config__.tag for each in get_args(outcomes.AnyOutcome)},
    }
    for numbers in (State, Lifecycle, Secrecy, Where, outcomes.Status, keys.Key):
        groups[numbers.__name__] = dict(numbers.__members__)
    for values in (constants.Format, constants.Form, constants.Lifetime):
        groups[values.__name__] = dict(vars(values))
    for shape in (
        outcomes.Refused,
        outcomes.Written,
        outcomes.Result,
        outcomes.Found,
        events.Event,
        events.Change,
        commands.Guard,
        outcomes.Notice,
    ):
        first = 1 if shape.__struct_config__.tag is None else 2
        groups[shape.__name__] = {name: index for index, name in enumerate(shape.__struct_fields__, first)}
    return {f"{group}.{name}".upper(): value for group, members in groups.items() for name, value in members.items()}


def _shapes() -> Iterator[tuple[str, str]]:
    """A table costs by the fields that it has room for, so those that are usually None get none at first."""
    shapes: list[type[msgspec.Struct]] = [commands.ScriptSettings, *_COMMANDS]
    for shape in shapes:
        fields = msgspec.structs.fields(shape)
        usual = ", ".join(f"{each.name} = {each.name}" for each in fields if each.default is not None)
        rare = "".join(
            f"if {each.name} then t.{each.name} = {each.name} end " for each in fields if each.default is None
        )
        code = f"return function({', '.join(shape.__struct_fields__)}) local t = {{ {usual} }} {rare}return t end\n"
        yield f"shapes.{_snake_case(shape)}", code
