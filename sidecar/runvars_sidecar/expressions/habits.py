"""Advice for a syntax error that comes from pasted text, or from the habits of another language."""

import re

from runvars_sidecar.model.invisible import INVISIBLE

_PASTED = {
    "[\u201c\u201d\u2018\u2019]": "Use straight quotes in place of curly ones.",
    "[\u2013\u2014\u2212]": "This is a dash. Use the plain minus sign.",
    INVISIBLE: "This is an invisible character. Delete it, or type a plain space.",
}
_JINJA = _PASTED | {
    r"&&": "Write and.",
    r"(?<=\|)\|": "Write or.",
    r"\?\?": "Write | default(…).",
    r"\?": "Write a if condition else b.",
    r"(?<=[=!]=)=": "Write == or !=.",
    r"!": "Write not.",
    r"(?<=else )if\b": "Write {% elif … %}.",
}
_KEY_WITH_A_SPACE = re.compile(r"\.([^\W\d]\w{0,60} )\Z").search
_WORD = re.compile(r"[^\W\d]\w{0,60}").match
_JQ = _PASTED | {
    r"'": "jq's strings need double quotes.",
    r"(?<=\w-)\w": 'In jq a hyphen subtracts. Put a key that has one in quotes, as in ."retry-count".',
    r"\$[0-9]": 'If this is text, write it as ${ "$5" }.',
}


def in_jinja(code: str, offset: int) -> str:
    """A sentence, with a space in front, on what stands at the offset. Empty if there is nothing to say."""
    if code.lstrip().startswith("{{"):
        return " An expression is written without {{ and }}."
    if (start := _KEY_WITH_A_SPACE(code, max(offset - 64, 0), offset)) and (end := _WORD(code, offset)):
        return f' If the key has a space in it, write that as ["{start[1]}{end[0]}"].'
    return _advice(_JINJA, code, offset)


def in_jq(code: str, offset: int) -> str:
    """The same for a jq program."""
    return _advice(_JQ, code, offset)


def _advice(known: dict[str, str], code: str, offset: int) -> str:
    return next((f" {advice}" for mark, advice in known.items() if re.compile(mark).match(code, offset)), "")
