"""Set, increment, merge and delete, and closing a scope."""

from typing import Any

import click

from runvars import Operation
from runvars_sidecar.cli import arguments, mutating
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.output import confirm, created_execution, print_json, scope_text, warn_created


@client_command("set")
@mutating.target_and_value
def set_variable(**params: Any) -> None:
    """Replace or create a variable, or the part of one at a path such as user.address.city.

    VALUE is JSON, or else a bare string, and - reads it from the standard input. It is evaluated only if a flag
    asks for that, and then the result is printed.

    A VALUE that looks like broken JSON is refused unless you add --string. After `--`, nothing is an option. A write
    that creates its execution says so on the error stream, in case the id was mistyped.

    \b
      runvars set run-1 user '{"email": "a@example.com"}'
      runvars set run-1 user.address.city Oslo
      runvars set run-1 sent true --path a@example.com
      runvars set run-1 zip 10115 --string
      runvars set run-1 price 9.50 --scope rows/17 --local
      runvars set run-1 greeting 'Hello {{ vars.user.email }}' --text
      runvars set run-1 api_key - --string --secret < key.txt
    """
    mutating.mutate(Operation.SET, **params)


@client_command("increment")
@mutating.target
@click.argument("value", default="1")
@arguments.value_options
def increment(**params: Any) -> None:
    """Add VALUE, or else 1, to a number exactly, and print the total. An absent variable starts from 0.

    \b
      runvars increment run-1 processed
      runvars increment run-1 balance -12.50 --node refund --key order-7
      runvars increment run-1 'count_{{ data.region }}' --name-template --data '{"region": "eu"}'
    """
    mutating.mutate(Operation.INCREMENT, **params)


@client_command("merge")
@mutating.target_and_value
def merge(**params: Any) -> None:
    """Write the keys of the JSON object VALUE into an object. The merge is shallow, and null is stored.

    \b
      runvars merge run-1 user '{"plan": "pro"}'
    """
    mutating.mutate(Operation.MERGE, **params)


@client_command("delete")
@mutating.target
@arguments.data_option
def delete(**params: Any) -> None:
    """Remove a variable, or a key or an element in one. It succeeds if there is none.

    \b
      runvars delete run-1 user
      runvars delete run-1 scores.-1
    """
    mutating.mutate(Operation.DELETE, **params)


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
