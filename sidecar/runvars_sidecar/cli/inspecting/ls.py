"""`runvars ls`."""

from datetime import UTC, datetime, timedelta

import click

from runvars import ExecutionInfo, State
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.documents import execution_document, timestamp
from runvars_sidecar.cli.inspecting import wording
from runvars_sidecar.cli.inspecting.screen import Piece, Screen, Styled
from runvars_sidecar.cli.output import note, print_json


@client_command("ls")
@click.option(
    "--state",
    type=click.Choice(State, case_sensitive=False),
    metavar="STATE",
    help=f"Only those that are {', '.join(State).lower()}.",
)
@click.option("--workflow", metavar="NAME", default="", help="Only those of this workflow.")
@click.option("--since", type=arguments.DURATION, help="Only those that changed within this time, such as 12h.")
@click.option("--idle", type=arguments.DURATION, help="Only those that have not changed for this long.")
@click.option("--limit", type=arguments.COUNT, metavar="N", help="Only the N that changed last.")
def ls(
    sidecar: Sidecar,
    as_json: bool,
    state: State | None,
    workflow: str,
    since: timedelta | None,
    idle: timedelta | None,
    limit: int | None,
) -> None:
    """List executions, starting with the one that changed last.

    In a pipe each is a line, with tabs between id, state, workflow, revision, bytes, last change, seconds left
    and bytes of history.

    \b
      runvars ls --state failed --since 12h
      runvars ls --workflow orders --state running --idle 1h
    """
    now = datetime.now(UTC)

    def changed(info: ExecutionInfo) -> datetime:
        return info.changed_at or datetime.fromtimestamp(0, UTC)

    found = sidecar.connect().executions(
        state=state, workflow=workflow, changed_since=None if since is None else now - since
    )
    listed = sorted((it for it in found if idle is None or changed(it) <= now - idle), key=changed, reverse=True)[
        :limit
    ]
    screen = Screen()
    if as_json:
        for info in listed:
            print_json(execution_document(info))
    elif not screen.for_people:
        for info in listed:
            figures = info.revision, info.size_bytes, timestamp(info.changed_at), round(info.expires_in.total_seconds())
            screen.record(info.id, info.state or "", info.workflow, *map(str, figures), str(info.history_bytes))
    elif listed:
        screen.table(
            [_row(info) for info in listed], ("ID", "STATE", "WORKFLOW", "REV", "SIZE", "HISTORY", "CHANGED", "EXPIRES")
        )
    else:
        note("No execution matches.")


def _row(info: ExecutionInfo) -> list[Piece]:
    return [
        Styled(info.id, "bold"),
        wording.state(info.state),
        info.workflow,
        Styled(str(info.revision), "yellow"),
        wording.size(info.size_bytes),
        wording.size(info.history_bytes),
        wording.ago(info.changed_at),
        Styled(f"in {wording.roughly(info.expires_in)}", "dim"),
    ]
