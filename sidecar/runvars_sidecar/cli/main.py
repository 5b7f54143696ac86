"""The `runvars` command. A subcommand's module is imported only when it runs, so each starts fast."""

import importlib

import click

from runvars._version import __version__

# Section of the help -> command -> its module, and its line in the help.
_SECTIONS = {
    "Run": {
        "serve": ("serve", "Run the sidecar."),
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="runvars", message="%(prog)s %(version)s")
def runvars() -> None:
    """Per-execution variables for workflow workers."""


def main() -> None:
    """The program's entry point."""
    runvars(prog_name="runvars")
