"""`runvars diff`."""

import click

from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command
from runvars_sidecar.cli.documents import flags, values
from runvars_sidecar.cli.inspecting import wording
from runvars_sidecar.cli.inspecting.comparison import VariableDifference, between_revisions, from_source
from runvars_sidecar.cli.inspecting.screen import GAP, Screen, Styled, full_option, width_of
from runvars_sidecar.cli.inspecting.show import subtree_option
from runvars_sidecar.cli.output import note, part_text, print_json, scope_text, value_text


@client_command("diff")
@click.argument("execution")
@click.argument("a", type=arguments.WHOLE, required=False)
@click.argument("b", type=arguments.WHOLE, required=False)
@subtree_option
@full_option
def diff(
    sidecar: Sidecar, as_json: bool, execution: str, a: int | None, b: int | None, scope: tuple[str, ...], full: bool
) -> None:
    """Show how the variables at revision B, or else now, differ from those at revision A, down to keys and elements.

    With no revision, show how a fork differs from its source.

    In a pipe each difference is a line, with tabs between + - or ~, scope, path, before and after. A secret is
    [secret], and counts as changed if it was written in between.

    \b
      runvars diff run-1 11 12
      runvars diff run-1 0 --scope rows/17
      runvars diff run-1-again
    """
    client = sidecar.connect()
    run = client.execution(execution)
    info = run.describe()  # It also refuses an unknown id, which a read would take for an empty execution.
    sides: dict[str, object]
    if a is None:
        found = list(from_source(client, info, scope))
        sides, both = {"from": info.origin and info.origin.execution, "to": execution}, "The fork and its source"
    else:
        b = info.revision if b is None else b
        found = list(between_revisions(run, scope, a, b, info.revision))
        sides, both = {"from": a, "to": b}, f"Revisions {a} and {b}"
    if as_json:
        listed = [
            {"scope": it.scope, "name": it.name, "path": it.path}
            | values(before=it.before, after=it.after)
            | flags(before_masked=it.before_masked, after_masked=it.after_masked)
            for it in found
        ]
        print_json(sides | {"differences": listed})
        return
    screen = Screen(full=full)
    for it in found:
        _print_difference(screen, it)
    if screen.for_people and not found:
        note(f"{both} have the same variables.")


def _print_difference(screen: Screen, it: VariableDifference) -> None:
    before, after = value_text(it.before, it.before_masked), value_text(it.after, it.after_masked)
    sign = Styled("~", "yellow") if before and after else Styled("+", "green") if after else Styled("-", "red")
    start = [sign, " ", *wording.variable(it.scope, it.name, it.path), GAP]
    room = screen.width - width_of(*start)
    if not screen.for_people:
        screen.record(sign, scope_text(it.scope), part_text(it.name, it.path), before, after)
    elif it.before_masked and it.after_masked:
        screen.line(*start, wording.SECRET, Styled("  (changed)", "dim"))
    elif before and after:
        screen.line(*start, *wording.before_and_after(screen, Styled(before, "red"), Styled(after, "green"), room))
    else:
        screen.line(*start, Styled(screen.fitted(before or after, room), sign.style))
