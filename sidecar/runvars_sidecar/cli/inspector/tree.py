"""A part of an execution's tree of scopes. It costs what it shows, however many scopes there are."""

import re
from dataclasses import dataclass, field

from runvars import Execution, Variable
from runvars_sidecar.cli.output import scope_text, visible

_VARIABLES_IN_A_READ = 200
_LONGEST_VALUE_SENT = 16 * 1024
_MOST_SORTED = 2000
"""The sidecar has scopes in the order of their text. Numbers go by value if this many variables are all there is."""
_SORTED_BYTES = 2 * 1024 * 1024
_DIGITS, _NUMBERED = re.compile(r"[0-9]+"), re.compile(r"[^0-9]*[0-9]+")


@dataclass(slots=True)
class Leaf:
    """A variable. A large one has no `json`, and the page asks for it when it is opened."""

    name: str
    revision: int
    masked: bool
    size: int
    json: str | None


@dataclass(slots=True)
class Branch:
    """A scope. One that is not `loaded` holds too much to come with its parent, and has only its name."""

    name: str
    scope: str
    variables: list[Leaf] = field(default_factory=list)
    scopes: list["Branch"] = field(default_factory=list)
    loaded: bool = True
    more_variables: bool = False
    more_scopes: bool = False
    in_text_order: bool = False
    """Whether it has numbered scopes, but too many to put in the order of their numbers."""


def branch(run: Execution, scope: tuple[str, ...], at: int | None, most_variables: int, most_scopes: int) -> Branch:
    """A scope's first variables and first child scopes, now or at a revision."""

    def read(most: int, after_child: str | None, at: int | None = at) -> tuple[list[Variable], bool]:
        found = run.scope(*scope).read(
            peek=True,
            local_only=True,
            include_descendants=True,
            at_revision=at,
            max_variables=most,
            after_child=after_child,
        )
        return found.variables, found.truncated

    def all_children() -> list[Branch] | None:
        """The present is far cheaper to read than the past, so it settles whether the past is worth a try."""
        variables, truncated = read(_MOST_SORTED, "", None)
        if at is not None and not truncated:
            variables, truncated = read(_MOST_SORTED, "")
        holder = Branch("", "")
        for variable in () if truncated else variables:
            _add(holder, len(scope), variable)
        return None if truncated else holder.scopes

    root = Branch(scope[-1] if scope else "", scope_text(scope))
    variables, truncated = read(most_variables + _VARIABLES_IN_A_READ, None)
    while True:
        for variable in variables:
            _add(root, len(scope), variable)
        if not truncated or len(root.scopes) > most_scopes:
            break
        last = root.scopes[-1] if root.scopes else None
        if last:  # The read ended within it.
            root.scopes[-1] = Branch(last.name, last.scope, loaded=False)
        variables, truncated = read(_VARIABLES_IN_A_READ, last.name if last else "")
    if truncated and any(_NUMBERED.fullmatch(child.name) for child in root.scopes):
        are_small = sum(len(it.value_json) for it in variables) * _MOST_SORTED <= len(variables) * _SORTED_BYTES
        children = all_children() if are_small else None
        root.scopes, root.in_text_order = children or root.scopes, children is None
    _sort(root)
    root.more_variables, root.more_scopes = len(root.variables) > most_variables, len(root.scopes) > most_scopes
    del root.variables[most_variables:], root.scopes[most_scopes:]
    return root


def _sort(holder: Branch) -> None:
    """Puts 2 before 10, at every depth."""
    if not holder.in_text_order:
        holder.scopes.sort(key=lambda child: _DIGITS.sub(lambda digits: digits[0].zfill(40), child.name))
    for child in holder.scopes:
        _sort(child)


def _add(holder: Branch, depth: int, variable: Variable) -> None:
    """Variables come sorted by scope, so each belongs to the last branch or to a new one."""
    for index, segment in enumerate(variable.scope[depth:], depth):
        if not holder.scopes or holder.scopes[-1].name != segment:
            holder.scopes.append(Branch(segment, scope_text(variable.scope[: index + 1])))
        holder = holder.scopes[-1]
    size = len(variable.value_json.encode())
    text = visible(variable.value_json) if size <= _LONGEST_VALUE_SENT else None
    holder.variables.append(Leaf(variable.name, variable.revision, variable.masked, size, text))
