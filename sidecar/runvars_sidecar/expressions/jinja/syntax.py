"""Has Jinja2 parse code into its syntax tree. A node's `lineno` holds its offset in the source instead of its line.

A hyphen with no spaces around it is part of a name, as in `vars.retry-count`, unless a call, a number or a root follows
it. The roots are `vars`, `exec`, `data`, `row`, `input` and a loop's variables. So `vars.n-1` and `vars.total-data.fee`
are differences. In a placeholder that is only a path, `{{ vars.step-1 }}` is the variable `step-1`, and `{{
vars.user-data.age }}` is a path into `user-data` if that leads to a value. `vars["step-1"]` is never in doubt.
"""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

from runvars_sidecar.expressions import habits
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.jinja import numbers
from runvars_sidecar.expressions.layout import Code

ROOTS = ("vars", "exec", "data", "row", "input")

_ENVIRONMENT = jinja2.Environment(keep_trailing_newline=True)
_WORD = re.compile(r"\w++")
_AFTER_A_HYPHEN = re.compile(
    r"""-
    (?! (?: [0-9][0-9_]*+ (?:[eE][+-]?[0-9]++)? | 0[xXoObB]\w*+ ) \b )  # A number is subtracted,
    (?! \w++ \s*+ \( )                                                 # and so is a call.
    (?P<word> \w++ ) (?P<goes_on> (?= -[^\W\d] ) )?""",
    re.VERBOSE,
)
_PATH = re.compile(
    r"""\s*+(?:VAR\((?P<quote>["'])(?P<name>[^"'\\]*+)(?P=quote)\)|(?P<root>\w++))
    (?P<steps>(?:\.[\w-]++)*+)\s*+""",
    re.VERBOSE,
)
_WORD_AFTER_A_HYPHEN = re.compile(r"(?<=\w)-(\w++)(?!-)")
_LOOP_VARIABLES = re.compile(r"\s*for\b(.*?)\bin\b", re.DOTALL)
_JSON_NUMBER = re.compile(r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


class _Parser(Parser):
    def parse_tuple(self, *arguments: Any, **keywords: Any) -> nodes.Expr:
        """Jinja2 would read `n > 1,000` as a pair, which is always true."""
        tree = super().parse_tuple(*arguments, **keywords)
        if isinstance(tree, nodes.Tuple) and not (keywords.get("explicit_parentheses") or keywords.get("simplified")):
            advice = " Write a number as 1000.5, and an array in [ ]."
            raise Fault("Syntax error: a comma stands between two values here", tree.items[0].lineno, advice)
        return tree


def path(code: Code, roots: Collection[str] = ROOTS) -> nodes.Expr | None:
    """The tree of a placeholder that is only a path, in which every hyphen is part of a name.

    Where one may also subtract, as in `vars.total-data.fee`, it does so if the path leads nowhere.
    """
    match = _PATH.fullmatch(code.text)
    if match is None or (root := match["root"] or "vars") not in roots:
        return None
    start = code.start + len(code.text) - len(code.text.lstrip())
    tree: nodes.Expr = nodes.Name(root, "load", lineno=start)
    steps = [] if match["root"] else [(match["name"], match.start("name"))]
    steps += [(step[0], match.start("steps") + step.start()) for step in re.finditer("[^.]+", match["steps"])]
    for step, at in steps:
        tree = nodes.Getattr(tree, step, "load", lineno=code.start + at - 1)
    if any(word in roots or root not in ROOTS for word in _WORD_AFTER_A_HYPHEN.findall(code.text)):
        with contextlib.suppress(Fault):
            is_defined = nodes.Test(tree, "defined", [], [], None, None, lineno=start)
            return nodes.CondExpr(is_defined, tree, expression(code, roots), lineno=start)
    return tree


def expression(code: Code, roots: Collection[str] = ROOTS) -> nodes.Expr:
    """The tree of one expression."""
    (output,) = _parsed(_between_marks(code, _tokens(code, roots)), [code])
    assert isinstance(output, nodes.Output)
    return output.nodes[0]


def statements(parts: Sequence[str | Code]) -> list[nodes.Node]:
    """The tree of text with placeholders and tags."""
    codes = [part for part in parts if isinstance(part, Code)]
    roots = set(ROOTS)
    for code in codes:
        if code.is_tag and (loop := _LOOP_VARIABLES.match(code.text)):
            roots.update(_WORD.findall(loop[1]), ["loop"])
    body = _parsed(_tokens_of_parts(parts, roots), codes)
    for output in nodes.Template(body).find_all(nodes.Output):
        output.nodes = [
            each.value if isinstance(each, nodes.Const) and isinstance(each.value, nodes.Expr) else each
            for each in output.nodes
        ]
    return body


def _parsed(tokens: Iterable[Token], codes: Sequence[Code]) -> list[nodes.Node]:
    parser = _Parser(_ENVIRONMENT, "")
    try:
        parser.stream = TokenStream(tokens, None, None)
        return parser.subparse()
    except jinja2.TemplateSyntaxError as error:
        cause = (error.message or "").replace("end of print statement", "the end").rstrip(".")
        code = next((each for each in reversed(codes) if each.start <= error.lineno), codes[0])
        advice = habits.in_jinja(code.text, error.lineno - code.start)
        raise Fault(f"Syntax error: {cause}", error.lineno, advice) from None


def _tokens_of_parts(parts: Iterable[str | Code], roots: Collection[str]) -> Iterator[Token]:
    """A path is already a tree, which goes through the parser as if it were a constant."""
    end = 0
    for part in parts:
        if isinstance(part, str):
            yield Token(end, "data", part)
            continue
        tree: Any = None if part.is_tag else path(part, roots)
        yield from _between_marks(part, [Token(part.start, "integer", tree)] if tree else _tokens(part, roots))
        end = part.start + len(part.text)


def _between_marks(code: Code, tokens: Iterable[Token]) -> Iterator[Token]:
    kind = "block" if code.is_tag else "variable"
    yield Token(code.start, f"{kind}_begin", "")
    yield from tokens
    yield Token(code.start + len(code.text), f"{kind}_end", "")


def _tokens(code: Code, roots: Collection[str]) -> Iterator[Token]:
    """Jinja2's tokens, with hyphenated names joined and numbers kept exact."""
    text, at, name_ends_at, after_a_dot = code.text, 0, 0, False
    try:
        # Jinja2 would turn \r\n into \n, which would shift every later offset.
        for _, kind, value in _ENVIRONMENT.lexer.tokeniter(text.replace("\r", " "), None, state="variable"):
            start, at = at, at + len(value)
            if at <= name_ends_at or kind == "whitespace":
                continue
            if kind == "variable_end" or start < name_ends_at:
                raise Fault(f"Syntax error: unexpected {value.strip()!r}", code.start + start)
            if after_a_dot and kind in ("name", "integer"):
                name_ends_at = _end_of_name(text, start, roots)
                yield Token(code.start + start, "name", text[start:name_ends_at])
            else:
                yield _token(code.start + start, kind, text[start:at])
            after_a_dot = value == "."
    except jinja2.TemplateSyntaxError as error:
        cause = re.sub(r" at \d+$", "", error.message or "")
        if text[at : at + 1] in ("'", '"'):
            cause = "this quote is never closed"
        raise Fault(f"Syntax error: {cause}", code.start + at, habits.in_jinja(text, at)) from None


def _end_of_name(text: str, start: int, roots: Collection[str]) -> int:
    word = _WORD.match(text, start)
    end = word.end() if word else start + 1
    while (more := _AFTER_A_HYPHEN.match(text, end)) and (more["word"] not in roots or more["goes_on"] is not None):
        end = more.end()
    return end


def _token(offset: int, kind: str, text: str) -> Token:
    try:
        if kind == "float":
            exact = numbers.computed(Decimal(text))
            return Token(offset, kind, numbers.Number(text) if _JSON_NUMBER.fullmatch(text) else exact)  # type: ignore[arg-type]
        if kind == "string":
            text = re.sub(r"\\(.)", lambda escape: "/" if escape[1] == "/" else escape[0], text).replace("\r", "\\r")
        (token,) = _ENVIRONMENT.lexer.wrap([(offset, kind, text)])
        if kind == "integer":
            numbers.computed(token.value)  # type: ignore[arg-type]
        # As in JSON, two \u escapes may be the halves of one character.
        return token._replace(value=_paired(token.value)) if kind == "string" else token
    except jinja2.TemplateSyntaxError as error:
        raise Fault(f"Syntax error: {error.message}", offset) from None
    except UnicodeError:
        raise Fault("This string has half a surrogate pair", offset) from None
    except (ArithmeticError, ValueError, Fault):
        raise Fault("This number is beyond a double's range", offset) from None


def _paired(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16")
