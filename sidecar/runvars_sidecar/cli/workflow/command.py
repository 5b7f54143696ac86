"""`runvars run`."""

import contextlib
import os
import re
import uuid
from typing import Any

import click

from runvars import Client, Execution, IdempotencyKeyReusedError, RawJson, RunvarsError, State, TaskResult
from runvars._launch import isolated_environment
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import CONNECTION_OPTIONS, Sidecar, Unreachable, client_command, failure_of
from runvars_sidecar.cli.exits import bad_input
from runvars_sidecar.cli.output import MASK, note, print_json, print_value, raw
from runvars_sidecar.cli.own_sidecar import own_sidecar
from runvars_sidecar.cli.workflow.document import Step, Unrunnable, read_workflow
from runvars_sidecar.model.errors import quoted

_MOST_FAULTS_SHOWN = 20


@client_command("run")
@click.argument("file")
@click.option("--input", "typed_input", metavar="JSON", help="The workflow's $input. - is the standard input.")
@click.option("--execution", metavar="ID", help="Keep the variables under this id, so that a second run replays.")
@click.option(
    "--env-prefix",
    metavar="PREFIX",
    default="RUNVARS_ENV",
    show_default=True,
    help="The environment variable PREFIX_NAME is $env.NAME. No other is seen.",
)
@arguments.reason_option
@arguments.secret_option("Make the input secret, and all that the tasks store.")
@click.option("--include-secrets", is_flag=True, help="Print the output even if it may hold a secret.")
def run_workflow(
    sidecar: Sidecar,
    as_json: bool,
    file: str,
    typed_input: str | None,
    execution: str | None,
    env_prefix: str,
    reason: str,
    secret: bool,
    include_secrets: bool,
) -> None:
    """Run the `set` tasks of a Serverless Workflow document, and print its output.

    FILE is YAML 1.2 or JSON, and - is the standard input. A document with any other kind of task, or with a flow
    directive, is refused before anything is written. If no sidecar listens and no address was given, one is started
    for this run.

    Tasks run in order, each with the output of the one before as its `.`. Scalars follow YAML's core schema, so `no`
    and `2027-01-02` are strings, and numbers keep their digits. Anchors work, and a repeated key is refused. Put single
    quotes around a program that has `: ` or ` #`; one that YAML would misread is refused with its line.

    With --execution, you can mend a task that failed and run the document again. To change the input or a task that has
    succeeded, use a new id.

    \b
      runvars run workflow.yaml --input '{"userId": 3}'
      ZIGGY_ZONE=eu runvars run workflow.yaml --env-prefix ZIGGY --execution trial-1
    """
    where = arguments.file_name(file)
    try:
        workflow = read_workflow(arguments.read_bytes(file), is_json=file.lower().endswith(".json"))
    except Unrunnable as error:
        lines = [f"\n{where}:{fault.line}: {fault}" for fault in error.faults[:_MOST_FAULTS_SHOWN]]
        more = f"\n… and {len(error.faults) - len(lines)} more." if len(error.faults) > len(lines) else ""
        raise bad_input(f"Nothing was run.{''.join(lines)}{more}") from None
    given: dict[str, Any] = {} if typed_input is None else {"input": arguments.json_argument(typed_input, "--input")}
    env = _env(env_prefix)
    kept = execution is not None
    run = _client(sidecar, kept).execution(f"run-{uuid.uuid4()}" if execution is None else execution)

    if run.start(workflow=workflow.name, secret=secret, **given).state is not State.RUNNING:
        run.resume()
    try:
        options = {"env": env, "reason": reason, "secret": secret}
        last, replayed = _run_steps(run, workflow.steps, given.get("input"), options, where, kept)
    finally:
        if not kept:
            with contextlib.suppress(RunvarsError):  # Its lifetime removes it then.
                run.delete_execution(timeout=5)

    masked = last.secret and not include_secrets
    if as_json:
        results: dict[str, Any] = {"output": raw(last.output_json), "context": raw(last.context_json)}
        if masked:
            results = {"output": MASK, "context": MASK, "masked": True}
        print_json(results | {"execution": execution, "tasks": len(workflow.steps), "replayed": replayed})
        return
    if masked:
        click.echo(MASK)
        note("The output may hold a secret. To print it, use --include-secrets.", label="Masked:")
    else:
        print_value(last.output_json)
    if replayed:
        note(f"{replayed} of {len(workflow.steps)} tasks gave their results from an earlier run.", label="Replayed:")


def _run_steps(
    run: Execution, steps: list[Step], task_input: RawJson | None, options: dict[str, Any], where: str, kept: bool
) -> tuple[TaskResult, int]:
    """The last step's result, and how many steps were replays. Each step's `.` is the output of the one before."""
    replayed = 0
    for step in steps:
        texts = {"set": step.set_json, "output_as": step.output_as_json, "export_as": step.export_as_json}
        parts: dict[str, Any] = {part: RawJson(text) for part, text in texts.items() if text}
        parts["task_input" if step.set_json else "result"] = task_input
        try:
            result = run.node(step.name).run_task(idempotency_key=step.key, **options, **parts)
        except RunvarsError as error:
            if isinstance(error, IdempotencyKeyReusedError):
                error.message = f"It ran in {quoted(run.id)} with another definition or input; use a new --execution."
            elif kept:
                with contextlib.suppress(RunvarsError):  # The task's own error says more.
                    run.node(step.name).fail(error.reason, timeout=5)
            raise failure_of(error, f"{where}:{step.line}: Task {quoted(step.name)}: ") from None
        task_input, options = RawJson(result.output_json), options | {"secret": result.secret}
        replayed += result.replayed
    return result, replayed


def _env(typed_prefix: str) -> dict[str, str]:
    if not typed_prefix:
        raise bad_input("--env-prefix is empty, which would show the workflow the whole environment.")
    prefix = typed_prefix.removesuffix("_") + "_"
    env = {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)}
    for name, value in env.items():
        if re.search("[\ud800-\udfff]", name + value):
            raise bad_input(f"The environment variable {quoted(prefix + name)} is not UTF-8.")
    return env


def _client(sidecar: Sidecar, kept: bool) -> Client:
    try:
        return sidecar.connect()
    except Unreachable as error:
        if error.is_listening or any(map(sidecar.is_given, set(CONNECTION_OPTIONS) - {"caller"})):
            raise
    if kept:
        note("No sidecar listens, so this run starts one, with the data and settings of `runvars serve`.")
    started = own_sidecar(os.environ if kept else isolated_environment(), keep_data=kept)
    return click.get_current_context().with_resource(started).connect()
