"""The `runvars` command. A subcommand's module is imported only when it runs, so each starts fast."""

import atexit
import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from runvars._version import __version__
from runvars_sidecar.cli.exits import Exit, discard_output

# Section of the help -> command -> its module, and its line in the help.
_SECTIONS = {
    "Start here": {
        "demo": ("demo.command", "Run an order batch, and find who wrote a wrong value."),
        "serve": ("serve", "Run the sidecar."),
        "doctor": ("inspecting.doctor", "Check the sidecar, Redis and the collector."),
    },
    "Variables": {
        "get": ("reading", "Print variables."),
        "set": ("writing", "Replace or create a variable, or a part of one."),
        "increment": ("writing", "Add a number exactly."),
        "merge": ("writing", "Write keys into an object."),
        "delete": ("writing", "Remove a variable, or a part of one."),
        "close-scope": ("writing", "Remove all that a scope holds."),
        "wait": ("waiting", "Wait until an expression is true."),
    },
    "Arrays": {
        "append": ("arrays", "Add one element."),
        "extend": ("arrays", "Add several elements."),
        "take": ("arrays", "Remove elements from either end, and print them."),
        "trim": ("arrays", "Keep only the last elements."),
    },
    "Executions": {
        "start": ("lifecycle", "Record a run's workflow, input and lifetime."),
        "pause": ("lifecycle", "Record that a run paused."),
        "resume": ("lifecycle", "Record that a run goes on."),
        "fail": ("lifecycle", "Record that a run failed."),
        "cancel": ("lifecycle", "Record that a run was cancelled."),
        "complete": ("lifecycle", "End a run and delete its variables."),
        "delete-execution": ("deleting", "Remove every trace of a run, or of all with a label."),
    },
    "Copies": {
        "fork": ("copying.forking", "Copy a run as it was earlier, to run it again from there."),
        "export": ("copying.exporting", "Write a run, or many, to a file."),
        "import": ("copying.importing", "Load such a file."),
    },
    "Debugging": {
        "ui": ("inspector.command", "Look at runs in a browser."),
        "ls": ("inspecting.ls", "Find executions by label, state, workflow or time."),
        "show": ("inspecting.show", "Show an execution's scopes and values, now or earlier."),
        "history": ("inspecting.history", "Show who changed what, and what it was before."),
        "diff": ("inspecting.diff", "Compare two revisions."),
        "watch": ("inspecting.history", "Follow a run's changes, or every run's lifecycle."),
    },
    "Workflows": {
        "eval": ("evaluating", "Evaluate an expression, a template or jq."),
        "define": ("pipelines", "Run a pipeline's variable node."),
        "check-graph": ("pipelines", "Tell whether a pipeline's sources may run in parallel."),
        "run": ("workflow.command", "Run the set tasks of a workflow document."),
    },
}
_MODULES = {name: module for commands in _SECTIONS.values() for name, (module, _) in commands.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"runvars_sidecar.cli.{_MODULES[cmd_name]}")
        return next(it for it in vars(module).values() if isinstance(it, click.Command) and it.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            import difflib

            hints = [f" Did you mean {near!r}?" for near in difflib.get_close_matches(args[0], _MODULES, 1)]
            ctx.fail(f"No such command {args[0]!r}.{''.join(hints)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Exit codes"):
            formatter.write_dl([(str(code.value), code.meaning) for code in Exit])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:
            discard_output()
            ctx.exit(Exit.PIPE_CLOSED)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="runvars", message="%(prog)s %(version)s")
def runvars() -> None:
    """Per-execution variables for workflow workers.

    \b
      runvars serve                # in another terminal
      runvars set run-1 user '{"email": "a@example.com"}'
      runvars get run-1 user.email
      runvars history run-1

    Commands find the sidecar at RUNVARS_ADDRESS. `runvars COMMAND --help` has examples.
    """


def main() -> None:
    """The program's entry point."""
    # Looking for garbage among the modules, as they load and again at the end, would take a third of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # Otherwise gRPC prints its own line for a failed handshake.
    sys.stdout = sys.stdout or io.StringIO()  # It is None after `>&-`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    runvars(prog_name="runvars")
