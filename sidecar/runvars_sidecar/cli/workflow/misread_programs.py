"""jq programs that YAML misreads, since it has its own meanings for `: `, ` #`, brackets and line breaks.

A bare program is one without `${ … }` around it, which only `as` may have.
"""

import re

from ruamel.yaml.events import Event, ScalarEvent

from runvars_sidecar.cli.workflow.document_error import DocumentError
from runvars_sidecar.cli.workflow.invisible_spaces import name_of
from runvars_sidecar.expressions import jq_syntax
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.invisible import INVISIBLE_SPACE

_WRAPPED = re.compile(rf"(?:\s|{INVISIBLE_SPACE})*+\$\{{.*\}}(?:\s|{INVISIBLE_SPACE})*+", re.DOTALL)
_UNQUOTED_START = re.compile(r"(?m)(?:^|[-:] |[\[{,]) *+(?=\$\{)|(?P<bare>\bas: ++)(?=[.$])")
_NEXT_MARK = re.compile(r"[ \t]*+:|\s++#")
_ENDS_IN_DEF = re.compile(r"\bdef \w++(?:\([^()]*+\))?$")
_JQ_PATH = re.compile(r"\.(?:[A-Za-z_]|$)|\$(?:context|data|env|input|output)\b")
_MOST_STARTS_TRIED = 10
_CAUSES = {
    ":": "YAML takes the `: ` in it for the end of a key",
    "#": "YAML takes the ` #` in it for the start of a comment",
    "[": "it stands inside YAML's `[ ]` or `{ }`, where YAML takes its brackets and commas for its own",
}


class _Outline:
    """What lies outside the strings of a program, or of the start of one. A `${` is read only to its own `}`."""

    def __init__(self, text: str) -> None:
        self.comments: list[str] = []
        self.invisible_spaces: list[str] = []
        opened: list[str] = []
        self.end = 0
        for mark in jq_syntax.marks(text):
            self.end, found = mark.end(), mark[0]
            if found in ")]}" or opened[-1:] == [found] == ['"']:
                del opened[-1:]
                if not opened and text.startswith("${"):
                    break
            elif found in (*jq_syntax.OPENING, '"'):
                opened.append(found)
            elif found[0] == "#":
                self.comments.append(found)
            elif found[0] != "$":
                self.invisible_spaces.append(found)
        self.is_open = bool(opened)


def check_program(source: str, scalar: ScalarEvent, *, may_be_bare: bool) -> None:
    """Refuse a scalar that is only a piece of the program that was typed, or is not the same program."""
    text: str = scalar.value.strip(" \t\n")
    start, end = scalar.start_mark.index, scalar.end_mark.index
    is_bare = may_be_bare and text.startswith((".", "$")) and not text.startswith("${")
    if scalar.style in ("|", ">") and _WRAPPED.fullmatch(text) and (text[0], text[-1]) != ("$", "}"):
        space = name_of(text[-1] if text[0] == "$" else text[0])
        raise DocumentError.at(source, start, f"An invisible {space} beside this program makes it text; remove it.")
    if not is_bare and not text.startswith("${"):
        return
    outline = _Outline(text)
    if not scalar.style and (outline.is_open or _ENDS_IN_DEF.search(text)):
        if mark := _NEXT_MARK.match(source, end):
            raise _unquoted(source, start, mark[0][-1])
        if not is_bare and "}" not in text:
            raise DocumentError.at(source, start, f"The program {quoted(text)} has no `}}` at its end.")
    if not is_bare and (outline.end < len(text) or not text.endswith("}")):
        return
    if outline.invisible_spaces:
        space = name_of(outline.invisible_spaces[0])
        raise DocumentError.at(source, start, f"This program has an invisible {space}; use a plain space.")
    if scalar.style != "|" and _swallows_a_line(outline.comments, source[start:end]):
        message = "YAML joins the lines of this program, so its `#` comment would hide what follows; use a `|` block."
        raise DocumentError.at(source, start, message)


def _swallows_a_line(comments: list[str], typed: str) -> bool:
    """Whether a comment goes on, with more than the closing brace, past the end of the line that it was typed on."""
    line_ends = {line[line.rindex("#") :].rstrip() + " " for line in typed.split("\n")[:-1] if "#" in line}
    return any(end in comment.rstrip("} ") for comment in comments for end in line_ends)


def program_behind_error(source: str, at: int) -> DocumentError | None:
    """The unquoted program that made the parser fail at this offset, if there is one."""
    mark = source[at : at + 1]
    if not mark or mark not in ":[{,":
        return None
    for found in reversed(list(_UNQUOTED_START.finditer(source, 0, at + 1))[-_MOST_STARTS_TRIED:]):
        text = source[found.end() : at + 1]
        if found["bare"] and not text.startswith("${") and "\n" in text:
            continue
        if _Outline(text).is_open or _ENDS_IN_DEF.search(text[:-1]):
            return _unquoted(source, found.end(), ":" if mark == ":" else "[")
    return None


def looks_like_jq(part: Event, source: str) -> bool:
    """Whether this part of a `{ }` or `[ ]` reads as jq too: an unquoted path, or the missing value of `{id}`."""
    if not isinstance(part, ScalarEvent) or part.style:
        return False
    if part.value:
        return bool(_JQ_PATH.match(part.value))
    return not source[max(part.start_mark.index - 80, 0) : part.start_mark.index].rstrip().endswith(":")


def _unquoted(source: str, start: int, mark: str) -> DocumentError:
    typed = quoted(source[start : start + 100].partition("\n")[0], 60)
    advice = "put single quotes around all of it, or write it as a `|` block"
    return DocumentError.at(source, start, f"The program {typed} has no quotes, and {_CAUSES[mark]}; {advice}.")
