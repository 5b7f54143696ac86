"""A pipeline's variable node, and the check of its graph."""

from typing import Any

import click
import msgspec

from runvars import Definition, Execution, ExecutionNotFoundError, RawJson
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.documents import values
from runvars_sidecar.cli.exits import Exit, bad_input
from runvars_sidecar.cli.output import (
    confirm,
    created_execution,
    note,
    print_json,
    print_value,
    raw,
    visible,
    warn_created,
)
from runvars_sidecar.model import json_slips
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node

_SPACE = " \t\r\n"


@client_command("define")
@click.argument("execution")
@click.argument("name")
@click.argument("value")
@click.option("--rows", "rows_file", metavar="FILE", help="The rows: a JSON array, or JSON Lines. - is the input.")
@click.option("--per-row", metavar="FIELD", help="Evaluate for each row, in the scope that this field of it names.")
@arguments.value_options
@arguments.write_options
def define(
    sidecar: Sidecar, as_json: bool, name: str, value: str, rows_file: str | None, per_row: str | None, **params: Any
) -> None:
    """Run the variable node that --node names, and print the value, or with --per-row a line for each row.

    By default VALUE is evaluated once for the whole run, against the first row. Failed evaluations go to the error
    stream and make the exit code 1. With --json, the rows that passed are printed too.

    \b
      runvars define run-1 batch-id 'uuid()' --expression --node make-id
      runvars define run-1 net 'row.gross - row.tax' --expression --node price \\
        --rows orders.json --per-row id --scope rows
    """
    if not params["node"]:
        raise bad_input("Give the variable node's id with --node.")
    if per_row and not rows_file:
        raise bad_input("--per-row needs --rows.")
    operand = arguments.operand(value, params)
    rows = _read_rows(rows_file) if rows_file else []
    keys = {row: _key(row, per_row, index) for index, row in enumerate(rows)} if per_row else {}
    run, options = arguments.execution_and_options(sidecar.connect, params)
    defined: Definition[Any]
    if per_row:
        # Many rows take several revisions, so the last one does not tell whether the first made the execution.
        is_new = not _exists(run)
        defined = run.define_per_row(name, operand, rows, key=keys.__getitem__, **options)
        created = is_new and defined.revision > 0
    else:
        defined = run.define(name, operand, rows, **options)
        created = created_execution(defined.revision, defined.replayed)
    if as_json:
        print_json(_document(defined, bool(per_row)) | {"created_execution": created, "state_token": run.state_token})
    else:
        if created:
            warn_created(run.id)
        _print_definition(defined, name, keys)
    if defined.errors:
        raise click.exceptions.Exit(Exit.FAILED)


def _exists(run: Execution) -> bool:
    try:
        run.describe()
    except ExecutionNotFoundError:
        return False
    return True


def _document(defined: Definition[RawJson], per_row: bool) -> dict[str, object]:
    found = {"values": [raw(text) for text in defined.values_json]} if per_row else values(value=defined.value_json)
    return {
        **found,
        "rows": [raw(row.text) for row in defined.rows],
        "errors": defined.errors,
        "overwrote_node": defined.overwrote_node,
        "revision": defined.revision,
        "replayed": defined.replayed,
    }


def _print_definition(defined: Definition[RawJson], name: str, keys: dict[RawJson, str]) -> None:
    if defined.value_json:
        print_value(defined.value_json)
    for row, text in zip(defined.rows, defined.values_json, strict=False):
        print(f"{visible(keys[row])}\t{visible(text)}")
    for error in defined.errors:
        note(error.message, label=f"Row {quoted(error.key)}:" if error.key else "Error:", colour="red")
    if defined.overwrote_node:
        note(f"This replaced the value from the node {quoted(defined.overwrote_node)}.")
    if defined.value_json or defined.values_json:
        confirm(f"{name} defined", defined.revision, defined.replayed)


def _read_rows(path: str) -> list[RawJson]:
    text, where = arguments.read_text(path), arguments.file_name(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(_SPACE)]
    fault = arguments.json_fault(text)
    if not fault:
        is_array = text.lstrip(_SPACE).startswith("[")
        rows = [str(row, "utf-8") for row in msgspec.json.decode(text, type=list[msgspec.Raw])] if is_array else [text]
    elif not lines:
        raise bad_input(f"{where} is empty; for no rows, write [].")
    elif arguments.json_fault(lines[0][1]):
        raise bad_input(f"{where} is neither a JSON array nor JSON Lines: {fault}.")
    else:
        for number, line in lines:
            if fault := arguments.json_fault(line):
                raise bad_input(f"{where}:{number}: This line is not JSON: {fault}.")
        rows = [line for _, line in lines]
    return [RawJson(msgspec.json.format(row, indent=-1)) for row in rows]


def _key(row: RawJson, field: str, index: int) -> str:
    node = Node(row.text.encode()).at(field.split("."))
    found = node.data.decode() if node else None
    if found is None or found[0] in "{[tfn":
        raise bad_input(f"Row {index + 1} has no string or number at {quoted(field)} to name its scope.")
    return msgspec.json.decode(found, type=str) if found.startswith('"') else found


class _Node(msgspec.Struct):
    id: str | int
    defines: str | None = None


class _Edge(msgspec.Struct):
    source: str | int
    target: str | int


class _Graph(msgspec.Struct):
    nodes: list[_Node]
    edges: list[_Edge]


@client_command("check-graph")
@click.argument("file")
def check_graph(sidecar: Sidecar, as_json: bool, file: str) -> None:
    """Tell whether a pipeline's sources may be dispatched in parallel. The first word is `parallel` or `serial`.

    They may not if a variable node, which is one with `defines`, can be reached from more than one of them. FILE is
    JSON, and - is the standard input:

    \b
      {"nodes": [{"id": "a"}, {"id": "b"}, {"id": "v", "defines": "total"}],
       "edges": [{"source": "a", "target": "v"}, {"source": "b", "target": "v"}]}

    \b
      runvars check-graph pipeline.json
    """
    text, where = arguments.read_text(file), arguments.file_name(file)
    try:
        graph = msgspec.json.decode(text, type=_Graph)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = arguments.placed(json_slips.explained(error, text), text)
        raise bad_input(f"{where} is not a graph in JSON: {cause}.") from None
    nodes: dict[str, str | None] = {}
    for node in graph.nodes:
        if str(node.id) in nodes:
            raise bad_input(f"{where} has the node {quoted(str(node.id))} twice.")
        nodes[str(node.id)] = node.defines
    check = sidecar.connect().check_graph(nodes, [(str(edge.source), str(edge.target)) for edge in graph.edges])
    if as_json:
        print_json(check)
        return
    print("serial" if check.must_run_serially else "parallel")
    for shared, sources in check.shared.items():
        print(visible(f"{shared} is reached from {', '.join(sources)}"))
    for name in check.duplicate_names:
        print(visible(f"{name} is defined by more than one node"))
