"""The mutations of arrays."""

import sys
from typing import Any

import click
import msgspec

from runvars import Execution, Operation, Result, RunvarsError
from runvars_sidecar.cli import arguments, mutating
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.exits import Exit, Failure, discard_output, output_is_closed
from runvars_sidecar.cli.output import note, print_value


@client_command("append")
@mutating.target_and_value
def append(**params: Any) -> None:
    """Add VALUE to an array as one element, and print the array's length. VALUE is read as `set` reads it.

    \b
      runvars append run-1 scores 4
      runvars append run-1 pages - < page.json
    """
    mutating.mutate(Operation.APPEND, **params)


@client_command("extend")
@mutating.target_and_value
def extend(**params: Any) -> None:
    """Add each element of the JSON array VALUE to an array, and print the array's length.

    \b
      runvars extend run-1 jobs '["a", "b", "c"]'
      runvars extend run-1 order.lines - < lines.json
    """
    mutating.mutate(Operation.EXTEND, **params)


@client_command("trim")
@mutating.target_and_value
def trim(**params: Any) -> None:
    """Remove all but an array's last VALUE elements, and print the array's length.

    \b
      runvars trim run-1 messages 20
    """
    mutating.mutate(Operation.TRIM, **params)


@client_command("take")
@mutating.target
@click.argument("value", default="1")
@click.option("--raw", "-r", "unquoted", is_flag=True, help="Print an element a line, and a string without its quotes.")
@arguments.value_options
def take(sidecar: Sidecar, as_json: bool, unquoted: bool, **params: Any) -> None:
    """Remove up to VALUE elements, or else 1, from an array's front, and print them as an array.

    A negative VALUE takes from the back. An empty or absent array gives []. If the output can't be written, the
    elements go to the error stream, unless they are secret. With --key, a repeat prints the same elements and takes no
    more. A reader that accepts the output and drops it, as `head` may, can't be noticed, so give a key.

    \b
      runvars take run-1 jobs --raw --key worker-1/turn-7
      runvars take run-1 jobs -2
    """
    run, call = mutating.prepare(Operation.TAKE, sidecar, params)
    if output_is_closed():
        raise Failure(Exit.PIPE_CLOSED, "OUTPUT_FAILED", "The output is closed, so nothing was taken.")
    try:
        result = call()
        try:
            mutating.print_result(Operation.TAKE, run, result, as_json, _print_each if unquoted else print_value)
            sys.stdout.flush()
        except OSError as error:
            discard_output()
            raise _undelivered(run, result, error) from None
    except KeyboardInterrupt:
        discard_output()  # Or else a reader that has stalled would hold up the note.
        note("Elements may have been taken. `runvars history` with --operation take shows them.", label="Interrupted:")
        raise


def _print_each(array_json: str) -> None:
    for element in msgspec.json.decode(array_json, type=list[msgspec.Raw]):
        print_value(str(element, "utf-8"), unquoted=True)


def _undelivered(run: Execution, result: Result, error: OSError) -> Failure:
    """The elements are not put back: the reader may have had some, and other workers have gone past them."""
    code = Exit.PIPE_CLOSED if isinstance(error, BrokenPipeError) else Exit.FAILED
    message = f"Can't write the output ({error.strerror}). Revision {result.revision} took "
    metadata = {"revision": str(result.revision)}
    if _may_be_secret(run, result.revision):
        message += f"elements that may be secret. A fork at revision {result.revision - 1} has them."
    else:
        metadata["taken"] = result.value_json or "[]"
        message += f"these elements:\n{metadata['taken']}"
    return Failure(code, "OUTPUT_FAILED", message, metadata)


def _may_be_secret(run: Execution, revision: int) -> bool:
    try:
        events = list(run.history(after_revision=revision - 1, before_revision=revision + 1))
    except RunvarsError:
        return True
    return not events or any(change.masked for change in events[0].changes)
