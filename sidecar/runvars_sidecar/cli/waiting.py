"""`runvars wait`."""

import contextlib
import sys
from datetime import timedelta
from typing import Any

import click

from runvars import (
    DeadlineExceededError,
    Execution,
    ExecutionCompletedError,
    ExecutionExpiredError,
    Expression,
    ExpressionFailedError,
    RunvarsError,
)
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command, ending_with
from runvars_sidecar.cli.evaluating import print_evaluation
from runvars_sidecar.cli.exits import Exit, Failure
from runvars_sidecar.cli.output import for_people, note
from runvars_sidecar.model.errors import quoted

_LAST_LOOK_SECONDS = 2


@client_command("wait")
@click.argument("execution")
@click.argument("expression")
@arguments.time_limit_option
@arguments.data_option
@arguments.raw_option
@arguments.place_options
def wait(
    sidecar: Sidecar, as_json: bool, expression: str, time_limit: timedelta | None, unquoted: bool, **params: Any
) -> None:
    """Wait until EXPRESSION is true, and print its value. What is not there yet counts as false.

    The exit code is 7 if the time runs out, and 8 if the execution completes or expires first. A failed or cancelled
    one may go on, so the wait does too. The execution need not exist yet, and its lifetime is not renewed.

    \b
      runvars wait run-1 'vars.arrived >= 3' --timeout 10m
      runvars wait run-1 vars.approval.by --raw --must-exist
    """
    run, options = arguments.execution_and_options(lambda: sidecar.connect(patient=bool(time_limit)), params)
    if for_people(sys.stderr) and not as_json:
        note(f"Waiting on {quoted(run.id)}. Ctrl-C stops.")
    try:
        with ending_with(Exit.RUN_ENDED, ExecutionCompletedError, ExecutionExpiredError):
            met = run.wait_until(expression, timeout=time_limit, **options)
    except DeadlineExceededError as error:
        message = f"{error.message} {_what_is_missing(run, expression, options)}".strip()
        raise Failure(Exit.TIMED_OUT, error.reason, message, error.metadata) from None
    print_evaluation(run, met, as_json=as_json, unquoted=unquoted)


def _what_is_missing(run: Execution, expression: str, options: dict[str, Any]) -> str:
    """A wait takes a mistyped name for "not yet", where an evaluation names it."""
    with contextlib.suppress(RunvarsError):
        try:
            run.evaluate(Expression(expression), peek=True, timeout=_LAST_LOOK_SECONDS, **options)
        except ExpressionFailedError as error:
            return error.message
    return ""
