"""The five mutations, and closing a scope."""

from typing import Any

import click

from runvars import Mutation, Operation, Text
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.output import (
    confirm,
    created_execution,
    print_json,
    print_value,
    raw,
    scope_text,
    warn_created,
)

_target = arguments.together(
    click.argument("execution"),
    click.argument("name"),
    click.option("--name-template", is_flag=True, help="NAME is a template, such as count_{{ data.region }}."),
    click.option("--local", is_flag=True, help="Write in --scope itself, and not where the name is found."),
    click.option(
        "--if-revision",
        type=arguments.WHOLE,
        metavar="N",
        help="Write only if the variable last changed at N, or with 0 only if it is absent.",
    ),
    arguments.write_options,
)
_target_and_value = arguments.together(_target, click.argument("value"), arguments.value_options)


def _mutate(operation: Operation, sidecar: Sidecar, as_json: bool, **params: Any) -> None:
    name = Text(params.pop("name")) if params.pop("name_template") else params.pop("name")
    value = [arguments.operand(params.pop("value"), params)] if "value" in params else []
    mutation = Mutation(operation, name, *value, local=params.pop("local"), if_revision=params.pop("if_revision"))
    run, options = arguments.execution_and_options(sidecar.connect, params)
    result = run.mutate(mutation, **options)
    created = created_execution(result.revision, result.replayed)
    if as_json:
        print_json(
            {"name": result.name, "scope": result.scope, "revision": result.revision}
            | ({"value": raw(result.value_json)} if result.value_json else {})
            | ({"length": result.length} if operation is Operation.APPEND else {})
            | {"existed": result.existed, "replayed": result.replayed}
            | {"created_execution": created, "state_token": run.state_token}
        )
        return
    if created:
        warn_created(run.id)
    if operation is Operation.APPEND:
        print(result.length)
    elif result.value_json:
        print_value(result.value_json)
    if operation is Operation.DELETE:
        outcome = "deleted" if result.existed else "was not set"
    else:
        outcome = "changed" if result.existed else "created"
    place = f" in {scope_text(result.scope)}" if result.scope else ""
    confirm(f"{result.name} {outcome}{place}", result.revision, result.replayed)


@client_command("set")
@_target_and_value
def set_variable(**params: Any) -> None:
    """Replace or create a variable.

    VALUE is JSON, or else a bare string, and - reads it from the standard input. It is evaluated only if a flag
    asks for that, and then the result is printed.

    \b
      runvars set run-1 user '{"email": "a@example.com"}'
      runvars set run-1 zip 10115 --string
      runvars set run-1 price 9.50 --scope rows/17 --local
      runvars set run-1 greeting 'Hello {{ vars.user.email }}' --text
    """
    _mutate(Operation.SET, **params)


@client_command("increment")
@_target
@click.argument("value", default="1")
@arguments.value_options
def increment(**params: Any) -> None:
    """Add VALUE, or else 1, to a number exactly, and print the total. An absent variable starts from 0.

    \b
      runvars increment run-1 processed
      runvars increment run-1 balance -12.50 --node refund --key order-7
      runvars increment run-1 'count_{{ data.region }}' --name-template --data '{"region": "eu"}'
    """
    _mutate(Operation.INCREMENT, **params)


@client_command("append")
@_target_and_value
def append(**params: Any) -> None:
    """Add VALUE to an array as one element, and print the array's length. VALUE is read as `set` reads it.

    \b
      runvars append run-1 scores 4
      runvars append run-1 pages - < page.json
    """
    _mutate(Operation.APPEND, **params)


@client_command("merge")
@_target_and_value
def merge(**params: Any) -> None:
    """Write the keys of the JSON object VALUE into an object. The merge is shallow, and null is stored.

    \b
      runvars merge run-1 user '{"plan": "pro"}'
    """
    _mutate(Operation.MERGE, **params)


@client_command("delete")
@_target
@arguments.data_option
def delete(**params: Any) -> None:
    """Remove a variable. It succeeds if there is none.

    \b
      runvars delete run-1 user
    """
    _mutate(Operation.DELETE, **params)


@client_command("close-scope")
@click.argument("execution")
@click.argument("scope", nargs=-1, required=True, callback=arguments.scope_segments)
@arguments.guard_options
@arguments.step_options
def close_scope(sidecar: Sidecar, as_json: bool, **params: Any) -> None:
    """Remove the variables of a scope and of those below it.

    \b
      runvars close-scope run-1 rows/17
    """
    run, options = arguments.execution_and_options(sidecar.connect, params)
    closed = run.close_scope(**options)
    created = created_execution(closed.revision, closed.replayed)
    if as_json:
        print_json(
            {"revision": closed.revision, "replayed": closed.replayed}
            | {"created_execution": created, "state_token": run.state_token}
        )
        return
    if created:
        warn_created(run.id)
    confirm(f"{scope_text(params['scope'])} closed", closed.revision, closed.replayed)
