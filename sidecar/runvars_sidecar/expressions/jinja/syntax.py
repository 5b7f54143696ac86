"""Has Jinja2 parse code into its syntax tree. A node's `lineno` holds its offset in the source instead of its line."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal

import jinja2
from jinja2 import nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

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
    rf"""\s*+(?:(?P<root>{"|".join(ROOTS)})|VAR\((?P<quote>["'])(?P<name>[^"'\\]*+)(?P=quote)\))
    (?P<steps>(?:\.[\w-]++)*+)\s*+""",
    re.VERBOSE,
)
_ROOT_AFTER_A_HYPHEN = re.compile(rf"\w-(?:{'|'.join(ROOTS)})(?![\w-])")
_LOOP_VARIABLES = re.compile(r"\s*for\b(.*?)\bin\b", re.DOTALL)
_JSON_NUMBER = re.compile(r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def path(code: Code) -> nodes.Expr | None:
    """The tree of a placeholder that is only a path. In one, every hyphen is part of a name."""
    match = _PATH.fullmatch(code.text)
    if match is None:
        return None
    start = code.start + len(code.text) - len(code.text.lstrip())
    tree: nodes.Expr = nodes.Name(match["root"] or "vars", "load", lineno=start)
    steps = [] if match["root"] else [(match["name"], match.start("name"))]
    steps += [(step[0], match.start("steps") + step.start()) for step in re.finditer("[^.]+", match["steps"])]
    for step, at in steps:
        tree = nodes.Getattr(tree, step, "load", lineno=code.start + at - 1)
    return tree


def may_subtract(code: Code) -> bool:
    """Whether a path such as `vars.total-data.fee` can also be read as a difference."""
    return bool(_ROOT_AFTER_A_HYPHEN.search(code.text))


def expression(code: Code) -> nodes.Expr:
    """The tree of one expression."""
    (output,) = statements([code])
    assert isinstance(output, nodes.Output)
    return output.nodes[0]


def statements(parts: Sequence[str | Code]) -> list[nodes.Node]:
    """The tree of text with placeholders and tags."""
    roots = set(ROOTS)
    for part in parts:
        if isinstance(part, Code) and part.is_tag and (loop := _LOOP_VARIABLES.match(part.text)):
            roots.update(_WORD.findall(loop[1]), ["loop"])
    parser = Parser(_ENVIRONMENT, "")
    try:
        parser.stream = TokenStream(_tokens_of_parts(parts, roots), None, None)
        return parser.subparse()
    except jinja2.TemplateSyntaxError as error:
        cause = (error.message or "").replace("end of print statement", "the end").rstrip(".")
        raise Fault(f"Syntax error: {cause}", error.lineno) from None


def _tokens_of_parts(parts: Iterable[str | Code], roots: Collection[str]) -> Iterator[Token]:
    end = 0
    for part in parts:
        if isinstance(part, str):
            yield Token(end, "data", part)
            continue
        kind, end = "block" if part.is_tag else "variable", part.start + len(part.text)
        yield Token(part.start, f"{kind}_begin", "")
        yield from _tokens(part, roots)
        yield Token(end, f"{kind}_end", "")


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
        raise Fault(f"Syntax error: {cause}", code.start + at) from None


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
