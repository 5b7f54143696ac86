"""`runvars diff`."""

import click

from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.documents import values
from runvars_sidecar.cli.inspecting import wording
from runvars_sidecar.cli.inspecting.differences import differences
from runvars_sidecar.cli.inspecting.screen import GAP, Screen, Styled, full_option, width_of
from runvars_sidecar.cli.inspecting.show import peek_below, subtree_option
from runvars_sidecar.cli.output import note, print_json, scope_text


@client_command("diff")
@click.argument("execution")
@click.argument("a", type=arguments.WHOLE)
@click.argument("b", type=arguments.WHOLE, required=False)
@subtree_option
@full_option
def diff(
    sidecar: Sidecar, as_json: bool, execution: str, a: int, b: int | None, scope: tuple[str, ...], full: bool
) -> None:
    """Show how the variables at revision B, or else now, differ from those at revision A, down to keys and elements.

    In a pipe each difference is a line, with tabs between + - or ~, scope, path, before and after.

    \b
      runvars diff run-1 11 12
      runvars diff run-1 0 --scope rows/17
    """
    run = sidecar.connect().execution(execution)
    run.describe()  # A read would take an unknown id for an empty execution.
    snapshots = peek_below(run, scope, a), peek_below(run, scope, b)
    old, new = ({(it.scope, it.name): it.value_json for it in snapshot.variables} for snapshot in snapshots)
    found = [(*key, *it) for key in sorted(old.keys() | new.keys()) for it in differences(old.get(key), new.get(key))]
    if as_json:
        listed = [
            {"scope": held_in, "name": name, "path": path} | values(before=before, after=after)
            for held_in, name, path, before, after in found
        ]
        print_json({"from": snapshots[0].revision, "to": snapshots[1].revision, "differences": listed})
        return
    screen = Screen(full=full)
    for held_in, name, path, before, after in found:
        sign = Styled("~", "yellow") if before and after else Styled("+", "green") if after else Styled("-", "red")
        start = [sign, " ", *wording.variable(held_in, name, path), GAP]
        room = screen.width - width_of(*start)
        if not screen.for_people:
            screen.record(sign, scope_text(held_in), name + wording.path_text(path), before or "", after or "")
        elif before and after:
            screen.line(*start, *wording.before_and_after(screen, Styled(before, "red"), Styled(after, "green"), room))
        else:
            screen.line(*start, Styled(screen.fitted(before or after or "", room), sign.style))
    if screen.for_people and not found:
        note(f"Revisions {snapshots[0].revision} and {snapshots[1].revision} have the same variables.")
