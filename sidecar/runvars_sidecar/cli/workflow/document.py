"""A workflow document as a flat list of steps. The whole document is checked before any step can run."""

from collections.abc import Iterator
from dataclasses import dataclass

from runvars_sidecar.cli.workflow.document_error import DocumentError
from runvars_sidecar.cli.workflow.yaml_nodes import Node, read_yaml
from runvars_sidecar.model.errors import Refusal, quoted
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.names import check_name

_OTHER_TASKS = ("call", "emit", "for", "fork", "listen", "raise", "run", "switch", "try", "wait")
_DIRECTIVES = ("if", "then", "while")
_IN_A_TASK = ("set", "do", "output", "export", "metadata")
_IN_A_WORKFLOW = ("document", "do", "output")


@dataclass(frozen=True, slots=True)
class Step:
    """One call of RunTask. Without `set_json`, it shapes what the `do` list before it gave."""

    name: str
    key: str
    line: int
    set_json: str | None
    output_as_json: str | None
    export_as_json: str | None


@dataclass(frozen=True, slots=True)
class Workflow:
    """A document's name, which may be empty, and its steps in order."""

    name: str
    steps: list[Step]


class Unrunnable(Exception):
    """All that keeps a document from running, in the order of its lines."""

    def __init__(self, faults: list[DocumentError]) -> None:
        self.faults = sorted(faults, key=lambda fault: fault.line)


def read_workflow(data: bytes, *, is_json: bool = False) -> Workflow:
    """The workflow in a YAML or JSON file. Raises Unrunnable."""
    faults: list[DocumentError] = []
    try:
        root = read_yaml(data, is_json=is_json)
        members = _map(root, "A workflow must be a map with a `do` list of tasks.")
        for key, member in members.items():
            if key not in _IN_A_WORKFLOW and not key.startswith(("x-", "$schema")):
                faults.append(_unsupported("The workflow", key, member, _IN_A_WORKFLOW))
        if "do" not in members:
            raise DocumentError(root.line, "The workflow has no `do` list of tasks.")
        steps = list(_list_steps(members["do"], "The workflow", "", faults))
        if output := _shaping(members, "output", "The workflow"):
            steps.append(Step("output", "/output", members["output"].line, None, output, None))
    except DocumentError as fault:
        faults.append(fault)
    if faults:
        raise Unrunnable(faults)
    return Workflow(_name(members.get("document")), steps)


def _name(document: Node | None) -> str:
    members = document.content if document and isinstance(document.content, dict) else {}
    name = members.get("workflowType") or members.get("name")
    return name.content if name and isinstance(name.content, str) else ""


def _list_steps(do: Node, owner: str, place: str, faults: list[DocumentError]) -> Iterator[Step]:
    if not isinstance(do.content, list) or not do.content:
        raise DocumentError(do.line, f"{owner} needs a list under `do`, with each task written as `- name:`.")
    for index, entry in enumerate(do.content):
        try:
            yield from _task_steps(entry, f"{place}/do/{index}", faults)
        except DocumentError as fault:
            faults.append(fault)


def _task_steps(entry: Node, place: str, faults: list[DocumentError]) -> Iterator[Step]:
    if not isinstance(entry.content, dict) or len(entry.content) != 1:
        raise DocumentError(entry.line, "A task is written as `- name:`, with all the rest indented under that name.")
    ((name, task),) = entry.content.items()
    owner = f"Task {quoted(name)}"
    members = _map(task, f"{owner} must be a map with `set` or `do`.")
    if kind := next((key for key in members if key in _OTHER_TASKS), None):
        raise DocumentError(members[kind].line, f"{owner} is a `{kind}` task; only `set` and `do` tasks are run.")
    faults += [_unsupported(owner, key, member, _IN_A_TASK) for key, member in members.items() if key not in _IN_A_TASK]
    if ("set" in members) == ("do" in members):
        raise DocumentError(task.line, f"{owner} must have exactly one of `set` and `do`.")
    set_json = _set_json(members["set"], owner) if "set" in members else None
    if set_json is None:
        yield from _list_steps(members["do"], owner, place, faults)
    output, export = _shaping(members, "output", owner), _shaping(members, "export", owner)
    if set_json or output or export:
        yield Step(name, place, task.line, set_json, output, export)


def _set_json(node: Node, owner: str) -> str:
    if not (isinstance(node.content, str) and node.content.lstrip().startswith("${")):
        for name, member in _map(node, f"{owner} needs a map or a `${{ … }}` expression under `set`.").items():
            try:
                # How long a name may be is the sidecar's setting, so only its form is checked here.
                check_name(name, Limits(max_name_bytes=4 * len(name)))
            except Refusal as refusal:
                raise DocumentError(member.line, f"{owner}: {refusal.message}") from None
    return _json(node, owner)


def _shaping(members: dict[str, Node], key: str, owner: str) -> str | None:
    """The JSON of `output.as` or `export.as`."""
    if key not in members:
        return None
    parts = _map(members[key], f"{owner} needs `as` under `{key}`.")
    for part, node in parts.items():
        if part != "as":
            raise _unsupported(owner, f"{key}.{part}", node, (f"{key}.as",))
        if node.looks_like_jq:
            advice = "write `'${ … }'` around it to run it, or put quotes around the text in it"
            raise DocumentError(node.line, f"{owner}: `{key}.as` looks like a program, but is YAML data; {advice}.")
    return _json(parts["as"], owner) if parts else None


def _json(node: Node, owner: str) -> str:
    try:
        return node.json()
    except DocumentError as fault:
        raise DocumentError(fault.line, f"{owner}: {fault}") from None


def _map(node: Node, otherwise: str) -> dict[str, Node]:
    if not isinstance(node.content, dict):
        raise DocumentError(node.line, otherwise)
    return node.content


def _unsupported(owner: str, key: str, node: Node, supported: tuple[str, ...]) -> DocumentError:
    if key in _DIRECTIVES:
        return DocumentError(node.line, f"{owner} has the flow directive `{key}`; tasks are only run in order.")
    known = ", ".join(f"`{it}`" for it in supported)
    return DocumentError(node.line, f"{owner} has {quoted(key)}, which is not supported; it may have {known}.")
