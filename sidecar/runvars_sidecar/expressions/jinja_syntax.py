"""Reads a Jinja expression just far enough to tell what it names. MiniJinja is the judge of its syntax."""

import re
from typing import NamedTuple

from runvars_sidecar.expressions.inputs import BUILT_INS, Needs

ROOTS = ("vars", "exec", "data", "row")

_TOKEN = re.compile(
    r"""
      (?P<string> "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'? )
    | (?P<number> (?<=\.)[0-9]++ | 0[xXoObB]\w*+ | [0-9][0-9_]*+ (?:\.(?![^\W\deE])[0-9_]*+)? (?:[eE][+-]?[0-9_]++)? )
    | (?P<name> [^\s\x00-/:-@\[-^`{-\x7f]++ )
    | (?P<symbol> \*\* | // | [=!<>]= | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_INDEX = re.compile("0|[1-9][0-9]*")
_HEAD = r"""\s*+(?:(?P<root>vars|exec|data|row)|VAR\((?P<quote>["'])(?P<name>[^"'\\]*+)(?P=quote)\))"""
_PATH = re.compile(_HEAD + r"(?P<steps>(?:\.\w++)*+)\s*+")
_PATH_WITH_HYPHENS = re.compile(_HEAD + r"(?P<steps>(?:\.[\w-]++)*+)\s*+")


class Token(NamedTuple):
    """`kind` is "string", "number", "name" or "symbol"."""

    kind: str
    text: str
    start: int


class Path(NamedTuple):
    """Code that only leads to a value, such as `vars.user.email`."""

    root: str
    steps: tuple[tuple[str, int], ...]
    """Each key or index, and where it is in the code."""
    start: int


def tokens(code: str) -> list[Token]:
    """The code's tokens. Any text has some."""
    return [Token(str(match.lastgroup), match[0], match.start()) for match in _TOKEN.finditer(code)]


def as_path(code: str, *, hyphens: bool) -> Path | None:
    """The path, if the code is nothing more."""
    match = (_PATH_WITH_HYPHENS if hyphens else _PATH).fullmatch(code)
    if match is None:
        return None
    steps = [] if match["root"] else [(match["name"], match.start("name"))]
    at = match.start("steps") + 1
    for step in match["steps"].split(".")[1:]:
        steps.append((step, at))
        at += len(step) + 1
    return Path(match["root"] or "vars", tuple(steps), len(code) - len(code.lstrip()))


def path_needs(path: Path) -> Needs:
    """What a path reads."""
    if path.root not in ("vars", "exec"):
        return Needs()
    name, step, *_ = [*(step for step, _ in path.steps), None, None]
    return _needs(path.root, name, step)


def code_needs(code: str) -> Needs:
    """What an expression may read: all variables wherever a name is computed."""
    found = tokens(code)
    parts = []
    for index, token in enumerate(found):
        if token.text in ("vars", "exec", "VAR") and not (index and found[index - 1].text == "."):
            name, rest = _fixed_step(found[index + 1 : index + 8], called=token.text == "VAR")
            parts.append(_needs(token.text, name, _fixed_step(rest, called=False)[0]))
    return Needs.union(parts)


def _fixed_step(following: list[Token], *, called: bool) -> tuple[str | None, list[Token]]:
    """The key or index that these tokens begin with, if it is not computed, and the tokens that go on from it."""
    match following:
        case [Token(text="."), _, Token(text="("), *_]:
            return None, []
        case [Token(text="."), Token("name" | "number", name), *rest]:
            return name, rest
        case [Token(text="["), Token("number", digits), Token(text="]"), *rest] if _INDEX.fullmatch(digits):
            return digits, rest
        case [opener, Token("string", text), closer, *rest] if "\\" not in text:
            if opener.text + closer.text == ("()" if called else "[]"):
                return text[1:-1], rest
            if called and opener.text + closer.text == "(,":
                return text[1:-1], []
    return None, []


def _needs(root: str, name: str | None, step: str | None) -> Needs:
    built_ins = frozenset(each for each in BUILT_INS if root == "exec" and name in (each, None))
    return Needs(frozenset(() if name is None else [(name, step)]), name is None, built_ins)
